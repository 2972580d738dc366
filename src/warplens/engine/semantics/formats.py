"""Floating-point formats: widening, rounding to narrower ones, subnormals and NaNs."""

from llvmlite import ir as llvm

from .datatypes import TYPES
from .lanes import Value


def magnitude(value: Value) -> Value:
    """The bits of a float without its sign."""
    return value.unsigned & value.type.sign_bit - 1


def sign(value: Value) -> Value:
    return value.unsigned & value.type.sign_bit


def is_nan(value: Value) -> Value:
    if value.type.is_native_float:
        return value.is_nan
    return magnitude(value).signed > min(value.type.infinity, value.type.sign_bit - 2)


def with_nan(value: Value, condition: Value) -> Value:
    """Put in the GPU's canonical NaN, which has every bit set but the sign."""
    return value.like(value.ir.select(condition, value.type.sign_bit - 1, value.unsigned))


def canonical(value: Value) -> Value:
    return with_nan(value, is_nan(value))


def quiet(value: Value) -> Value:
    """A NaN with its quiet bit set."""
    return value.like(value.unsigned | 1 << value.type.fraction_bits - 1)


def flush(value: Value) -> Value:
    """Subnormals become zeros of the same sign."""
    is_tiny = value.ir.equal(value.unsigned & value.type.infinity, 0)
    return value.ir.select(is_tiny, value.like(sign(value)), value)


def flush_rounded(result: Value, doubled: Value) -> Value:
    """Flush a result that would be subnormal if exponents had no lower limit.

    That takes in a few which round up to the least normal number. `doubled`, which is twice the
    exact result, rounded, tells them apart.
    """
    is_tiny = magnitude(doubled).signed < 2 << doubled.type.fraction_bits
    return result.ir.select(is_tiny, result.like(sign(result)), result)


def widen(value: Value) -> Value:
    """The same number as an f32, unless it is an f32 or f64 already."""
    ir, name = value.ir, value.type.name
    if name == "bf16":
        return (value.to("u32") << 16).view("f32")
    if name == "f16":
        half = ir.builder.bitcast(value.vector, llvm.VectorType(llvm.HalfType(), ir.width))
        return ir.from_bits(ir.builder.fpext(half, ir.vector_type("f32")), "f32")
    if name == "e5m2":
        return widen((value.to("u16") << 8).view("f16"))
    if name == "e4m3":
        scaled = sign(value).to("u16") << 8 | magnitude(value).to("u16") << 7
        return with_nan(widen(scaled.view("f16")) * 256, is_nan(value))
    return value


def narrow(value: Value, type: str, mode: str = "rn", *, satfinite: bool = False) -> Value:
    """Round an f32 or f64 to a format of fewer than 32 bits. Only an f64 NaN keeps its bits."""
    ir, source, target = value.ir, value.type, TYPES[type]
    if (source.name, type, mode, satfinite) == ("f32", "f16", "rn", False):
        half = ir.builder.fptrunc(value.vector, llvm.VectorType(llvm.HalfType(), ir.width))
        return with_nan(ir.from_bits(half, type), value.is_nan)
    negative = value.signed < 0
    outward = {"rm": negative, "rp": ~negative}.get(mode, ir.constant("pred", mode != "rz"))
    bits = rounded_magnitude(value, type, mode, outward)
    finite = ir.min(bits, target.infinity - 1)
    if not satfinite:
        may_overflow = outward | (magnitude(value) >= source.infinity)
        finite = ir.select(may_overflow, ir.min(bits, target.infinity), finite)
    negated = sign(value) >> source.bits - target.bits
    nan = bits.like(target.sign_bit - 1)
    if source.name == "f64":
        payload = quiet(value).unsigned >> source.fraction_bits - target.fraction_bits
        nan = negated | nan & (payload | target.infinity)
    return ir.select(value.is_nan, nan, negated | finite).to(type)


def rounded_magnitude(value: Value, type: str, mode: str, outward: Value) -> Value:
    """The bits of `abs(value)` in a narrower format, as if its exponent had no upper limit."""
    ir, source, target = value.ir, value.type, TYPES[type]
    bits = magnitude(value)
    dropped = bits.like(source.fraction_bits - target.fraction_bits)
    if rebias := source.bias - target.bias:
        # Below the target's normal range, the leading one turns explicit and more bits drop off.
        exponent = ir.clamp(bits >> source.fraction_bits, 1, rebias + 1)
        bits -= exponent - 1 << source.fraction_bits
        dropped = ir.min(dropped + (rebias + 1 - exponent), source.fraction_bits + 2)
    all_dropped = (bits.like(1) << dropped) - 1
    if mode == "rn":
        return bits + (all_dropped >> 1) + (bits >> dropped & 1) >> dropped
    return bits + ir.select(outward, all_dropped, 0) >> dropped


def rectify(value: Value) -> Value:
    """`.relu`: negative numbers become zero, and NaN stays."""
    return value.ir.select(value <= 0, 0, value)
