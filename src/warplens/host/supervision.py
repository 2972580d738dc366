"""Waits for a program and for the work that it leaves, and passes on the user's signals."""

from __future__ import annotations

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Protocol

from warplens import trace
from warplens.host.journal import Journal
from warplens.host.program import Program

if TYPE_CHECKING:
    from warplens.host.operations import Operation

KILLED = 128  # a shell reports its child's crash as this and more
_POLL_S = 0.05
_FORWARD_AFTER_S = 0.3  # a signal from the terminal reaches the program without our help
_KILL_AFTER_S = 3.0
_LEFTOVERS_AFTER_CRASH_S = 0.5
_STRAGGLERS_S = 1.0
_FIRST_PROGRESS_S = 3.0


class Server(Protocol):
    was_called: bool

    @property
    def busy(self) -> bool: ...

    def running(self) -> list[Operation]: ...

    def cancel_leftovers(self, after_s: float) -> None: ...

    def conclude(self, has_exited: bool, has_failed: bool) -> None: ...

    def close(self) -> None: ...


def supervise_until_call(program: Program, signals: list[int]) -> int | None:
    """As `supervise`, with no device. Returns None as soon as one is needed."""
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


def supervise(program: Program, server: Server, signals: list[int], progress: Progress) -> int:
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
    if not 0 <= status < KILLED:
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
def noting_signals() -> Iterator[list[int]]:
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


class Progress:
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
