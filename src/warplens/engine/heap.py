"""`malloc` and `free` within kernels."""

import threading

from warplens.engine.layout import align
from warplens.engine.memory import AddressSpace, Kind, OutOfMemory, Site

_GRANULE = 16


class Heap:
    def __init__(self, memory: AddressSpace) -> None:
        self._memory = memory
        self._used = 0
        self._lock = threading.Lock()

    def allocate(self, size: int, limit: int, site: Site) -> int:
        """An address, or 0 if the heap would grow past `limit`."""
        with self._lock:
            if self._used + _charge(size) > limit:
                return 0
            try:
                block = self._memory.allocate(size, Kind.HEAP, origin=site.name)
            except OutOfMemory:
                return 0
            block.site = site
            self._memory.note_undefined(block)
            self._used += _charge(size)
            return block.address

    def free(self, address: int) -> bool:
        """Whether `address` was that of a live block."""
        with self._lock:
            block = self._memory.nearest(address)
            if not block or block.kind is not Kind.HEAP or block.address != address or block.freed:
                return False
            self._memory.free(block)
            self._used -= _charge(block.size)
            return True


def _charge(size: int) -> int:
    return align(max(size, 1), _GRANULE)
