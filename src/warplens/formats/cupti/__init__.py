"""Adds to the trace of a run on a GPU what CUPTI recorded in the program's processes.

`spool` loads their entries into the timeline's database. `timeline` works out which call asked for
what, and `launches` which kernel is which of the trace's launches.
"""

import contextlib
from collections.abc import Callable
from pathlib import Path

Selects = Callable[[str, int], bool]
"""Whether a launch should have had probes, by its kernel's mangled name and its number."""

_MANY_BYTES = 20 << 20


def add_times(
    trace: Path, scratch: Path, selects: Selects | None, say: Callable[[str], None]
) -> None:
    """`selects` is None for a run without probes. If this raises, the trace stays as it was."""
    if not (spools := sorted(scratch.glob("*.times"))):
        return
    from warplens.formats.cupti import caveats, launches, spool, timeline
    from warplens.formats.sink import Sink
    from warplens.formats.timeline.store import temporary_store
    from warplens.formats.timeline.sweep import write_graph
    from warplens.trace import Writer, manifest

    if (size := sum(path.stat().st_size for path in spools)) > _MANY_BYTES:
        say(f"making a timeline of {size // spool.ENTRY.itemsize:,} records")
    about = manifest.load(trace)
    with temporary_store(trace) as store:
        spool.load(spools, store)
        if not store.processes:
            return
        timeline.attribute(store)
        launches.match(trace, about, store)
        with contextlib.closing(Writer.revising(trace, trace, ["launches"], force=True)) as writer:
            sink = Sink(writer, about, "CUPTI")
            launches.write(store, sink, selects)
            caveats.write(store, sink, has_probes=selects is not None)
            timeline.fill(store)
            write_graph(store, sink)
            sink.flush()
            writer.publish()
