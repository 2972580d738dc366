"""Finds the branches that test a thread's index against a bound, such as `if (i < n)`.

The lanes on each side of such a branch are neighbours already, so regrouping them gains nothing.
"""

import enum
from collections import defaultdict

from warplens import ptx


class _Spread(enum.IntEnum):
    """How a value varies from lane to lane."""

    UNIFORM = 0
    ORDERED = 1
    SCATTERED = 2


_KEEP_ORDER = {"add", "sub", "mul", "mad", "shl", "shr", "min", "max", "neg", "div"}
_KEEP_ORDER |= {"mov", "cvt", "cvta", "or", "setp", "selp"}
_SCATTER = {"atom", "call", "shfl"}
_LANE_OF = {"and": ptx.Integer(31), "rem": ptx.Integer(32)}
_LARGEST_FACTOR = 1 << 20  # a larger one makes a hash, not an index
_INDEX_BITS = 10  # of a thread within its block


def bounded(function: ptx.Function) -> set[ptx.Instruction]:
    """Instructions whose guard depends on nothing but the thread's index and uniform values."""
    instructions = [item for item in function.body if isinstance(item, ptx.Instruction)]
    readers: defaultdict[str, list[ptx.Instruction]] = defaultdict(list)
    spreads = dict.fromkeys(["%tid.x", "%tid.y", "%tid.z", "%laneid"], _Spread.ORDERED)
    pending = list(spreads)

    def spread_to(instruction: ptx.Instruction, spread: _Spread) -> None:
        written = [o for o in instruction.operands[:1] if not isinstance(o, ptx.Address)]
        for name in ptx.register_names(written):
            if spreads.get(name, _Spread.UNIFORM) < spread:
                spreads[name] = spread
                pending.append(name)

    for instruction in instructions:
        for name in ptx.register_names(instruction.operands[1:]):
            readers[name].append(instruction)
        if _is_private(instruction, function):
            spread_to(instruction, _Spread.SCATTERED)
    while pending:
        name = pending.pop()
        for reader in readers[name]:
            spread_to(reader, spreads[name] if _keeps_order(reader) else _Spread.SCATTERED)
    return {
        instruction
        for instruction in instructions
        if instruction.guard
        and spreads.get(next(ptx.register_names([instruction.guard]))) is _Spread.ORDERED
    }


def _is_private(instruction: ptx.Instruction, function: ptx.Function) -> bool:
    """Whether lanes can get different results from the same operands."""
    mnemonic, *modifiers = instruction.opcode.split(".")
    if mnemonic == "ld" and "param" in modifiers:
        arguments = {parameter.name for parameter in function.signature.parameters}
        address = instruction.last_operand
        source = address.base if isinstance(address, ptx.Address) else None
        return not (function.is_kernel and source and source.name in arguments)
    return mnemonic in _SCATTER or (mnemonic == "ld" and "local" in modifiers)


def _keeps_order(instruction: ptx.Instruction) -> bool:
    mnemonic = instruction.opcode.partition(".")[0]
    hashes = mnemonic in ("mul", "mad") and any(
        isinstance(operand, ptx.Integer) and abs(operand.value) > _LARGEST_FACTOR
        for operand in instruction.operands
    )
    last = instruction.last_operand
    if last == _LANE_OF.get(mnemonic):
        return True
    if mnemonic == "and" and isinstance(last, ptx.Integer) and _only_rounds(last.value):
        return True
    return instruction.opcode.endswith(".pred") or (mnemonic in _KEEP_ORDER and not hashes)


def _only_rounds(mask: int) -> bool:
    """One run of ones, up to the top of an index. clang widens and rounds down with such masks."""
    filled = mask | (mask - 1)
    return filled & (filled + 1) == 0 and (mask < 0 or mask.bit_length() >= _INDEX_BITS)
