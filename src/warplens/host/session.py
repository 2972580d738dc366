"""One run of a program, from its start to a closed trace."""

from __future__ import annotations

import contextlib
import functools
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from warplens import trace
from warplens.architectures import Architecture
from warplens.host import surroundings
from warplens.host.journal import Journal, Selection
from warplens.host.program import Program, closed_libraries_of
from warplens.host.recording import Recorder

if TYPE_CHECKING:
    from warplens.host.gpu.passage import Passage
    from warplens.host.operations import Operation
    from warplens.host.probing.probes import Probes
    from warplens.host.tasks.capture import Capture

_CANNOT_LOAD = 127
_KILLED = 128  # a shell reports its child's crash as this and more
_POLL_S = 0.05
_FORWARD_AFTER_S = 0.3  # a signal from the terminal reaches the program without our help
_KILL_AFTER_S = 3.0
_LEFTOVERS_AFTER_CRASH_S = 0.5
_STRAGGLERS_S = 1.0
_FIRST_PROGRESS_S = 3.0
_NO_CALLS = (
    "no process made a CUDA or OpenCL call that reached warplens. If one should have, link it "
    "without -static, and have whatever starts it keep LD_PRELOAD, WARPLENS_SOCKET and "
    "OCL_ICD_VENDORS."
)
_NO_DRIVER_CALLS = (
    "no process started CUDA's driver where warplens could see it. If one should have, have "
    "whatever starts it keep LD_PRELOAD, WARPLENS_GPU_SOCKET and WARPLENS_GPU_SCRATCH. OpenCL runs "
    "unseen on a GPU."
)
_UNRECORDED = (
    "processes are still running in the background, and the rest of their work is not recorded. "
    "If it should be, have the program wait for them."
)
_LET_GO = (
    "processes are still running in the background, and can use no device once this run has "
    "ended. If they need to, have the program wait for them."
)


@dataclass(frozen=True, slots=True)
class Settings:
    architecture: Architecture
    threads: int
    keep_going: bool = False
    selection: Selection = field(default_factory=Selection)
    probes: Probes | None = None
    tasks: Capture | None = None
    check: bool = False
    shuffle: int | None = None
    gpu: Passage | None = None
    """None for the CPU device."""


class Server(Protocol):
    was_called: bool

    @property
    def busy(self) -> bool: ...

    def running(self) -> list[Operation]: ...

    def cancel_leftovers(self, after_s: float) -> None: ...

    def conclude(self, has_exited: bool, has_failed: bool) -> None: ...

    def close(self) -> None: ...


def record(
    command: Sequence[str],
    recorder: Recorder,
    settings: Settings,
    say: Callable[[str], None],
) -> int:
    """Run a program, close `recorder`, and return the run's exit status."""
    ledger = settings.tasks.ledger if settings.tasks else None
    journal = Journal(recorder, settings.selection, say, settings.probes, ledger, settings.check)
    if settings.probes:
        recorder.probes(settings.probes.asked)
    on_the_cpu = functools.partial(surroundings.with_cpu_device, settings.tasks)
    environment = settings.gpu.environment if settings.gpu else on_the_cpu
    status = 1
    try:
        with (
            _noting_signals() as signals,
            contextlib.closing(Program(command, environment)) as program,
        ):
            code, was_called = None, False
            if settings.tasks:
                code = _supervise_until_call(program, signals)
            if code is None:
                server = _server(program.listener, settings, journal)
                with contextlib.closing(server):
                    code = _supervise(program, server, signals, _Progress(journal, server, say))
                server.conclude(not signals and 0 <= code < _KILLED, bool(code) or journal.failed)
                was_called = server.was_called or journal.failed
        if settings.tasks:
            recorder.tasks(settings.tasks)
        if program.was_let_go:
            say(_UNRECORDED if settings.tasks or settings.gpu else _LET_GO)
        elif 0 <= code < _CANNOT_LOAD and not (signals or was_called or settings.tasks):
            say(_NO_DRIVER_CALLS if settings.gpu else _NO_CALLS)
        if settings.probes:
            settings.probes.finish(journal)
        if code < 0 and not signals:
            say(f"{command[0]} was killed by signal {-code} ({signal.strsignal(-code)})")
        if code == _CANNOT_LOAD and not settings.gpu:
            for complaint in closed_libraries_of(command[0]):
                journal.warn(complaint)
        if journal.launches and not journal.selected:
            say("no launch matched --kernels and --launches, so none has counters")
        status = 128 - code if code < 0 else code or int(journal.failed)
        if signals and code == -signal.SIGKILL:
            status = 128 + signals[0]
    finally:
        recorder.close(status)
    return status


def _server(listener: socket.socket, settings: Settings, journal: Journal) -> Server:
    """The program starts up while its modules load."""
    if settings.gpu:
        return settings.gpu.server(listener, journal)
    from warplens.engine import Device
    from warplens.host import server

    def new_device() -> Device:
        return Device(settings.threads, settings.keep_going, settings.check, settings.shuffle)

    return server.Server(listener, new_device, settings.architecture, journal)


def _supervise_until_call(program: Program, signals: list[int]) -> int | None:
    """As `_supervise`, with no device. Returns None as soon as one is needed."""
    while program.status is None and not signals:
        if program.await_call(_POLL_S):
            return None
    deadline = time.monotonic() + _STRAGGLERS_S
    while program.status == 0 and program.alive and not signals:
        if program.await_call(_POLL_S):
            return None
        if program.alive and not program.was_let_go and time.monotonic() > deadline:
            program.let_go()
    if program.await_call(0):
        return None
    return _end(program, signals)


def _supervise(program: Program, server: Server, signals: list[int], progress: _Progress) -> int:
    """Wait for the program and for the work that it leaves behind.

    Returns its return code, or minus the signal that cut the wait short after it had succeeded.
    """
    while program.status is None and not signals:
        program.wait(_POLL_S)
        progress.show()
    succeeded = program.status == 0 and not signals
    if succeeded:
        # It may have left CUDA programs running in the background, or about to start.
        quiet_since = time.monotonic()
        while program.alive and not signals:
            program.wait(_POLL_S)
            progress.show()
            if server.busy:
                quiet_since = time.monotonic()
            elif time.monotonic() - quiet_since > _STRAGGLERS_S:
                program.let_go()
    status = _end(program, signals)
    if not 0 <= status < _KILLED:
        server.cancel_leftovers(_LEFTOVERS_AFTER_CRASH_S)
    deadline = time.monotonic() + _LEFTOVERS_AFTER_CRASH_S
    while server.busy and not signals and (status >= 0 or time.monotonic() < deadline):
        time.sleep(_POLL_S / 25)
        progress.show()
    return -signals[0] if succeeded and signals else status


def _end(program: Program, signals: list[int]) -> int:
    if signals:
        _interrupt(program, signals)
    program.send_signal(signal.SIGKILL)
    while program.status is None:
        program.wait(_POLL_S)
    return program.status


def _interrupt(program: Program, signals: list[int]) -> None:
    """Give the program a little time to end by itself, unless the user insists."""
    start, forwarded = time.monotonic(), False
    while program.alive and len(signals) == 1 and time.monotonic() < start + _KILL_AFTER_S:
        program.wait(_POLL_S)
        if not forwarded and time.monotonic() > start + _FORWARD_AFTER_S:
            program.send_signal(signals[0])
            forwarded = True


@contextlib.contextmanager
def _noting_signals() -> Iterator[list[int]]:
    received: list[int] = []
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT:
            if signal.getsignal(number) != signal.SIG_IGN:
                previous[number] = signal.signal(number, lambda got, _: received.append(got))
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class _Progress:
    """Whole lines, since the program writes to the same terminal."""

    def __init__(self, journal: Journal, server: Server, say: Callable[[str], None]) -> None:
        self._journal, self._server, self._say = journal, server, say
        self._interval_s = 5.0 if sys.stderr.isatty() else 30.0
        self._due = time.monotonic() + _FIRST_PROGRESS_S
        self._reported = 0

    def show(self) -> None:
        if time.monotonic() < self._due:
            return
        if message := self._describe():
            self._say(message)
            self._reported = self._journal.launches
            self._due = time.monotonic() + self._interval_s

    def _describe(self) -> str | None:
        for operation in self._server.running():
            seconds = (time.monotonic_ns() - operation.begin_ns) / 1e9
            if (launch := operation.launch) and seconds >= 1:
                name = trace.shorten(trace.demangle(operation.name))
                state = ", waiting for memory to change" if launch.waiting else ""
                if operation.launch_number is not None:
                    name = f"launch {operation.launch_number}, {name}"
                return (
                    f"{name}: {launch.progress:,} of "
                    f"{operation.blocks:,} blocks ({launch.progress / operation.blocks:.0%}) "
                    f"after {seconds:.0f} s{state}"
                )
            if launch and self._journal.launches > max(self._reported, 1):
                return f"{self._journal.launches:,} launches so far"
        return None
