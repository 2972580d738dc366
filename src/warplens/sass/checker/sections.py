"""Compares a section of code with its original, and follows each of its trampolines."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from warplens.sass.checker.bodies import Bodies, stack_move
from warplens.sass.checker.faults import Broken, Change
from warplens.sass.checker.listing import NO_SCOREBOARD, WIDTH, Line
from warplens.sass.checker.original import Kernel, Needs
from warplens.sass.checker.stops import Stop, is_glue
from warplens.sass.checker.timing import Pipeline

_OPERATION = (1 << 105) - 1  # the bits below control
_GUARD = 15 << 12
_DISTANCE = re.compile(r"(BRXU? \S+ |LEPC \S+ )(-?0x\w+)")
_VARIES = re.compile(
    r".*(?<![\]c])\[R\d|(LD[CGLS]?|LDSM|ATOM.?|S2U?R|MUFU|[FI]2[FI](?<!I2I)|FRND|FLO|POPC|BREV"
    r"|SHFL|MATCH|MOVM|REDUX|B2R|TEX|TLD4?|TX[DQ]|SU(LD|ST|ATOM|RED)|ST[GLS]?)\b"
)


class Section:
    def __init__(
        self, kernel: Kernel, old: Sequence[Line], new: Sequence[Line], is_kernel: bool
    ) -> None:
        self.moved: dict[int, int] = {}
        self.touched: set[str] = set()
        """The registers that the added code uses."""
        self.stack_bytes = self.reserved_bytes = 0
        self.bodies = Bodies(new, len(old) * WIDTH)
        self._kernel, self._old, self._new, self._is_kernel = kernel, old, new, is_kernel

    def check(self, changes: Mapping[int, Change]) -> None:
        old, new = self._old, self._new
        if len(new) < len(old):
            raise Broken(None, "its code is cut short")
        index = 0
        while index < len(old):
            unit = [old[index]]
            if self._is_added(new[index]):
                unit = self._unit(index)
                self._trampoline(unit, [changes.get(line.offset, Change()) for line in unit])
            else:
                self._same(old[index], new[index], None, "changed to")
                if new[index].reuses and self._is_added(new[index + 1]):
                    raise Broken(new[index].offset, f"{new[index]} counts on the reuse cache")
            index += len(unit)
        if missing := changes.keys() - self.moved.keys():
            raise Broken(min(missing), "a probe is to change the thread here, and is not called")
        if self.moved:
            for before in old:
                at = self.moved.get(before.offset, before.offset)
                _require_scoreboard(before, new[at // WIDTH])

    @cached_property
    def _needs(self) -> Needs:
        return Needs(self._old, self._is_kernel)

    def _is_added(self, line: Line) -> bool:
        """Whether it goes to code that the original did not have."""
        syntax = line.syntax
        is_jump = syntax.text.startswith(("BRA <", "CALL.REL.NOINC <"))
        return is_jump and syntax.targets[0] >= len(self._old) * WIDTH

    def _unit(self, index: int) -> list[Line]:
        """A collective has to move as a whole."""
        unit = [self._old[index]]
        if unit[0].syntax.opcode.startswith("WARPSYNC.COLLECTIVE"):
            while unit[-1].syntax.opcode != "ENDCOLLECTIVE":
                unit.append(self._old[index + len(unit)])
        elif unit[0].offset in self._in_collectives:
            raise Broken(unit[0].offset, f"{unit[0]} is parted from the rest of its collective")
        return unit

    @cached_property
    def _in_collectives(self) -> set[int]:
        heads = (each for each in self._old if each.syntax.opcode.startswith("WARPSYNC.COLLECTIVE"))
        return {line.offset for head in heads for line in self._unit(head.offset // WIDTH)}

    def _from(self, offset: int) -> Iterator[Line]:
        for index in range(offset // WIDTH, len(self._new)):
            yield self._new[index]
        raise Broken(offset, "control runs off the end of the code")

    def _trampoline(self, unit: list[Line], changes: list[Change]) -> None:
        first, last = unit[0].offset // WIDTH, unit[-1].offset // WIDTH
        jump, pipeline = self._new[first], Pipeline()
        if jump.syntax.mnemonic != "BRA":
            raise Broken(jump.offset, f"{unit[0]} is changed to {jump}")
        pipeline.foreign(self._kernel.latency)
        pipeline.issue(jump)
        guards = {change.guard for change in changes if change.guard}
        is_entry = self._is_kernel and first == 0
        taken, has_run, at = (set[str](), set[str]()), False, jump.syntax.targets[0]
        while True:
            line = next(self._from(at))
            if self._opens_a_stop(line):
                if is_entry and not has_run:
                    raise Broken(at, "a probe is called before the kernel has a stack")
                place = last if has_run else first
                line = self._stop(line, pipeline, place, has_run, guards, taken[has_run])
            elif not has_run and (line.syntax.text != "NOP" or _is_alike(unit[0], line)):
                line, has_run = self._move(unit, changes, at), True
                pipeline.foreign(self._kernel.latency, line.stall)
            elif line.syntax.text == "NOP":
                pipeline.issue(line)
            elif is_entry and (move := stack_move(line.syntax) or 0) < 0:
                pipeline.issue(line, ["R1"], ["R1"])
                pipeline.require_drained(line)
                self.reserved_bytes -= move
            elif line.syntax.text == f"BRA <{(last + 1) * WIDTH}>":
                pipeline.issue(line)
                break
            else:
                raise Broken(at, f"{line} does not return to {(last + 1) * WIDTH:#x}")
            at = line.offset + WIDTH
        for change in changes:
            if lost := (change.before - taken[is_entry]) | (change.after - taken[True]):
                raise Broken(jump.offset, f"the probe's change to {min(lost)} is lost")
        for guard in guards:
            if guard in self._needs.live(first, False) or guard in self._needs.live(last, True):
                raise Broken(jump.offset, f"{guard} is live, and is made a guard")

    def _opens_a_stop(self, first: Line) -> bool:
        """The instruction that was moved may also lower the stack, but no call follows that."""
        if stack_move(first.syntax) is None:
            return False
        for line in self._from(first.offset + WIDTH):
            if line.syntax.mnemonic == "CALL":
                return self._is_added(line)
            if stack_move(line.syntax) is not None or not is_glue(line.syntax):
                break
        return False

    def _stop(
        self,
        first: Line,
        pipeline: Pipeline,
        index: int,
        is_after: bool,
        guards: set[str],
        taken: set[str],
    ) -> Line:
        stop, live = Stop(self._kernel, self.bodies, pipeline), self._needs.live(index, is_after)
        ahead = set() if is_after else guards
        last = stop.follow(self._from(first.offset), lambda name: name in live or name in ahead)
        if busy := stop.written & self._needs.busy(index, is_after):
            raise Broken(first.offset, f"a probe writes {min(busy)} while a warpgroup uses it")
        taken |= stop.taken
        self.touched |= stop.touched
        self.stack_bytes = max(self.stack_bytes, stop.stack_bytes)
        return last

    def _move(self, unit: list[Line], changes: list[Change], start: int) -> Line:
        for before, change, after in zip(unit, changes, self._from(start), strict=False):
            self.moved[before.offset] = after.offset
            if len(unit) > 1 and before is unit[0]:  # it names the collective's end
                was, now = (f"<{at + len(unit) * WIDTH}>" for at in (before.offset, start))
                text = before.syntax.text.replace(was, now)
                before = before._replace(syntax=before.syntax._replace(text=text))
            self._same(before, after, change.guard, "moved, and has become")
        if after.reuses:
            raise Broken(after.offset, f"{after} counts on the reuse cache")
        return after

    def _same(self, before: Line, after: Line, guard: str | None, verb: str) -> None:
        is_copy = before.bits == after.bits and before.syntax == after.syntax and not guard
        if is_copy and (before.offset == after.offset or not _DISTANCE.search(before.syntax.text)):
            return
        text, ignored = _meaning(before), 0
        if guard:
            text, ignored = f"@{guard} {text.removeprefix(f'@{before.syntax.guard} ')}", _GUARD
        is_relative = before.offset != after.offset and (
            before.syntax.targets or _DISTANCE.search(text)
        )
        differs = 0 if is_relative else (before.bits ^ after.bits) & _OPERATION & ~ignored
        if differs or text != _meaning(after):
            raise Broken(after.offset, f"{before} is {verb} {after}")
        if not _has_control_of(before, after):
            raise Broken(after.offset, f"{after} has lost the control bits that it had")


def _meaning(line: Line) -> str:
    """An indirect branch adds its register to a distance, which is printed as it is."""
    return _DISTANCE.sub(lambda m: f"{m[1]}{line.offset + int(m[2], 16)}", line.syntax.text)


def _is_alike(before: Line, after: Line) -> bool:
    return before.syntax.opcode == after.syntax.opcode and _has_control_of(before, after)


def _has_control_of(before: Line, after: Line) -> bool:
    """A scoreboard can be added: whatever waits for it only waits the longer."""
    return (
        (before.stall, before.stays, before.waits) == (after.stall, after.stays, after.waits)
        and before.write_scoreboard in (NO_SCOREBOARD, after.write_scoreboard)
        and before.read_scoreboard in (NO_SCOREBOARD, after.read_scoreboard)
        and not after.reuses & ~before.reuses
    )


def _require_scoreboard(before: Line, after: Line) -> None:
    """ptxas leaves it out where a later instruction's covers it, and a probe may come between."""
    if after.write_scoreboard != NO_SCOREBOARD:
        return
    syntax = before.syntax
    is_read = after.read_scoreboard == NO_SCOREBOARD and any(n[0] == "R" for n in before.reads)
    if (before.writes or is_read) and _VARIES.match(" ".join([syntax.opcode, *syntax.operands])):
        raise Broken(after.offset, f"{after} has no scoreboard that a probe could wait for")
