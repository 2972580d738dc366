"""Threads in the program that make warplens's own calls."""

import contextlib
import queue
import threading
from collections.abc import Iterator

from warplens.host.channel import Channel
from warplens.host.gpu.driver import WORD, Driver

_RELAXED = (2).to_bytes(4, "little")


class Errands:
    """One is always spare, as a call may block until another thread has drained a ring."""

    def __init__(self) -> None:
        self._idle: queue.LifoQueue[Driver | None] = queue.LifoQueue()
        self._served = threading.local()

    def serve(self, caller: Driver) -> None:
        """This thread runs only while that one of the program's waits in a call."""
        self._served.caller = caller

    @contextlib.contextmanager
    def loader(self, context: int) -> Iterator[Driver]:
        """A thread in which the driver can open its compiler.

        A program's thread holds the dynamic loader's lock if it calls from a library's constructor.
        """
        caller = getattr(self._served, "caller", None)
        with contextlib.nullcontext(caller) if caller else self.thread() as driver:
            driver.call("cuCtxPushCurrent_v2", context)
            driver.attempt("cuThreadExchangeStreamCaptureMode", mode := bytearray(_RELAXED))
            try:
                yield driver
            finally:
                driver.attempt("cuThreadExchangeStreamCaptureMode", mode)
                driver.attempt("cuCtxPopCurrent_v2", bytearray(WORD))

    def add(self, channel: Channel) -> None:
        driver = Driver(channel)
        # Or else our allocations and waits would spoil a capture that the program has under way.
        driver.attempt("cuThreadExchangeStreamCaptureMode", _RELAXED)
        self._idle.put(driver)

    @contextlib.contextmanager
    def thread(self) -> Iterator[Driver]:
        driver = self._idle.get()
        try:
            if driver is None:
                raise ConnectionResetError
            if self._idle.empty():
                driver.channel.start_callback_thread()
                driver.channel.flush()
            yield driver
        finally:
            self._idle.put(driver)

    def close(self) -> None:
        """The process has ended."""
        with contextlib.suppress(queue.Empty):
            while driver := self._idle.get_nowait():
                driver.channel.close()
        self._idle.put(None)
