"""Decides which of the checker's reports are defects, and puts those into words."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from warplens import ptx
from warplens.engine._native import (
    NONE,
    SHARED_WINDOW,
    WINDOW_SIZE,
    Direction,
    Hazard,
    Party,
    Report,
    Space,
)
from warplens.engine.checking import openmp
from warplens.engine.faults import VERBS, FaultWriter
from warplens.engine.layout import RESERVED_SHARED
from warplens.engine.results import Defect

if TYPE_CHECKING:
    from warplens.engine.kernel import Kernel

_WARP = 32
_RACES = (Hazard.RACE, Hazard.IN_FLIGHT, Hazard.NO_ACQUIRE, Hazard.NARROW)


class DefectWriter:
    def __init__(self, kernel: Kernel, faults: FaultWriter) -> None:
        self._kernel, self._faults, self._language = kernel, faults, faults.language
        if kernel.roles.is_triton:
            only = "tl.debug_barrier()"
            self._language = self._language._replace(barrier=only, warp_barrier=only, fence=only)
        self._line = functools.cache(faults.source_line)

    def describe_all(self, reports: Iterable[Report]) -> list[Defect]:
        """One for each kind and pair of lines, in the words of the farthest pair of threads."""
        merged: dict[tuple[str, frozenset[str]], Defect] = {}
        for report in sorted(reports, key=_distance, reverse=True):
            defect = self._describe(report)
            if defect and not openmp.is_by_design(self._kernel, defect, not _distance(report)):
                key = defect.kind, self._lines(defect)
                if known := merged.get(key):
                    defect = dataclasses.replace(known, count=known.count + defect.count)
                merged[key] = defect
        racing = [lines for kind, lines in merged if kind == "race"]
        reads = {self._line(each.pc) for each in merged.values() if each.kind == "race"}
        # Threads that have parted at one barrier are out of step at all that follow.
        parted: set[str] = set()
        for key in sorted(merged, key=lambda key: (-len(key[1]), merged[key].pc)):
            if key[0] == "barrier":
                if parted & key[1]:
                    del merged[key]
                parted |= key[1]
        return [
            defect
            for (kind, lines), defect in merged.items()
            if not (kind == "same_value" and lines in racing)
            if not (kind == "uninitialized" and lines <= reads)  # it only came before the write
        ]

    def _lines(self, defect: Defect) -> frozenset[str]:
        return frozenset(self._line(pc) for pc in (defect.pc, defect.other_pc) if pc is not None)

    def _describe(self, report: Report) -> Defect | None:
        if report.hazard in _RACES or report.hazard is Hazard.SAME_VALUE:
            return self._race(report)
        if report.hazard is Hazard.UNWRITTEN:
            return self._unwritten(report)
        return self._meeting(report)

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

    def _race(self, report: Report) -> Defect | None:
        """It is filed at the read, if there is one."""
        sites, party, other = self._kernel.unit.sites, report.party, report.other
        ours, theirs = sites[party.place].direction, sites[other.place].direction
        if theirs is Direction.LOAD or (ours is Direction.STORE and theirs is Direction.UPDATE):
            party, other = other, party
        pc, other_pc = self._pc(party), self._pc(other)
        if self._is_libraries_own(report, pc, other_pc) or self._is_idle(party):
            return None
        pc, other_pc = self._charged(party), self._charged(other)
        place = self._place(report)
        verb, other_verb = (VERBS[sites[each.place].direction] for each in (party, other))
        if report.hazard is Hazard.SAME_VALUE:
            verb, other_verb = "writes", "writes the same value"
        message = (
            f"{self._who(party)} {verb} {place} at {self._line(pc)}, and {self._who(other)} "
            f"{other_verb} there at {self._line(other_pc)}. {self._why(report)}"
        )
        kind = "same_value" if report.hazard is Hazard.SAME_VALUE else "race"
        return Defect(kind, pc, other_pc, message, report.count)

    def _why(self, report: Report) -> str:
        words, distance = self._language, _distance(report)
        match report.hazard:
            case Hazard.SAME_VALUE:
                return "Nothing orders them, but either order gives the same result"
            case Hazard.IN_FLIGHT:
                return (
                    "One is an asynchronous copy that has not been waited for. Wait for its group "
                    "or its barrier first"
                )
            case Hazard.NO_ACQUIRE:
                return (
                    "A flag passes between them, but no fence follows its read. "
                    f"Add {words.fence} there"
                )
            case Hazard.NARROW:
                return (
                    "They are in different blocks, but one is atomic only within its block. "
                    "Give both the device's scope"
                )
        if self._is_update(report) and not (self._kernel.may_wait or self._kernel.roles.hands_over):
            return (
                "Another's write can come between the read and the write, and be lost. "
                f"Use an atomic, or give each {words.thread} its own place"
            )
        if report.party.place == report.other.place:
            return f"Nothing orders them. Use an atomic, or give each {words.thread} its own place"
        if distance == 2:
            return (
                f"Nothing orders the two {words.block}s. Use atomics, another launch, or a flag "
                f"with {words.fence} before its write and after its read"
            )
        if distance == 0:
            return (
                "They are lanes of one warp, which need not run in step. "
                f"Put {words.warp_barrier} between them"
            )
        remedy = f", or {words.fence} before a flag's write and after its read"
        remedy *= self._kernel.may_wait
        return f"Nothing orders them. Put {words.barrier} between them{remedy}"

    def _is_update(self, report: Report) -> bool:
        """Whether the two ends are those of one `x += y`."""
        load, store = sorted(
            (self._kernel.listing[self._pc(p)].instruction for p in (report.party, report.other)),
            key=lambda instruction: instruction.opcode,
        )
        return (
            (load.opcode[:3], store.opcode[:3]) == ("ld.", "st.")
            and load.operands[1] == store.operands[0]
            and [each.line for each in load.positions] == [each.line for each in store.positions]
        )

    def _unwritten(self, report: Report) -> Defect | None:
        if 0 <= report.address - SHARED_WINDOW < RESERVED_SHARED:  # which the system clears
            return None
        if self._is_idle(report.party):
            return None
        site = self._kernel.unit.sites[report.party.place]
        instruction = self._kernel.listing[self._pc(report.party)].instruction
        if _is_shared(report) and self._kernel.roles.reads_whole_tiles(instruction):
            return None
        place = self._place(report)
        message = f"{self._who(report.party)} {VERBS[site.direction]} {place}, which nothing wrote"
        return Defect("uninitialized", self._charged(report.party), None, message, report.count)

    def _meeting(self, report: Report) -> Defect | None:
        kernel, party, other = self._kernel, report.party, report.other
        segment, other_pc = kernel.segments[party.place], None
        if (pc := segment.pc) is None:
            return None
        instruction = kernel.listing[pc].instruction
        name = (
            "a warp barrier" if ".warp" in instruction.opcode else instruction.opcode.split(".")[0]
        )
        with_mask = f"{self._who(party)} runs {name} with the mask {report.address:#010x}"
        match report.hazard:
            case Hazard.NO_MEMBER:
                message = f"{with_mask}, which leaves out its own lane, {party.thread % _WARP}"
            case Hazard.ABSENT_SOURCE:
                if kernel.roles.in_algorithm(instruction):  # CUB ignores what such a lane gives
                    return None
                if self._is_dropped(pc):
                    return None
                message = (
                    f"{with_mask} and reads from lane {other.thread % _WARP}, which never arrives, "
                    "so the value is undefined. Name only the lanes that come, or keep them all"
                )
            case Hazard.ELSEWHERE:
                other_pc = kernel.segments[other.place].pc
                # Numbered barriers and `barrier.sync` are meant for threads that have parted.
                is_aligned = (
                    instruction.opcode.startswith("bar.") or "aligned" in instruction.opcode
                )
                if segment.operand or not is_aligned or self._line(pc) == self._line(other_pc):
                    return None
                message = (
                    f"{self._who(party)} waits at the barrier at {self._line(pc)}, but "
                    f"{self._who(other)} at the one at {self._line(other_pc)}. "
                    f"{self._language.same_barrier}"
                )
            case _:
                if not (destination := self._destination(report, pc)):
                    return None
                goes_on = f"never comes, and goes on to {destination}"
                message = (
                    f"{with_mask}, but {self._who(other)} {goes_on}. Name only the lanes that come"
                    if report.address
                    else f"{self._who(party)} waits at the barrier at {self._line(pc)}, but "
                    f"{self._who(other)} {goes_on}. {self._language.same_barrier}"
                )
        return Defect("barrier", pc, other_pc, message, report.count)

    def _destination(self, report: Report, meeting: int) -> str | None:
        """Where a thread that missed a meeting went, unless it only exited or never existed."""
        kernel, absent = self._kernel, report.other
        if absent.thread >= math.prod(self._faults.block):
            return None
        if absent.place != NONE and kernel.reachability.has_skipped(meeting, self._pc(absent)):
            return self._line(self._pc(absent))
        # To fall off the kernel's end is to exit, as far as a barrier is concerned.
        instruction = kernel.listing[meeting].instruction
        wants_value = bool(report.address) and ptx.has_result(instruction)
        if wants_value and self._is_dropped(meeting):
            return None
        line = kernel.reachability.line_reached(meeting, may_be_end=wants_value)
        return f"line {line}" if line else None

    def _is_dropped(self, collective: int) -> bool:
        instruction, function, *_ = self._kernel.listing[collective]
        speculation = self._kernel.roles.speculation(function)
        return all(speculation.is_dropped(instruction, is_first) for is_first in (False, True))

    def _is_idle(self, party: Party) -> bool:
        instruction, function, *_ = self._kernel.listing[self._pc(party)]
        is_first = party.block == party.thread == 0
        return self._kernel.roles.speculation(function).is_idle(instruction, is_first)

    def _is_libraries_own(self, report: Report, *pcs: int) -> bool:
        """Whether a race lies within code that the user cannot change, and is harmless there."""
        kernel, instructions = self._kernel, [self._kernel.listing[pc].instruction for pc in pcs]
        if kernel.roles.is_triton and _distance(report) < 2:
            return self._is_tritons_own(report)
        if report.hazard is Hazard.SAME_VALUE:
            return all(
                ptx.is_library(each.positions[0].file)
                if each.positions
                else kernel.roles.is_algorithm
                for each in instructions
            )
        # CUB's own kernels scatter the items that they do not want to one spare slot.
        if kernel.roles.is_algorithm and _is_shared(report):
            return all(map(kernel.roles.in_algorithm, instructions))
        # Thrust works in place by writing only where blocks that it has heard from have read.
        follows_read = kernel.unit.sites[report.other.place].direction is Direction.LOAD
        is_look_back = kernel.may_wait and follows_read and _distance(report) == 2
        return is_look_back and all(map(kernel.roles.in_algorithm, instructions))

    def _is_tritons_own(self, report: Report) -> bool:
        """Its compiler gives an element to several threads if there are more than enough."""
        kernel = self._kernel
        for party in report.party, report.other:
            site, listed = kernel.unit.sites[party.place], kernel.listing[self._pc(party)]
            if site.direction is Direction.LOAD and listed.instruction.opcode.startswith("ld."):
                return kernel.roles.spares(listed.function).drops(listed.instruction, party.thread)
        return report.hazard is Hazard.SAME_VALUE and site.space is Space.SHARED


def _has_line(instruction: ptx.Instruction) -> bool:
    position = ptx.user_position(instruction.positions)
    return bool(position and position.line)


def _is_shared(report: Report) -> bool:
    return 0 <= report.address - SHARED_WINDOW < WINDOW_SIZE


def _distance(report: Report) -> int:
    """0 within a warp, 1 within a block, and else 2."""
    a, b = report.party, report.other
    return 2 if a.block != b.block else int(a.thread // _WARP != b.thread // _WARP)
