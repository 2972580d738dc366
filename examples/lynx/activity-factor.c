// The share of lanes that are active is [0] / [1].
{
    ON_BASIC_BLOCK_ENTRY:
    if (leastActiveThreadInWarp()) {
        unsigned long length = basicBlockInstructionCount();
        atomicAdd(globalMem, 0, activeThreadCount() * length);
        atomicAdd(globalMem, 1, 32 * length);
    }
}
