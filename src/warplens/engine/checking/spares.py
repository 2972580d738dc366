"""Which threads load a value only to drop it.

Where a tensor is smaller than its block, Triton has several threads load each element, and guards
its stores so that only one of them writes. What the spare threads have loaded changes nothing.
"""

import operator
from collections.abc import Callable

from warplens import ptx
from warplens.engine.checking.wiring import Wiring

_WARP = 32
_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "and": operator.and_,
    "or": operator.or_,
    "shr": operator.rshift,
    **{f"setp.{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}


class Spares:
    """Of a kernel whose blocks have one dimension."""

    def __init__(self, wiring: Wiring) -> None:
        self._readers, self._writers = wiring.readers, wiring.writers

    def drops(self, load: ptx.Instruction, thread: int) -> bool:
        """Whether all that the value could affect is guarded against this thread."""
        first = thread - thread % _WARP
        seen, pending = set(), [(name, range(thread, thread + 1)) for name in _results(load)]
        for name, holders in pending:
            if (name, holders) in seen:
                continue
            seen.add((name, holders))
            for reader in self._readers[name]:
                if reader.guard and all(self._value(reader.guard, each) == 0 for each in holders):
                    continue
                if not (results := _results(reader)) or reader.opcode.startswith("atom"):
                    return False
                reach = range(first, first + _WARP) if ".sync" in reader.opcode else holders
                pending += [(result, reach) for result in results]
        return True

    def _value(self, operand: ptx.Operand, thread: int, depth: int = 8) -> int | None:
        """If the thread's index alone decides it, and it is not negative."""
        match operand:
            case ptx.Special("%tid.x"):
                return thread
            case ptx.Integer(value) if 0 <= value < 2**31:
                return value
            case ptx.Register(name) if depth and len(self._writers[name]) == 1:
                (writer,) = self._writers[name]
            case _:
                return None
        if writer.guard or _results(writer) != [name]:
            return None
        values = [self._value(each, thread, depth - 1) for each in writer.operands[1:]]
        match writer.opcode.rpartition(".")[0], values:
            case "mov", [known]:
                return known
            case "and", [0, _] | [_, 0]:
                return 0
            case operation, [int(a), int(b)] if operation in _OPERATIONS:
                return int(_OPERATIONS[operation](a, b))
        return None


def _results(instruction: ptx.Instruction) -> list[str]:
    return [] if instruction.opcode.startswith("call") else ptx.registers_written(instruction)
