"""Finds the accesses that a thread could be waiting on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from warplens import ptx

_SEES_OTHER_THREADS = re.compile(
    r"atom\.|mbarrier\.\w+_wait|ld\b.*\.(volatile|relaxed|acquire|mmio|cv|cg)\b"
).match
# Values that go to the stack or to another function may decide a branch there.
_PASSES_ON = re.compile(r"call\b|brx\b|st\b(?!.*\.(global|shared))").match


def polls(instructions: list[ptx.Instruction]) -> set[ptx.Instruction]:
    """Those that see other threads' writes, and whose results can steer the thread."""
    candidates = [i for i in instructions if _SEES_OTHER_THREADS(i.opcode)]
    if not candidates:
        return set()

    pending: list[str] = []
    inputs: defaultdict[str, list[str]] = defaultdict(list)
    for instruction in instructions:
        if instruction.guard:
            pending += _registers([instruction.guard])
        if _PASSES_ON(instruction.opcode):
            pending += _registers(instruction.operands)
        else:
            for result in _registers(instruction.operands[:1]):
                inputs[result] += _registers(instruction.operands[1:])
    steering = set()
    while pending:
        name = pending.pop()
        steering.add(name)
        pending += inputs.pop(name, ())
    return {i for i in candidates if steering.intersection(_registers(i.operands[:1]))}


def _registers(operands: Iterable[ptx.Operand]) -> Iterator[str]:
    for operand in operands:
        match operand:
            case ptx.Register(name) | ptx.Negated(ptx.Register(name)):
                yield name
            case ptx.Group(_, items):
                yield from _registers(items)
