"""The form between PTX and the engine's code: steps over slots, in segments."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

from warplens.engine._native import Exit

MAY_FAULT = ("load", "store", "point", "copy", "sum", "texture", "require")
"""How the names begin of the handlers whose result must be tested."""


@dataclass(slots=True, eq=False)
class Slot:
    """A value for each lane. A predicate has 1 bit."""

    bits: int
    scratch: bool = False
    """Whether it is dead outside the instruction that it helps to carry out."""
    offset: int = -1
    """In the warp's registers, once it has a place."""
    is_local: bool = False
    """Whether it is dead between segments. That too is known once it has a place."""


class Uniform(NamedTuple):
    """One value for a whole thread block."""

    offset: int
    """In the block's uniforms, with the bit that marks it as one."""


Location = Slot | Uniform


class Reach(enum.IntEnum):
    """What a generated handler works on."""

    WARP = 0
    UNIFORMS = 1
    MEMORY = 2
    """An atomic update, lane after lane, through the pointers in its first source."""


class Form(NamedTuple):
    """All that a generated handler depends on."""

    opcode: str
    shape: tuple[int, ...]
    reach: Reach
    results: tuple[int, ...]
    """The width of each register, which may exceed that of the instruction's type."""
    sources: tuple[int, ...]
    """Likewise, with 0 for a uniform."""


@dataclass(slots=True)
class Step:
    """A handler reads all its operands before it writes any."""

    handler: Form | str
    """A name stands for one that is written in C++."""
    writes: tuple[Location, ...] = ()
    reads: tuple[Location, ...] = ()
    literals: tuple[int, ...] = ()
    guarded: bool = False
    spare: bool = False
    """Whether it may run in the inactive lanes too, which is faster."""


@dataclass(slots=True, eq=False)
class Segment:
    """Steps that a warp runs without a break. native/engine/program.hpp explains each exit."""

    steps: list[Step] = field(default_factory=list)
    length: int = 0
    exit: Exit = Exit.JUMP
    next: Segment | None = None
    target: Segment | Location | int | None = None
    condition: Location | None = None
    negate: bool = False
    rejoin: Segment | None = None
    operand: Location | None = None
    cases: list[Segment] = field(default_factory=list)
    signature: list[int] = field(default_factory=list)
    collective: list[Step] = field(default_factory=list)
    """What runs once the lanes have met."""
    pc: int | None = None
    """Of the instruction that ends it."""
    refusal: str = ""
    """Why that instruction cannot run, if it cannot."""
    index: int = -1

    def successors(self) -> list[Segment]:
        return [s for s in (self.next, self.target, *self.cases) if isinstance(s, Segment)]

    def exit_reads(self) -> list[Slot]:
        return [s for s in (self.condition, self.operand, self.target) if isinstance(s, Slot)]
