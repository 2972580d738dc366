"""A kernel that is ready to run."""

from __future__ import annotations

import functools
import graphlib
from typing import TYPE_CHECKING

import numpy as np

from warplens.engine import _native
from warplens.engine.assembler import Watch, arrange, assemble
from warplens.engine.environment import PLAIN, Environment
from warplens.engine.launch import Launch
from warplens.engine.lowering import Routine, lower
from warplens.engine.results import Dim3, Listed

if TYPE_CHECKING:
    from warplens.engine.capture import Capture
    from warplens.engine.checking.study import Study
    from warplens.engine.device import LoadedModule

# ptxas keeps in registers much that stays in our frames, such as arguments.
_STACK_ALLOWANCE = 8


class Kernel:
    def __init__(self, loaded: LoadedModule, name: str) -> None:
        self.name = name
        self.device = loaded.device
        self.module = loaded.module
        self.function = self.module.functions[name]
        self.unit = unit = lower(loaded, name)
        self.segments = arrange(unit)
        self._programs = {Watch.NOTHING: assemble(unit, self.segments, Watch.NOTHING)}

        offsets = unit.parameters.offsets
        self.parameters = [(offsets[p.name], p.size) for p in self.function.signature.parameters]
        """The offset and size of each within the arguments."""
        self.parameter_bytes = unit.parameters.size
        self.shared_bytes = unit.shared.static_bytes
        self.may_wait = bool(unit.polls) or unit.syncs_grid
        """Whether it branches on what other threads write meanwhile."""
        self.listing = [
            Listed(instruction, routine.name, segment.index, unit.rows.get(pc))
            for pc, (instruction, routine, segment) in enumerate(unit.listing)
        ]
        self.flops = np.zeros(len(self.segments), np.uint64)
        """For each lane that runs each segment."""
        for segment, each in unit.flops:
            self.flops[segment.index] += each

        self._frames, self.local_bytes, self._is_stack_open = _stack_needs(unit.routines)

    def launch(
        self,
        grid: Dim3,
        block: Dim3,
        arguments: bytes,
        shared_bytes: int = 0,
        cooperative: bool = False,
        capture: Capture | None = None,
        environment: Environment = PLAIN,
    ) -> Launch:
        """A launch that has yet to run. Whether a GPU would accept it is for the caller to say."""
        return Launch(self, grid, block, arguments, shared_bytes, cooperative, capture, environment)

    def program(self, watch: Watch) -> _native.Program:
        if watch not in self._programs:
            self._programs[watch] = assemble(self.unit, self.segments, watch)
        return self._programs[watch]

    @functools.cached_property
    def study(self) -> Study:
        from warplens.engine.checking.study import Study  # which only a checked run needs

        return Study(self)

    @functools.cached_property
    def runs(self) -> bytes:
        """Each segment's first pc and its number of the program's own instructions."""
        runs = np.zeros((len(self.segments), 2), np.uint32)
        for pc, listed in reversed(list(enumerate(self.listing))):
            runs[listed.block] = pc, self.segments[listed.block].length
        return runs.tobytes()

    @property
    def stack_bytes(self) -> int:
        return self._frames + self._is_stack_open * _STACK_ALLOWANCE * self.device.stack_bytes


def _stack_needs(routines: list[Routine]) -> tuple[int, int, bool]:
    """Bytes of frames and of local variables on the deepest calls, and whether more may come."""
    try:
        order = list(graphlib.TopologicalSorter({r: r.callees for r in routines}).static_order())
    except graphlib.CycleError:
        frames = sum(routine.frame.size + routine.frame.alignment for routine in routines)
        return frames, routines[0].local_bytes, True
    needs: dict[Routine, tuple[int, int]] = {}
    for routine in order:
        below = [
            (needs[c][0] + c.frame.alignment, needs[c][1]) for c in routine.callees if c.segments
        ]
        needs[routine] = (
            routine.frame.size + max((frames for frames, _ in below), default=0),
            routine.local_bytes + max((local for _, local in below), default=0),
        )
    return *needs[routines[0]], any(routine.grows_stack for routine in routines)
