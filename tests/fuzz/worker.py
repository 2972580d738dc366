"""Tries inputs in a process of its own, which may crash, hang or grow."""

import contextlib
import faulthandler
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from warplens.errors import WarplensError

MOST_BYTES = 1 << 30

_POLL_S = 0.02
_PATIENCE = 20  # times the limit on CPU time, for an input that blocks

Read = Callable[[bytes, Path], object]
"""Gets an input and an empty folder."""


class Verdict(NamedTuple):
    kind: str
    """Alike for inputs that end in the same way, at the same place."""
    fault: str | None = None


class Worker:
    def __init__(self, read: Read, cpu_seconds: float) -> None:
        self._read, self._cpu_seconds = read, cpu_seconds
        self._process: multiprocessing.Process | None = None

    def judge(self, data: bytes) -> Verdict:
        if not self._process:
            self._start()
        self._pipe.send_bytes(data)
        deadline = time.monotonic() + _PATIENCE * self._cpu_seconds
        while not self._pipe.poll(_POLL_S):
            if self._resident_bytes() > MOST_BYTES:
                return self._end("memory")
            if time.monotonic() > deadline:
                return self._end("hang")
        try:
            verdict = self._pipe.recv()
        except EOFError:
            self._process.join()
            return self._end("hang" if self._process.exitcode == -signal.SIGPROF else "crash")
        if self._resident_bytes() > MOST_BYTES // 2:  # the next input is not to blame for that
            self.close()
        return verdict

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._process = None
            self._scratch.cleanup()

    def _start(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="warplens-fuzz-")
        self._pipe, other_end = multiprocessing.Pipe()
        arguments = self._read, other_end, Path(self._scratch.name), self._cpu_seconds
        self._process = multiprocessing.get_context("spawn").Process(target=_serve, args=arguments)
        self._process.start()
        other_end.close()

    def _resident_bytes(self) -> int:
        pages = Path(f"/proc/{self._process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGESIZE")

    def _end(self, kind: str) -> Verdict:
        if self._process.is_alive():
            os.kill(self._process.pid, signal.SIGPROF)
            self._process.join(1)
        stack = Path(self._scratch.name, "stack").read_text()
        ours = (line.split('"')[1] for line in stack.splitlines() if "/warplens/" in line)
        self.close()
        return Verdict(f"{kind}-{Path(next(ours, 'native')).stem}", stack or kind)


def _serve(read: Read, pipe: Connection, scratch: Path, cpu_seconds: float) -> None:
    tempfile.tempdir = str(scratch)
    with (scratch / "stack").open("w") as stack, contextlib.suppress(EOFError, KeyboardInterrupt):
        faulthandler.enable(stack)
        faulthandler.register(signal.SIGPROF, stack, chain=True)
        allowance = 10  # for imports
        while True:
            data = pipe.recv_bytes()
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds + allowance)
            with tempfile.TemporaryDirectory() as folder:
                pipe.send(_verdict(read, data, Path(folder)))
            allowance = 0


def _verdict(read: Read, data: bytes, folder: Path) -> Verdict:
    """Errors of other threads and of destructors count too, as they print a traceback."""
    errors: list[BaseException] = []
    sys.unraisablehook = threading.excepthook = lambda raised: errors.append(raised.exc_value)
    verdict = Verdict("read")
    try:
        read(data, folder)
    except WarplensError as error:
        verdict = Verdict(f"refused-{_place(error.__context__ or error)}")
    except Exception as error:
        errors.append(error)
    if not errors:
        return verdict
    kind = f"{type(errors[0]).__name__}-{_place(errors[0]).rpartition('-')[0]}"
    return Verdict(kind, "".join(traceback.format_exception(errors[0], limit=-5))[-2000:])


def _place(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    last = ([frame for frame in frames if "/warplens/" in frame.filename] or frames)[-1]
    return f"{Path(last.filename).stem}-{last.name.strip('<_>')}-{last.lineno}"
