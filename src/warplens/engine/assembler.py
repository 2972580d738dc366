"""Makes a lowered kernel into the program that native/engine/program.hpp describes.

Its code is a call to a handler for each step. Counting blocks, guards, and branches on which the
lanes agree are done in line; for all else it returns to the engine. (Jumping from one handler
straight to the next is several times slower on CPUs whose indirect branch prediction is off.)
"""

import enum
from array import array
from collections import defaultdict
from collections.abc import Hashable

from warplens.engine import _native, handlers, registers, x86
from warplens.engine._native import BEFORE, NONE, Exit
from warplens.engine.jit.promotion import is_worth_fusing
from warplens.engine.lowering import Routine, Unit
from warplens.engine.steps import MAY_FAULT, Location, Segment, Step


class Watch(enum.Enum):
    """What an observer is to be told of, beyond accesses, fences and barriers."""

    NOTHING = enum.auto()
    COLLECTIVES = enum.auto()
    SEGMENTS = enum.auto()


_IN_LINE = {
    Watch.NOTHING: (Exit.JUMP, Exit.BRANCH, Exit.MEET),
    Watch.COLLECTIVES: (Exit.JUMP, Exit.BRANCH),
    Watch.SEGMENTS: (),
}


def arrange(unit: Unit) -> list[Segment]:
    """Numbers the segments and places the registers."""
    segments = [segment for routine in unit.routines for segment in routine.segments]
    for index, segment in enumerate(segments):
        segment.index = index
    for routine in unit.routines:
        routine.register_bytes = registers.allocate(routine.segments)
    return segments


def assemble(unit: Unit, segments: list[Segment], watch: Watch, fused: int) -> _native.Program:
    """`fused` is the address of the second tier's table."""
    writer = _CodeWriter(unit, segments, watch, fused)
    labels = writer.code.labels
    tables: list[int] = []

    def table(words: list[int]) -> int:
        tables.extend(words)
        return len(tables) - len(words)

    def function(routine: Routine) -> tuple[int, ...]:
        return (
            routine.segments[0].index if routine.segments else NONE,
            routine.register_bytes,
            routine.frame.size,
            routine.frame.alignment,
            table(routine.signature or [0, 0]),
            unit.symbols.function_address(routine.name) - _native.FUNCTION_WINDOW,
        )

    def block(segment: Segment) -> tuple[int, ...]:
        cases = [len(segment.cases), *(case.index for case in segment.cases)]
        return (
            segment.exit,
            labels[segment, "start"],
            _word(segment.next),
            _word(segment.target),
            _word(segment.condition),
            0xFFFFFFFF * segment.negate,
            _word(segment.rejoin),
            _word(segment.operand),
            labels.get((segment, "collective")) or table(segment.signature or cases),
            segment.pc is None,
        )

    functions = [word for routine in unit.routines for word in function(routine)]
    blocks = [word for segment in segments for word in block(segment)]
    sites = [NONE if field is None else field for site in unit.sites for field in site]
    return _native.Program(
        writer.code.finish(),
        labels["prologue"],
        labels["epilogue"],
        tables=array("I", tables).tobytes(),
        blocks=array("I", blocks).tobytes(),
        functions=array("I", functions).tobytes(),
        sites=array("I", sites).tobytes(),
        rows=len(unit.rows),
        shapes=unit.shapes,
        polls=unit.polls,
    )


class _CodeWriter:
    def __init__(self, unit: Unit, segments: list[Segment], watch: Watch, fused: int) -> None:
        self.fused = fused
        self.code = code = x86.Code()
        self.in_line = _IN_LINE[watch]
        runs = [unit.uniforms.prologue, unit.uniforms.epilogue]
        runs += [segment.steps + segment.collective for segment in segments]
        self.addresses = handlers.addresses({step.handler for run in runs for step in run})
        self.joins = {segment.rejoin for segment in segments}
        self.loops: defaultdict[Segment, set[str]] = defaultdict(set)

        code.enter()
        code.label("prologue")
        self.steps(unit.uniforms.prologue)
        code.leave(0)
        code.label("epilogue")
        self.steps(unit.uniforms.epilogue)
        code.leave(0)
        code.label("fault")
        code.leave(NONE)
        for segment in segments:
            self.segment(segment)
        for segment in segments:
            self.side_paths(segment)

    def segment(self, segment: Segment) -> None:
        code = self.code
        code.label(segment)
        if segment in self.joins:
            code.jump_if_joining(segment.index, (segment, "before"))
        code.label((segment, "start"))
        code.count_block(segment.index, segment.length)
        if is_worth_fusing(segment):
            code.call_if_there(self.fused + 8 * segment.index, (segment, "steps"))
            code.jump_if_failed("fault")
            code.label((segment, "exit"))
        else:
            self.steps(segment.steps)
        if segment.exit not in self.in_line:
            code.leave(segment.index)
        elif segment.exit is Exit.BRANCH:
            assert segment.condition is not None
            ways = self.way(segment, segment.next), self.way(segment, segment.target)
            code.jump_if_agreed(segment.condition, segment.negate, *ways)
            code.leave(segment.index)
        else:
            if segment.exit is Exit.MEET:
                code.jump_if_some_absent((segment, "after"))
                self.steps(segment.collective)
            if _word(segment.next) != segment.index + 1:
                code.jump(self.way(segment, segment.next))

    def way(self, source: Segment, target: object) -> Hashable:
        """Every loop has a step backwards, and that is where other warps get their turn."""
        assert isinstance(target, Segment)
        if target.index > source.index:
            return target
        fuel = "probe_fuel" if source.pc is None else "fuel"
        self.loops[target].add(fuel)
        return target, fuel

    def side_paths(self, segment: Segment) -> None:
        code = self.code
        if is_worth_fusing(segment):
            code.label((segment, "steps"))
            self.steps(segment.steps)
            code.jump((segment, "exit"))
        for fuel in sorted(self.loops.get(segment, ())):
            code.label((segment, fuel))
            code.jump_if_out_of(fuel, (segment, "before"))
            code.jump(segment)
        if segment in self.loops or segment in self.joins:
            code.label((segment, "before"))
            code.leave(BEFORE + segment.index)
        if segment.exit is Exit.MEET:
            code.label((segment, "collective"))
            self.steps(segment.collective)
            code.label((segment, "after"))
            code.leave(segment.index)

    def steps(self, steps: list[Step]) -> None:
        code, skip = self.code, None
        for step in steps:
            if skip is not None and not step.guarded:
                code.label(skip)
                skip = None
            if step.handler == "guard":
                code.guard(step.reads[0], bool(step.literals[0]), skip := object())
            elif step.handler == "unguard":
                code.unguard()
            elif step.handler == "first_lane":
                code.mark_first_lane(step.writes[0])
            elif step.handler == "tally":
                code.add_for_each_lane(step.reads[0], step.literals[0])
            else:
                operands = [location.offset for location in step.writes + step.reads]
                code.call(self.addresses[step.handler], [*operands, *step.literals], step.spare)
                if isinstance(step.handler, str) and step.handler.startswith(MAY_FAULT):
                    code.jump_if_failed("fault")


def _word(value: Segment | Location | int | None) -> int:
    if value is None:
        return NONE
    if isinstance(value, int):
        return value
    return value.index if isinstance(value, Segment) else value.offset
