"""Disassembled code."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from warplens import ptx
from warplens.sass.cubin import Section, Symbol
from warplens.sass.registers import NONE, Registers

WIDTH = 16
"""Of an instruction, in bytes."""

_PREDICATE = re.compile(r"!?U?P[0-9T]").fullmatch
_OWNER, _COPY = re.compile(r"^\$.*\$(?!\d+$)"), re.compile(r"\$\d+$")
_CAN_BE_CONDITIONAL = ("BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU", "EXIT", "RET", "CALL", "BREAK")


@dataclass(eq=False, slots=True)
class Instruction:
    offset: int
    """In its section."""
    bits: int
    guard: str | None
    """Such as `!P0`."""
    opcode: str
    """With its modifiers: `LDG.E.64`."""
    operands: tuple[str, ...]
    """As nvdisasm writes them, but with offsets in place of labels."""
    targets: tuple[int, ...] = ()
    """The offsets that it names, or that an indirect branch can go to."""
    positions: tuple[ptx.Position, ...] = ()
    """Where it comes from, innermost first."""
    ptx_line: int | None = None
    """In the PTX that it was compiled from, if that was with line information."""
    reads: Registers = NONE
    writes: Registers = NONE
    """Both are whole: `R2.64` reads R2 and R3."""

    @property
    def mnemonic(self) -> str:
        return self.opcode.partition(".")[0]

    @property
    def modifiers(self) -> list[str]:
        return self.opcode.split(".")[1:]

    @property
    def text(self) -> str:
        guard = f"@{self.guard} " if self.guard else ""
        return f"{guard}{self.opcode} {', '.join(self.operands)}".rstrip()

    @property
    def conditions(self) -> list[str]:
        """All must hold for it to take effect. A jump can have a second among its operands."""
        extra = self.operands[:1] if self.mnemonic in _CAN_BE_CONDITIONAL else ()
        return [each for each in (self.guard, *extra) if each and _PREDICATE(each) and each != "PT"]

    def __repr__(self) -> str:
        return f"<{self.offset:#x}: {self.text}>"


class Function(NamedTuple):
    symbol: Symbol
    instructions: list[Instruction]

    @property
    def name(self) -> str:
        """Without the kernel's, which ptxas puts before that of a function in its section."""
        return _OWNER.sub("", self.symbol.name)

    @property
    def source_name(self) -> str:
        """Also without the number that ptxas gives a copy that it has made for one caller."""
        return _COPY.sub("", self.name)


@dataclass(eq=False)
class Routine:
    """A section of code: a kernel or a function, and those that were compiled as parts of it."""

    section: Section
    functions: list[Function]
    instructions: list[Instruction] = field(repr=False)
    """Without the padding at the end."""
    outside_calls: dict[int, Symbol | None] = field(default_factory=dict)
    """By offset, the callees in other sections. None is one of the driver's, such as `vprintf`."""
    target: str = ""
    """Such as `sm_90a`."""

    @property
    def symbol(self) -> Symbol:
        return self.functions[0].symbol

    def at(self, offset: int) -> Instruction:
        return self.instructions[offset // WIDTH]
