"""Races, and reads of unwritten memory."""

from warplens import ptx
from warplens.engine._native import (
    SHARED_WINDOW,
    Direction,
    Hazard,
    Report,
    Space,
)
from warplens.engine.checking.reports import Distance, Interpreter, distance, is_shared
from warplens.engine.faults import VERBS
from warplens.engine.layout import RESERVED_SHARED
from warplens.engine.results import Defect


class Races(Interpreter):
    def describe(self, report: Report) -> Defect | None:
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
            f"{self._who(party)} at {self._line(pc)} {verb} {place}, and {self._who(other)} "
            f"at {self._line(other_pc)} {other_verb} there. {self._why(report)}"
        )
        kind = "same_value" if report.hazard is Hazard.SAME_VALUE else "race"
        return Defect(kind, pc, other_pc, message, report.count)

    def _why(self, report: Report) -> str:
        words, apart = self._language, distance(report)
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
        if self._is_update(report) and not (self._kernel.may_wait or self._study.roles.hands_over):
            return (
                "Another's write can come between the read and the write, and be lost. "
                f"Use an atomic, or give each {words.thread} its own place"
            )
        roles, parties = self._study.roles, (report.party, report.other)
        if apart is Distance.GRID and sum(roles.is_atomic(each.place) for each in parties) == 1:
            return "Only one of them is atomic. Make both atomic, or put them in different launches"
        if report.party.place == report.other.place:
            return f"Nothing orders them. Use an atomic, or give each {words.thread} its own place"
        if apart is Distance.GRID:
            return (
                f"Nothing orders the two {words.block}s. Use atomics, another launch, or a flag "
                f"with {words.fence} before its write and after its read"
            )
        if apart is Distance.WARP:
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

    def _is_libraries_own(self, report: Report, *pcs: int) -> bool:
        """Whether a race lies within code that the user cannot change, and is harmless there."""
        kernel, instructions = self._kernel, [self._kernel.listing[pc].instruction for pc in pcs]
        if self._authors.is_triton and distance(report) < Distance.GRID:
            return self._is_tritons_own(report)
        if report.hazard is Hazard.SAME_VALUE:
            return all(
                ptx.is_library(each.positions[0].file)
                if each.positions
                else self._authors.is_algorithm
                for each in instructions
            )
        # CUB's own kernels scatter the items that they do not want to one spare slot.
        if self._authors.is_algorithm and is_shared(report):
            return all(map(self._authors.in_algorithm, instructions))
        # Thrust works in place by writing only where blocks that it has heard from have read.
        follows_read = kernel.unit.sites[report.other.place].direction is Direction.LOAD
        is_look_back = kernel.may_wait and follows_read and distance(report) is Distance.GRID
        return is_look_back and all(map(self._authors.in_algorithm, instructions))

    def _is_tritons_own(self, report: Report) -> bool:
        """Its compiler gives an element to several threads if there are more than enough."""
        kernel = self._kernel
        for party in report.party, report.other:
            site, listed = kernel.unit.sites[party.place], kernel.listing[self._pc(party)]
            if site.direction is Direction.LOAD and listed.instruction.opcode.startswith("ld."):
                return self._study.spares(listed.function).drops(listed.instruction, party.thread)
        return report.hazard is Hazard.SAME_VALUE and site.space is Space.SHARED


class UnwrittenReads(Interpreter):
    def describe(self, report: Report) -> Defect | None:
        if 0 <= report.address - SHARED_WINDOW < RESERVED_SHARED:  # which the system clears
            return None
        if self._is_idle(report.party):
            return None
        site = self._kernel.unit.sites[report.party.place]
        instruction = self._kernel.listing[self._pc(report.party)].instruction
        if is_shared(report) and self._authors.reads_whole_tiles(instruction):
            return None
        place = self._place(report)
        message = f"{self._who(report.party)} {VERBS[site.direction]} {place}, which nothing wrote"
        return Defect("uninitialized", self._charged(report.party), None, message, report.count)
