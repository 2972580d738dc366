"""The instructions that do more than compute registers from registers, by mnemonic."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from warplens import ptx
from warplens.engine.lowering.emitter import Emitter
from warplens.engine.semantics import Unsupported

Lowering = Callable[[Emitter, ptx.Instruction], None]


class Rule(NamedTuple):
    lower: Lowering
    ends_segment: bool = False
    """Then a guard becomes a branch around the instruction."""


RULES: dict[str, Rule] = {}


def lowers(*mnemonics: str, ends_segment: bool = False) -> Callable[[Lowering], Lowering]:
    def enter(lower: Lowering) -> Lowering:
        RULES.update(dict.fromkeys(mnemonics, Rule(lower, ends_segment)))
        return lower

    return enter


def modifiers(instruction: ptx.Instruction, known: Collection[str]) -> list[str]:
    """What follows the mnemonic. None of it is ever ignored unseen."""
    mnemonic, *words = instruction.opcode.split(".")
    for word in words:
        if word not in known:
            raise Unsupported(f"{mnemonic} does not support .{word}")
    return words


def operands(instruction: ptx.Instruction, least: int, most: int = 0) -> tuple[ptx.Operand, ...]:
    if not least <= len(instruction.operands) <= max(least, most):
        wanted = f"{least} to {most}" if most else least
        given = len(instruction.operands)
        raise Unsupported(f"{instruction.opcode} takes {wanted} operands, not {given}")
    return instruction.operands
