"""Floating-point arithmetic with exact results, from half to double precision."""

from collections.abc import Callable
from functools import partial, wraps

from .datatypes import BFLOATS, FLOATS, HALVES
from .formats import (
    canonical,
    flush,
    flush_rounded,
    magnitude,
    narrow,
    quiet,
    rectify,
    sign,
    widen,
)
from .lanes import Lanes, Value
from .table import instruction

Operation = Callable[..., Value]


def arithmetic(operation: Operation, linear_in: tuple[int, ...] = ()) -> Operation:
    """Give an operation on f32 or f64 the half types, the common modifiers and the GPU's NaNs.

    Doubling the sources listed in `linear_in` doubles the result, which `.ftz` needs to be exact.
    """

    @wraps(operation)
    def emit(
        ir: Lanes,
        *sources: Value,
        rnd: str = "rn",
        ftz: bool = False,
        sat: bool = False,
        relu: bool = False,
    ) -> Value:
        def compute(*operands: Value) -> Value:
            return ir.rounding(rnd, partial(operation, ir), *operands)

        def fit(result: Value) -> Value:
            return result if type_.is_native_float else narrow(result, type_.name)

        type_ = sources[0].type
        operands = [widen(flush(source) if ftz else source) for source in sources]
        result = compute(*operands)
        result = fit(ir.clamp(result, 0, 1) if sat else rectify(result) if relu else result)
        if ftz and linear_in:
            doubled = (x + x if n in linear_in else x for n, x in enumerate(operands))
            result = flush_rounded(result, fit(compute(*doubled)))
        elif ftz:
            result = flush(result)
        return canonical(result) if type_.name == "f32" and not sat else result

    return emit


def basic(name: str) -> Callable[[Operation], Operation]:
    """The forms that add, sub and mul share."""

    def enter(function: Operation) -> Operation:
        instruction(name + "{.rnd}{.ftz}{.sat}.f32", flops=1)(function)
        instruction(name + "{.rnd}.f64", flops=1)(function)
        instruction(name + "{.rn}{.ftz}{.sat}", types=HALVES, flops=1)(function)
        return instruction(name + "{.rn}", types=BFLOATS, flops=1)(function)

    return enter


@basic("add")
@arithmetic
def add(ir: Lanes, a: Value, b: Value) -> Value:
    return a + b


@basic("sub")
@arithmetic
def subtract(ir: Lanes, a: Value, b: Value) -> Value:
    return a - b


@basic("mul")
@partial(arithmetic, linear_in=(0,))
def multiply(ir: Lanes, a: Value, b: Value) -> Value:
    return a * b


@instruction("fma.rnd{.ftz}{.sat}.f32", flops=2)
@instruction("mad.rnd{.ftz}{.sat}.f32", flops=2)
@instruction("fma.rnd.f64", flops=2)
@instruction("mad.rnd.f64", flops=2)
@partial(arithmetic, linear_in=(0, 2))
def multiply_add(ir: Lanes, a: Value, b: Value, c: Value) -> Value:
    return ir.fma(a, b, c)


@instruction("fma.rn{.ftz}{.sat}", types=HALVES, flops=2)
@instruction("fma.rn{.ftz}.relu", types=HALVES, flops=2)
@instruction("fma.rn{.relu}", types=BFLOATS, flops=2)
@partial(arithmetic, linear_in=(0, 2))
def multiply_add_halves(ir: Lanes, a: Value, b: Value, c: Value) -> Value:
    """An inexact sum is rounded to an odd f32, so that rounding it again does no harm."""
    product, total = a * b, ir.fma(a, b, c)
    share_of_c = total - product
    error = (product - (total - share_of_c)) + (c - share_of_c)  # Knuth's two-sum
    toward_zero = total.unsigned - ((total.unsigned ^ error) >> 31)
    return ir.select(abs(error) > 0, total.like(toward_zero | 1), total)


OUT_OF_BOUNDS = 0x7FF7  # the NaN with which tensor copies fill what lies outside a tensor


@instruction("fma.rn.oob{.relu}", types=f"{HALVES} {BFLOATS}", flops=2)
def multiply_add_in_bounds(ir: Lanes, a: Value, b: Value, c: Value, *, relu: bool = False) -> Value:
    outside = ir.equal(magnitude(a), OUT_OF_BOUNDS) | ir.equal(magnitude(b), OUT_OF_BOUNDS)
    return ir.select(outside, 0, multiply_add_halves(ir, a, b, c, relu=relu))


@instruction("div.rnd{.ftz}.f32", flops=1)
@instruction("div.full{.ftz}.f32", flops=1)
@instruction("div.rnd.f64", flops=1)
@partial(arithmetic, linear_in=(0,))
def divide(ir: Lanes, a: Value, b: Value) -> Value:
    return a / b


@instruction("rcp.rnd{.ftz}.f32", flops=1)
@instruction("rcp.approx{.ftz}.f32", flops=1)
@instruction("rcp.rnd.f64", flops=1)
def reciprocal(ir: Lanes, a: Value, *, rnd: str = "rn", ftz: bool = False) -> Value:
    return divide(ir, a.like(1), a, rnd=rnd, ftz=ftz)


@instruction("sqrt.rnd{.ftz}.f32", flops=1)
@instruction("sqrt.approx{.ftz}.f32", flops=1)
@instruction("sqrt.rnd.f64", flops=1)
@arithmetic
def square_root(ir: Lanes, a: Value) -> Value:
    return ir.intrinsic("sqrt", a)


def with_sign_changed(a: Value, bits: Value, ftz: bool) -> Value:
    result = flush(a.like(bits)) if ftz else a.like(bits)
    return a.ir.select(a.is_nan, quiet(a), result) if a.type.name == "f64" else canonical(result)


@instruction("abs{.ftz}", types=f"f32 {HALVES}")
@instruction("abs", types=f"f64 {BFLOATS}")
def absolute(ir: Lanes, a: Value, *, ftz: bool = False) -> Value:
    return with_sign_changed(a, magnitude(a), ftz)


@instruction("neg{.ftz}", types=f"f32 {HALVES}")
@instruction("neg", types=f"f64 {BFLOATS}")
def negate(ir: Lanes, a: Value, *, ftz: bool = False) -> Value:
    return with_sign_changed(a, a.unsigned ^ a.type.sign_bit, ftz)


@instruction("copysign", types=FLOATS)
def copy_sign(ir: Lanes, a: Value, b: Value) -> Value:
    return a.like(sign(a) | magnitude(b))


def extremum(name: str) -> Operation:
    """A number wins over a NaN unless `.NaN` is given, and -0 is less than +0."""

    @instruction(name + "{.ftz}{.NaN}", types=f"f32 {HALVES}")
    @instruction(name + "{.ftz}{.NaN}.xorsign.abs", types=f"f32 {HALVES}")
    @instruction(name + "{.NaN}", types=BFLOATS)
    @instruction(name + "{.NaN}.xorsign.abs", types=BFLOATS)
    @instruction(name + ".f64")
    def emit(
        ir: Lanes,
        a: Value,
        b: Value,
        *,
        ftz: bool = False,
        nan: bool = False,
        xorsign: bool = False,
    ) -> Value:
        x, y = (widen(flush(source) if ftz else source) for source in (a, b))
        signs = sign(x) ^ sign(y)
        if xorsign:
            x, y = abs(x), abs(y)
        if name == "min":
            result = ir.select(ir.equal(x, y), x.like(x.unsigned | y), ir.min(y, x))
        else:
            result = ir.select(ir.equal(x, y), x.like(x.unsigned & y), ir.max(y, x))
        result = ir.select(y.is_nan if nan else x.is_nan, y, result)
        if xorsign:
            result = x.like(signs | result)
        if a.type.name == "f64":
            return ir.select(result.is_nan, quiet(result), result)
        return canonical(result) if a.type.name == "f32" else narrow(result, a.type.name)

    return emit


minimum, maximum = extremum("min"), extremum("max")

CLASSES = "finite infinite number notanumber normal subnormal"


@instruction("testp.kind", "pred = type", types=FLOATS, kind=CLASSES)
def classify(ir: Lanes, a: Value, *, kind: str) -> Value:
    bits, infinity = magnitude(a).signed, a.type.infinity
    subnormal = (bits > 0) & (bits < 1 << a.type.fraction_bits)
    return {
        "finite": bits < infinity,
        "infinite": ir.equal(bits, infinity),
        "number": bits <= infinity,
        "notanumber": bits > infinity,
        "normal": (bits < infinity) & ~subnormal,  # PTX counts zeros as normal
        "subnormal": subnormal,
    }[kind]
