// For basic block b, [2b] counts the warps that enter it, and [2b + 1] their threads.
{
    ON_BASIC_BLOCK_ENTRY:
    if (leastActiveThreadInWarp()) {
        atomicIncrement(globalMem, 2 * basicBlockId());
        atomicAdd(globalMem, 2 * basicBlockId() + 1, activeThreadCount());
    }
}
