"""What becomes of the values that a function loads."""

import functools
from collections import defaultdict
from collections.abc import Iterable

from warplens import ptx
from warplens.engine.checking.wiring import Wiring

# Compilers take structures apart and pack them again with these.
_CARRIERS = ("mov", "cvt", "prmt", "shl", "shr", "and", "or", "bfi", "bfe")
# These pass on their first operands, and compute with the rest.
_CHOOSERS = {"shfl": 1, "selp": 2}
_WORD_MASKS = (ptx.Integer(-4), ptx.Integer(2**64 - 4), ptx.Integer(2**32 - 4))
WIDEST_PADDING = 16
_LARGEST_STRUCTURE = 256


class Uses:
    def __init__(self, wiring: Wiring) -> None:
        self._flow, self._blocks, self._writers = wiring.blocks, wiring.block_of, wiring.writers
        self._sources: defaultdict[str, list[str]] = defaultdict(list)
        used: list[str] = []
        stored = [formal.name for formal in wiring.function.signature.results]
        compared: list[str] = []
        arguments: list[tuple[ptx.Operand, ...]] = []
        for instruction in self._blocks:
            if instruction.injected:
                continue
            mnemonic, operands = instruction.opcode.partition(".")[0], instruction.operands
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
            elif instruction.opcode.startswith("st.param"):
                arguments.append(operands[1:])
            elif mnemonic == "call" and len(arguments) > 2 and "atomicCAS" in str(operands):
                compared += ptx.register_names(arguments[-2])  # -G inlines nothing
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
            reach = max([WIDEST_PADDING, *_constant_bounds(block)])
            return -reach, size + reach
        address = self._rebased(address)
        offsets = sorted(
            offset - address.offset
            for other, offset in self._loads[address.base]
            if self._blocks[other] is block or other.positions == load.positions
        )
        low = high = 0
        for offset in offsets:
            high = offset if 0 < offset - high <= WIDEST_PADDING else high
        for offset in reversed(offsets):
            low = offset if 0 < low - offset <= WIDEST_PADDING else low
        return low, high + size

    @functools.cached_property
    def _loads(self) -> defaultdict[object, list[tuple[ptx.Instruction, int]]]:
        """With their offsets, by base."""
        loads: defaultdict[object, list[tuple[ptx.Instruction, int]]] = defaultdict(list)
        for load in self._blocks:
            if load.opcode.startswith("ld") and isinstance(load.operands[1], ptx.Address):
                address = self._rebased(load.operands[1])
                loads[address.base].append((load, address.offset))
        return loads

    def _rebased(self, address: ptx.Address) -> ptx.Address:
        """-G puts a part of a large offset into a register."""
        match self._writers.get(getattr(address.base, "name", "")):
            case [ptx.Instruction("add.s64", (_, ptx.Register() as base, ptx.Integer(offset)))]:
                return ptx.Address(base, address.offset + offset)
        return address

    def is_bit_field(self, load: ptx.Instruction) -> bool:
        """Whether it fetches a word only so that some bits can be replaced, and it stored again."""
        instructions, results = self._blocks[load].instructions, ptx.registers_written(load)
        readers = [each for each in instructions if set(results) & set(ptx.registers_read(each))]
        return (
            len(results) == len(readers) == 1
            and readers[0].opcode.startswith("and")
            and isinstance(readers[0].operands[2], ptx.Integer)
            and any(
                each.opcode.startswith("st") and each.operands[0] == load.operands[1]
                for each in instructions
            )
        )

    def is_threads_element(self, load: ptx.Instruction) -> bool:
        """Whether the thread's index picks its address, and the thread does not spin on it."""
        names, seen = list(ptx.register_names(load.operands[1:])), set()
        for name in names:
            if name not in seen:
                seen.add(name)
                names += (n for writer in self._writers[name] for n in ptx.registers_read(writer))
        home = self._blocks[load]
        pending, idle = [home.index], set()
        for index in pending:
            block = self._flow[index]
            if index not in idle and not any(i.opcode.startswith("st") for i in block.instructions):
                idle.add(index)
                pending += block.successors
        steps = any(len(self._writers[name]) > 1 for name in seen)
        return "%tid.x" in seen and (steps or home.index not in pending[1:])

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


def _constant_bounds(loop: ptx.Block) -> list[int]:
    """A loop that copies a structure counts to its size."""
    limits = (each.operands[2] for each in loop.instructions if each.opcode.startswith("setp"))
    return [min(each.value, _LARGEST_STRUCTURE) for each in limits if isinstance(each, ptx.Integer)]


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
