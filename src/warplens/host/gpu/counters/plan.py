"""Where a function needs code: once for all instructions that are sure to count alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from warplens import ptx
from warplens.probe import core
from warplens.ptx import matrices

COUNTED_SPACES = ("global", "shared", "local")
_SECTOR_BYTES = 32
_BANK_BYTES = 4
_OF_MANY_WARPS = ("wgmma", "tcgen05", "setmaxnreg")


@dataclass
class Measurement:
    """Of the first instruction's request. The others' addresses are the same but for an offset."""

    merged_size: int | None
    """Given if it measures the wide access that ptxas makes of several."""
    is_merged: bool
    """Whether its instructions are parts of such accesses."""
    instructions: list[core.Instruction] = field(default_factory=list)


class Plan:
    def __init__(self, function: core.Function, module: ptx.Module) -> None:
        self.starts: set[int] = set()
        """The pcs at which the active lanes can change."""
        self.measurements: dict[int, list[Measurement]] = {}
        """By the pc of their first instruction."""
        self._merges = ptx.merges(ptx.ControlFlow(function.syntax), module.variables)
        for block in function.blocks:
            for run in _runs(block):
                self.starts.add(run[0].pc)
                self._group(run)

    def _group(self, run: Sequence[core.Instruction]) -> None:
        found: dict[Hashable, Measurement] = {}
        writes = Counter[str]()
        for instruction in run:
            if any(space in (*COUNTED_SPACES, "generic") for space in instruction.spaces):
                merged = self._merges.get(instruction.syntax)
                for size in (None, merged) if merged else (None,):
                    key = _likeness(instruction, size, writes), size, merged is not None
                    if key not in found:
                        found[key] = Measurement(size, merged is not None)
                        self.measurements.setdefault(instruction.pc, []).append(found[key])
                    found[key].instructions.append(instruction)
            writes.update(ptx.registers_written(instruction.syntax))


def offset_of(instruction: core.Instruction) -> int:
    """The constant part of its first address, if others may share its measurement."""
    return _address(instruction).offset if instruction.offset is None else 0


def _address(instruction: core.Instruction) -> ptx.Address:
    return next(each for each in instruction.syntax.operands if isinstance(each, ptx.Address))


def _runs(block: core.Block) -> Iterator[list[core.Instruction]]:
    """Its segments, joined where lanes cannot have come or gone between them.

    Lanes that are behind catch up at the first of several matrix instructions. Those that take
    more than a warp need its lanes together beforehand, and are best left in one piece.
    """
    run: list[core.Instruction] = []
    is_whole_warp = False
    for segment in block.segments:
        run += segment
        last = segment[-1]
        is_matrix = "aligned" in last.modifiers and "barrier" not in last.classes
        if not (is_matrix and (is_whole_warp or last.name in _OF_MANY_WARPS)):
            yield run
            run, is_whole_warp = [], is_matrix and not last.is_guarded
    if run:
        yield run


def _likeness(
    instruction: core.Instruction, merged_size: int | None, writes: Counter[str]
) -> Hashable:
    """Equal for accesses of one run that cost the same."""
    is_plain = instruction.name in ("ld", "st") and not {"async", "bulk"} & {*instruction.modifiers}
    is_ptx = instruction.offset is None
    if not (is_ptx and (is_plain or isinstance(instruction.tile, matrices.Squares))):
        return instruction.pc
    address, guard = _address(instruction), instruction.syntax.guard
    versions = [writes[name] for name in ptx.register_names([address.base, guard])]
    # Accesses are aligned, so an offset can only move bytes within a word, or within a sector.
    period = (merged_size or _BANK_BYTES) if instruction.spaces == ("shared",) else _SECTOR_BYTES
    return instruction.opcode, address.base, guard, *versions, address.offset % period
