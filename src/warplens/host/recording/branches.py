"""What each branch of a function does to a warp."""

from collections.abc import Iterator
from typing import NamedTuple

from warplens import ptx

_BRANCHES = ("bra", "brx")
_IDLE = ("bra", "mov", "ret", "exit")  # a path with nothing else does no work
_FURTHEST = 256  # in blocks; looking further for every branch would take quadratic time


class Branch(NamedTuple):
    shape: str
    """`jump`, `guard`, `fork` or `loop`."""
    rejoin: ptx.Instruction | None = None
    """None at the function's end."""
    guarded: ptx.Instruction | None = None
    """The first instruction that a guard can skip."""
    meeting: ptx.Instruction | None = None
    """Where the two sides run into the same code, if that is most of the way to `rejoin`."""


def branches(function: ptx.Function) -> Iterator[tuple[ptx.Instruction, Branch]]:
    blocks = ptx.ControlFlow(function).blocks
    for block in blocks:
        if block.instructions and block.instructions[-1].opcode.startswith(_BRANCHES):
            yield block.instructions[-1], _describe(block, blocks)


def _describe(block: ptx.Block, blocks: list[ptx.Block]) -> Branch:
    def start(at: int | None) -> ptx.Instruction | None:
        return None if at is None else next(iter(blocks[at].instructions), None)

    if len(block.successors) < 2:
        return Branch("jump")
    rejoin = start(block.rejoin)
    meeting = start(_meeting(block, blocks))
    if block.index in _reach(block.successors, block.rejoin, blocks):
        return Branch("loop", rejoin, None, meeting)
    working = [at for at in block.successors if not _only_rejoins(at, block.rejoin, blocks)]
    if len(working) > 1:
        return Branch("fork", rejoin, None, meeting)
    return Branch("guard", rejoin, start(working[0]) if working else None)


def _meeting(block: ptx.Block, blocks: list[ptx.Block]) -> int | None:
    """A `return` or `break` on one side puts the rejoin beyond code that both sides run."""
    if len(block.successors) != 2 or block.rejoin in block.successors:
        return None
    one, other = (_reach([at], block.rejoin, blocks) for at in block.successors)
    common, apart = (
        sum(len(blocks[at].instructions) for at in part) for part in (one & other, one ^ other)
    )
    later = (at for at in one & other if at > block.index)
    return min(later, default=None) if common > apart else None


def _reach(starts: list[int], rejoin: int | None, blocks: list[ptx.Block]) -> set[int]:
    """The blocks that some lanes can run while others wait at `rejoin`."""
    pending, seen = list(starts), set[int]()
    for at in pending:
        if at != rejoin and at not in seen and len(seen) < _FURTHEST:
            seen.add(at)
            pending += blocks[at].successors
    return seen


def _only_rejoins(at: int, rejoin: int | None, blocks: list[ptx.Block]) -> bool:
    block = blocks[at]
    return at == rejoin or (
        block.successors in ([], [rejoin])
        and all(each.opcode.partition(".")[0] in _IDLE for each in block.instructions)
    )
