"""Lets kernels reach memory that the program allocated for itself.

The program moves the pages into a memory file, at the offset that is their address, and maps them
back in place; we map the same file. Both sides then see each other's writes at once.
"""

import mmap
import os
import threading
from collections import Counter
from pathlib import Path

from warplens.engine.memory import AddressSpace, Allocation
from warplens.host.channel import Channel

_PAGE = mmap.PAGESIZE
_USER_ADDRESSES = 1 << 48


class Mirror:
    def __init__(self, memory: AddressSpace, process: int) -> None:
        self.fd = os.memfd_create("warplens-host")
        self._memory = memory
        self._process = process
        self._mappings: dict[Allocation, mmap.mmap] = {}
        self._users: Counter[range] = Counter()
        self._lock = threading.Lock()

    def permissions(self, address: int, size: int) -> set[str]:
        """Those of the program's mappings over a range, such as `rw-p`; empty if it has a hole."""
        found, end = set(), address + size
        for line in Path(f"/proc/{self._process}/maps").read_bytes().splitlines():
            bounds, permissions = line.split()[:2]
            low, high = (int(bound, 16) for bound in bounds.split(b"-"))
            if low <= address < high:
                found.add(permissions.decode())
                if (address := high) >= end:
                    return found
        return set()

    def can_attach(self, address: int, size: int) -> bool:
        """Pages that are read-only, or shared with a file or another process, must stay put."""
        return all(
            piece in self._users or self.permissions(piece.start, len(piece)) == {"rw-p"}
            for piece in _pieces(address, size)
        )

    def attach(self, channel: Channel, address: int, size: int, origin: str) -> Allocation:
        pieces = _pieces(address, size)
        start = pieces[0].start
        with self._lock:
            os.ftruncate(self.fd, _USER_ADDRESSES)
            for piece in pieces:
                if not self._users[piece] and not channel.share(piece.start, len(piece)):
                    raise MemoryError
                self._users[piece] += 1
            mapping = mmap.mmap(self.fd, pieces[-1].stop - start, offset=start)
            view = memoryview(mapping)[address - start :][:size]
            allocation = self._memory.attach(view, origin=origin, address=address)
            self._mappings[allocation] = mapping
        return allocation

    def detach(self, channel: Channel, allocation: Allocation) -> None:
        pieces = _pieces(allocation.address, allocation.size)
        with self._lock:
            self._memory.free(allocation)
            mapping = self._mappings.pop(allocation)
            for piece in pieces:
                self._users[piece] -= 1
                if self._users[piece]:
                    continue
                del self._users[piece]
                # The program may have unmapped the pages without telling us.
                if self.permissions(piece.start, len(piece)) != {"rw-s"}:
                    continue
                if channel.unshare(piece.start, len(piece)):
                    mapping.madvise(mmap.MADV_REMOVE, piece.start - pieces[0].start, len(piece))

    def close(self) -> None:
        os.close(self.fd)


def _pieces(address: int, size: int) -> list[range]:
    """The pages of a range: the first, those in the middle, and the last.

    A page at either end holds other data too. Another range may share it, and another thread may
    be writing to it, so it is moved alone, in the shortest possible time.
    """
    first, last = address & -_PAGE, (address + size - 1) & -_PAGE
    cuts = sorted({first, first + _PAGE, last, last + _PAGE})
    return list(map(range, cuts, cuts[1:]))
