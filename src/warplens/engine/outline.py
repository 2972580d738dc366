"""What is known of a kernel before it runs, on whichever device."""

import graphlib

import numpy as np

from warplens.engine.assembler import arrange
from warplens.engine.lowering import Routine, lower
from warplens.engine.lowering.unit import Symbols
from warplens.engine.results import Listed


class Outline:
    """Its segments and accesses are the rows of a launch's counters."""

    level = "ptx"
    registers: int | None = None
    """For each thread, if a GPU's driver has said."""

    def __init__(self, symbols: Symbols, name: str) -> None:
        self.name = name
        self.module = symbols.module
        self.function = self.module.functions[name]
        self.unit = unit = lower(symbols, name)
        self.segments = arrange(unit)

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

        self._frames, self.local_bytes, self.is_stack_open = _stack_needs(unit.routines)

    def flops_by_pc(self) -> dict[int, int]:
        """For each lane in which the instruction takes effect."""
        return dict(self.unit.flops_by_pc)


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
