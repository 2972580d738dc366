"""What a run on a GPU writes to its journal, for all of the program's processes."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from warplens import trace
from warplens.engine import Fault, Outcome
from warplens.host.gpu.context import Context, Level
from warplens.host.gpu.counters import Counters
from warplens.host.gpu.kernels import Original
from warplens.host.journal import Journal, LaunchRecord
from warplens.host.probing.harvest import Harvest

_FAULTS = {700: "out_of_bounds", 710: "assert", 716: "misaligned", 717: "out_of_bounds"}
"""By the driver's status. Any other is a `trap`."""


class Window(NamedTuple):
    """Where and when the program made a launch call. CUPTI's times are matched up by this."""

    gpu: int
    thread: int
    begin_ns: int
    end_ns: int


class Logbook:
    def __init__(
        self,
        journal: Journal,
        level: Callable[[Context], Level[Any]],
        counters: Counters | None,
        scratch: Path,
    ) -> None:
        self.level = level
        self.journal, self.probes, self.scratch = journal, journal.probes, scratch
        self._counters = counters
        self._next = 0
        self._lock = threading.Lock()

    def take_numbers(self, count: int) -> range:
        with self._lock:
            self._next += count
            return range(self._next - count, self._next)

    def give_back(self, numbers: range) -> None:
        """The driver has refused these launches."""
        with self._lock:
            if self._next == numbers.stop:
                self._next = numbers.start

    def plain(self, record: LaunchRecord, window: Window, name: str, excuse: str | None) -> None:
        """A launch that ran as it was. `excuse` says why, if it should have had probes."""
        self.journal.uncounted(
            record, name, excuse and self._tell(name, "ran without probes", excuse)
        )
        self._place(record, window, is_probed=False)

    def probed(
        self,
        record: LaunchRecord,
        window: Window,
        kernel: Original,
        harvest: Harvest | None,
        excuse: str | None,
    ) -> None:
        outcome = harvest and self._counters and not excuse and self._counters.of(kernel, harvest)
        self.journal.finished(record, kernel, outcome or _uncounted([]), is_counted=bool(outcome))
        if excuse:
            message = self._tell(kernel.name, "has no counters", excuse)
            self.journal.excuse(record, kernel.name, message)
        self._place(record, window, is_probed=True)

    def failed(
        self, record: LaunchRecord, window: Window, kernel: Original, status: int, error: str
    ) -> None:
        message = (
            f"the GPU reported {error} before this launch had ended. It does not say where: "
            "leave out --device gpu to get the line and the thread"
        )
        fault = Fault(_FAULTS.get(status, "trap"), None, message)
        self.journal.finished(record, kernel, _uncounted([fault]), is_counted=False)
        self._place(record, window, is_probed=True)

    def _tell(self, name: str, what: str, cause: str) -> str:
        message = f"{what}: {cause.removesuffix('.')}."
        self.journal.tell(f"{trace.shorten(trace.demangle(name))} {message}", topic=cause)
        return f"It {message}"

    def _place(self, record: LaunchRecord, window: Window, is_probed: bool) -> None:
        self.journal.gpu_launch((record.number, *window, is_probed))


def _uncounted(faults: list[Fault]) -> Outcome:
    nothing = np.empty(0, np.uint64)
    return Outcome(None, nothing, nothing, 0, [], iter(()), [], faults, b"")
