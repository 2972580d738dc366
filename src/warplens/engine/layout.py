"""Where variables lie within a parameter list, a stack frame or shared memory."""

from collections.abc import Sequence

from warplens.ptx import Variable

RESERVED_SHARED = 1024
"""The start of shared memory belongs to the system, as on GPUs since sm_80."""

_SHARED_GUARD = 1024
_SHARED_ALIGNMENT = 128


def align(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


class Record:
    """Variables one after another, each at its alignment."""

    def __init__(self, variables: Sequence[Variable] = ()) -> None:
        self.size = 0
        self.alignment = 1
        self.offsets = {
            variable.name: self.add(variable.size, variable.align) for variable in variables
        }
        self.sizes = {variable.name: variable.size for variable in variables}

    def add(self, size: int, alignment: int) -> int:
        offset = align(self.size, alignment)
        self.size = offset + size
        self.alignment = max(self.alignment, alignment)
        return offset


class SharedMemory:
    """The shared variables that a kernel uses. Gaps between them catch overruns."""

    def __init__(self) -> None:
        self.addresses: dict[Variable, int] = {}
        self.uses_reserved = False
        self._packed = Record()
        self._end = 0

    @property
    def static_bytes(self) -> int:
        """What they take on a GPU, with no gaps."""
        return self._packed.size

    @property
    def dynamic_start(self) -> int:
        return align(self._end, _SHARED_GUARD) + _SHARED_GUARD

    def address(self, variable: Variable) -> int:
        if variable not in self.addresses:
            start = align(self._end + _SHARED_GUARD, max(variable.align, _SHARED_ALIGNMENT))
            self.addresses[variable], self._end = start, start + variable.size
            self._packed.add(variable.size, variable.align)
        return self.addresses[variable]

    def spans(self, dynamic: Sequence[tuple[str, int]]) -> list[tuple[str, int, int]]:
        """The name, start and end of each valid range, with `dynamic` names and sizes last."""
        spans = [("reserved shared memory", 0, RESERVED_SHARED)] if self.uses_reserved else []
        spans += [(v.name, start, start + v.size) for v, start in self.addresses.items()]
        start = self.dynamic_start
        for name, size in dynamic:
            spans.append((name, start, start + size))
            start = align(start + size + _SHARED_GUARD, _SHARED_ALIGNMENT)
        return spans
