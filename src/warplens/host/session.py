"""One run of a program, from its start to a closed trace."""

from __future__ import annotations

import contextlib
import functools
import signal
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from warplens.architectures import Architecture
from warplens.host import supervision, surroundings
from warplens.host.journal import Journal, Selection
from warplens.host.program import Program, closed_libraries_of
from warplens.host.recording import Recorder

if TYPE_CHECKING:
    from warplens.host.gpu.passage import Passage
    from warplens.host.probing.probes import Probes
    from warplens.host.tasks.capture import Capture

_CANNOT_LOAD = 127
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
            supervision.noting_signals() as signals,
            contextlib.closing(Program(command, environment)) as program,
        ):
            code, was_called = None, False
            if settings.tasks:
                code = supervision.supervise_until_call(program, signals)
            if code is None:
                server = _server(program.listener, settings, journal)
                with contextlib.closing(server):
                    progress = supervision.Progress(journal, server, say)
                    code = supervision.supervise(program, server, signals, progress)
                has_exited = not signals and 0 <= code < supervision.KILLED
                server.conclude(has_exited, bool(code) or journal.failed)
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


def _server(listener: socket.socket, settings: Settings, journal: Journal) -> supervision.Server:
    """The program starts up while its modules load."""
    if settings.gpu:
        return settings.gpu.server(listener, journal)
    from warplens.engine import Device
    from warplens.host import server

    def new_device() -> Device:
        return Device(settings.threads, settings.keep_going, settings.check, settings.shuffle)

    return server.Server(listener, new_device, settings.architecture, journal)
