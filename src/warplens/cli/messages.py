"""What a command says while it works."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator

from warplens.view.text import clip, printable

_QUIET_S = 2.0
_TICK_S = 0.5
_ERASE = "\r\x1b[K"

_terminal = threading.RLock()
_status_is_shown = False


def say(message: str) -> None:
    _write(f"warplens: {printable(message, lines=True)}\n")


@contextlib.contextmanager
def working(task: str) -> Iterator[None]:
    """If this takes long, a terminal shows the task and its time, in a line that goes away.

    Meanwhile, only `say` may write.
    """
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield
        return
    start, done = time.monotonic(), threading.Event()

    def show() -> None:
        while not done.wait(_TICK_S):
            if (seconds := time.monotonic() - start) >= _QUIET_S:
                with contextlib.suppress(OSError):
                    width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
                    time_taken = f" ({seconds:.0f} s)"
                    text = clip(f"warplens: {printable(task)}", width - len(time_taken))
                    _write(text + time_taken, is_status=True)

    ticker = threading.Thread(target=show, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()
        _write("")


def _write(text: str, *, is_status: bool = False) -> None:
    global _status_is_shown
    with _terminal, contextlib.suppress(OSError):
        erasure, _status_is_shown = _ERASE * _status_is_shown, is_status
        sys.stderr.write(erasure + text)
        sys.stderr.flush()
