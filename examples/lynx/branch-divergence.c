// The share of branches that split a warp is [0] / [1].
{
    ON_INSTRUCTION: BRANCH:
    if (leastActiveThreadInWarp()) {
        atomicAdd(globalMem, 0, divergentWarp());
        atomicIncrement(globalMem, 1);
    }
}
