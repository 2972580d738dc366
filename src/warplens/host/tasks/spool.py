"""The folder in which a program's threads log their tasks. native/tasks/spool.hpp describes it."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from warplens.errors import WarplensError
from warplens.host.installation import installed

DEFAULT_LIMIT_MB = 4096

_WATCH_S = 0.02
_WATCH_SHARE = 0.01  # of one core


class Control(ctypes.Structure):
    _fields_ = (
        ("start_ns", ctypes.c_int64),
        ("most_bytes", ctypes.c_int64),
        ("host", ctypes.c_int64),
        ("probe_ns", ctypes.c_int64),
        ("ns_per_cycle", ctypes.c_double),
        ("bytes", ctypes.c_int64),
        ("stopped_ns", ctypes.c_int64),
        ("error", ctypes.c_int32),
        ("logs", ctypes.c_uint32),
        ("names", ctypes.c_uint32),
    )


class Spool:
    def __init__(self, limit_mb: int = DEFAULT_LIMIT_MB) -> None:
        self.was_cut_off = False
        """Whether the limit or a full disk ended the recording early."""
        self._stopping = threading.Event()
        with contextlib.ExitStack() as cleanup:
            try:
                scratch = tempfile.TemporaryDirectory("", "warplens-", ignore_cleanup_errors=True)
                self.folder = Path(cleanup.enter_context(scratch)).absolute()
                (self.folder / "names").touch()
                (self.folder / "control").write_bytes(Control(most_bytes=limit_mb << 20))
                with (self.folder / "control").open("r+b") as file:
                    self.control = Control.from_buffer(mmap.mmap(file.fileno(), 0))
            except OSError as error:
                raise WarplensError(
                    f"cannot make a folder for the log of tasks: {error.strerror}. "
                    "Set TMPDIR to a place with free space."
                ) from None
            native().prepare(self.control)
            self._cleanup = cleanup.pop_all()
        self._watcher = threading.Thread(target=self._watch, name="warplens-watch", daemon=True)
        self._watcher.start()

    def stop(self) -> None:
        """End the recording, also for processes that live on."""
        if self._stopping.is_set():
            return
        self._stopping.set()
        self._watcher.join()
        self.was_cut_off = bool(self.control.stopped_ns)
        if not self.was_cut_off:
            self.control.stopped_ns = time.monotonic_ns() - self.control.start_ns

    def close(self) -> None:
        self.stop()
        self._cleanup.close()

    def _watch(self) -> None:
        """Keep each thread's CPU time up to date, since a crash or a kill would not."""
        watch = functools.partial(native().watch, bytes(self.folder), self.control)
        live: list[int] = []
        known, interval_s = 0, _WATCH_S
        while not self._stopping.wait(interval_s) and not self.control.stopped_ns:
            begin, logs = time.thread_time(), self.control.logs
            live, known = list(filter(watch, [*live, *range(known, logs)])), logs
            interval_s = max(_WATCH_S, (time.thread_time() - begin) / _WATCH_SHARE)


@functools.cache
def native() -> ctypes.CDLL:
    library = ctypes.CDLL(str(installed("libwarplens-tasks-builder.so", "warplens.host.tasks")))
    text, control, builder = ctypes.c_char_p, ctypes.POINTER(Control), ctypes.c_void_p
    signatures: dict[str, tuple[Any, ...]] = {
        "prepare": (None, control),
        "watch": (ctypes.c_bool, text, control, ctypes.c_uint32),
        "begin_build": (builder, text, control, ctypes.c_int32, ctypes.c_int64),
        "advance": (ctypes.c_int, builder),
        "count_rows": (ctypes.c_size_t, builder, ctypes.c_size_t),
        "column": (ctypes.POINTER(ctypes.c_int64), builder, ctypes.c_size_t, ctypes.c_size_t),
        "end_build": (None, builder),
    }
    for name, (result, *parameters) in signatures.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library
