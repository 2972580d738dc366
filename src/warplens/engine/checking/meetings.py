"""Barriers and collectives from which a thread is missing."""

import math

from warplens import ptx
from warplens.engine._native import (
    NONE,
    Hazard,
    Report,
)
from warplens.engine.checking.reports import WARP, Interpreter
from warplens.engine.results import Defect


class Meetings(Interpreter):
    def describe(self, report: Report) -> Defect | None:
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
                message = f"{with_mask}, which leaves out its own lane, {party.thread % WARP}"
            case Hazard.ABSENT_SOURCE:
                if self._authors.in_algorithm(instruction):  # CUB ignores what such a lane gives
                    return None
                if self._is_dropped(pc):
                    return None
                message = (
                    f"{with_mask} and reads from lane {other.thread % WARP}, which never arrives, "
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
        if absent.place != NONE and self._study.reachability.has_skipped(meeting, self._pc(absent)):
            return self._line(self._pc(absent))
        # To fall off the kernel's end is to exit, as far as a barrier is concerned.
        instruction = kernel.listing[meeting].instruction
        wants_value = bool(report.address) and ptx.has_result(instruction)
        if wants_value and self._is_dropped(meeting):
            return None
        line = self._study.reachability.line_reached(meeting, may_be_end=wants_value)
        return f"line {line}" if line else None

    def _is_dropped(self, collective: int) -> bool:
        instruction, function, *_ = self._kernel.listing[collective]
        speculation = self._study.speculation(function)
        return all(speculation.is_dropped(instruction, is_first) for is_first in (False, True))
