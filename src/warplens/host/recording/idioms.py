"""Recognises instructions whose purpose changes what a finding should say."""

import re
from collections import defaultdict
from collections.abc import Iterator

from warplens import ptx

_ADDS_A_WORD = re.compile(r"(atom|red)\b.*\.add\b.*\.[us]32").match
_SWAPS = re.compile(r"atom\b.*\.(cas|exch)\b").match
_LONGEST_TEST = 5  # instructions from a compare-and-swap to the branch that it decides


def idioms(function: ptx.Function) -> Iterator[tuple[ptx.Instruction, str]]:
    """`increment`: an atomic add of 1 whose result is unused.

    `retry`: a branch on whether an atomic swap succeeded.
    `parameter`: a store that copies a kernel's parameter to local memory.
    """
    instructions = [item for item in function.body if isinstance(item, ptx.Instruction)]
    if not any(each.opcode.startswith(("atom", "red.", "st.local")) for each in instructions):
        return
    readers: defaultdict[str, list[ptx.Instruction]] = defaultdict(list)
    for instruction in instructions:
        for name in ptx.registers_read(instruction):
            readers[name].append(instruction)

    def users(sources: list[ptx.Instruction]) -> list[ptx.Instruction]:
        names = {name for source in sources for name in ptx.registers_written(source)}
        return [reader for name in names for reader in readers[name]]

    for each in instructions:
        adds_one = _ADDS_A_WORD(each.opcode) and each.last_operand == ptx.Integer(1)
        if adds_one and not any(readers[name] for name in ptx.registers_written(each)):
            yield each, "increment"
    swaps = [at for at, each in enumerate(instructions) if _SWAPS(each.opcode)]
    tests = [instructions[at] for at in swaps]
    tests += [each for at in swaps for each in instructions[at + 1 : at + 3] if _sets_a_flag(each)]
    for _ in range(_LONGEST_TEST):
        tests = users(tests)
        yield from ((each, "retry") for each in tests if each.opcode.startswith("bra"))
    if function.is_kernel:
        wide = {p.name for p in function.signature.parameters if p.is_array}
        for each in users([each for each in instructions if _loads_one_of(wide, each)]):
            if each.opcode.startswith("st.local"):
                yield each, "parameter"


def _sets_a_flag(instruction: ptx.Instruction) -> bool:
    """As `done = true` does, in a loop that tries for a lock."""
    is_bool = instruction.opcode in ("mov.u16", "mov.b16", "mov.pred")
    return is_bool and isinstance(instruction.last_operand, ptx.Integer)


def _loads_one_of(parameters: set[str], instruction: ptx.Instruction) -> bool:
    """A long parameter is copied by a loop, through a pointer."""
    if not instruction.opcode.startswith("ld.param"):
        return False
    address = instruction.last_operand
    base = address.base if isinstance(address, ptx.Address) else None
    return isinstance(base, ptx.Register) or (base is not None and base.name in parameters)
