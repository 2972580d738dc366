"""The host's end of streams. `warplens.probe.core.streams` tells how a ring works."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warplens.host.probing.target import Mailbox
from warplens.probe.core import Stream, streams
from warplens.probe.core.layout import WORD
from warplens.probe.core.warp import LANES

Slots = NDArray[Any]
"""Records as the device wrote them. `stamp` is one more than a record's number in its launch."""

_RING_BYTES = 16 << 20
_BATCHES = 4
_PAUSE_S = 0.002
_IDLE_S = 0.1
_TICKETS, _EMPTIED = streams.TICKETS // WORD, streams.EMPTIED // WORD


class Ring:
    """Serves one launch at a time. Tickets go on counting, so old stamps never look new."""

    def __init__(self, new_mailbox: Callable[[int], Mailbox], stream: Stream) -> None:
        self.capacity = 1 << max(_RING_BYTES // stream.slot_bytes, 1).bit_length() - 1
        self._slot = np.dtype([*streams.HEADER, ("values", "<i8", (len(stream.fields), LANES))])
        self._memory = new_mailbox((streams.SLOTS + self.capacity * stream.slot_bytes) // WORD)
        self.address = self._memory.address
        self._emptied = 0
        self._batch = max(self.capacity // _BATCHES, 1)
        self._first = 0
        self._deliver: Callable[[Slots], None] | None = None
        self._lock = threading.Lock()

    def open(self, deliver: Callable[[Slots], None]) -> None:
        """`deliver` must not raise, nor keep its argument. While it blocks, so may the kernel."""
        self._first, self._deliver = self._emptied, deliver

    def drain(self) -> bool:
        """Pass on a batch of records, if so many are due. Returns whether any were ready."""
        count = 0
        with self._lock, contextlib.suppress(ConnectionError):  # the program has died
            if not self._deliver or self._due < self._batch:
                return False
            slots, is_ready = self._oldest()
            count = len(slots) if is_ready.all() else int(is_ready.argmin())
            self._pass_on(slots[:count])
            self._free(count)
        return count > 0

    def close(self) -> None:
        """The kernel has ended. If it was stopped, some tickets will never be stamped."""
        with self._lock:
            while self._due:
                slots, is_ready = self._oldest()
                self._pass_on(slots if is_ready.all() else slots[is_ready])
                self._free(len(slots))
            self._deliver = None

    @property
    def _due(self) -> int:
        return int(self._memory.read(_TICKETS, 1)[0]) - self._emptied

    def _oldest(self) -> tuple[Slots, NDArray[np.bool_]]:
        first, each = self._emptied % self.capacity, self._slot.itemsize // WORD
        count = min(self._due, self._batch, self.capacity - first)
        span = streams.SLOTS // WORD + first * each, count * each
        # A copy is not made in one instant, so only those that were stamped before it are whole.
        is_ready = self._memory.read(*span)[::each] > self._emptied
        return self._memory.read(*span).view(self._slot), is_ready

    def _free(self, count: int) -> None:
        self._emptied += count
        self._memory.write(_EMPTIED, self._emptied)

    def _pass_on(self, slots: Slots) -> None:
        if len(slots) and self._deliver:
            slots["stamp"] -= self._first
            self._deliver(slots)


class Drainer:
    """Empties rings while their kernels run. Its thread lasts only while there are such kernels."""

    def __init__(self) -> None:
        self._rings: set[Ring] = set()
        self._is_running = False
        self._lock = threading.Lock()

    def add(self, ring: Ring) -> None:
        with self._lock:
            self._rings.add(ring)
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._work, name="warplens-drainer", daemon=True).start()

    def remove(self, ring: Ring) -> None:
        with self._lock:
            self._rings.remove(ring)

    def _work(self) -> None:
        needed_at = time.monotonic()
        while True:
            with self._lock:
                if rings := list(self._rings):
                    needed_at = time.monotonic()
                elif time.monotonic() > needed_at + _IDLE_S:
                    self._is_running = False
                    return
            if not sum(ring.drain() for ring in rings):
                time.sleep(_PAUSE_S)
