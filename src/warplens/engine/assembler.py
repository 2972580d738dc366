"""Lays a lowered kernel out as the words that native/engine/program.hpp describes."""

from array import array

from warplens.engine import _native, handlers, registers
from warplens.engine._native import NONE, Exit
from warplens.engine.lowering import Routine, Unit
from warplens.engine.steps import Location, Segment, Step

_ALL_LANES = 0xFFFFFFFF
_END = Step("end")


def assemble(unit: Unit) -> tuple[_native.Program, list[Segment]]:
    """The program, and its segments in the order of their indices."""
    segments = [segment for routine in unit.routines for segment in routine.segments]
    for index, segment in enumerate(segments):
        segment.index = index
    assembler = _Assembler(unit, segments)
    functions = [word for routine in unit.routines for word in assembler.function(routine)]
    blocks = [word for segment in segments for word in assembler.block(segment)]
    sites = [NONE if field is None else field for site in unit.sites for field in site]
    parts = (assembler.code, assembler.tables, blocks, functions, sites)
    code, tables, *rest = (array("I", part).tobytes() for part in parts)
    program = _native.Program(code, tables, *rest, len(unit.rows), unit.shapes, unit.polls)
    return program, segments


class _Assembler:
    def __init__(self, unit: Unit, segments: list[Segment]) -> None:
        self.unit = unit
        self.code: list[int] = []
        self.tables: list[int] = []
        runs = [unit.uniforms.prologue, *(s.steps + s.collective for s in segments)]
        self.addresses = handlers.addresses({step.handler for run in runs for step in run})
        self.steps(unit.uniforms.prologue)

    def function(self, routine: Routine) -> tuple[int, ...]:
        return (
            routine.segments[0].index if routine.segments else NONE,
            registers.allocate(routine.segments),
            routine.frame.size,
            routine.frame.alignment,
            self.table(routine.signature or [0, 0]),
            self.unit.symbols.function_address(routine.name) - _native.FUNCTION_WINDOW,
        )

    def block(self, segment: Segment) -> tuple[int, ...]:
        steps = segment.steps
        if steps and steps[-1].handler == "unguard":
            steps = steps[:-1]
        code = self.steps(steps) if steps else NONE
        if segment.exit is Exit.MEET:
            table = self.steps(segment.collective)
        elif segment.exit is Exit.SWITCH:
            table = self.table([len(segment.cases), *(case.index for case in segment.cases)])
        else:
            table = self.table(segment.signature)
        return (
            segment.exit,
            code,
            segment.length,
            _word(segment.next),
            _word(segment.target),
            _word(segment.condition),
            _ALL_LANES * segment.negate,
            _word(segment.rejoin),
            _word(segment.operand),
            table,
        )

    def steps(self, steps: list[Step]) -> int:
        code, start = self.code, len(self.code)
        for step in (*steps, _END):
            address = self.addresses[step.handler]
            code += (address & 0xFFFFFFFF, address >> 32, _ALL_LANES * step.spare)
            code += [location.offset for location in step.writes + step.reads]
            code += step.literals
        return start

    def table(self, words: list[int]) -> int:
        self.tables += words
        return len(self.tables) - len(words)


def _word(value: Segment | Location | int | None) -> int:
    if value is None:
        return NONE
    if isinstance(value, int):
        return value
    return value.index if isinstance(value, Segment) else value.offset
