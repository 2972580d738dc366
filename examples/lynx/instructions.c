// Instructions that threads run: [0] counts all, and [1] those whose guard is true.
{
    ON_INSTRUCTION:
    {
        if (leastActiveThreadInWarp())
            atomicAdd(globalMem, 0, activeThreadCount());
        if (getPredicateValue())
            atomicIncrement(globalMem, 1);
    }
}
