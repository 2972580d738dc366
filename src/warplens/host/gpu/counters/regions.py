"""The code that some lanes can run while others of their warp wait: a branch's *region*."""

from __future__ import annotations

import functools
import graphlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from warplens import ptx
from warplens.engine import Outline
from warplens.engine.lowering.polls import polls
from warplens.ptx.flow import immediate_dominators

_WRITES = ("st.", "atom.", "red.")


class Family(NamedTuple):
    """A function, with those that it is recursive through."""

    blocks: list[int]
    callers: list[int]
    """The blocks outside it that end in a call to it."""


class Regions:
    """Of one kernel. Blocks are the segments of its outline, and a branch is the one it ends."""

    def __init__(self, kernel: Outline) -> None:
        segments = kernel.segments
        self.lengths = [segment.length for segment in segments]
        self.rejoins = [segment.rejoin.index if segment.rejoin else None for segment in segments]
        self._successors = [[each.index for each in s.successors()] for s in segments]
        self._functions = [[s.index for s in each.segments] for each in kernel.unit.routines]
        self._calls = {
            segment.index: segment.target
            for segment in segments
            if segment.exit.name == "CALL" and isinstance(segment.target, int)
        }
        self._listing, self._may_wait = kernel.listing, kernel.may_wait
        self._recursions: dict[int, Family] = {}
        self.families = self._find_families()
        """Callees come first."""
        self._known: dict[int, frozenset[int]] = {}

    def of(self, branch: int) -> frozenset[int]:
        """A loop's has the branch itself, and so has that of a test around a recursive call."""
        if branch not in self._known:
            region = _reach(self._successors, branch, self.rejoins[branch])
            if recursive := region.intersection(self._recursions):
                region.update(self._recursions[recursive.pop()].blocks)
            self._known[branch] = frozenset(region)
        return self._known[branch]

    def entries(self, branch: int) -> list[int]:
        """The blocks that have the lanes that come to it. A loop's are ahead of the loop."""
        region, block = self.of(branch), branch
        while block in region or not self.lengths[block]:
            if block not in self._dominators:
                return next(f.callers for f in self.families if block in f.blocks) or [branch]
            block = self._dominators[block]
        return [block]

    @functools.cached_property
    def spins(self) -> set[int]:
        """The blocks in which lanes do nothing but wait for other threads."""
        if not self._may_wait:
            return set()
        code: defaultdict[int, list[ptx.Instruction]] = defaultdict(list)
        for listed in self._listing:
            code[listed.block].append(listed.instruction)
        found = set()
        for own in self._functions:
            watched = polls([instruction for block in own for instruction in code[block]])
            branches = [block for block in own if watched and self._successors[block][1:]]
            loops = [self.of(branch) for branch in branches if branch in self.of(branch)]
            for block in own:
                for poll in watched.intersection(code[block]):
                    loop = min((each for each in loops if block in each), key=len, default=())
                    if loop and _only_waits(poll, [each for at in loop for each in code[at]]):
                        found.add(block)
        return found

    @functools.cached_property
    def _dominators(self) -> dict[int, int]:
        found: dict[int, int] = {}
        for own in filter(None, self._functions):
            found |= immediate_dominators(self._successors, own[0])
        return found

    def _find_families(self) -> list[Family]:
        callees = [[self._calls[b] for b in own if b in self._calls] for own in self._functions]
        below = [_reach(callees, index, None) for index in range(len(callees))]
        heads = [
            min((other for other in own if index in below[other]), default=index)
            for index, own in enumerate(below)
        ]
        families = {head: Family([], []) for head in heads}
        order: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter(
            dict.fromkeys(heads, ())
        )
        for head, own in zip(heads, self._functions, strict=True):
            families[head].blocks.extend(own)
            for block in filter(self._calls.__contains__, own):
                if (callee := heads[self._calls[block]]) == head:
                    self._recursions[block] = families[head]
                else:
                    families[callee].callers.append(block)
                    order.add(head, callee)
        return [families[head] for head in order.static_order()]


def _reach(edges: Sequence[Iterable[int]], start: int, end: int | None) -> set[int]:
    """What follows `start`, short of `end`."""
    pending, seen = list(edges[start]), set[int]()
    for node in pending:
        if node != end and node not in seen:
            seen.add(node)
            pending += edges[node]
    return seen


def _only_waits(poll: ptx.Instruction, loop: list[ptx.Instruction]) -> bool:
    """Whether the loop sleeps, or asks the same each time round and gets nothing else done."""
    if any(each.opcode.startswith("nanosleep") for each in loop):
        return True
    if any(each is not poll and each.opcode.startswith(_WRITES) for each in loop):
        return False
    if poll.opcode.startswith("atom") and ".cas" not in poll.opcode and ".exch" not in poll.opcode:
        return poll.operands[-1] == ptx.Integer(0)
    changing = {
        name
        for instruction in loop
        if not instruction.opcode.startswith("mov") or ptx.registers_read(instruction)
        for name in ptx.registers_written(instruction)
    }
    return changing.isdisjoint(ptx.register_names(poll.operands[1:]))
