"""Has another process compile recipes, so that LLVM holds no lock of ours and delays no exit."""

import contextlib
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Pipe

from warplens.engine.jit.recipes import Recipe

Delivery = Callable[[bytes], None]

_START = (
    "import sys; sys.path[:] = sys.argv[1:]; import warplens.engine.jit.workshop as w; w.serve()"
)


class Orders:
    """If the workshop cannot run, segments stay in the first tier, which gives the same results."""

    def __init__(self) -> None:
        self._deliveries: queue.SimpleQueue[Delivery] = queue.SimpleQueue()
        self._line, far_end = Pipe()
        with far_end, contextlib.suppress(OSError):
            self._workshop = subprocess.Popen(
                [sys.executable, "-c", _START, *sys.path],
                stdin=far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={name: value for name, value in os.environ.items() if name != "LD_PRELOAD"},
                start_new_session=True,
            )
            threading.Thread(target=self._receive, name="warplens-orders", daemon=True).start()

    def place(self, recipe: Recipe, deliver: Delivery) -> None:
        self._deliveries.put(deliver)
        with contextlib.suppress(OSError):
            self._line.send(recipe)

    def _receive(self) -> None:
        with contextlib.suppress(OSError, EOFError):
            while True:
                code = self._line.recv_bytes()
                self._deliveries.get()(code)
        self._workshop.wait()
