// [0] counts the global accesses of half-warps, and [1] the 64-byte segments that they touch.
// Memory efficiency is [0] / [1].
{
    const unsigned long NONE = 1;  // no segment starts there
    unsigned long me = blockThreadId();

    ON_INSTRUCTION: MEM_READ: MEM_WRITE: GLOBAL:
    {
        // Each lane adds to one of four bytes, by its half and by whether it makes the access.
        sharedMem[me] = 1 << ((me & 16) + 8 * getPredicateValue());
        unsigned long lanes = activeThreadSum(sharedMem);
        unsigned long idleHalves = !!(lanes & 0xff) + !!(lanes & 0xff0000);
        unsigned long busyHalves = !!(lanes & 0xff00) + !!(lanes & 0xff000000);

        sharedMem[me] = getPredicateValue() ? computeBaseAddress() : NONE;
        if (leastActiveThreadInWarp()) {
            atomicAdd(globalMem, 0, busyHalves);
            atomicAdd(globalMem, 1, uniqueElementCount(sharedMem, 1) - idleHalves);
        }
    }
}
