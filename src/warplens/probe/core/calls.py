"""What the rewrite has to mind around calls."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from warplens import ptx
from warplens.probe.core.arithmetic import convert
from warplens.probe.core.code import Code, Scope
from warplens.probe.core.inspection import Function, Instruction
from warplens.probe.core.ir import BITS, PREFIX
from warplens.probe.core.layout import WORD, Layout
from warplens.probe.core.state import STATE

_STATE_NAME = f"{PREFIX}state"


class Sequence(NamedTuple):
    leading: list[ptx.Instruction]
    """The stores of its arguments, and the call."""
    trailing: list[ptx.Instruction]
    """The loads of its results."""


def sequences(function: Function) -> dict[ptx.Instruction, Sequence]:
    """For each instruction that is part of a call."""
    found: dict[ptx.Instruction, Sequence] = {}
    for block in function.blocks:
        for index, call in enumerate(block.instructions):
            if call.name != "call":
                continue
            slots = {operand.text for operand in call.operands}
            stores = _passing("st", slots, reversed(block.instructions[:index]))
            loads = _passing("ld", slots, block.instructions[index + 1 :])
            sequence = Sequence([*reversed(stores), call.syntax], loads)
            found |= dict.fromkeys(sequence.leading + loads, sequence)
    return found


def _passing(name: str, slots: set[str], run: Iterable[Instruction]) -> list[ptx.Instruction]:
    def passes(instruction: Instruction) -> bool:
        bases = (o.base for o in instruction.syntax.operands if isinstance(o, ptx.Address))
        return instruction.name == name and any(base and base.name in slots for base in bases)

    return [instruction.syntax for instruction in takewhile(passes, run)]


class State:
    """Gives one function the pointer to the thread's variables, if any callee uses them."""

    def __init__(self, layout: Layout, code: Code, rewritten: set[str]) -> None:
        self.prologue = Scope(None)
        self._rewritten = rewritten if layout.locals else set()
        if not layout.locals:
            return
        function = code.function
        function.registers[STATE.name] = "b64"
        function.prototypes = {name: _extended(old) for name, old in function.prototypes.items()}
        with code.at(self.prologue):
            if not function.is_kernel:
                function.signature = _extended(function.signature)
                code.emit("ld.param.b64", STATE, ptx.Address(ptx.Symbol(_STATE_NAME)))
                return
            size = WORD * len(layout.locals)
            function.variables[_STATE_NAME] = ptx.Variable(_STATE_NAME, "local", "b64", size, WORD)
            code.emit("cvta.local.u64", STATE, ptx.Symbol(_STATE_NAME))
            for local, offset in layout.locals.items():
                value = convert(code, convert(code, local.initial, local.type), local.stored_type)
                code.emit(f"st.b{BITS[value.type]}", ptx.Address(STATE, offset), value)

    def passed_in(self, instruction: ptx.Instruction) -> ptx.Instruction:
        if not self._rewritten or instruction.opcode.partition(".")[0] != "call":
            return instruction
        operands = list(instruction.operands)
        at = isinstance(operands[0], ptx.Group) + 1
        callee = operands[at - 1]
        if isinstance(callee, ptx.Symbol) and callee.name not in self._rewritten:
            return instruction
        given = operands[at] if at < len(operands) else None
        arguments = given.items if isinstance(given, ptx.Group) else ()
        operands[at : at + isinstance(given, ptx.Group)] = [ptx.Group("(", (*arguments, STATE))]
        return replace(instruction, operands=tuple(operands), original=instruction)


def _extended(signature: ptx.Signature) -> ptx.Signature:
    pointer = ptx.Variable(_STATE_NAME, "param", "b64", WORD, WORD)
    return replace(signature, parameters=(*signature.parameters, pointer))
