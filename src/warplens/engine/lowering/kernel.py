"""Walks a kernel's functions and their control flow."""

import contextlib
import functools
from collections.abc import Iterator

from warplens import ptx
from warplens.engine._native import Exit
from warplens.engine.lowering import (  # noqa: F401
    arithmetic,
    asynchronous,
    calls,
    idioms,
    matrix,
    memory,
    textures,
    waiting,
)
from warplens.engine.lowering.emitter import Emitter
from warplens.engine.lowering.operands import read
from warplens.engine.lowering.table import RULES, Rule, modifiers, operands
from warplens.engine.lowering.unit import Placed, Routine, Symbols, Unit
from warplens.engine.semantics import Unsupported
from warplens.engine.steps import Segment

_JUMPS = ("bra", "brx", "ret", "exit")
_ACCESSES = ("ld.", "st.", "atom.", "red.", "cp.", "mbarrier.")


def lower(symbols: Symbols, kernel: str) -> Unit:
    unit = Unit(symbols, kernel)
    for routine in unit.routines:  # which grows as calls are found
        if routine.name in unit.module.functions:
            _FunctionWalk(unit, routine).run()
    return unit


@functools.cache
def _rule_for(opcode: str) -> tuple[str, Rule]:
    mnemonic = opcode.partition(".")[0]
    return mnemonic, RULES.get(mnemonic) or arithmetic.rule_for(opcode)


class _FunctionWalk:
    def __init__(self, unit: Unit, routine: Routine) -> None:
        self.flow = ptx.ControlFlow(unit.module.functions[routine.name])
        self.out = Emitter(unit, routine, self.flow)
        # The last is the function's one way out, where all lanes rejoin at the latest.
        self.heads = [Segment() for _ in range(len(self.flow.blocks) + 1)]

    def run(self) -> None:
        out, routine = self.out, self.out.routine
        entry = Segment(next=self.heads[0])
        out.begin(entry)
        calls.enter_function(out)
        for block in self.flow.blocks:
            out.begin(self.heads[block.index])
            for instruction in block.instructions:
                self._lower(instruction, block)
            if out.segment.next is None:
                out.segment.next = self.heads[block.index + 1]
        out.pc = out.instruction = None
        out.begin(self.heads[-1])
        calls.leave_function(out)

        if out.function.is_kernel and (routine.makes_calls or routine.grows_stack):
            out.steps = entry.steps
            calls.start_stack(out)
        idioms.simplify(routine.segments, out.constant(0))
        if not entry.steps:
            del routine.segments[0]

    def _lower(self, instruction: ptx.Instruction, block: ptx.Block) -> None:
        out = self.out
        out.instruction = instruction
        out.pc = None if instruction.injected else len(out.unit.listing)
        if not instruction.injected:
            out.unit.listing.append(
                Placed(instruction.original or instruction, out.routine, out.segment)
            )
            out.segment.length += 1

        mnemonic, rule = _rule_for(instruction.opcode)
        try:
            if mnemonic in _JUMPS:
                self._jump(mnemonic, instruction, block)
            elif instruction.guard is None:
                rule.lower(out, instruction)
            elif rule.ends_segment:
                with self._branch_around(instruction.guard):
                    rule.lower(out, instruction)
            else:
                with out.guard(*out.condition(instruction.guard)):
                    rule.lower(out, instruction)
        except Unsupported as reason:
            self._refuse(instruction, str(reason))

    def _refuse(self, instruction: ptx.Instruction, reason: str) -> None:
        """An instruction that we lack is an error only for a thread that comes to it."""
        out = self.out
        if out.pc is not None and instruction.opcode.startswith(_ACCESSES):
            out.unit.rows.setdefault(out.pc, len(out.unit.rows))  # for a GPU, which can run it
        guard = instruction.guard
        register = guard.register if isinstance(guard, ptx.Negated) else guard
        is_guarded = guard and register and out.bits(register) == 1
        with self._branch_around(guard) if guard and is_guarded else contextlib.nullcontext():
            out.end(Exit.STOP).refusal = reason

    @contextlib.contextmanager
    def _branch_around(self, guard: ptx.Register | ptx.Negated) -> Iterator[None]:
        out, after = self.out, Segment()
        condition, negate = out.condition(guard)
        branch = out.end(Exit.BRANCH)
        branch.condition, branch.negate = condition, not negate
        branch.target = branch.rejoin = after
        try:
            yield
        finally:
            out.segment.next = after
            out.begin(after)

    def _jump(self, mnemonic: str, instruction: ptx.Instruction, block: ptx.Block) -> None:
        out = self.out
        modifiers(instruction, ("uni", "idx"))
        segment, following = out.segment, self.heads[block.index + 1]
        rejoin = self.heads[-1 if block.rejoin is None else block.rejoin]
        condition = out.condition(instruction.guard) if instruction.guard else None
        if mnemonic == "bra":
            target = self._labelled(operands(instruction, 1)[0])
        elif mnemonic == "brx":
            index, table = operands(instruction, 2)
            labels = out.function.targets.get(getattr(table, "name", ""), ())
            operand = out.word(read(out, index, "u32"))
            if condition:
                out.begin(Segment())
            target = out.segment
            target.exit, target.operand, target.rejoin = Exit.SWITCH, operand, rejoin
            target.cases = [self._labelled(ptx.Symbol(label)) for label in labels]
            target.pc = out.pc
            if not condition:
                return
        elif mnemonic == "exit" and not out.function.is_kernel:
            out.begin(target := Segment(exit=Exit.RETIRE))
        else:
            target = self.heads[-1]

        segment.pc, segment.next = out.pc, target
        if condition and target is not following:
            segment.exit, segment.next, segment.target = Exit.BRANCH, following, target
            segment.condition, segment.negate = condition
            segment.rejoin = rejoin

    def _labelled(self, label: ptx.Operand) -> Segment:
        if type(label) is not ptx.Symbol or label.name not in self.flow.block_of:
            raise Unsupported("a jump needs a label")
        return self.heads[self.flow.block_of[label.name]]
