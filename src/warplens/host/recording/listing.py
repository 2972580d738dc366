"""What is known of a kernel's instructions before it runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from warplens import ptx
from warplens.host.recording.bounds import bounded

if TYPE_CHECKING:
    from warplens.engine import Kernel

_BRANCHES = ("bra", "brx")
_IDLE = ("bra", "mov", "ret", "exit")  # a path with nothing else does no work
_LARGEST_LOOP = 256  # in blocks; looking further for every branch would take quadratic time


class Place(NamedTuple):
    file: str | None = None
    line: int | None = None

    @property
    def in_library(self) -> bool:
        return self.file is not None and ptx.is_library(self.file)


def locate(kernel: Kernel) -> list[Place]:
    """The line to charge, by pc.

    Library code goes to the user's line that inlined it, or to the one line that calls it.
    """
    own = [_place(ptx.user_position(listed.instruction.positions)) for listed in kernel.listing]
    calls: defaultdict[str, list[int]] = defaultdict(list)
    for pc, listed in enumerate(kernel.listing):
        if _mnemonic(listed.instruction) == "call":
            for operand in listed.instruction.operands:
                if isinstance(operand, ptx.Symbol):
                    calls[kernel.module.aliases.get(operand.name, operand.name)].append(pc)

    def sole_calling_line(function: str) -> Place | None:
        lines, pending, seen = set(), [function], {function}
        while pending:
            for pc in calls[pending.pop()]:
                if _is_users(own[pc]):
                    lines.add(own[pc])
                elif (caller := kernel.listing[pc].function) not in seen:
                    seen.add(caller)
                    pending.append(caller)
        return lines.pop() if len(lines) == 1 else None

    callers = {name: sole_calling_line(name) for name in _functions(kernel)}
    return [
        place if _is_users(place) else callers[listed.function] or place
        for place, listed in zip(own, kernel.listing, strict=True)
    ]


def describe(kernel: Kernel, places: list[Place]) -> Iterator[tuple[Any, ...]]:
    """The rows of the table `code`, from `pc` on."""
    block_of = {listed.instruction: listed.block for listed in kernel.listing}
    shapes: dict[ptx.Instruction, tuple[str, bool, int | None]] = {}
    for name in _functions(kernel):
        code = kernel.module.functions[name]
        blocks, bounds = ptx.ControlFlow(code).blocks, bounded(code)
        for block in blocks:
            if block.instructions and _mnemonic(block.instructions[-1]) in _BRANCHES:
                branch, (shape, body) = block.instructions[-1], _shape(block, blocks)
                shapes[branch] = shape, branch in bounds, block_of.get(body) if body else None
    for pc, (instruction, function, block_number, access) in enumerate(kernel.listing):
        yield (
            pc,
            function,
            block_number,
            access,
            instruction.opcode,
            ptx.format_instruction(instruction),
            *places[pc],
            places[pc].in_library,
            *_place(instruction.positions[0] if instruction.positions else None),
            *shapes.get(instruction, (None, None, None)),
        )


def _shape(block: ptx.Block, blocks: list[ptx.Block]) -> tuple[str, ptx.Instruction | None]:
    """What a block's branch does, and for a guard the first instruction that it can skip."""
    if len(block.successors) < 2:
        return "jump", None
    if _comes_back(block, blocks):
        return "loop", None
    working = [at for at in block.successors if not _only_rejoins(at, block.rejoin, blocks)]
    if len(working) > 1:
        return "fork", None
    return "guard", next(iter(blocks[working[0]].instructions), None) if working else None


def _comes_back(block: ptx.Block, blocks: list[ptx.Block]) -> bool:
    """Whether some lanes can reach the branch again while others wait for them."""
    pending, seen = list(block.successors), {block.rejoin}
    for at in pending:
        if at == block.index:
            return True
        if at not in seen and len(seen) <= _LARGEST_LOOP:
            seen.add(at)
            pending += blocks[at].successors
    return False


def _only_rejoins(at: int, rejoin: int | None, blocks: list[ptx.Block]) -> bool:
    block = blocks[at]
    return at == rejoin or (
        block.successors in ([], [rejoin])
        and all(_mnemonic(instruction) in _IDLE for instruction in block.instructions)
    )


def _functions(kernel: Kernel) -> set[str]:
    return {listed.function for listed in kernel.listing}


def _mnemonic(instruction: ptx.Instruction) -> str:
    return instruction.opcode.partition(".")[0]


def _place(position: ptx.Position | None) -> Place:
    return Place(position.file, position.line or None) if position else Place()


def _is_users(place: Place) -> bool:
    return place.file is not None and not place.in_library
