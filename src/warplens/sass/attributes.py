"""What a cubin tells the driver about its functions, in the sections called `.nv.info`."""

from __future__ import annotations

import enum
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from warplens.sass.cubin import Cubin, Section, Symbol
from warplens.sass.errors import CubinError, Unsafe

_HEAD = struct.Struct("<BBH")
_BYTE, _SIZED = 2, 4  # formats; all but the last keep their value in the head
UNBOUNDED = 0xFFFFFFFF
"""The stack of a kernel that recurses."""


class Kind(enum.IntEnum):
    FRAME_SIZE = 0x11
    MIN_STACK_SIZE = 0x12
    EXITS = 0x1C
    MAX_STACK_SIZE = 0x23
    COLLECTIVES = 0x28
    COLLECTIVE_MASKS = 0x29
    REGISTERS = 0x2F
    WARP_WIDE = 0x31
    BRANCH_TARGETS = 0x34
    SYSTEM_CALLS = 0x46
    BARRIERS = 0x4C
    ANNOTATIONS = 0x55


# Lists of records, each of so many words, of which the first is an instruction's offset.
_OFFSET_LISTS = {
    Kind.EXITS: 1,
    0x1D: 1,  # reads of the block's index
    0x25: 1,  # loads with a cache modifier
    0x27: 1,  # atomics at the system's scope
    Kind.COLLECTIVES: 1,
    0x2D: 1,  # emulated atomics on halves
    0x2E: 2,  # the same, with their registers
    Kind.WARP_WIDE: 1,
    0x39: 4,  # mbarriers
    0x44: 2,  # loads with unused bytes
    Kind.SYSTEM_CALLS: 1,
    0x47: 1,  # fences at the system's scope
}
# Threads, parameters, externs, stacks, registers, workarounds, versions, clusters, the language.
_WITHOUT_OFFSETS = {
    0x05, 0x0A, 0x0F, 0x10, 0x11, 0x12, 0x17, 0x1E, 0x23, 0x29, 0x2F, 0x36, 0x37, 0x3D, 0x3F, 0x42,
    0x45, 0x66,
}  # fmt: skip
_BY_SYMBOL = Kind.FRAME_SIZE, Kind.MIN_STACK_SIZE, Kind.MAX_STACK_SIZE, Kind.REGISTERS
_SPILL = 1  # the one kind of annotation that is known


@dataclass(eq=False)
class Attribute:
    format: int
    kind: int
    words: list[int]


class Attributes:
    """Those of one function, or with no function those of the cubin."""

    def __init__(self, cubin: Cubin, function: str | None = None) -> None:
        self._section = cubin.section(f".nv.info.{function}" if function else ".nv.info")
        try:
            self.all = list(_read(self._section)) if self._section else []
        except struct.error:
            raise CubinError(cubin.name, "an attribute is cut short") from None

    def words(self, kind: int) -> list[int]:
        return [word for each in self.all if each.kind == kind for word in each.words]

    def extend(self, kind: int, words: list[int]) -> None:
        if found := next((each for each in self.all if each.kind == kind), None):
            found.words += words
        elif words:
            self.all.append(Attribute(_SIZED, kind, words))

    def of(self, symbol: Symbol, kind: Kind) -> int:
        """One of the cubin's, which has a symbol and a number."""
        return max((each.words[1] for each in self._about[symbol.number, kind]), default=0)

    def change(self, symbol: Symbol, kind: Kind, change: Callable[[int], int]) -> None:
        for each in self._about[symbol.number, kind]:
            each.words[1] = change(each.words[1])

    def forget(self, symbols: Sequence[Symbol]) -> None:
        keys = ((symbol.number, kind) for symbol in symbols for kind in _BY_SYMBOL)
        gone = {each for key in keys for each in self._about.pop(key, ())}
        self.all = [each for each in self.all if each not in gone]

    def require_a_barrier(self) -> None:
        if not any(self.words(Kind.BARRIERS)):
            self.all = [each for each in self.all if each.kind != Kind.BARRIERS]
            self.all.append(Attribute(_BYTE, Kind.BARRIERS, [1]))

    def move(self, moved: dict[int, int]) -> None:
        """Some instructions have new offsets. Branches' targets stay, as a jump is left there."""
        for each in self.all:
            for place in _places_of_offsets(each):
                each.words[place] = moved.get(each.words[place], each.words[place])

    def packed(self) -> dict[int, bytes]:
        """The new content of their section, by its index."""
        if not self._section:
            raise Unsafe("its attributes are missing")
        return {self._section.index: b"".join(map(_packed, self.all))}

    @cached_property
    def _about(self) -> defaultdict[tuple[int, int], list[Attribute]]:
        """By a symbol's number, and their kind."""
        found = defaultdict(list)
        for each in self.all:
            if len(each.words) == 2:
                found[each.words[0], each.kind].append(each)
        return found


def _read(section: Section) -> Iterator[Attribute]:
    at = 0
    while at < len(section.data):
        format_, kind, value = _HEAD.unpack_from(section.data, at)
        at += _HEAD.size
        words = [value]
        if format_ == _SIZED:
            words = list(struct.unpack_from(f"<{-(-value // 4)}I", section.data, at))
            at += 4 * len(words)
        yield Attribute(format_, kind, words)


def _packed(attribute: Attribute) -> bytes:
    format_, kind, words = attribute.format, attribute.kind, attribute.words
    if format_ != _SIZED:
        return _HEAD.pack(format_, kind, words[0])
    if 4 * len(words) >= 1 << 16:
        raise Unsafe(f"with probes it would have too many instructions for attribute {kind:#x}")
    return _HEAD.pack(format_, kind, 4 * len(words)) + struct.pack(f"<{len(words)}I", *words)


def _places_of_offsets(attribute: Attribute) -> Iterator[int]:
    kind, words = attribute.kind, attribute.words
    if attribute.format != _SIZED or kind in _WITHOUT_OFFSETS:
        return
    if kind in _OFFSET_LISTS and len(words) % _OFFSET_LISTS[kind] == 0:
        yield from range(0, len(words), _OFFSET_LISTS[kind])
    elif kind == Kind.ANNOTATIONS and set(words[::2]) <= {_SPILL}:
        yield from range(1, len(words), 2)
    elif kind == Kind.BRANCH_TARGETS:
        place = 0
        while place + 2 < len(words):
            yield place
            place += 3 + words[place + 2]
    else:
        raise Unsafe(f"it has the attribute {kind:#x}, which may list instructions that would move")
