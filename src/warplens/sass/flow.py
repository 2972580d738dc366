"""Where control can go, and which registers it may still need."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import cached_property

from warplens.sass.model import WIDTH, Function, Instruction, Routine
from warplens.sass.registers import EVERY, FILES, NONE, Registers

_BRANCHES = ("BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU")
_WRITE_IN_PART = ("R2P", "UR2UP")
_STACK_POINTER = Registers.of(["R1"])


class Flow:
    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        self._entries = {function.symbol.value for function in routine.functions}

    def is_branch(self, instruction: Instruction) -> bool:
        """ptxas also leaves a long loop by a `CALL`, for which it keeps no return address."""
        if instruction.mnemonic == "CALL":
            can_return = hex(instruction.offset + WIDTH) in self._moved_numbers
            return not (can_return or self._entries.issuperset(instruction.targets))
        return instruction.mnemonic in _BRANCHES

    def is_call(self, instruction: Instruction) -> bool:
        return instruction.mnemonic == "CALL" and not self.is_branch(instruction)

    def successors(self, instruction: Instruction) -> list[int]:
        """Offsets within its function, so a call goes on to the next."""
        is_branch = self.is_branch(instruction)
        leaves = is_branch or instruction.mnemonic in ("EXIT", "RET")
        may_stay = instruction.conditions or {"DIV", "CONV"} & set(instruction.modifiers)
        following = [instruction.offset + WIDTH] * bool(not leaves or may_stay)
        found = dict.fromkeys([*following, *(instruction.targets if is_branch else ())])
        return [offset for offset in found if offset < len(self._routine.instructions) * WIDTH]

    @cached_property
    def branch_targets(self) -> set[int]:
        return {
            at for each in self._routine.instructions if self.is_branch(each) for at in each.targets
        }

    def blocks(self, function: Function) -> Iterator[list[Instruction]]:
        block: list[Instruction] = []
        for instruction in function.instructions:
            if block and instruction.offset in self.branch_targets:
                yield block
                block = []
            block.append(instruction)
            if self.is_branch(instruction) or instruction.mnemonic in ("EXIT", "RET"):
                yield block
                block = []
        if block:
            yield block

    def live_before(self, instruction: Instruction) -> Registers:
        """Those whose values may yet be read. When in doubt, a register is live."""
        return Registers(self._liveness[0][instruction.offset // WIDTH])

    def live_after(self, instruction: Instruction) -> Registers:
        return Registers(self._liveness[1][instruction.offset // WIDTH])

    @cached_property
    def _moved_numbers(self) -> set[str]:
        return {each.operands[-1] for each in self._routine.instructions if "MOV" in each.opcode}

    @cached_property
    def _liveness(self) -> tuple[list[int], list[int]]:
        """A call leads into its callee and past it, and a return to what follows any call."""
        instructions = self._routine.instructions
        edges = [[at // WIDTH for at in self.onward(each)] for each in instructions]
        sources: list[list[int]] = [[] for _ in instructions]
        for index, targets in enumerate(edges):
            for target in targets:
                sources[target].append(index)
        needs = [int(self._needs(each)) for each in instructions]
        keeps = [~int(_overwrites(each)) for each in instructions]
        before, after = list(needs), [0] * len(instructions)
        pending = list(range(len(instructions)))
        while pending:
            index = pending.pop()
            for target in edges[index]:
                after[index] |= before[target]
            if (live := needs[index] | after[index] & keeps[index]) != before[index]:
                before[index] = live
                pending += sources[index]
        return before, after

    def _needs(self, instruction: Instruction) -> Registers:
        """Code in another section may read anything."""
        leaves = instruction.mnemonic in ("CALL", "RET") and "ABS" in instruction.modifiers
        is_lost = self.is_branch(instruction) and not instruction.targets
        if is_lost:
            return self._everything
        if leaves:  # the ABI passes nothing in uniform registers
            return self._everything - FILES["UR"] - FILES["UP"] | instruction.reads
        return instruction.reads | (_STACK_POINTER if instruction.offset else NONE)

    @cached_property
    def _everything(self) -> Registers:
        """A kernel cannot be keeping a register that it never names."""
        if not self._routine.symbol.is_kernel:
            return EVERY
        return Registers.of(n for each in self._routine.instructions for n in each.writes)

    def onward(self, instruction: Instruction) -> list[int]:
        """Offsets within its section, where a call also leads into its callee."""
        following = self.successors(instruction)
        if self.is_call(instruction):
            return following + self._callees(instruction)
        if instruction.mnemonic == "RET":
            return following + self._returns
        return following

    def _callees(self, call: Instruction) -> list[int]:
        is_indirect = "REL" in call.modifiers and Registers.named_in(call.operands[-1])
        return self._beginnings if is_indirect else list(call.targets)

    @cached_property
    def _beginnings(self) -> list[int]:
        """Of what may be functions, with or without symbols: code that nothing falls into."""
        pairs = itertools.pairwise(self._routine.instructions)
        return [each.offset for last, each in pairs if each.offset not in self.successors(last)]

    @cached_property
    def _returns(self) -> list[int]:
        *instructions, _ = self._routine.instructions
        return [each.offset + WIDTH for each in instructions if each.mnemonic == "CALL"]


def _overwrites(instruction: Instruction) -> Registers:
    return (
        NONE if instruction.guard or instruction.mnemonic in _WRITE_IN_PART else instruction.writes
    )
