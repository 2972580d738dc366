"""Writes the steps of one function, and knows where its operands are.

A register that is written once, from constants, arguments and the block's index, has one value
for the whole block. It becomes a uniform, which a scalar step computes when the block starts.
"""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from collections.abc import Iterator, Sequence

from warplens import ptx
from warplens.engine import _native
from warplens.engine._native import Exit
from warplens.engine.lowering.polls import polls
from warplens.engine.lowering.unit import Routine, Unit
from warplens.engine.semantics import Unsupported, meaning
from warplens.engine.semantics.datatypes import TYPES
from warplens.engine.steps import Form, Location, Reach, Segment, Slot, Step, Uniform

Target = ptx.Operand | Slot | None
"""Where a result goes; None for a new temporary."""

FRAME_BASE = Slot(32, offset=_native.FRAME_BASE)
STACK_TOP = Slot(32, offset=_native.STACK_TOP)
_MOVES = {f"mov.{name}" for name in TYPES}


def flatten(operand: ptx.Operand) -> tuple[ptx.Operand, ...]:
    return operand.items if type(operand) is ptx.Group else (operand,)


class Emitter:
    def __init__(self, unit: Unit, routine: Routine, flow: ptx.ControlFlow) -> None:
        self.unit, self.routine, self.flow = unit, routine, flow
        self.function = flow.function
        self.instructions = [i for block in flow.blocks for i in block.instructions]
        self.carry = Slot(1)
        self.instruction: ptx.Instruction | None = None
        self.pc: int | None = None
        """Of the instruction in hand; None for a probe's."""
        self.is_guarded = False
        self.is_whole_warp = False
        """Whether all 32 lanes are known to run this segment together."""
        self.surveys: dict[Location, dict[tuple[int, ...], int]] = {}
        """The shapes that this segment knows of each base register's present value."""
        original = self.function.original
        self.merges = ptx.merges(
            ptx.ControlFlow(original) if original else flow, unit.module.variables
        )
        self.polls = polls(self.instructions)
        if original:  # what a probe does with a result must not make it one that is waited on
            own = polls([s for s in original.body if isinstance(s, ptx.Instruction)])
            self.polls = own | {instruction for instruction in self.polls if instruction.injected}
        self.segment = Segment()
        self.steps = self.segment.steps
        self._locations: dict[str, Location] = {}
        self._writes = Counter(
            register.name
            for instruction in self.instructions
            if instruction.operands
            for register in flatten(instruction.operands[0])
            if type(register) is ptx.Register
        )

    def begin(self, segment: Segment) -> None:
        self.routine.segments.append(segment)
        self.segment, self.steps, self.surveys = segment, segment.steps, {}
        self.is_whole_warp = False

    def end(self, exit: Exit) -> Segment:
        """Ends the segment, which it returns, and begins the one that follows."""
        ended = self.segment
        ended.exit, ended.pc, ended.next = exit, self.pc, Segment()
        self.begin(ended.next)
        return ended

    def step(
        self,
        handler: Form | str,
        writes: tuple[Slot, ...] = (),
        reads: tuple[Location, ...] = (),
        literals: tuple[int, ...] = (),
    ) -> None:
        self.steps.append(Step(handler, writes, reads, literals, self.is_guarded))
        for slot in writes:
            self.surveys.pop(slot, None)

    @contextlib.contextmanager
    def guard(self, predicate: Location, negate: bool) -> Iterator[None]:
        """The steps written meanwhile run only in the lanes where the predicate holds."""
        if self.steps and self.steps[-1].handler == "unguard":
            self.steps.pop()
        self.step("guard", reads=(predicate,), literals=(negate,))
        self.is_guarded = True
        try:
            yield
        finally:
            self.is_guarded = False
            self.step("unguard")

    def condition(self, operand: ptx.Operand) -> tuple[Location, bool]:
        """A predicate, and whether it is negated."""
        match operand:
            case ptx.Negated(register):
                return self.register(register, "pred"), True
            case ptx.Register():
                return self.register(operand, "pred"), False
            case ptx.Integer(value):
                return self.constant(-bool(value)), False
        raise Unsupported("a predicate is needed")

    def is_unread(self, operand: ptx.Operand, by_probes_too: bool = True) -> bool:
        if type(operand) is not ptx.Register:
            return type(operand) is ptx.Sink
        program, probes = self._read_registers
        return operand.name not in program and not (by_probes_too and operand.name in probes)

    @functools.cached_property
    def _read_registers(self) -> tuple[set[str], set[str]]:
        """Those that the program reads, and those that probes do. It errs towards too many."""
        names = {formal.name for formal in self.function.signature.results}, set[str]()
        for instruction in self.instructions:
            writes_first = instruction.opcode.startswith(("ld", "atom"))
            pending: list[ptx.Operand | None] = list(instruction.operands[writes_first:])
            for operand in pending:
                if type(operand) is ptx.Register:
                    names[instruction.injected].add(operand.name)
                elif type(operand) is ptx.Group:
                    pending += operand.items
                elif type(operand) is ptx.Address:
                    pending += (operand.base, *operand.coordinates)
        return names

    def constant(self, bits: int) -> Uniform:
        return self.unit.uniforms.constant(bits)

    def bits(self, register: ptx.Register) -> int:
        return TYPES[self.function.registers[register.name]].bits

    def register(self, register: ptx.Register, type_: str) -> Location:
        location, wanted = self._locations.get(register.name), TYPES[type_].bits
        if type(location) is Slot and location.bits == wanted:
            return location
        bits = self.bits(register)
        if bits < wanted or (wanted == 1 and bits > 1):
            declared = self.function.registers[register.name]
            raise Unsupported(f"{register.name} is declared .{declared} but used as .{type_}")
        if location is None:
            location = self._locations[register.name] = Slot(bits)
        return location

    def slot(self, target: Target, type_: str) -> Slot:
        """Where to put a result that differs between lanes."""
        if type(target) is Slot:
            return target
        if target is None or type(target) is ptx.Sink:
            return Slot(TYPES[type_].bits, scratch=True)
        if type(target) is ptx.Register and type(slot := self.register(target, type_)) is Slot:
            return slot
        raise Unsupported("a result must go to a register")

    def vector(self, value: Location, bits: int) -> Slot:
        """The value in a slot of exactly this width."""
        if type(value) is Slot and value.bits == bits:
            return value
        slot = Slot(bits, scratch=True)
        self.move(slot, value, f"u{bits}" if bits < 128 else "b128")
        return slot

    def word(self, value: Location) -> Location:
        """The value as the engine reads an exit's operand: a uniform, or a slot of 32 bits."""
        return value if type(value) is Uniform else self.vector(value, 32)

    def move(self, target: Target, value: Location, type_: str) -> None:
        """As a load does, this extends the value if the register is wider than its type."""
        if TYPES[type_].bits == 8:
            opcode = "cvt.s8.s8" if TYPES[type_].is_signed else "cvt.u8.u8"
        elif type_ in ("pred", "s16", "s32"):
            opcode = f"mov.{type_}"
        else:
            opcode = f"mov.b{TYPES[type_].bits}"
        self.apply(opcode, (1, 1), [target], [value])

    def compute(self, opcode: str, *sources: Location | int, into: Target = None) -> Location:
        locations = [self.constant(s) if isinstance(s, int) else s for s in sources]
        return self.apply(opcode, (1,) * (1 + len(sources)), [into], locations)[0]

    def apply(
        self,
        opcode: str,
        shape: tuple[int, ...],
        targets: Sequence[Target],
        sources: Sequence[Location],
    ) -> tuple[Location, ...]:
        """Writes an instruction from the table of semantics, and returns where its results are."""
        sense = meaning(opcode, shape)
        widths = tuple([source.bits if type(source) is Slot else 0 for source in sources])
        if sense.lanewise and not any(widths) and all(map(self._may_be_uniform, targets)):
            return self._hoist(opcode, shape, targets, sources)

        results = tuple(map(self.slot, targets, sense.results))
        bits = tuple([result.bits for result in results])
        if opcode in _MOVES and bits == widths == (TYPES[sense.results[0]].bits,):
            last = self.steps[-1] if self.steps else None
            if last and last.writes == (sources[0],) and getattr(sources[0], "scratch", False):
                self.steps.pop()  # that step can write the register itself
                self.step(last.handler, results, last.reads, last.literals)
                return results
        self.step(Form(opcode, shape, Reach.WARP, bits, widths), results, tuple(sources))
        return results

    def _may_be_uniform(self, target: Target) -> bool:
        if type(target) is ptx.Register:
            unseen = target.name not in self._locations
            return unseen and self._writes[target.name] == 1 and self.bits(target) <= 64
        return target is None or type(target) is ptx.Sink

    def _hoist(
        self,
        opcode: str,
        shape: tuple[int, ...],
        targets: Sequence[Target],
        sources: Sequence[Location],
    ) -> tuple[Location, ...]:
        types = meaning(opcode, shape).results
        bits = tuple(self.slot(target, t).bits for target, t in zip(targets, types, strict=True))
        results: tuple[Location, ...]
        if opcode in _MOVES and shape == (1, 1) and bits[0] == TYPES[types[0]].bits:
            results = (sources[0],)
        else:
            results = tuple(self.unit.uniforms.reserve(size=max(width // 8, 8)) for width in bits)
            form = Form(opcode, shape, Reach.UNIFORMS, bits, (0,) * len(sources))
            self.unit.uniforms.prologue.append(Step(form, results, tuple(sources)))
        for target, result in zip(targets, results, strict=True):
            if type(target) is ptx.Register:
                self._locations[target.name] = result
        return results

    def count_flops(self, each: int) -> None:
        if not each or self.pc is None:
            return
        self.unit.flops_by_pc[self.pc] = each
        if self.is_guarded:
            self.step("count_flops", literals=(each,))
        else:
            self.unit.flops.append((self.segment, each))
