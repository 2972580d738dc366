"""Sets of registers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

NAME = re.compile(r"(?<![\w.$(])(UR|UP|R|P)(\d+)(?![\w$])")
_STARTS = {"R": 0, "P": 256, "UP": 264, "UR": 272}
_NAMES = [
    f"{file}{number}"
    for (file, start), end in zip(_STARTS.items(), [256, 264, 272, 528], strict=True)
    for number in range(end - start)
]
_BITS = {name: 1 << index for index, name in enumerate(_NAMES)}


class Registers(int):
    """A bit for each general, predicate and uniform register. It iterates over their names."""

    __slots__ = ()

    @classmethod
    def of(cls, names: Iterable[str]) -> Registers:
        return cls(sum({_BITS.get(name, 0) for name in names}))

    @classmethod
    def named_in(cls, text: str) -> Registers:
        return cls.of(map("".join, NAME.findall(text)))

    @classmethod
    def numbered(cls, file: str, mask: int) -> Registers:
        return cls(mask << _STARTS[file])

    def __iter__(self) -> Iterator[str]:
        rest = int(self)
        while rest:
            yield _NAMES[(rest & -rest).bit_length() - 1]
            rest &= rest - 1

    def __contains__(self, name: str) -> bool:
        return bool(self & _BITS.get(name, 0))

    def __or__(self, other: int) -> Registers:
        return Registers(int(self) | int(other))

    def __and__(self, other: int) -> Registers:
        return Registers(int(self) & int(other))

    def __sub__(self, other: int) -> Registers:
        return Registers(int(self) & ~int(other))

    def __repr__(self) -> str:
        return f"{{{', '.join(self)}}}"

    def numbers(self, file: str) -> list[int]:
        return [int(name[len(file) :]) for name in self & FILES[file]]


FILES = {
    file: Registers.numbered(file, (1 << count) - 1)
    for file, count in (("R", 255), ("P", 7), ("UP", 7), ("UR", 255))
}
NONE = Registers()
EVERY = Registers(sum(FILES.values()))
