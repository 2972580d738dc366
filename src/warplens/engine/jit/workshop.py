"""Compiles recipes into the cache."""

import contextlib
import os
import queue
import signal
import threading
from multiprocessing.connection import Connection

from warplens.engine import compiler, handlers
from warplens.engine.jit import fusion
from warplens.engine.jit.recipes import Recipe

OVERTIME_S = 3  # what a short program asked for is then ready for its next run
_NICENESS = 5


def make(recipe: Recipe) -> bytes:
    code = compiler.compile_function(fusion.generate(recipe))
    handlers.keep(recipe.file, code)
    return code


def serve(edition: str) -> None:
    """Answers the orders that come on standard input, in turn; with no bytes, if LLVM fails."""
    if edition != handlers.folder().name:
        return  # warplens was upgraded under the process that asks, where our code would crash
    os.nice(_NICENESS)
    line, orders = Connection(0), queue.SimpleQueue[Recipe | None]()

    def listen() -> None:
        with contextlib.suppress(OSError, EOFError):
            while True:
                orders.put(line.recv())
        signal.alarm(OVERTIME_S)
        orders.put(None)

    threading.Thread(target=listen, daemon=True).start()
    while recipe := orders.get():
        try:
            code = make(recipe)
        except RuntimeError:
            code = b""
        with contextlib.suppress(OSError):
            line.send_bytes(code)
