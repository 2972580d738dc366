"""Finds the accesses that a thread could be waiting on."""

import re
from collections import defaultdict

from warplens import ptx

_sees_other_threads = re.compile(
    r"atom\.|mbarrier\.\w+_wait|ld\b.*\.(volatile|relaxed|acquire|mmio|cv|cg)\b"
).match
# Values that go to the stack or to another function may decide a branch there.
_passes_on = re.compile(r"call\b|brx\b|st\b(?!.*\.(global|shared))").match
# One thread may poll for its block, as in Triton, and so shared memory counts as one register.
_moves_shared = re.compile(r"(ld|st)\b.*\.shared").match
_SHARED = ptx.Register("shared memory")


def polls(instructions: list[ptx.Instruction]) -> set[ptx.Instruction]:
    """Those that see other threads' writes, and whose results can steer the thread."""
    # A probe that waits for the host holds up its worker instead, and so changes no order.
    candidates = [
        i
        for i in instructions
        if _sees_other_threads(i.opcode) and not (i.injected and ".sys" in i.opcode)
    ]
    if not candidates:
        return set()

    pending: list[ptx.Operand] = []
    inputs: defaultdict[str, list[ptx.Operand]] = defaultdict(list)
    for instruction in instructions:
        operands = instruction.operands
        if instruction.guard:
            pending.append(instruction.guard)
        if move := _moves_shared(instruction.opcode):
            operands = (operands[0], _SHARED) if move[1] == "ld" else (_SHARED, operands[1])
        if _passes_on(instruction.opcode) and not _is_volatile_data(instruction):
            pending += operands
        elif operands:
            for result in _names(operands[0]):
                inputs[result] += operands[1:]
    steering: set[str] = set()
    while pending:
        for name in _names(pending.pop()):
            steering.add(name)
            pending += inputs.pop(name, ())
    return {i for i in candidates if i.operands and steering.intersection(_names(i.operands[0]))}


def _is_volatile_data(store: ptx.Instruction) -> bool:
    """-G names no space, but reaches its stack's scalars straight from %SP."""
    return (
        store.opcode.startswith("st.volatile")
        and ".local" not in store.opcode
        and "%SP" not in ptx.register_names(store.operands[:1])
    )


def _names(operand: ptx.Operand) -> list[str]:
    """Of the registers in it, but for those in an address."""
    if type(operand) is ptx.Register:
        return [operand.name]
    if type(operand) is ptx.Negated:
        return [operand.register.name]
    if type(operand) is ptx.Group:
        return [name for item in operand.items for name in _names(item)]
    return []
