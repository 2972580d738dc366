"""A function's basic blocks, and where lanes that part at a branch meet again."""

from __future__ import annotations

from dataclasses import dataclass, field

from warplens.ptx.errors import PtxError
from warplens.ptx.model import Function, Instruction, Label, Symbol

_JUMPS = ("bra", "brx")
_ENDS = (*_JUMPS, "ret", "exit")


@dataclass(slots=True, eq=False)
class Block:
    index: int
    labels: list[str] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    successors: list[int] = field(default_factory=list)
    """The targets of its jump, then the next block if it can fall through."""
    predecessors: list[int] = field(default_factory=list)
    exits: bool = False
    """Whether lanes can leave the function from it."""
    rejoin: int | None = None
    """Its immediate post-dominator, unless that is the exit or it has none."""


class ControlFlow:
    """Blocks in the order of the text. Block 0 is the entry.

    Only jumps, `ret` and `exit` end a block, and only labels that are jumped to start one.
    """

    def __init__(self, function: Function) -> None:
        self.function = function
        self.blocks = [Block(0)]
        self.block_of: dict[str, int] = {}
        """The block that each label stands in."""
        self._split()
        self._connect()
        self._find_rejoins()

    def _split(self) -> None:
        body, blocks = self.function.body, self.blocks
        ends = {s for s in body if isinstance(s, Instruction) and _is(s, _ENDS)}
        targets = {label for end in ends for label in self._targets(end)}
        block, ended = blocks[0], False
        for statement in body:
            if isinstance(statement, Label) and statement.name in targets:
                ended = bool(block.instructions)
            if ended:
                blocks.append(block := Block(len(blocks)))
                ended = False
            if isinstance(statement, Label):
                block.labels.append(statement.name)
                self.block_of[statement.name] = block.index
            else:
                block.instructions.append(statement)
                ended = statement in ends

    def _targets(self, instruction: Instruction) -> tuple[str, ...]:
        if not _is(instruction, _JUMPS):
            return ()
        target = instruction.last_operand
        if not isinstance(target, Symbol):
            raise PtxError(self.function.name, instruction.line, "a jump needs a label")
        return self.function.targets.get(target.name, (target.name,))

    def _connect(self) -> None:
        blocks = self.blocks
        for block in blocks:
            if any(i.opcode == "trap" and i.guard is None for i in block.instructions):
                continue
            successors, falls_through = [], True
            if block.instructions and _is(last := block.instructions[-1], _ENDS):
                successors = [self._block_at(label, last) for label in self._targets(last)]
                block.exits = not _is(last, _JUMPS)
                falls_through = last.guard is not None
            if falls_through and block is blocks[-1]:
                block.exits = True
            elif falls_through:
                successors.append(block.index + 1)
            block.successors = list(dict.fromkeys(successors))
            for successor in block.successors:
                blocks[successor].predecessors.append(block.index)

    def _block_at(self, label: str, jump: Instruction) -> int:
        if label not in self.block_of:
            raise PtxError(self.function.name, jump.line, f"{label} is not a label")
        return self.block_of[label]

    def _find_rejoins(self) -> None:
        """Dominators of the reversed graph. Dead ends are unreachable there, so they drop out."""
        blocks = self.blocks
        exit_ = len(blocks)
        edges = [*(b.predecessors for b in blocks), [b.index for b in blocks if b.exits]]
        for node, dominator in immediate_dominators(edges, exit_).items():
            blocks[node].rejoin = None if dominator == exit_ else dominator


def _is(instruction: Instruction, mnemonics: tuple[str, ...]) -> bool:
    opcode = instruction.opcode
    return opcode.startswith(mnemonics) and opcode.partition(".")[0] in mnemonics


def immediate_dominators(edges: list[list[int]], root: int) -> dict[int, int]:
    """Of each node that `root` reaches, by Lengauer and Tarjan's algorithm."""
    nodes, parent, sources = _depth_first(edges, root)
    count = len(nodes)
    semi, best, dominator = list(range(count)), list(range(count)), [0] * count
    ancestor = [-1] * count
    waiting: list[list[int]] = [[] for _ in nodes]

    def lowest(node: int) -> int:
        """The node of least semidominator on the way up the forest, which is flattened."""
        path, step = [], node
        while ancestor[step] >= 0 and ancestor[ancestor[step]] >= 0:
            path.append(step)
            step = ancestor[step]
        for step in reversed(path):
            above = ancestor[step]
            if semi[best[above]] < semi[best[step]]:
                best[step] = best[above]
            ancestor[step] = ancestor[above]
        return best[node]

    for node in range(count - 1, 0, -1):
        semi[node] = min([semi[lowest(source)] for source in sources[node]])
        waiting[semi[node]].append(node)
        ancestor[node] = above = parent[node]
        while waiting[above]:
            other = waiting[above].pop()
            candidate = lowest(other)
            dominator[other] = candidate if semi[candidate] < semi[other] else above
    for node in range(1, count):
        if dominator[node] != semi[node]:
            dominator[node] = dominator[dominator[node]]
    return {nodes[node]: nodes[dominator[node]] for node in range(1, count)}


def _depth_first(edges: list[list[int]], root: int) -> tuple[list[int], list[int], list[list[int]]]:
    """Nodes in preorder, then each one's parent and predecessors as places in that order."""
    place: dict[int, int] = {}
    parent: list[int] = []
    sources: list[list[int]] = []
    pending = [(root, 0)]
    while pending:
        node, source = pending.pop()
        if node not in place:
            place[node] = len(parent)
            parent.append(source)
            sources.append([])
            pending += [(following, place[node]) for following in edges[node]]
        sources[place[node]].append(source)
    return list(place), parent, sources
