"""What the rewriter is asked to do.

A body is a function of `(u32 frame, u32 state, u64 context, u32 numbers...)`. `frame` is the local
address of a word of predicates, which the stop's `values` follow. `state` is that of memory which
lasts for the thread. `context` is an address that the loader chooses, and 0 until it has.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from warplens.sass.registers import NONE, Registers

MOST_NUMBERS = 8
WORD = 4


class Constant(NamedTuple):
    bank: int
    offset: int


Value = str | Constant
"""A register of any kind but a predicate of the thread's own, or a word of constant memory."""


@dataclass
class Stop:
    """A call of a body."""

    body: str
    values: list[Value] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    reads_predicates: bool = False
    writes: Registers = NONE
    """Those of `values`, and the predicates, that the thread takes back from the frame."""


@dataclass
class Patch:
    """Around one instruction."""

    before: Stop | None = None
    after: Stop | None = None
    guard: int | None = None
    """A spare predicate, which `before` sets and which then guards the instruction."""


@dataclass
class Plan:
    """For a kernel and its callees."""

    patches: dict[tuple[int, int], Patch] = field(default_factory=dict)
    """By section and offset."""
    state_bytes: int = 0
    uses_barrier: bool = False
