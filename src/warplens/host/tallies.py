"""The launches that were made while a `warplens.profile` block was open.

The server keeps those of a program. The program keeps its own from `load_ptx`, and imports this
even if it has none, so all that is slow to import waits until it is needed.
"""

from __future__ import annotations

import dataclasses
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from warplens import engine
    from warplens.engine.results import Outcome
    from warplens.host.backend import Kernel
    from warplens.host.journal import LaunchRecord
    from warplens.host.operations import Operation
    from warplens.suppressions import Suppression


@dataclasses.dataclass(slots=True, eq=False)
class Entry:
    kernel: Kernel
    record: LaunchRecord
    made_ns: int
    operation: Operation | None = None
    outcome: Outcome | None = None
    """None until it has run, which after another's fault it never does."""

    @property
    def failure(self) -> str | None:
        """What it did instead of finishing."""
        from warplens.engine.counts import place_of

        if not self.outcome:
            return "never ran: an earlier launch faulted"
        if not (fault := next((each for each in self.outcome.faults if each.fatal), None)):
            return None
        place = ""
        if fault.pc is not None:
            file, line = place_of(self.kernel.listing[fault.pc].instruction)
            place = f" at {file}:{line}" if line else ""
        return f"faulted{place}: {fault.message}"


@dataclasses.dataclass(slots=True, eq=False)
class Tally:
    thread: int | None
    """The only one whose launches it takes."""
    entries: list[Entry] = dataclasses.field(default_factory=list)

    def summary(self) -> dict[str, Any]:
        """In the types that JSON has. Launches that count alike share an item of `counts`."""
        from warplens.engine.counts import by_line
        from warplens.trace import demangle

        known: dict[object, int] = {}
        counts: list[list[Any]] = []
        launches = []
        for entry in self.entries:
            kernel, outcome, index = entry.kernel, entry.outcome, None
            if not (failure := entry.failure) and outcome:
                key = kernel, outcome.blocks.tobytes(), outcome.accesses.tobytes()
                if (index := known.setdefault(key, len(counts))) == len(counts):
                    counts.append(list(by_line(kernel.listing, outcome).items()))
            launches.append(
                {
                    "kernel": demangle(kernel.name),
                    "number": entry.record.number,
                    "grid": entry.record.grid,
                    "block": entry.record.block,
                    "made_ns": entry.made_ns,
                    "failure": failure,
                    "counts": index,
                    "checked": bool(outcome and outcome.is_checked),
                }
            )
        return {"counts": counts, "launches": launches}

    def write_trace(self, path: str, arch: str, suppressions: Sequence[Suppression] = ()) -> None:
        """A trace of these launches alone, numbered from 0, from which their findings follow."""
        from warplens.host.recording import Recorder

        recorder = Recorder(path, [], arch, force=False, suppressions=suppressions)
        try:
            for number, entry in enumerate(self.entries):
                _, process, stream, grid, block, shared_bytes = entry.record
                recorder.launch(
                    cast("engine.Kernel", entry.kernel),
                    entry.outcome,
                    launch=number,
                    process=process,
                    stream=stream,
                    grid=grid,
                    block=block,
                    shared_bytes=shared_bytes,
                    profiled=True,
                )
        finally:
            recorder.close(None)


class Tallies:
    """Those that are open. Each thread of a program is served by one thread here."""

    def __init__(self) -> None:
        self._open: list[Tally] = []
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._open)

    def open(self, this_thread: bool) -> Tally:
        tally = Tally(threading.get_ident() if this_thread else None)
        with self._lock:
            self._open.append(tally)
        return tally

    def close(self, tally: Tally) -> None:
        with self._lock:
            self._open.remove(tally)

    def enter(self, kernel: Kernel, record: LaunchRecord) -> Entry:
        entry = Entry(kernel, record, time.monotonic_ns())
        with self._lock:
            for tally in self._open:
                if tally.thread in (None, threading.get_ident()):
                    tally.entries.append(entry)
        return entry


def kept(outcome: Outcome) -> Outcome:
    """Without what is large, or can be read only once and is the run's own trace's to read."""
    return dataclasses.replace(outcome, stream=None, clean_examples=iter(()), output=b"")


IN_PROCESS = Tallies()
"""For launches from `load_ptx`."""
