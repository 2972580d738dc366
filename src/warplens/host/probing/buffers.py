"""Memory that probes' code can reach, and that is no allocation of the program's."""

import contextlib
import itertools
import mmap
import os
import weakref
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warplens.engine.memory import AddressSpace
from warplens.probe.core.layout import WORD

Integers = NDArray[np.int64]

_FIRST_ADDRESS = 1 << 60  # beyond any that a process has
_SPACING = 1 << 40
_SCANNED_WHOLE = 8192
"""Words. For so few, asking which pages were touched costs more than reading them."""
_MOST_KEPT = 1 << 20
"""Words. More are zeroed by giving their pages back."""


class Words(NamedTuple):
    """Those of a buffer that are not 0, in order."""

    indices: Integers
    values: Integers


class Buffer:
    """Zeroed 64-bit words, which take up memory only where they have been touched."""

    def __init__(self, memory: AddressSpace, address: int, words: int) -> None:
        self.address = address
        self._fd = os.memfd_create("warplens-probe")
        weakref.finalize(self, os.close, self._fd)
        os.ftruncate(self._fd, words * WORD)
        self._mapping = mmap.mmap(self._fd, words * WORD)
        self.words = np.frombuffer(self._mapping, np.int64)
        memory.regions.add(address, memoryview(self._mapping), False)

    def take(self, length: int) -> Words:
        """What the first `length` words hold. They are zeros again afterwards."""
        spans = [(0, length)] if length <= _SCANNED_WHOLE else list(self._touched(length))
        pieces = [self.words[start:end].nonzero()[0] + start for start, end in spans]
        indices = np.concatenate(pieces) if pieces else np.empty(0, np.int64)
        found = Words(indices, self.words[indices])
        if sum(end - start for start, end in spans) <= _MOST_KEPT:
            self.words[indices] = 0
        else:
            self._mapping.madvise(mmap.MADV_REMOVE)
        return found

    def _touched(self, length: int) -> Iterator[tuple[int, int]]:
        end = 0
        with contextlib.suppress(OSError):  # which says that there is no more data
            while (start := os.lseek(self._fd, end, os.SEEK_DATA)) < length * WORD:
                end = os.lseek(self._fd, start, os.SEEK_HOLE)
                yield start // WORD, min(end // WORD, length)


class Buffers:
    """One device's. A launch borrows some, and gives them back zeroed."""

    def __init__(self, memory: AddressSpace) -> None:
        self._memory = memory
        self._addresses = itertools.count(_FIRST_ADDRESS, _SPACING)
        self._idle: defaultdict[int, list[Buffer]] = defaultdict(list)
        self._all: list[Buffer] = []  # the device knows their addresses for as long as it lives

    def make(self, words: int) -> Buffer:
        buffer = Buffer(self._memory, next(self._addresses), words)
        self._all.append(buffer)
        return buffer

    def borrow(self, words: int) -> Buffer:
        try:
            return self._idle[words].pop()
        except IndexError:
            return self.make(words)

    def give_back(self, buffer: Buffer) -> None:
        self._idle[len(buffer.words)].append(buffer)
