"""Each thread block's multiprocessor, its first and last cycle, and its slowest thread's cycles."""

from warplens import probe

sm = probe.Counter("sm", by="block", combine="max")
first_cycle = probe.Counter("first_cycle", by="block", combine="min")
last_cycle = probe.Counter("last_cycle", by="block", combine="max")
cycles = probe.Counter("cycles", by="block", combine="max")
start = probe.PerThread(0)


@probe.kernel_entry
def begin(at: probe.Site) -> None:
    start.value = at.clock()
    if at.is_leader:
        sm.add(at.sm)
        first_cycle.add(start.value)


@probe.kernel_exit
def end(at: probe.Site) -> None:
    now = at.clock()
    if at.is_leader:
        last_cycle.add(now)
        cycles.add(now - start.value)
