"""The checker's reports, in terms of a kernel's threads, instructions and lines."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING

from warplens import ptx
from warplens.engine._native import (
    SHARED_WINDOW,
    WINDOW_SIZE,
    Party,
    Report,
)
from warplens.engine.faults import FaultWriter

if TYPE_CHECKING:
    from warplens.engine.kernel import Kernel

WARP = 32


class Distance(enum.IntEnum):
    """The least that holds two threads."""

    WARP = 0
    BLOCK = 1
    GRID = 2


def distance(report: Report) -> Distance:
    a, b = report.party, report.other
    if a.block != b.block:
        return Distance.GRID
    return Distance.WARP if a.thread // WARP == b.thread // WARP else Distance.BLOCK


def is_shared(report: Report) -> bool:
    return 0 <= report.address - SHARED_WINDOW < WINDOW_SIZE


class Interpreter:
    """A subclass turns some hazards into defects, unless it knows them to be harmless."""

    def __init__(self, kernel: Kernel, faults: FaultWriter) -> None:
        self._kernel, self._faults, self._language = kernel, faults, faults.language
        self._study, self._authors = kernel.study, kernel.study.authors
        if self._authors.is_triton:
            only = "tl.debug_barrier()"
            self._language = self._language._replace(barrier=only, warp_barrier=only, fence=only)
        elif self._authors.is_numba:
            self._language = self._language._replace(
                barrier="cuda.syncthreads()",
                warp_barrier="cuda.syncwarp()",
                fence="cuda.threadfence()",
            )
        self._line = faults.source_line

    def _who(self, party: Party) -> str:
        return self._faults.who(party.block, party.thread)

    def _place(self, report: Report) -> str:
        """The memory was there at the time."""
        return self._faults.place(report.address, 1).replace(" of the freed ", " of the ", 1)

    def _pc(self, party: Party) -> int:
        pc = self._kernel.unit.sites[party.place].pc
        assert pc is not None
        return pc

    def _charged(self, party: Party) -> int:
        """An access that was moved out of a loop has lost its line, and takes a partner's."""
        listing, pc = self._kernel.listing, self._pc(party)
        access = listing[pc].instruction
        if not access.positions or _has_line(access):
            return pc
        results = set(ptx.registers_written(access))
        for at in range(pc + 1, len(listing)) if results else range(pc - 1, -1, -1):
            instruction = listing[at].instruction
            if listing[at].function != listing[pc].function:
                break
            if results and results.isdisjoint(ptx.registers_read(instruction)):
                continue
            if _has_line(instruction):
                return at
            results.update(ptx.registers_written(instruction) if results else ())
        return pc

    def _is_idle(self, party: Party) -> bool:
        instruction, function, *_ = self._kernel.listing[self._pc(party)]
        is_first = party.block == party.thread == 0
        return self._study.speculation(function).is_idle(instruction, is_first)


def _has_line(instruction: ptx.Instruction) -> bool:
    position = ptx.user_position(instruction.positions)
    return bool(position and position.line)
