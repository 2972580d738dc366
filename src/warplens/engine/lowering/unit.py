"""What the functions of one kernel share while they are lowered, and what comes of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from warplens import ptx
from warplens.engine._native import Direction, Space
from warplens.engine.layout import Record, SharedMemory
from warplens.engine.steps import Segment
from warplens.engine.uniforms import Uniforms


class Symbols(Protocol):
    """A module that has been placed in a device's memory."""

    module: ptx.Module

    @property
    def compute_capability(self) -> int:
        """Of the GPU that its kernels behave as on, such as 80."""

    def address(self, variable: ptx.Variable) -> int:
        """The generic address of a global or constant variable."""

    def function_address(self, name: str) -> int: ...

    def host_pointer(self, address: int, size: int) -> int | None:
        """Where these bytes are in this process, if they are valid."""


class Site(NamedTuple):
    """One access to memory. The fields are those of its namesake in native/engine/program.hpp."""

    space: Space
    direction: Direction
    size: int
    unused_tail: int
    merged_size: int
    is_absorbed: bool
    row: int | None
    pc: int | None
    ordering: int
    scope: int


@dataclass(eq=False)
class Routine:
    """A function. One that the host serves has no segments."""

    name: str
    index: int
    segments: list[Segment] = field(default_factory=list)
    frame: Record = field(default_factory=Record)
    signature: list[int] = field(default_factory=list)
    passing: dict[tuple[int, int, int], int] = field(default_factory=dict)
    """Where in its frame registers are put that it passes to a callee."""
    callees: set[Routine] = field(default_factory=set)
    local_bytes: int = 0
    """The part of its frame that is not for passing arguments."""
    register_bytes: int = 0
    makes_calls: bool = False
    grows_stack: bool = False


class Placed(NamedTuple):
    instruction: ptx.Instruction
    routine: Routine
    segment: Segment


class Unit:
    def __init__(self, symbols: Symbols, kernel: str) -> None:
        self.symbols = symbols
        self.module = symbols.module
        self.parameters = Record(self.module.signatures[kernel].parameters)
        self.uniforms = Uniforms(self.parameters.size)
        self.shared = SharedMemory()
        self.routines: list[Routine] = []
        self.listing: list[Placed] = []
        """The program's own instructions, by pc."""
        self.sites: list[Site] = []
        self.probe_sites: dict[int, ptx.Instruction] = {}
        """The instruction of each site that has no pc."""
        self.rows: dict[int, int] = {}
        """For each pc that accesses memory, its row of counters."""
        self.flops: list[tuple[Segment, int]] = []
        """For each lane that runs the segment. Guarded instructions count their own."""
        self.flops_by_pc: dict[int, int] = {}
        """For each lane in which the instruction takes effect."""
        self.shapes = 0
        self.polls = 0
        self.syncs_grid = False
        self._by_name: dict[str, Routine] = {}
        # A probe's own functions come later, so that pcs are the same with and without it.
        for name in [kernel, *ptx.callees(self.module.unedited, kernel)]:
            self.routine(name)

    def new_shape(self) -> int:
        self.shapes += 1
        return self.shapes - 1

    def routine(self, name: str) -> Routine:
        """Makes the function part of the kernel."""
        if name not in self._by_name:
            self._by_name[name] = Routine(name, len(self.routines))
            self.routines.append(self._by_name[name])
        return self._by_name[name]
