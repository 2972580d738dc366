"""The special functions. Each is at least as accurate as PTX promises for `.approx`.

Those whose exact results serve as approximations (`rcp`, `sqrt`, `div.full`) are in `floating`.
"""

from collections.abc import Sequence
from math import factorial, inf, log, nan, pi, sqrt

from .datatypes import BFLOATS, HALVES
from .floating import arithmetic, copy_sign
from .formats import flush, with_nan
from .lanes import Lanes, Value
from .table import instruction

# Taylor series, lowest power first, cut where the rest is below an f32's precision.
EXP2 = [log(2) ** n / factorial(n) for n in range(8)]
LOG2 = [2 / log(2) / n for n in (1, 3, 5, 7, 9)]
SINE = [(-1) ** (n // 2) * (2 * pi) ** n / factorial(n) for n in (1, 3, 5, 7, 9, 11, 13)]
TANH = [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835]


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = x.ir.fma(result, x, coefficient)
    return result


def power_of_two(exponent: Value) -> Value:
    return (exponent + 127 << 23).view("f32")


def exp2(ir: Lanes, a: Value) -> Value:
    whole = ir.intrinsic("roundeven", clamped := ir.clamp(a, -152, 129))
    exponent = whole.to("s32")
    half = exponent >> 1  # in two steps, to reach subnormals and infinity
    result = polynomial(clamped - whole, EXP2) * power_of_two(half) * power_of_two(exponent - half)
    return ir.select(a.is_nan, a, result)


instruction("ex2.approx{.ftz}.f32", flops=1)(arithmetic(exp2))
instruction("ex2.approx", types=HALVES, flops=1)(arithmetic(exp2))
instruction("ex2.approx.ftz", types=BFLOATS, flops=1)(arithmetic(exp2))


@instruction("lg2.approx{.ftz}.f32", flops=1)
@arithmetic
def log2(ir: Lanes, a: Value) -> Value:
    subnormal = a < 2.0**-126
    bits = ir.select(subnormal, a * 2**24, a).signed
    exponent = bits - a.like(sqrt(0.5)).signed >> 23
    near_one = (bits - (exponent << 23)).view("f32")
    ratio = (near_one - 1) / (near_one + 1)
    whole = ir.select(subnormal, exponent - 24, exponent).to("f32")
    result = ir.fma(ratio, polynomial(ratio * ratio, LOG2), whole)
    special = ir.select(ir.equal(a, 0), -inf, ir.select(a < 0, nan, a))
    return ir.select((a > 0) & (a < inf), result, special)


def turns(angle: Value) -> Value:
    """An angle as turns from -1/2 to 1/2. As on the GPU, large angles lose precision."""
    total = flush(angle * (0.5 / pi))
    return total - angle.ir.intrinsic("roundeven", total)


def sine_of_turns(t: Value) -> Value:
    """For up to a quarter of a turn either way."""
    result = t * polynomial(t * t, SINE)
    return t.ir.select(abs(result) > 1, copy_sign(t.ir, t, t.like(1)), result)


@instruction("sin.approx{.ftz}.f32", flops=1)
@arithmetic
def sine(ir: Lanes, a: Value) -> Value:
    t = turns(a)
    folded = ir.select(abs(t) > 0.25, copy_sign(ir, t, t.like(0.5)) - t, t)
    return ir.select(ir.equal(folded, 0), copy_sign(ir, a, folded), sine_of_turns(folded))


@instruction("cos.approx{.ftz}.f32", flops=1)
@arithmetic
def cosine(ir: Lanes, a: Value) -> Value:
    return sine_of_turns(0.25 - abs(turns(a)))


@instruction("tanh.approx", types=f"f32 {HALVES} {BFLOATS}", flops=1)
@arithmetic
def hyperbolic_tangent(ir: Lanes, a: Value) -> Value:
    large = 1 - 2 / (exp2(ir, abs(a) * (2 / log(2))) + 1)
    return ir.select(abs(a) < 0.25, a * polynomial(a * a, TANH), copy_sign(ir, a, large))


@instruction("div.approx{.ftz}.f32", flops=1)
@arithmetic
def divide(ir: Lanes, a: Value, b: Value) -> Value:
    """The GPU multiplies by a reciprocal, which it flushes to zero if the divisor is huge."""
    return a / ir.select(abs(b) > 2.0**126, b * inf, b)


@instruction("rsqrt.approx{.ftz}.f32", flops=1)
@instruction("rsqrt.approx.f64", flops=1)
@arithmetic
def reciprocal_square_root(ir: Lanes, a: Value) -> Value:
    return 1 / ir.intrinsic("sqrt", a)


def upper_word(a: Value) -> Value:
    """All of a double that the rough forms read and write."""
    return flush(a.like(a.unsigned >> 32 << 32))


@instruction("rcp.approx.ftz.f64", flops=1)
def rough_reciprocal(ir: Lanes, a: Value) -> Value:
    result = 1 / upper_word(a)
    return upper_word(with_nan(result, result.is_nan))


@instruction("rsqrt.approx.ftz.f64", flops=1)
def rough_reciprocal_square_root(ir: Lanes, a: Value) -> Value:
    result = 1 / ir.intrinsic("sqrt", upper_word(a))
    return upper_word(with_nan(result, result.is_nan))
