"""Finds values that a thread fetches and then throws away.

A shared variable can always be read, so compilers move its load out of `if (thread == 0)` and
choose afterwards. Every thread then seems to read what, in the source, one thread has to itself.
"""

import functools

from warplens import ptx
from warplens.engine.checking.wiring import Wiring

_THREAD_INDICES = ("%tid.x", "%tid.y", "%tid.z", "%laneid")
_BOUNDS = ("setp.l", "setp.g", "setp.h")
_EFFECTS = ("ld", "atom", "shfl", "vote", "match", "redux", "bar", "call", "tex", "mma", "wmma")


class Speculation:
    """It knows two threads: the launch's first, and an ordinary one that no `==` picks out."""

    def __init__(self, wiring: Wiring) -> None:
        self._blocks, self._block_of = wiring.blocks, wiring.block_of
        self._readers, self._writers = wiring.readers, wiring.writers
        self._varying: set[str] = set()
        pending = list(_THREAD_INDICES)
        for name in pending:
            if name not in self._varying:
                self._varying.add(name)
                pending += (r for each in self._readers[name] for r in ptx.registers_written(each))
        self._reached = functools.cache(self._walk)

    def is_idle(self, load: ptx.Instruction, is_first: bool) -> bool:
        """Whether the compiler may have added this load to a thread's work."""
        return (
            load.opcode.startswith(("ld.shared", "ld.global"))
            and self._is_variable(load.operands[1])
            and self._block_of[load].index in self._reached(0, False)
            and self.is_dropped(load, is_first)
        )

    def is_dropped(self, maker: ptx.Instruction, is_first: bool) -> bool:
        """Whether a branch or a choice may keep its result from having any effect."""
        reached = self._reached(self._block_of[maker].index, is_first)
        holders, pending, is_stopped = set(), ptx.registers_written(maker), False
        for name in pending:
            if name in holders:
                continue
            holders.add(name)
            for reader in self._readers[name]:
                passes = self._passes_on(reader, holders, is_first)
                if passes is None:  # a bound is how one drops what a shuffle had from beyond it
                    passes = maker.opcode.startswith("ld") and self._admits_many(reader.operands[3])
                if not passes or self._block_of[reader].index not in reached:
                    is_stopped = True
                elif not ptx.has_result(reader) or reader.opcode.startswith(_EFFECTS):
                    return False
                else:
                    pending += ptx.registers_written(reader)
        return is_stopped

    def _passes_on(self, reader: ptx.Instruction, holders: set[str], is_first: bool) -> bool | None:
        """None for a choice that may go either way."""
        if reader.opcode in ("and.pred", "or.pred"):
            return self._truth(reader.operands[0], is_first) is None
        if not reader.opcode.startswith("selp"):
            return True
        yes, no, condition = (getattr(each, "name", "") in holders for each in reader.operands[1:])
        truth = self._truth(reader.operands[3], is_first)
        if truth is not None:
            return condition or (yes if truth else no)
        return condition or (yes and no) or None

    def _admits_many(self, condition: ptx.Operand) -> bool:
        """A bound on threads' data does. An option, or a constant bound on an index, may not."""
        if not (test := self._writer(condition)) or not test.opcode.startswith(_BOUNDS):
            return False
        sides = test.operands[1:]
        is_fixed = any(isinstance(side, ptx.Integer) for side in sides)
        return not self._varying.isdisjoint(ptx.register_names(sides)) and not (
            is_fixed and any(map(self._is_index, sides))
        )

    def _is_variable(self, operand: ptx.Operand) -> bool:
        if isinstance(operand, ptx.Address) and operand.base:
            return self._is_variable(operand.base)
        if (writer := self._writer(operand)) and writer.opcode.startswith(("mov", "cvta")):
            return self._is_variable(writer.operands[1])
        return isinstance(operand, ptx.Symbol)

    def _writer(self, operand: ptx.Operand) -> ptx.Instruction | None:
        writers = self._writers[operand.name] if isinstance(operand, ptx.Register) else []
        return writers[0] if len(writers) == 1 else None

    def _walk(self, start: int, is_first: bool) -> set[int]:
        found, pending = set(), [start]
        for index in pending:
            if index not in found:
                found.add(index)
                pending += self._ways_on(self._blocks[index], is_first)
        return found

    def _ways_on(self, block: ptx.Block, is_first: bool) -> list[int]:
        ways = block.successors
        if len(ways) != 2 or not (guard := block.instructions[-1].guard):
            return ways
        is_taken = self._truth(guard, is_first)
        return ways if is_taken is None else [ways[not is_taken]]

    def _truth(self, operand: ptx.Operand, is_first: bool, depth: int = 8) -> bool | None:
        if isinstance(operand, ptx.Negated):
            truth = self._truth(operand.register, is_first, depth)
            return None if truth is None else not truth
        if not depth or not (writer := self._writer(operand)):
            return None
        mnemonic, kind, *_ = writer.opcode.split(".")
        sources = writer.operands[1:]
        if mnemonic == "setp" and kind in ("eq", "ne") and len(sources) == 2:
            if not any(map(self._is_index, sources)):
                return None
            return (is_first and ptx.Integer(0) in sources) == (kind == "eq")
        if mnemonic in ("and", "or"):
            truths = {self._truth(each, is_first, depth - 1) for each in sources}
            decisive = mnemonic == "or"
            return decisive if decisive in truths else None if None in truths else not decisive
        return None

    def _is_index(self, operand: ptx.Operand, depth: int = 12) -> bool:
        """Whether it is computed from the thread's index, outside any loop and from no data."""
        if isinstance(operand, ptx.Special):
            return operand.name in _THREAD_INDICES
        if not depth or not (writer := self._writer(operand)):
            return False
        varying = [e for e in writer.operands[1:] if self._varying & {*ptx.register_names([e])}]
        return bool(varying) and all(self._is_index(each, depth - 1) for each in varying)
