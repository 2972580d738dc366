"""What the device tells about a kernel and about one launch of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warplens.engine.memory import Allocation
from warplens.ptx.model import Instruction

Dim3 = tuple[int, int, int]


class Listed(NamedTuple):
    """An instruction of a kernel or of one of its callees. Its pc is its index in the listing."""

    instruction: Instruction
    function: str
    block: int
    """Its row in `Outcome.blocks`."""
    access: int | None
    """Its row in `Outcome.accesses`, if it can reach global, shared or local memory."""


class Example(NamedTuple):
    """One warp's costliest execution of an access."""

    access: int
    space: str
    size: int
    addresses: tuple[int | None, ...]
    """By lane; None where the lane took no part."""


class Traffic(NamedTuple):
    allocation: Allocation
    bytes_read: int
    bytes_written: int
    sectors: int


@dataclass(frozen=True, slots=True)
class Fault:
    kind: str
    """`out_of_bounds`, `misaligned`, `use_after_free`, `deadlock`, `barrier`, `assert`, `trap`,
    `stack_overflow`, `bad_target`, `bad_handle`, `invalid_free`, `unsupported` or `cancelled`."""
    pc: int | None
    message: str
    """Names the thread and the nearest allocation, but neither the kernel nor the line."""
    count: int = 1
    fatal: bool = True
    """Whether it ended the launch. Under `keep_going`, invalid accesses do not."""


@dataclass(frozen=True, slots=True)
class Defect:
    """What checking found at one line, or at one pair of lines. The launch went on."""

    kind: str
    """`race`, `uninitialized`, `barrier`, or the harmless `same_value`."""
    pc: int
    other_pc: int | None
    message: str
    """Names the threads, the memory and both lines, but not the kernel."""
    count: int
    """Of the accesses or arrivals by single threads that showed it."""


@dataclass(frozen=True, slots=True)
class Outcome:
    duration_ns: int | None
    """None on a GPU, whose times come later."""
    blocks: NDArray[np.uint64]
    """A row for each basic block, with the columns of `BLOCK_COUNTERS`."""
    accesses: NDArray[np.uint64]
    """A row for each memory instruction, with the columns of `ACCESS_COUNTERS`."""
    flops: int
    examples: list[Example]
    """Of the wasteful accesses."""
    clean_examples: Iterator[Example]
    """Of the other global and shared ones. They cost nothing until they are asked for."""
    traffic: list[Traffic]
    faults: list[Fault]
    output: bytes
    """What the kernel printed."""
    stream: bytes | None = None
    """What was captured, if that was asked for and the launch finished."""
    stream_overflowed: bool = False
    defects: Sequence[Defect] = ()
    is_checked: bool = False
