"""One process of the program: its device, and its side of memory and callbacks."""

import contextlib
import queue
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from warplens.host.channel import Channel
from warplens.host.context import Context
from warplens.host.mirror import Mirror
from warplens.host.operations import Operation
from warplens.host.waits import LatestWork

if TYPE_CHECKING:
    from warplens.host.origins import Origins

_POLL_S = 0.001
_PYTHON = re.compile(r"python[\d.]*[dt]*")


class Client:
    def __init__(self, context: Context, inherited: tuple[int, ...]) -> None:
        self.context = context
        self.inherited = inherited
        """The last work of the processes that had ended when this one began."""
        self.latest = LatestWork()
        self.mirror = Mirror(context.memory, context.process)
        self.executable = "the program"
        with contextlib.suppress(OSError):
            self.executable = str(Path(f"/proc/{context.process}/exe").readlink())
        self.origins: Origins | None = None
        """Not for Python, whose adapters name allocations, and whose exit need not free them."""
        if context.journal.is_checked and not _PYTHON.fullmatch(Path(self.executable).name):
            from warplens.host import origins

            self.origins = origins.Origins(self.executable)
        self.posted = 0
        """Calls that have been served although their thread did not wait for them."""
        self.threads: set[Channel] = set()
        """Those whose calls are still being served."""
        self.causes: dict[int, Operation] = {}
        """By thread, the operation whose callback it is running."""
        self._callback_threads: queue.SimpleQueue[Channel | None] = queue.SimpleQueue()
        self._has_callback_thread = False
        self._allocations_by: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def serving(self, channel: Channel, posted: int) -> Iterator[None]:
        """Admit a thread, once the `posted` calls that came before it have been served."""
        while self.posted < posted and self.threads:
            time.sleep(_POLL_S)
        self.threads.add(channel)
        try:
            yield
        finally:
            self.threads.remove(channel)

    def file_of(self, channel: Channel, address: int) -> str:
        """The executable or library that `address` lies in."""
        return channel.locate(address)[0] or self.executable

    def new_origin(self, call: str) -> str:
        """A name for what a call allocates, such as `cudaMalloc #3`."""
        with self._lock:
            self._allocations_by[call] += 1
            return f"{call} #{self._allocations_by[call]}"

    def new_origin_at(self, place: str) -> str:
        """The same for a place in the program, whose first allocation needs no number."""
        return self.new_origin(place).removesuffix(" #1")

    def deliver_output(self, channel: Channel) -> None:
        """Have a thread write what kernels have printed."""
        if self.context.printed or self.context.failed_assertions:
            printed, assertions = self.context.take_output()
            channel.print(printed)
            channel.print(assertions, error=True)

    def expect_callbacks(self, channel: Channel) -> None:
        with self._lock:
            if not self._has_callback_thread:
                self._has_callback_thread = True
                channel.start_callback_thread()

    def add_callback_thread(self, channel: Channel) -> None:
        self._callback_threads.put(channel)

    def call_back(self, function: int, *arguments: int, cause: Operation | None = None) -> int:
        """Run a function in the program, and return its time. One that blocks holds up no other."""
        with self.callback_thread() as channel:
            if not channel:
                return 0
            self.deliver_output(channel)
            if cause:
                self.causes[channel.thread] = cause
            try:
                return channel.call(function, *arguments)
            finally:
                self.causes.pop(channel.thread, None)

    @contextlib.contextmanager
    def callback_thread(self) -> Iterator[Channel | None]:
        """Borrow one, after `expect_callbacks`. There is none once the process has ended."""
        channel = self._callback_threads.get()
        try:
            if channel and self._callback_threads.empty():
                channel.start_callback_thread()
            yield channel
        finally:
            self._callback_threads.put(channel)

    def departed(self) -> None:
        """The process has ended, so no callback thread will come."""
        self._callback_threads.put(None)

    def close(self) -> None:
        while not self._callback_threads.empty():
            if channel := self._callback_threads.get():
                channel.close()
        self.mirror.close()
