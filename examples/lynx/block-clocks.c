// For thread block b, [2b] is the cycles from its start to its end, and [2b + 1] its SM.
{
    unsigned long start = clockCounter();
    syncThreads();

    ON_KERNEL_EXIT:
    {
        syncThreads();
        if (blockThreadId() == 0) {
            globalMem[2 * blockId()] = clockCounter() - start;
            globalMem[2 * blockId() + 1] = smId();
        }
    }
}
