"""How `atom` and `red` change a value in memory. The entries' operands are the old value first."""

import re
from functools import cache

from . import floating
from .bits import LOGIC
from .datatypes import BFLOATS, HALVES
from .lanes import Lanes, Value
from .table import Meaning, Unsupported, instruction, meaning

# Ordering, scope, cache hints and vector length do not change the arithmetic.
NOT_ARITHMETIC = re.compile(
    r"\.(relaxed|acquire|release|acq_rel|cta|cluster|gpu|sys|global|L2::cache_hint|v[248])(?=\.|$)"
)


@cache
def atomic_update(opcode: str) -> Meaning:
    """The new value from `(old, b)`, or from `(old, b, c)` for a compare-and-swap."""
    name, *words = NOT_ARITHMETIC.sub("", opcode).split(".")
    if name == "red" and {"cas", "exch"} & set(words):
        raise Unsupported("red does not support .cas or .exch")
    words = [re.sub(r"^shared::(cta|cluster)$", "shared", word) for word in words]
    return meaning(".".join(["atom", *words]), (1,) * (4 if "cas" in words else 3))


@instruction("atom{.shared}.add", types="u32 s32 u64")
def add(ir: Lanes, old: Value, b: Value) -> Value:
    return old + b


@instruction("atom{.shared}.add", types="f32 f64", flops=1)
@instruction("atom{.shared}.add.noftz", types=f"{HALVES} {BFLOATS}", flops=1)
def add_floats(ir: Lanes, old: Value, b: Value, *, shared: bool = False) -> Value:
    return floating.add(ir, old, b, ftz=old.type.name == "f32" and not shared)


@instruction("atom{.shared}.op", op="min max", types="u32 s32 u64 s64")
def extremum(ir: Lanes, old: Value, b: Value, *, op: str) -> Value:
    return ir.min(old, b) if op == "min" else ir.max(old, b)


@instruction("atom.op.noftz", op="min max", types=f"{HALVES} {BFLOATS}")
def extremum_of_floats(ir: Lanes, old: Value, b: Value, *, op: str) -> Value:
    return (floating.minimum if op == "min" else floating.maximum)(ir, old, b)


@instruction("atom{.shared}.inc.u32")
def increment(ir: Lanes, old: Value, limit: Value) -> Value:
    return ir.select(old >= limit, 0, old + 1)


@instruction("atom{.shared}.dec.u32")
def decrement(ir: Lanes, old: Value, limit: Value) -> Value:
    return ir.min(old - 1, limit)


@instruction("atom{.shared}.combine", types="b32 b64")
def logic(ir: Lanes, old: Value, b: Value, *, combine: str) -> Value:
    return LOGIC[combine](ir, old, b)


@instruction("atom{.shared}.exch", types="b32 b64 b128")
def exchange(ir: Lanes, old: Value, b: Value) -> Value:
    return b


@instruction("atom{.shared}.cas", types="b16 b32 b64 b128")
def compare_and_swap(ir: Lanes, old: Value, expected: Value, new: Value) -> Value:
    return ir.select(ir.equal(old, expected), new, old)
