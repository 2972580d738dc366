"""Moves, and packing several values into one register."""

from functools import partial

from .datatypes import BITS, FLOATS, INTEGERS
from .lanes import Lanes, Value
from .table import instruction


@instruction("mov", types=f"pred {BITS} b128 {INTEGERS} {FLOATS}")
def move(ir: Lanes, a: Value) -> Value:
    return a


def pack(ir: Lanes, *parts: Value) -> Value:
    return ir.pack(*parts)


def unpack(count: int, ir: Lanes, a: Value) -> tuple[Value, ...]:
    return tuple(a.field(n, f"b{a.type.bits // count}") for n in range(count))


for bits, count in (16, 2), (32, 2), (32, 4), (64, 2), (64, 4), (128, 2), (128, 4):
    vector = "|".join([f"b{bits // count}"] * count)
    instruction(f"mov.b{bits}", f"b{bits} = {vector}")(pack)
    instruction(f"mov.b{bits}", f"{vector} = b{bits}")(partial(unpack, count))
