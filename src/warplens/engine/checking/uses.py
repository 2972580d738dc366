"""What becomes of the values that a function loads."""

from collections import defaultdict
from collections.abc import Iterable

from warplens import ptx

# Compilers take structures apart and pack them again with these.
_CARRIERS = ("mov", "cvt", "prmt", "shl", "shr", "and", "or", "bfi", "bfe")
# These pass on their first operands, and compute with the rest.
_CHOOSERS = {"shfl": 1, "selp": 2}
_WORD_MASKS = (ptx.Integer(-4), ptx.Integer(2**64 - 4), ptx.Integer(2**32 - 4))
WIDEST_PADDING = 16


class Uses:
    def __init__(self, function: ptx.Function) -> None:
        self._blocks = {
            instruction: block
            for block in ptx.ControlFlow(function).blocks
            for instruction in block.instructions
        }
        self._sources: defaultdict[str, list[str]] = defaultdict(list)
        used: list[str] = []
        stored = [formal.name for formal in function.signature.results]
        compared: list[str] = []
        self._writers: defaultdict[str, list[ptx.Instruction]] = defaultdict(list)
        for instruction in self._blocks:
            if instruction.injected:
                continue
            mnemonic, operands = instruction.opcode.partition(".")[0], instruction.operands
            for result in ptx.registers_written(instruction):
                self._writers[result].append(instruction)
            if mnemonic in _CARRIERS or _is_byte_shift(instruction):
                for result in ptx.registers_written(instruction):
                    self._sources[result] += ptx.register_names(operands[1:])
            elif passed := _CHOOSERS.get(mnemonic):
                for result in ptx.registers_written(instruction)[:1]:
                    self._sources[result] += ptx.register_names(operands[1 : 1 + passed])
                used += ptx.register_names(operands[1 + passed :])
            elif mnemonic == "st":
                used += ptx.register_names(operands[:1])
                stored += ptx.register_names(operands[1:])
            else:
                used += ptx.registers_read(instruction)
            if mnemonic == "atom" and ".cas" in instruction.opcode:
                compared += ptx.register_names(operands[2:3])
        self.used = self._with_sources(used)
        """Registers whose values are computed with."""
        self.stored = self._with_sources(stored)
        self.compared = self._with_sources(compared)
        """Those that a compare-and-swap expects, so that a stale one only costs another try."""

    def surroundings(self, load: ptx.Instruction, size: int) -> tuple[int, int]:
        """The extent, from its address, of the structure that a load may be copying a part of."""
        block, address = self._blocks[load], load.operands[1]
        if not isinstance(address, ptx.Address):
            return 0, size
        if _is_small_stepped_loop(block):
            return -WIDEST_PADDING, size + WIDEST_PADDING
        offsets = sorted(
            operand.offset - address.offset
            for other in block.instructions
            if other.opcode.startswith("ld") and len(other.operands) > 1
            if isinstance(operand := other.operands[1], ptx.Address)
            if operand.base == address.base
        )
        low = high = 0
        for offset in offsets:
            high = offset if 0 < offset - high <= WIDEST_PADDING else high
        for offset in reversed(offsets):
            low = offset if 0 < low - offset <= WIDEST_PADDING else low
        return low, high + size

    def is_rounded_down(self, access: ptx.Instruction) -> bool:
        """Whether its address is that of the word around a byte, which has no atomics."""
        addresses = [operand for operand in access.operands if isinstance(operand, ptx.Address)]
        return any(
            writer.opcode.startswith("and") and writer.operands[-1] in _WORD_MASKS
            for name in ptx.register_names(addresses)
            for writer in self._writers[name]
        )

    def may_be_merged(self, store: ptx.Instruction) -> bool:
        """Whether it may be two stores that ended two ways, which the compiler has made one."""
        instructions = self._blocks[store].instructions
        chosen = {name for name, writers in self._writers.items() if len(writers) > 1}
        for earlier in instructions[: instructions.index(store)]:
            if earlier.opcode.startswith(("ld", "atom")) and ".param" not in earlier.opcode:
                return False
            if chosen.intersection(ptx.registers_read(earlier)):
                chosen.update(ptx.registers_written(earlier))
        return bool(chosen.intersection(ptx.registers_read(store)))

    def _with_sources(self, names: Iterable[str]) -> set[str]:
        found, pending = set(), list(names)
        for name in pending:
            if name not in found:
                found.add(name)
                pending += self._sources.get(name, ())
        return found


def _is_byte_shift(instruction: ptx.Instruction) -> bool:
    return instruction.opcode == "mul.wide.u16" and instruction.operands[2] == ptx.Integer(256)


def _is_small_stepped_loop(block: ptx.Block) -> bool:
    """As a compiler writes for `memcpy`: one thread goes through memory a few bytes at a time."""
    steps = [
        instruction.operands[2]
        for instruction in block.instructions
        if instruction.opcode.startswith("add") and len(instruction.operands) == 3
        if instruction.operands[0] == instruction.operands[1]
    ]
    mnemonics = {instruction.opcode.partition(".")[0] for instruction in block.instructions}
    return (
        block.index in block.successors
        and mnemonics <= {"ld", "st", "add", "setp", "bra", "mul", *_CARRIERS}
        and all(isinstance(step, ptx.Integer) and abs(step.value) <= 64 for step in steps)
    )
