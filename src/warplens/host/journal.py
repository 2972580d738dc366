"""What a run writes to its trace and says to its user, for all of the program's processes."""

from __future__ import annotations

import dataclasses
import itertools
import re
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, cast

from warplens import ptx, trace
from warplens.host.recording.listing import Place

if TYPE_CHECKING:
    from warplens import engine
    from warplens.engine.results import Dim3, Fault, Outcome
    from warplens.host.backend import Described
    from warplens.host.device_tasks import Ledger
    from warplens.host.leaks import Leaks
    from warplens.host.operations import Operation
    from warplens.host.probing.outlet import Problem
    from warplens.host.probing.probes import Probes
    from warplens.host.recording import Recorder
    from warplens.host.recording.defects import Record

_MOST_MESSAGES = 50
_NO_LINE_INFO = (
    "{kernel} was built without line information, so its counts have no source lines. "
    "Add -lineinfo to the nvcc command."
)


class LaunchRecord(NamedTuple):
    number: int
    process: int
    stream: int
    grid: Dim3
    block: Dim3
    shared_bytes: int


@dataclass(frozen=True, slots=True)
class Selection:
    """The launches whose counters are kept."""

    kernels: re.Pattern[str] | None = None
    first: int = 0
    end: int | None = None

    def takes_kernel(self, name: str) -> bool:
        if not self.kernels:
            return True
        full = trace.demangle(name)
        names = name, full, trace.shorten(full), trace.shorten(full, len(full))
        return any(map(self.kernels.search, names))

    def takes_launch(self, number: int) -> bool:
        return self.first <= number and (self.end is None or number < self.end)


class Journal:
    def __init__(
        self,
        recorder: Recorder,
        selection: Selection,
        say: Callable[[str], None],
        probes: Probes | None = None,
        ledger: Ledger | None = None,
        is_checked: bool = False,
    ) -> None:
        self.is_checked = is_checked
        self.suppressions = recorder.defects.suppressions
        self.ledger = ledger
        """Takes the calls and activities, if the host's tasks are being recorded."""
        self.probes = probes
        self.streams = recorder.streams
        self.gpu_launch = recorder.gpu_launch
        self.probe_records = recorder.probe_records
        self.probe_results = recorder.probe_results
        self.failed = False
        """Whether a kernel has faulted or failed a check, or something could not run."""
        self.skipped: set[int] = set()
        """The ids of operations that never ran, and so are not in the trace."""
        self.launches = 0
        self.selected = 0
        self.next_launch = itertools.count().__next__
        self._recorder = recorder
        self._selection = selection
        self._say = say
        self._said: set[object] = set()
        self._taken: dict[str, bool] = {}
        self._lock = threading.Lock()

    def selects(self, record: LaunchRecord, name: str) -> bool:
        if name not in self._taken:
            self._taken[name] = self._selection.takes_kernel(name)
        return self._taken[name] and self._selection.takes_launch(record.number)

    def finished(
        self,
        record: LaunchRecord,
        kernel: Described,
        outcome: Outcome,
        is_trial: bool = False,
        is_counted: bool = True,
    ) -> None:
        name = kernel.name
        code = cast("engine.Kernel", kernel)  # only what every back end's kernel has is read
        profiled = self.selects(record, name)
        if profiled and not (kernel.module.has_line_info or ptx.is_library(kernel.module.name)):
            short = trace.shorten(trace.demangle(name))
            self.tell(_NO_LINE_INFO.format(kernel=short), topic=_NO_LINE_INFO)
        if outcome.is_checked and (is_trial or not profiled):
            outcome = dataclasses.replace(outcome, defects=(), is_checked=False)
        if outcome.defects:
            for defect in self._recorder.defects.count(code, outcome.defects):
                self._tell_of_defect(defect, record.number)
        for fault in outcome.faults:
            self._tell_of(fault, code, record.number)
        self.launches += 1
        self.selected += profiled
        complaint = self._recorder.launch(
            code,
            outcome,
            launch=record.number,
            process=record.process,
            stream=record.stream,
            grid=record.grid,
            block=record.block,
            shared_bytes=record.shared_bytes,
            profiled=profiled and is_counted,
        )
        if complaint:
            self.tell(complaint)

    def leaked(self, leaks: Leaks) -> None:
        """The summary follows at once, and tells of them."""
        counts = {
            self._recorder.defects.leak(Place(site.file, site.line), message): count
            for site, count, message in leaks.described()
        }
        self._recorder.leaks(leaks.processes, counts)

    def unrunnable(self, record: LaunchRecord, name: str, cause: str) -> None:
        self.failed = True
        self.tell(f"{trace.demangle(name)} cannot run: {cause}", topic=cause)
        self._recorder.unlisted(name, record, "not_run", cause)

    def uncounted(self, record: LaunchRecord, name: str, excuse: str | None) -> None:
        """A launch on a GPU, of a kernel whose code need not be known."""
        self.launches += 1
        self.selected += self.selects(record, name)
        self._recorder.unlisted(name, record, "ok", excuse)

    def excuse(self, record: LaunchRecord, name: str, message: str) -> None:
        self._recorder.finding("not_profiled", message, launch=record.number, kernel=name)

    def guarded(self, action: Callable[[], None]) -> Callable[[], None]:
        """A bug in it then fails the run, but lets the program go on."""

        def run() -> None:
            try:
                action()
            except ConnectionError:
                raise
            except Exception:
                self.refuse(f"a bug in warplens left work unprofiled:\n{traceback.format_exc()}")

        return run

    def activity(self, process: int, operation: Operation) -> None:
        """Record an operation that has just done its work."""
        assert operation.queue and operation.origin
        own, end_ns = operation.queue.number, time.monotonic_ns()
        sources = dict.fromkeys(operation.synced, "sync")
        sources |= {
            id_: "stream" if at == own else "event" for at, id_ in operation.sources.items()
        }
        (self.ledger or self._recorder).activity(
            operation.id,
            process,
            f"stream {own}",
            operation.kind,
            operation.name,
            operation.launch_number,
            operation.begin_ns if operation.own_ns is None else end_ns - operation.own_ns,
            end_ns,
            *operation.origin,
            [source for source in sources.items() if source[0] not in self.skipped],
            operation.moved,
        )

    def probe_problem(
        self, problem: Problem, launch: int | None = None, kernel: Described | None = None
    ) -> None:
        self.failed = True
        error = problem.error
        during = f" (launch {launch}, of {trace.demangle(kernel.name)})" if kernel else ""
        if self.tell(f"{error}{during}", topic=(problem.kind, error.file, error.line)) or kernel:
            self._recorder.probe_problem(problem, launch, kernel)

    def refuse(self, message: str) -> None:
        """Say and record that some of the program's work was not done."""
        self.failed = True
        self.warn(message)

    def warn(self, message: str) -> None:
        """Say and record that some of the program's work may be missing from the trace."""
        if self.tell(message):
            self._recorder.finding("not_profiled", message)

    def tell(self, message: str, topic: object = None) -> bool:
        """Say something at once, if its topic is new. Returns whether it was."""
        with self._lock:
            if (topic or message) in self._said:
                return False
            self._said.add(topic or message)
            if len(self._said) < _MOST_MESSAGES:
                self._say(message)
            elif len(self._said) == _MOST_MESSAGES:
                self._say("there are more problems; `warplens report` lists them")
        return True

    def _tell_of_defect(self, defect: Record, launch: int) -> None:
        if defect.suppression is not None:
            return
        if defect.severity == "error":
            self.failed = True
        file, line = defect.place
        place = f"{file}:{line}: " if line else ""
        what = f"{defect.severity}: {defect.kind.replace('_', ' ')}"
        message = f"{place}{what} in {defect.kernel}, launch {launch}: {defect.message}"
        self.tell(message, topic=defect.identity)

    def _tell_of(self, fault: Fault, kernel: engine.Outline, launch: int) -> None:
        self.failed = True
        place = ""
        if fault.pc is not None:
            position = ptx.user_position(kernel.listing[fault.pc].instruction.positions)
            if position and position.line:
                place = f"{position.file}:{position.line}: "
        message = f"{place}{trace.demangle(kernel.name)}, launch {launch}: {fault.message}"
        self.tell(message, topic=(kernel.name, fault.pc, fault.kind))
