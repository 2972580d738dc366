"""Probes' memory on a GPU. It moves on a stream of its own, so that nothing waits for it."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import numpy as np

from warplens.host.gpu.driver import WORD, Driver, DriverError
from warplens.host.probing.target import Integers, Unprobeable, Words

_NON_BLOCKING = 1
_DEVICE_MAP = 2
_STAGING_BYTES = 4 << 20
_LEAST_WORDS = 1 << 12
_MOST_PINNED_BYTES = 2 << 30


class Memory:
    """One context's. The driver frees it all with the context."""

    def __init__(self, errand: Callable[[], AbstractContextManager[Driver]]) -> None:
        self.errand = errand
        self._idle: defaultdict[int, list[Buffer]] = defaultdict(list)
        self._pinned_bytes = 0
        self._staging_lock = threading.Lock()
        with errand() as driver:
            self._stream = driver.get("cuStreamCreate", _NON_BLOCKING)
            self._staging = driver.get("cuMemAllocHost_v2", _STAGING_BYTES)

    def borrow(self, words: int) -> Buffer:
        size = max(1 << (words - 1).bit_length(), _LEAST_WORDS)
        try:
            return self._idle[size].pop()
        except IndexError:
            pass
        try:
            with self.errand() as driver:
                address = driver.get("cuMemAlloc_v2", size * WORD)
        except DriverError as error:
            raise Unprobeable(
                f"the GPU has no room for the probes' {size * WORD:,} bytes ({error})"
            ) from None
        self.clear(address, size * WORD)
        return Buffer(self, address, self._idle[size])

    def mailbox(self, words: int) -> Mailbox:
        if self._pinned_bytes + words * WORD > _MOST_PINNED_BYTES:
            raise Unprobeable(f"other launches have all {_MOST_PINNED_BYTES:,} bytes for records")
        with self.errand() as driver:
            host = driver.get("cuMemHostAlloc", words * WORD, _DEVICE_MAP)
            driver.channel.store(host, bytes(words * WORD))
            address = driver.get("cuMemHostGetDevicePointer_v2", host, 0)
        self._pinned_bytes += words * WORD
        return Mailbox(self, host, address)

    def read(self, address: int, size: int) -> Iterator[bytes]:
        """In pieces."""
        for start in range(0, size, _STAGING_BYTES):
            length = min(size - start, _STAGING_BYTES)
            with self._staging_lock, self.errand() as driver:
                self._finish(driver, "cuMemcpyDtoHAsync_v2", self._staging, address + start, length)
                piece = driver.channel.load(self._staging, length)
            yield piece

    def write(self, address: int, data: bytes) -> None:
        for start in range(0, len(data), _STAGING_BYTES):
            piece = data[start : start + _STAGING_BYTES]
            with self._staging_lock, self.errand() as driver:
                driver.channel.store(self._staging, piece)
                self._finish(
                    driver, "cuMemcpyHtoDAsync_v2", address + start, self._staging, len(piece)
                )

    def clear(self, address: int, size: int) -> None:
        with self.errand() as driver:
            self._finish(driver, "cuMemsetD8Async", address, 0, size)

    def _finish(self, driver: Driver, name: str, *arguments: int) -> None:
        driver.call(name, *arguments, self._stream)
        driver.call("cuStreamSynchronize", self._stream)


class Buffer:
    def __init__(self, memory: Memory, address: int, idle: list[Buffer]) -> None:
        self.address = address
        self._memory, self._idle = memory, idle

    def take(self, length: int) -> Words:
        indices, values, start = [], [], 0
        for piece in self._memory.read(self.address, length * WORD):
            words = np.frombuffer(piece, np.int64)
            written = words.nonzero()[0]
            indices.append(written + start)
            values.append(words[written])
            start += len(words)
        self._memory.clear(self.address, length * WORD)
        self._idle.append(self)
        return Words(np.concatenate(indices), np.concatenate(values))


class Mailbox:
    """Pinned memory. Reaching it takes no call of the driver, which a running kernel may block."""

    def __init__(self, memory: Memory, host: int, address: int) -> None:
        self.address = address
        self._memory, self._host = memory, host

    def read(self, start: int, count: int) -> Integers:
        with self._memory.errand() as driver:
            data = driver.channel.load(self._host + start * WORD, count * WORD)
        return np.frombuffer(bytearray(data), np.int64)

    def write(self, index: int, word: int) -> None:
        with self._memory.errand() as driver:
            driver.channel.store(self._host + index * WORD, word.to_bytes(WORD, "little"))
            driver.channel.flush()
