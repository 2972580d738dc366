"""Conversions."""

from math import inf

from .datatypes import INTEGERS, TYPES
from .formats import canonical, flush, flush_rounded, narrow, rectify, widen
from .integer import saturate
from .lanes import Lanes, Value
from .table import instruction

ANY_INTEGER = f"u8 s8 {INTEGERS}"
ANY_FLOAT = "f16 bf16 f32 f64"
EIGHT_BIT_PAIRS = "e4m3x2 e5m2x2"
TO_WHOLE = {"rni": "roundeven", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
UNARY = "dtype = type"


@instruction("cvt{.sat}.dtype", UNARY, dtype=ANY_INTEGER, types=ANY_INTEGER)
def integer_to_integer(ir: Lanes, a: Value, *, dtype: str, sat: bool = False) -> Value:
    return saturate(a, dtype) if sat else a.to(dtype)


@instruction("cvt.rnd{.ftz}{.sat}.dtype", UNARY, dtype="f32", types=ANY_INTEGER)
@instruction("cvt.rnd{.sat}.dtype", UNARY, dtype="f16 f64", types=ANY_INTEGER)
@instruction("cvt.rnd.dtype", UNARY, dtype="bf16", types=ANY_INTEGER)
def integer_to_float(ir: Lanes, a: Value, *, dtype: str, rnd: str, sat: bool = False) -> Value:
    if a.type.bits < 32:
        exact = a.to("f32")
    elif rnd == "rn" and TYPES[dtype].is_native_float:
        exact = a.to(dtype)
    elif a.type.bits == 32:
        exact = a.to("f64")
    elif dtype == "f64":
        high, low = a.field(1, a.type.resized(32)).to("f64"), a.field(0, "u32").to("f64")
        exact = ir.rounding(rnd, Value.__add__, high * 2**32, low)
    else:  # too long for a double: fold the lowest bits into one that says "inexact"
        folded = (a | (a & 0x7FF) + 0x7FF) & ~0x7FF
        exact = ir.select(abs(a.to("f64")) < 2**53, a, folded).to("f64")
    return round_to(ir.clamp(exact, 0, 1) if sat else exact, dtype, rnd)


def round_to(value: Value, type: str, mode: str, satfinite: bool = False) -> Value:
    if not TYPES[type].is_native_float:
        return narrow(value, type, mode, satfinite=satfinite)
    if TYPES[type].bits < value.type.bits:
        return value.ir.rounding(mode, lambda double: double.to(type), value)
    return value.to(type)


@instruction("cvt.irnd{.ftz}{.sat}.dtype", UNARY, dtype=ANY_INTEGER, types="f32")
@instruction("cvt.irnd{.sat}.dtype", UNARY, dtype=ANY_INTEGER, types="f16 f64")
@instruction("cvt.irnd.dtype", UNARY, dtype=ANY_INTEGER, types="bf16")
def float_to_integer(ir: Lanes, a: Value, *, dtype: str, irnd: str, ftz: bool = False) -> Value:
    """Always saturates."""
    target = TYPES[dtype]
    whole = ir.intrinsic(TO_WHOLE[irnd], widen(flush(a) if ftz else a))
    result = ir.max(whole, target.least).to(dtype)
    result = ir.select(whole >= target.greatest + 1, target.greatest, result)
    return ir.select(
        whole.is_nan, target.sign_bit if 64 in (a.type.bits, target.bits) else 0, result
    )


@instruction("cvt{.irnd}{.ftz}{.sat}.dtype", UNARY, dtype="f32", types="f32")
@instruction("cvt{.irnd}{.sat}.dtype", UNARY, dtype="f64", types="f64")
@instruction("cvt{.irnd}{.sat}.dtype", UNARY, dtype="f16", types="f16")
@instruction("cvt{.irnd}.dtype", UNARY, dtype="bf16", types="bf16")
@instruction("cvt{.ftz}{.sat}.dtype", UNARY, dtype="f32", types="f16")
@instruction("cvt{.rnd}{.ftz}.dtype", UNARY, dtype="f32", types="bf16")
@instruction("cvt{.ftz}{.sat}.dtype", UNARY, dtype="f64", types="f32")
@instruction("cvt{.sat}.dtype", UNARY, dtype="f64", types="f16")
@instruction("cvt.rnd{.ftz}{.sat}.dtype", UNARY, dtype="f32", types="f64")
@instruction("cvt.rnd{.ftz}{.sat}.dtype", UNARY, dtype="f16", types="f32")
@instruction("cvt.rnd{.sat}.dtype", UNARY, dtype="f16", types="f64")
@instruction("cvt.rnd{.ftz}.dtype", UNARY, dtype="bf16", types="f32")
@instruction("cvt.rnd.dtype", UNARY, dtype="bf16", types="f64")
@instruction("cvt{.rnd}.dtype", UNARY, dtype="f16 f64", types="bf16")
@instruction("cvt{.rnd}.dtype", UNARY, dtype="bf16", types="f16")
def float_to_float(
    ir: Lanes,
    a: Value,
    *,
    dtype: str,
    rnd: str = "rn",
    irnd: str = "",
    ftz: bool = False,
    sat: bool = False,
) -> Value:
    """`.ftz` applies to whichever side is an f32, but the GPU ignores it on the way to f16."""
    flushes_source = ftz and a.type.name == "f32" and dtype != "f16"
    value = widen(canonical(flush(a)) if flushes_source else a)
    if irnd:
        value = ir.intrinsic(TO_WHOLE[irnd], value)
    if sat:
        value = ir.clamp(value, 0, 1)
    result = round_to(value, dtype, rnd)
    if dtype != "f32":
        return result
    if a.type.name == "f64":
        return flush_rounded(result, round_to(value + value, dtype, rnd)) if ftz else result
    if ftz:
        return canonical(flush(result))
    return canonical(result) if irnd or a.type.name == "f16" else result  # or it is a plain move


@instruction("cvt.rnd{.relu}{.satfinite}.dtype", UNARY, rnd="rn rz", dtype="f16 bf16", types="f32")
@instruction(
    "cvt.rnd{.relu}.satfinite.dtype", UNARY, rnd="rn", dtype=EIGHT_BIT_PAIRS, types="f16x2"
)
@instruction("cvt.rnd{.relu}.dtype", UNARY, rnd="rn", dtype="f16x2", types=EIGHT_BIT_PAIRS)
def to_narrow_float(
    ir: Lanes, a: Value, *, dtype: str, rnd: str, relu: bool = False, satfinite: bool = False
) -> Value:
    value = rectify(widen(a)) if relu else widen(a)
    return narrow(value, dtype.removesuffix("x2"), rnd, satfinite=satfinite)


PAIR = "dtype = f32 f32"


@instruction("cvt.rnd{.relu}{.satfinite}.dtype.f32", PAIR, rnd="rn rz", dtype="f16x2 bf16x2")
@instruction("cvt.rnd{.relu}.satfinite.dtype.f32", PAIR, rnd="rn", dtype=EIGHT_BIT_PAIRS)
def to_pair(
    ir: Lanes, *sources: Value, dtype: str, rnd: str, relu: bool = False, satfinite: bool = False
) -> Value:
    high, low = (
        to_narrow_float(ir, a, dtype=dtype, rnd=rnd, relu=relu, satfinite=satfinite)
        for a in sources
    )
    return ir.pack(low, high)


@instruction("cvt.rnd{.relu}.tf32.f32", "b32 = f32", rnd="rn rz")
def to_tf32(ir: Lanes, a: Value, *, rnd: str, relu: bool = False) -> Value:
    return to_narrow_float(ir, a, dtype="tf32", rnd=rnd, relu=relu).to("b32") << 13


@instruction("cvt.rna{.satfinite}.tf32.f32", "b32 = f32")
def to_tf32_ties_away(ir: Lanes, a: Value, *, satfinite: bool = False) -> Value:
    unit = 1 << 13
    rounded = ir.select(abs(a) < inf, a.unsigned + unit // 2, a.unsigned) & -unit
    return ir.select(abs(a.like(rounded)) < inf, rounded, rounded - unit) if satfinite else rounded


@instruction("cvt.pack.sat.dtype.s32", "u32 = s32 s32", dtype="u16 s16")
@instruction("cvt.pack.sat.dtype.s32.b32", "u32 = s32 s32 b32", dtype="u8 s8 u4 s4 u2 s2")
def pack_integers(ir: Lanes, a: Value, b: Value, *c: Value, dtype: str) -> Value:
    bits = int(dtype[1:])
    mask, least = (1 << bits) - 1, -(1 << bits - 1) if dtype[0] == "s" else 0
    high, low = (ir.clamp(value, least, least + mask) & mask for value in (a, b))
    return high << bits | low | (c[0] << 2 * bits if c else 0)
