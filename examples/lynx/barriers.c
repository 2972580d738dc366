// [w] counts the barriers and fences that warp w comes to.
{
    ON_INSTRUCTION: BARRIER:
    if (leastActiveThreadInWarp())
        atomicIncrement(globalMem, warpId());
}
