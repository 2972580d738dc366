"""Has another process compile recipes, so that LLVM holds no lock of ours and delays no exit."""

import atexit
import contextlib
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Pipe

from warplens.engine import handlers
from warplens.engine.jit.recipes import Recipe

Delivery = Callable[[bytes], None]

_START = (
    "import sys; _, edition, *sys.path[:] = sys.argv; "
    "import warplens.engine.jit.workshop as w; w.serve(edition)"
)


class Orders:
    """If the workshop cannot run, segments stay in the first tier, which gives the same results."""

    def __init__(self) -> None:
        self._deliveries: queue.SimpleQueue[Delivery] = queue.SimpleQueue()
        self._line, far_end = Pipe()
        self._is_open = False
        with far_end, contextlib.suppress(OSError):
            self._workshop = subprocess.Popen(
                [sys.executable or "", "-c", _START, handlers.folder().name, *map(str, sys.path)],
                stdin=far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={name: value for name, value in os.environ.items() if name != "LD_PRELOAD"},
                start_new_session=True,
            )
            self._is_open = True
            threading.Thread(target=self._receive, name="warplens-orders", daemon=True).start()
            if "WARPLENS_SOCKET" in os.environ:  # `warplens run` would wait for it, and report it
                atexit.register(self._workshop.kill)

    def place(self, recipe: Recipe, deliver: Delivery) -> None:
        if not self._is_open:
            return
        self._deliveries.put(deliver)
        with contextlib.suppress(OSError):
            self._line.send(recipe)

    def _receive(self) -> None:
        with contextlib.suppress(OSError, EOFError):
            while True:
                self._deliver(self._line.recv_bytes())
        self._is_open = False
        self._workshop.wait()

    def _deliver(self, code: bytes) -> None:
        deliver = self._deliveries.get()
        if code:
            deliver(code)
