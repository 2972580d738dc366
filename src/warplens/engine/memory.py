"""A process's device address space, and the allocations in it."""

import bisect
import enum
import gc
import itertools
import mmap
import os
import threading
import weakref
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from warplens.engine import _native
from warplens.engine.arena import Arena
from warplens.engine.layout import align
from warplens.errors import WarplensError
from warplens.ptx.model import INJECTED

BASE = _native.ARENA_BASE
"""The device address of the shared mapping's first byte."""
SIZE = 64 << 30
ALIGNMENT = 256
GUARD = 64 << 10
"""Unmapped bytes after each allocation, at the least."""

# Constants come first, so that their addresses fit in 32 bits. Kernels may make millions of heap
# blocks, so those share pages and have small gaps.
_HEAP_START = BASE + _native.CONSTANT_SIZE
_HEAP_END = BASE + (8 << 30)
_HEAP_ALIGNMENT = 16
_HEAP_GUARD = 64
_QUARANTINED_ALLOCATIONS = 4096
_QUARANTINED_BYTES = SIZE // 4
_SPACES_BETWEEN_COLLECTIONS = 64
_numbers = itertools.count()
_spaces: "weakref.WeakSet[AddressSpace]" = weakref.WeakSet()


class Kind(enum.Enum):
    DEVICE = "device"
    MANAGED = "managed"
    PINNED = "pinned"
    HOST = "host"
    """Memory that lies outside the shared mapping."""
    CONSTANT = "constant"
    HEAP = "heap"
    """From `malloc` in a kernel."""


class OutOfMemory(WarplensError):
    pass


class Site(NamedTuple):
    """A call that allocates. With no debug info, `file` is a binary or None."""

    name: str
    file: str | None
    line: int | None


@dataclass(slots=True, eq=False)
class Allocation:
    number: int
    """Unique among all address spaces."""
    address: int
    size: int
    kind: Kind
    name: str = ""
    """A variable's or an argument's name, if it has one."""
    origin: str = ""
    """What made it, such as `cudaMalloc at app.cu:12`."""
    freed: bool = False
    is_suspended: bool = False
    """Whether kernels may not use it for now, though it keeps its address."""
    site: Site | None = None
    """Where it would be reported as a leak."""

    @property
    def is_gone(self) -> bool:
        """To a kernel."""
        return self.freed or self.is_suspended

    @property
    def end(self) -> int:
        return self.address + self.size


class AddressSpace:
    """A sparse memory file that a program can map too, and the table that kernels check against.

    Allocations have guard gaps. A freed one stays known for a while, and its addresses unused,
    so that a stale pointer is reported as such. All methods are thread-safe.
    """

    def __init__(self, is_checked: bool = False) -> None:
        # The collector cannot tell that a dead space holds two files and 64 GiB of addresses.
        _spaces.add(self)
        if len(_spaces) % _SPACES_BETWEEN_COLLECTIONS == 0:
            gc.collect()
        self.regions = _native.Regions()
        self.observer: _native.Observer | None = None
        """Sees allocations, copies, and all that launches do."""
        self.fd = os.memfd_create("warplens-device")
        os.ftruncate(self.fd, SIZE)
        self._mapping = mmap.mmap(self.fd, SIZE)
        self.written = _native.Written(self.fd, SIZE) if is_checked else None
        """Which bytes have been, if launches are being checked."""
        self._bytes = memoryview(self._mapping)
        self._constants = Arena(BASE + GUARD, _HEAP_START)
        self._heap = Arena(_HEAP_START, _HEAP_END)
        self._arena = Arena(_HEAP_END + GUARD, BASE + SIZE)
        self._whole_heap = Allocation(next(_numbers), _HEAP_START, 0, Kind.HEAP, "device heap")
        self._addresses: list[int] = []
        self._known: dict[int, tuple[Allocation, memoryview]] = {}
        self._quarantine: deque[Allocation] = deque()
        self._quarantined_bytes = 0
        self._lock = threading.RLock()

    def __del__(self) -> None:
        os.close(self.fd)

    def allocate(
        self, size: int, kind: Kind = Kind.DEVICE, name: str = "", origin: str = ""
    ) -> Allocation:
        """New memory. Outside the heap, it is zeroed and shares no page with any other."""
        with self._lock:
            address = self._reserve(size, kind)
            offset = address - BASE
            allocation = Allocation(next(_numbers), address, size, kind, name, origin)
            return self._admit(allocation, self._bytes[offset : offset + size])

    def attach(
        self, buffer: memoryview, name: str = "", origin: str = "", address: int | None = None
    ) -> Allocation:
        """Let kernels reach `buffer` in place, at `address` or else at an unused one."""
        with self._lock:
            if address is None:
                address = self._reserve(buffer.nbytes, Kind.HOST)
            allocation = Allocation(next(_numbers), address, buffer.nbytes, Kind.HOST, name, origin)
            return self._admit(allocation, buffer)

    def as_constant(self, address: int, size: int, origin: str) -> Allocation:
        """A second address, in the constant window, for a part of a live allocation."""
        with self._lock:
            storage = self.view(address, size)
            assert storage is not None
            alias = self._reserve(size, Kind.CONSTANT)
            allocation = Allocation(next(_numbers), alias, size, Kind.CONSTANT, origin=origin)
            return self._admit(allocation, storage)

    def free(self, allocation: Allocation) -> None:
        with self._lock:
            allocation.freed = True
            self.regions.remove(allocation.address)
            if self.observer:
                self.observer.allocation(allocation.address, allocation.size, True)
            if self.written:
                self.written.forget(allocation.address, allocation.size)
            if not BASE <= allocation.address < BASE + SIZE:
                self._forget(allocation)  # the host reuses its own addresses when it likes
                return
            self._known[allocation.address] = allocation, memoryview(b"")
            extent = _extent(allocation.size, allocation.kind)
            if allocation.kind is not Kind.HEAP:
                self._mapping.madvise(mmap.MADV_REMOVE, allocation.address - BASE, extent)
            self._quarantine.append(allocation)
            self._quarantined_bytes += extent
            while (
                len(self._quarantine) > _QUARANTINED_ALLOCATIONS
                or self._quarantined_bytes > _QUARANTINED_BYTES
            ):
                self._recycle()

    def suspend(self, allocation: Allocation) -> None:
        """Have kernels find it freed, until it is resumed."""
        with self._lock:
            if not allocation.is_gone:
                allocation.is_suspended = True
                self.regions.remove(allocation.address)

    def resume(self, allocation: Allocation) -> None:
        with self._lock:
            if allocation.is_suspended and not allocation.freed:
                allocation.is_suspended = False
                self.regions.add(allocation.address, self._known[allocation.address][1], False)

    def note_undefined(self, allocation: Allocation) -> None:
        """Its API promises nothing about its contents, so reading before writing is a defect."""
        if self.written:
            is_open_to_host = allocation.kind in (Kind.MANAGED, Kind.PINNED)
            self.written.watch(allocation.address, allocation.size, is_open_to_host)

    @property
    def notes_copies(self) -> bool:
        return bool(self.observer or self.written)

    def note_copy(self, target: int, source: int, size: int) -> None:
        """For whoever writes through `view` or `fd` to call. A fill's source is 0."""
        if self.written:
            self.written.copy(target, source, size)
        if self.observer:
            self.observer.copy(target, source, size)

    def account_for(self, address: int) -> Allocation | None:
        """What traffic to an allocation is charged to. All heap blocks count as one."""
        return self._whole_heap if _HEAP_START <= address < _HEAP_END else self.nearest(address)

    def find(self, address: int) -> Allocation | None:
        """The live allocation that holds `address`."""
        with self._lock:
            index = bisect.bisect_right(self._addresses, address) - 1
            found = self._known[self._addresses[index]][0] if index >= 0 else None
        return found if found and not found.freed and address < found.end else None

    def nearest(self, address: int) -> Allocation | None:
        """The program's allocation, live or lately freed, that holds `address` or is closest."""
        with self._lock:
            after = bisect.bisect_right(self._addresses, address)
            beside: list[Allocation] = []
            for side in range(after - 1, -1, -1), range(after, len(self._addresses)):
                outwards = (self._known[self._addresses[index]][0] for index in side)
                beside += itertools.islice((a for a in outwards if INJECTED not in a.name), 1)
        return min(beside, key=lambda a: max(a.address - address, address - a.end), default=None)

    def view(self, address: int, size: int) -> memoryview | None:
        """These bytes, if one live allocation holds them all."""
        with self._lock:
            found = self.find(address)
            if found is None or address + size > found.end:
                return None
            offset = address - found.address
            return self._known[found.address][1][offset : offset + size]

    def allocations(self) -> list[Allocation]:
        """The live ones, by address."""
        with self._lock:
            return [a for at in self._addresses if not (a := self._known[at][0]).freed]

    def _arena_for(self, kind: Kind) -> Arena:
        return {Kind.CONSTANT: self._constants, Kind.HEAP: self._heap}.get(kind, self._arena)

    def _reserve(self, size: int, kind: Kind) -> int:
        while (address := self._arena_for(kind).take(_extent(size, kind))) is None:
            if not self._quarantine or size > SIZE:
                raise OutOfMemory(f"the device has no room for {size:,} more bytes")
            self._recycle()
        return address

    def _admit(self, allocation: Allocation, storage: memoryview) -> Allocation:
        bisect.insort(self._addresses, allocation.address)
        self._known[allocation.address] = allocation, storage
        self.regions.add(allocation.address, storage, allocation.kind is Kind.CONSTANT)
        if self.observer:
            self.observer.allocation(allocation.address, allocation.size, False)
        return allocation

    def _forget(self, allocation: Allocation) -> None:
        del self._known[allocation.address]
        del self._addresses[bisect.bisect_left(self._addresses, allocation.address)]

    def _recycle(self) -> None:
        oldest = self._quarantine.popleft()
        self._forget(oldest)
        extent = _extent(oldest.size, oldest.kind)
        self._quarantined_bytes -= extent
        self._arena_for(oldest.kind).give(oldest.address, extent)


def _extent(size: int, kind: Kind) -> int:
    """The address range that an allocation takes with its guard gap."""
    if kind is Kind.HEAP:
        return align(size, _HEAP_ALIGNMENT) + _HEAP_GUARD
    return align(size, mmap.PAGESIZE) + GUARD
