"""The deepest nesting of calls in any thread, and how often threads enter each function."""

from warplens import probe

deepest = probe.Counter("deepest", combine="max")
entries = probe.Counter("entries")
depth = probe.PerThread(0)


@probe.function_entry
def enter(at: probe.Site) -> None:
    depth.value += 1
    deepest.add(depth.value)
    entries.add(label=at.function.name)


@probe.function_exit
def leave(at: probe.Site) -> None:
    depth.value -= 1
