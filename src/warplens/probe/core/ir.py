"""The probe IR: PTX operations on typed values, in structured control flow."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from warplens import ptx

Type = Literal["pred", "u32", "s64", "u64", "f32", "f64"]
"""Integers behave as 64 bits wide. `u32` marks one that is known to fit, and so is cheaper."""

BITS: dict[Type, int] = {"pred": 1, "u32": 32, "s64": 64, "u64": 64, "f32": 32, "f64": 64}
PREFIX = ptx.model.INJECTED


@dataclass(frozen=True, slots=True)
class Value:
    """Never changes once it is computed."""

    operand: ptx.Register | ptx.Integer | ptx.Real
    type: Type


Number = Value | bool | int | float


@dataclass(frozen=True, slots=True)
class Op:
    opcode: str
    operands: tuple[ptx.Operand, ...]
    effect: Literal["none", "own lane", "warp"]
    """With none, it may run in lanes that do not need it. With `warp`, it needs a real branch."""
    guard: ptx.Register | ptx.Negated | None = None
    is_tally: bool = False


@dataclass(frozen=True, slots=True)
class If:
    condition: ptx.Register
    then: list[Node]
    otherwise: list[Node]


@dataclass(eq=False, slots=True)
class Body:
    """What `Jump` leaves or repeats."""

    nodes: list[Node] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Jump:
    body: Body
    to: Literal["start", "end"]


Node = Op | If | Body | Jump


class Flattener:
    """Turns one function's nodes into statements."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._labels: dict[Jump, ptx.Label] = {}
        self._positions: tuple[ptx.Position, ...] = ()

    def statements(
        self, nodes: list[Node], positions: tuple[ptx.Position, ...]
    ) -> list[ptx.Instruction | ptx.Label]:
        self._positions = positions
        return list(self._walk(nodes))

    def _walk(self, nodes: list[Node]) -> Iterator[ptx.Instruction | ptx.Label]:
        for node in nodes:
            match node:
                case Op(opcode, operands, _, guard, is_tally):
                    instruction = self._instruction(opcode, operands, guard)
                    instruction.is_tally = is_tally
                    yield instruction
                case If(condition, [Jump() as jump], []):
                    yield self._branch(self._labels[jump], condition)
                case If(condition, then, otherwise):
                    middle, end = self._label(), self._label()
                    yield self._branch(middle, ptx.Negated(condition))
                    yield from self._walk(then)
                    if otherwise:
                        yield self._branch(end)
                    yield middle
                    yield from self._walk(otherwise)
                    yield end
                case Body(inner):
                    start = self._labels[Jump(node, "start")] = self._label()
                    end = self._labels[Jump(node, "end")] = self._label()
                    yield start
                    yield from self._walk(inner)
                    yield end
                case Jump():
                    yield self._branch(self._labels[node])

    def _label(self) -> ptx.Label:
        return ptx.Label(f"${PREFIX}{next(self._numbers)}")

    def _branch(
        self, label: ptx.Label, guard: ptx.Register | ptx.Negated | None = None
    ) -> ptx.Instruction:
        return self._instruction("bra", (ptx.Symbol(label.name),), guard)

    def _instruction(
        self,
        opcode: str,
        operands: tuple[ptx.Operand, ...],
        guard: ptx.Register | ptx.Negated | None,
    ) -> ptx.Instruction:
        return ptx.Instruction(opcode, operands, guard, self._positions, injected=True)
