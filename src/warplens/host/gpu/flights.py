"""Probed launches whose results have yet to be fetched."""

import threading
from collections.abc import Callable

_MOST = 8
_LONGEST_WAIT_S = 30.0


class Flights:
    """No wait here is for ever, as a kernel may itself be waiting for the program to go on."""

    def __init__(self) -> None:
        self._count = 0
        self._is_stuck = False
        self._change = threading.Condition()

    def follow(self, finish: Callable[[], None], patience_s: float) -> None:
        """Run `finish`, and go on without it if it takes long."""
        with self._change:
            self._count += 1
        thread = threading.Thread(target=self._run, args=[finish], daemon=True)
        thread.start()
        thread.join(patience_s)

    def has_room(self) -> bool:
        return self._await_fewer_than(_MOST)

    def land(self) -> bool:
        """Returns whether all have ended."""
        return self._await_fewer_than(1)

    def await_all(self) -> None:
        """For a process that has ended, so that each is bound to."""
        with self._change:
            self._change.wait_for(lambda: not self._count)

    def _await_fewer_than(self, count: int) -> bool:
        with self._change:
            while self._count >= count and not self._is_stuck:
                self._is_stuck = not self._change.wait(_LONGEST_WAIT_S)
            return self._count < count

    def _run(self, finish: Callable[[], None]) -> None:
        try:
            finish()
        finally:
            with self._change:
                self._count -= 1
                self._is_stuck = False
                self._change.notify_all()
