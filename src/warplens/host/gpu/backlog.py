"""The work that a context has been given, which loading a module would wait for.

The driver waits with the context locked. If the work is in turn waiting for the program, as a
persistent kernel may be, both wait for ever. So we do the waiting first, and can give up.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from warplens.host.gpu.driver import Driver
from warplens.host.probing.target import Busy

_NOT_READY = 600
_WITHOUT_TIMING = 2
_PATIENCE_S = 30.0
_PATIENCE_WITH_WAITERS_S = 3.0
_POLL_S = 0.001


class Backlog:
    def __init__(self, errand: Callable[[], AbstractContextManager[Driver]]) -> None:
        self._errand = errand
        self._events: dict[int, int] = {}
        """Each follows the last launch in a stream, by the stream's number."""
        self._has_waiters = self._is_stuck = False

    def add(self, caller: Driver, stream: int, number: int, may_wait: bool) -> None:
        """The caller has just launched something, with probes or without."""
        if number not in self._events:
            with self._errand() as driver:
                if not (event := driver.find("cuEventCreate", _WITHOUT_TIMING)):
                    return  # after a fault
            self._events[number] = event
        caller.attempt("cuEventRecord", self._events[number], stream)
        self._has_waiters |= may_wait

    def await_end(self) -> None:
        """Raises `Busy`, and from then on does so at once until the work has ended."""
        patience_s = _PATIENCE_WITH_WAITERS_S if self._has_waiters else _PATIENCE_S
        deadline = time.monotonic() + patience_s
        with self._errand() as driver:
            for event in list(self._events.values()):
                while driver.attempt("cuEventQuery", event) == _NOT_READY:
                    self._is_stuck = self._is_stuck or time.monotonic() > deadline
                    if self._is_stuck:
                        raise Busy(
                            "a probed copy cannot be loaded until earlier launches have ended, "
                            "and they may be waiting for the program"
                        )
                    time.sleep(_POLL_S)
        self._has_waiters = self._is_stuck = False
