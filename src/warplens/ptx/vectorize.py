"""Which neighbouring accesses to shared memory ptxas fuses into one wide access.

The hardware sees `s[4*t] + ... + s[4*t+3]` as one 16-byte load with no bank conflict, though the
PTX has four loads with a conflict each. The rules are those seen in what ptxas 13 makes for sm_80:

- Only plain, unguarded `ld.shared` and `st.shared` fuse, and only when provably aligned.
- Loads of 4 bytes or more fuse across other loads. Three words of four are read as all four.
- Stores of 2 bytes or more fuse, four at most, when no other access to shared memory parts them.
- Nothing fuses across a barrier, a fence, a call or arithmetic that expands to a subroutine.

ptxas also fuses across short branches that it turns into predicates, which is not modelled.
"""

from __future__ import annotations

import enum
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from warplens.ptx.addresses import WIDEST, Value, resolve
from warplens.ptx.flow import ControlFlow
from warplens.ptx.lexicon import TYPE_SIZES
from warplens.ptx.model import Address, Function, Instruction, Variable
from warplens.ptx.symbols import references

_PLAIN_ACCESS = re.compile(r"(ld|st)(?:\.weak)?\.shared(?:::cta)?(?:\.v([24]))?\.([bsuf]\d+)")
_OBSTACLE = re.compile(
    r"(?:bar|barrier|membar|fence|call|cp|mbarrier|stmatrix|wgmma)\b"
    r"|(?:div|rem)\..*64|(?:div|rcp|sqrt)\.r[nzmp]"
)
_OTHER_SPACE = re.compile(r"\.(?:global|local|param|const)\b")


class _Effect(enum.Enum):
    NONE = enum.auto()
    READS = enum.auto()
    WRITES = enum.auto()
    STOPS = enum.auto()


class _Shape(NamedTuple):
    is_load: bool
    size: int
    element: int


class _Access(NamedTuple):
    instruction: Instruction
    shape: _Shape
    address: Value


def merges(flow: ControlFlow, variables: Mapping[str, Variable]) -> dict[Instruction, int]:
    """The fused width in bytes for the lowest member of each group, and 0 for the others.

    `variables` are the module's. A fused access starts at its lowest member's address, rounded
    down to its width.
    """
    blocks = [
        block.instructions
        for block in flow.blocks
        if sum(_shape(instruction.opcode) is not None for instruction in block.instructions) > 1
    ]
    if not blocks:
        return {}
    candidates = {
        instruction: operand
        for instruction in itertools.chain.from_iterable(blocks)
        if _shape(instruction.opcode) and not instruction.guard and not instruction.injected
        for operand in instruction.operands
        if isinstance(operand, Address)
    }
    addresses = resolve(flow, candidates, _layout(flow.function, variables))
    widths: dict[Instruction, int] = {}
    for block in blocks:
        for run in _runs(block, addresses):
            for width, group in _fuse_loads(run) if run[0].shape.is_load else _fuse_stores(run):
                widths |= {access.instruction: 0 for access in group}
                widths[min(group, key=lambda access: access.address.offset).instruction] = width
    return widths


@functools.lru_cache(maxsize=4096)
def _shape(opcode: str) -> _Shape | None:
    match = _PLAIN_ACCESS.fullmatch(opcode)
    if not match or match[3] not in TYPE_SIZES:
        return None
    is_load, element = match[1] == "ld", TYPE_SIZES[match[3]]
    size = element * int(match[2] or 1)
    return _Shape(is_load, size, element) if (4 if is_load else 2) <= size < WIDEST else None


@functools.lru_cache(maxsize=4096)
def _effect(opcode: str) -> _Effect:
    """What an instruction may do to shared memory."""
    if _OBSTACLE.match(opcode):
        return _Effect.STOPS
    if not _OTHER_SPACE.search(opcode):
        if opcode.startswith(("ld.", "ldmatrix.", "wmma.load.")):
            return _Effect.READS
        if opcode.startswith(("st.", "atom.", "red.", "wmma.store.")):
            return _Effect.WRITES
    return _Effect.NONE


def _layout(function: Function, variables: Mapping[str, Variable]) -> dict[str, int]:
    """ptxas packs shared variables in the order declared, the function's own first.

    Dynamic shared memory follows them at a multiple of 16, for which 0 is as good as any.
    """
    used = references(function)
    declared = [*function.variables.values(), *(variables[n] for n in variables if n in used)]
    layout, end = {}, 0
    for variable in declared:
        if variable.space == "shared" and variable.name in used:
            start = end + -end % variable.align
            layout[variable.name] = start if variable.size else 0
            end = start + variable.size if variable.size else end
    return layout


def _runs(block: list[Instruction], addresses: dict[Instruction, Value]) -> Iterator[list[_Access]]:
    """Stretches of loads alone or of stores alone, with nothing between that keeps them apart."""
    run: list[_Access] = []
    for instruction in block:
        effect = _effect(instruction.opcode)
        if effect is _Effect.NONE or instruction.injected:
            continue
        shape = _shape(instruction.opcode) if instruction in addresses else None
        if run and not (effect is _Effect.READS if run[0].shape.is_load else _is_store(shape)):
            yield run
            run = []
        if shape:
            run.append(_Access(instruction, shape, addresses[instruction]))
    if run:
        yield run


def _is_store(shape: _Shape | None) -> bool:
    return shape is not None and not shape.is_load


def _fuse_loads(loads: list[_Access]) -> Iterator[tuple[int, list[_Access]]]:
    for width in (16, 8):
        slots: dict[tuple[int, int, bool], list[_Access]] = defaultdict(list)
        for load in loads:
            base, align, offset = load.address
            if align >= width > load.shape.size and offset % load.shape.size == 0:
                slots[base, offset // width, load.shape.element == 8].append(load)
        fused = set()
        for group in slots.values():
            if 4 * len(_covered(group)) >= 3 * width:
                fused.update(group)
                yield width, group
        loads = [load for load in loads if load not in fused]


def _fuse_stores(stores: list[_Access]) -> Iterator[tuple[int, list[_Access]]]:
    start = 0
    while start < len(stores):
        groups = (stores[start : start + count] for count in (4, 2))
        group = next(filter(_fills_one_slot, groups), None)
        if group:
            yield len(_covered(group)), group
        start += len(group) if group else 1


def _fills_one_slot(stores: list[_Access]) -> bool:
    first = stores[0]
    width = len(stores) * first.shape.size
    start = first.address.offset // width * width
    return (
        len(stores) in (2, 4)
        and first.address.align >= width
        and all((s.shape, s.address.base) == (first.shape, first.address.base) for s in stores)
        and _covered(stores) == set(range(start, start + width))
    )


def _covered(group: list[_Access]) -> set[int]:
    return {access.address.offset + byte for access in group for byte in range(access.shape.size)}
