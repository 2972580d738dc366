"""Memory that probes' code can reach on the CPU device, and that is not the program's."""

import contextlib
import itertools
import mmap
import os
import weakref
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from warplens.engine.memory import AddressSpace
from warplens.host.probing.target import Integers, Words
from warplens.probe.core.layout import WORD

_FIRST_ADDRESS = 1 << 60  # beyond any that a process has
_SPACING = 1 << 40
_LEAST_BORROWED = 1 << 28
"""Words. Untouched pages cost nothing, and few sizes mean few files."""
_SCANNED_WHOLE = 8192
"""Words. For so few, asking which pages were touched costs more than reading them."""
_MOST_KEPT = 1 << 20
"""Words. More are zeroed by giving their pages back."""


class Buffer:
    """Zeroed 64-bit words, which take up memory only where they have been touched."""

    def __init__(
        self, memory: AddressSpace, address: int, words: int, idle: list["Buffer"]
    ) -> None:
        self.address = address
        self._idle = idle
        self._fd = os.memfd_create("warplens-probe")
        weakref.finalize(self, os.close, self._fd)
        os.ftruncate(self._fd, words * WORD)
        self._mapping = mmap.mmap(self._fd, words * WORD)
        self.words = np.frombuffer(self._mapping, np.int64)
        memory.regions.add(address, memoryview(self._mapping), False)

    def take(self, length: int) -> Words:
        spans = [(0, length)] if length <= _SCANNED_WHOLE else list(self._touched(length))
        pieces = [self.words[start:end].nonzero()[0] + start for start, end in spans]
        indices = np.concatenate(pieces) if pieces else np.empty(0, np.int64)
        found = Words(indices, self.words[indices])
        if sum(end - start for start, end in spans) <= _MOST_KEPT:
            self.words[indices] = 0
        else:
            self._mapping.madvise(mmap.MADV_REMOVE)
        self._idle.append(self)
        return found

    def read(self, start: int, count: int) -> Integers:
        return self.words[start : start + count]

    def write(self, index: int, word: int) -> None:
        self.words[index] = word

    def _touched(self, length: int) -> Iterator[tuple[int, int]]:
        end = 0
        with contextlib.suppress(OSError):  # which says that there is no more data
            while (start := os.lseek(self._fd, end, os.SEEK_DATA)) < length * WORD:
                end = os.lseek(self._fd, start, os.SEEK_HOLE)
                yield start // WORD, min(end // WORD, length)


class Buffers:
    def __init__(self, memory: AddressSpace) -> None:
        self._memory = memory
        self._addresses = itertools.count(_FIRST_ADDRESS, _SPACING)
        self._idle: defaultdict[int, list[Buffer]] = defaultdict(list)
        self._all: list[Buffer] = []  # the device knows their addresses for as long as it lives

    def make(self, words: int) -> Buffer:
        buffer = Buffer(self._memory, next(self._addresses), words, self._idle[words])
        self._all.append(buffer)
        return buffer

    def borrow(self, words: int) -> Buffer:
        size = max(1 << words.bit_length(), _LEAST_BORROWED)
        try:
            return self._idle[size].pop()
        except IndexError:
            return self.make(size)
