"""Keeps probes from changing how a kernel rounds.

ptxas fuses a `mul` into the `add`s and `sub`s that use it, if it has no other use and they are all
in its basic block. A probe between them may branch, or read the product, and so would prevent
that. Such a product is therefore computed again, where it is used.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from warplens import ptx
from warplens.probe.core.ir import PREFIX
from warplens.ptx.lexicon import TYPE_SIZES

_FLOAT = r"(\.ftz)?(\.sat)?\.(f32|f64|b?f16)(x2)?"
_is_product = re.compile(rf"mul{_FLOAT}").fullmatch
_is_sum = re.compile(rf"(add|sub){_FLOAT}").fullmatch
_passes_on = re.compile(rf"(neg|mov){_FLOAT}|mov\.b(16|32|64)").fullmatch
_LONGEST_CHAIN = 8

Chain = tuple[ptx.Instruction, ...]
"""A product, and the moves and negations that lead from it to a sum."""
Renaming = dict[ptx.Operand, ptx.Operand]


class Products:
    """Those of a function that nothing but sums uses."""

    def __init__(self, function: ptx.Function) -> None:
        self.fused: defaultdict[ptx.Instruction, list[Chain]] = defaultdict(list)
        """By the sum."""
        self.in_doubt: list[ptx.Instruction] = []
        """Their sums are in other blocks, which ptxas may merge unless they have probes."""
        blocks = ptx.ControlFlow(function).blocks
        block_of = {each: block.index for block in blocks for each in block.instructions}
        if not (products := [each for each in block_of if _is_product(each.opcode)]):
            return
        place = {each: index for index, each in enumerate(block_of)}
        self._writes = Counter(name for each in block_of for name in ptx.registers_written(each))
        self._readers: defaultdict[str, list[ptx.Instruction]] = defaultdict(list)
        for each in block_of:
            for name in dict.fromkeys(ptx.registers_read(each)):
                self._readers[name].append(each)
        for product in products:
            ends = list(self._ends((product,)))
            if not all(_is_sum(last.opcode) for *_, last in ends):
                continue
            steps = {step for end in ends for step in end}
            is_together = all(block_of[step] == block_of[product] for step in steps)
            is_in_order = all(place[a] < place[b] for end in ends for a, b in pairwise(end))
            if is_together and is_in_order and not any(step.guard for step in steps):
                for end in ends:
                    self.fused[end[-1]].append(end[:-1])
            else:
                self.in_doubt.append(product)

    def _ends(self, chain: Chain) -> Iterator[Chain]:
        """Each way from a product to an instruction that does more than pass it on."""
        result = chain[-1].operands[0]
        if not isinstance(result, ptx.Register) or self._writes[result.name] > 1:
            yield chain
            return
        for reader in self._readers[result.name]:
            is_link = _passes_on(reader.opcode) and reader.operands[1] == result
            is_link = is_link and len(chain) < _LONGEST_CHAIN
            yield from self._ends((*chain, reader)) if is_link else [(*chain, reader)]


def preserved(probed: ptx.Function) -> ptx.Function:
    """A function with probes in it, in which ptxas will fuse what it does in the original."""
    if not probed.original or not (fused := Products(probed.original).fused):
        return probed
    present = {each for each in probed.body if isinstance(each, ptx.Instruction)}
    changed = {name for each in present if each.injected for name in ptx.registers_written(each)}

    def is_meant_to_stay(step: ptx.Instruction) -> bool:
        """Unlike one that a probe skips, or whose result it overwrites."""
        return step in present and changed.isdisjoint(ptx.registers_written(step))

    kept = {
        total: [chain for chain in chains if all(map(is_meant_to_stay, chain))]
        for total, chains in fused.items()
    }
    return _Repeater(probed, kept).edited()


class _Repeater:
    def __init__(self, function: ptx.Function, fused: dict[ptx.Instruction, list[Chain]]) -> None:
        self._function, self._fused = function, fused
        self._products = {chain[0] for chains in fused.values() for chain in chains}
        self._registers = dict(function.registers)
        self._body: list[ptx.Instruction | ptx.Label] = []
        self._factors: dict[ptx.Instruction, Renaming] = {}
        self._near: dict[ptx.Instruction, ptx.Operand] = {}
        """The results of the steps that have been taken since the last probe."""

    def edited(self) -> ptx.Function:
        for each in self._function.body:
            if isinstance(each, ptx.Label) or each.injected:
                self._near.clear()
            elif each in self._products:
                self._factors[each] = {source: self._saved(source) for source in each.operands[1:]}
            elif chains := self._fused.get(each):
                each = _reading(each, {c[-1].operands[0]: self._result(c) for c in chains})
            self._body.append(each)
        return replace(self._function, registers=self._registers, body=self._body)

    def _saved(self, factor: ptx.Operand) -> ptx.Operand:
        """It may be overwritten before the sum."""
        if not isinstance(factor, ptx.Register):
            return factor
        copy, bits = self._register_like(factor), 8 * TYPE_SIZES[self._registers[factor.name]]
        self._body.append(ptx.Instruction(f"mov.b{bits}", (copy, factor)))
        return copy

    def _result(self, chain: Chain) -> ptx.Operand:
        *earlier, step = chain
        if step not in self._near:
            sources = (
                {earlier[-1].operands[0]: self._result(chain[:-1])}
                if earlier
                else self._factors[step]
            )
            self._near[step] = result = self._register_like(step.operands[0])
            again = _reading(step, sources)
            self._body.append(replace(again, operands=(result, *again.operands[1:])))
        return self._near[step]

    def _register_like(self, old: ptx.Operand) -> ptx.Register:
        assert isinstance(old, ptx.Register)
        name = f"%{PREFIX}again{len(self._registers)}"
        self._registers[name] = self._registers[old.name]
        return ptx.Register(name)


def _reading(instruction: ptx.Instruction, renaming: Renaming) -> ptx.Instruction:
    result, *sources = instruction.operands
    return replace(instruction, operands=(result, *(renaming.get(s, s) for s in sources)))
