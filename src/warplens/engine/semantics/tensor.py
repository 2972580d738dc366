"""`mma` and `wmma.mma`, rounded as tensor cores do. docs/instructions.md gives the sources."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

from warplens.ptx import matrices
from warplens.ptx.matrices import Cell, Fragment, Product

from .datatypes import TYPES
from .formats import canonical, magnitude, narrow, widen, with_nan
from .fragments import Matrix, check_shape, register_types
from .lanes import Lanes, Value
from .table import Meaning, family


class Adder(NamedTuple):
    """A tensor core adds a block of exact products to the accumulator in one step.

    It cuts off each term some bits below the largest exponent, and rounds only the sum.
    """

    block_bits: int  # of the factors in one row of A
    kept_bits: int
    least_exponents: dict[str, int]  # by the accumulator's type


ADDERS = {  # each by the first architecture that has it
    "sm_70": Adder(64, 23, {"f16": -20, "f32": -131}),
    "sm_75": Adder(128, 24, {"f16": -21, "f32": -132}),
    "sm_90": Adder(256, 25, {"f16": -21, "f32": -133}),
}
_EXPONENT_OF_ZERO = -1000


def for_architecture(opcode: str, number: int) -> str:
    """The table's name for a product on `sm_<number>`."""
    first, *_ = ADDERS
    return f"{opcode}.{max((n for n in ADDERS if int(n[3:]) <= number), default=first)}"


@family("mma", "wmma.mma")
def multiply_add(opcode: str, shape: tuple[int, ...]) -> Meaning:
    opcode, _, architecture = opcode.rpartition(".")
    product = matrices.product(opcode)
    d, a, b, c = map(register_types, (product.d, product.a, product.b, product.c))
    check_shape(opcode, shape, *map(len, (d, a, b, c)))
    is_float = product.d.type != "s32"
    compute = _doubles if product.d.type == "f64" else _integers
    if product.d.type in ("f16", "f32"):
        compute = partial(_floats, ADDERS[architecture])

    def emit(ir: Lanes, *sources: Value) -> tuple[Value, ...]:
        factors = sources[: len(a)], sources[len(a) : -len(c)]
        elements = compute(product, *factors, sources[-len(c) :])
        fields = len(elements) // len(d)
        return tuple(
            ir.pack(*elements[n * fields : (n + 1) * fields]).view(type_)
            for n, type_ in enumerate(d)
        )

    flops = 2 * product.multiply_adds // matrices.LANES * is_float
    return Meaning(d, (*a, *b, *c), emit, flops, lanewise=False)


Registers = Sequence[Value]


def _pairs(a: Matrix, b: Matrix, cells: list[Cell], depths: range) -> list[tuple[Value, Value]]:
    """The factors of the products that go into these cells of the result."""
    return [
        (a.at([(row, k) for row, _ in cells]), b.at([(column, k) for _, column in cells]))
        for k in depths
    ]


def _doubles(product: Product, a: Registers, b: Registers, c: Registers) -> list[Value]:
    ir, left, right = c[0].ir, Matrix(product.a, a), Matrix(product.b, b)

    def chain(total: Value, *factors: Value) -> Value:
        for x, y in zip(factors[::2], factors[1::2], strict=True):
            total = ir.fma(x, y, total)
        return total

    mode, depths = (*product.options, "rn")[0], range(product.a.columns)
    return [
        ir.rounding(mode, chain, addend, *sum(_pairs(left, right, cells, depths), ()))
        for addend, cells in zip(c, product.d.cells, strict=True)
    ]


def _integers(product: Product, a: Registers, b: Registers, c: Registers) -> list[Value]:
    ir, bits = c[0].ir, matrices.BITS[product.a.type]

    def words(fragment: Fragment, registers: Registers) -> Matrix:
        return Matrix(
            Fragment("s32", fragment.rows, fragment.columns * fragment.bits // 32), registers
        )

    def fields(word: Value, type: str) -> list[Value]:
        return [(word << shift).view(f"{type[0]}32") >> 32 - bits for shift in range(0, 32, bits)]

    def dot(x: Value, y: Value) -> Value:
        if bits == 1:
            return ir.intrinsic("ctpop", x ^ y if "xor" in product.options else x & y)
        terms = map(Value.__mul__, fields(x, product.a.type), fields(y, product.b.type))
        return reduce(Value.__add__, terms)

    left, right, results = words(product.a, a), words(product.b, b), []
    for addend, cells in zip(c, product.d.cells, strict=True):
        pairs = _pairs(left, right, cells, range(left.fragment.columns))
        total = reduce(Value.__add__, [dot(*pair) for pair in pairs])
        is_clamped = "satfinite" in product.options
        results.append(ir.intrinsic("sadd.sat", total, addend) if is_clamped else total + addend)
    return results


def _floats(
    adder: Adder, product: Product, a: Registers, b: Registers, c: Registers
) -> list[Value]:
    """Doubles hold every product and every block's sum exactly, and carry infinities and NaNs."""
    ir, type_, depth = c[0].ir, product.d.type, product.a.columns
    factors = _unpack(product.a, a), _unpack(product.b, b)
    is_narrow = product.a.type == product.b.type == "f16"
    numbers = [matrix.map(widen if is_narrow else _as_double) for matrix in factors]
    exponents = [matrix.map(_exponent) for matrix in factors]
    block = min(adder.block_bits // product.a.bits, depth)

    def add_block(addend: Value, cells: list[Cell], depths: range) -> Value:
        top = ir.max(_exponent(addend), adder.least_exponents[type_])
        for x, y in _pairs(exponents[0], exponents[1], cells, depths):
            top = ir.max(top, x + y)
        terms = [x * y for x, y in _pairs(numbers[0], numbers[1], cells, depths)]
        total = (_cut_singles if is_narrow else _cut)(terms, adder.kept_bits - top)
        total += _cut([_as_double(addend)], adder.kept_bits - top)
        return _round(total * _power_of_two(top - adder.kept_bits), type_)

    addends, results = _unpack(product.c, c), []
    for cells in product.d.cells:
        total = addends.at(cells)
        for start in range(0, depth, block):
            total = add_block(total, cells, range(start, start + block))
        results.append(canonical(total))
    return results


def _cut(terms: list[Value], shift: Value) -> Value:
    """The sum of the whole parts of each term times 2 to the `shift`."""
    scale = _power_of_two(shift)
    return _sum([term.ir.intrinsic("trunc", term * scale) for term in terms])


def _cut_singles(terms: list[Value], shift: Value) -> Value:
    """The same at twice the speed, for products of halves. A block of them fits in 32 bits."""
    ir, plain = shift.ir, _sum(terms)
    scale = _power_of_two(ir.clamp(shift, -64, 64), "f32")  # beyond which all parts are 0
    whole = _sum([(term * scale).to("s32") for term in terms])
    return ir.select(abs(plain) < math.inf, whole.to("f64"), plain.to("f64"))


def _unpack(fragment: Fragment, registers: Registers) -> Matrix:
    if fragment.type == "tf32":  # whose low bits are ignored, not rounded
        return Matrix(fragment, [(word & -1 << 13).view("f32") for word in registers])
    return Matrix.unpack(fragment, registers, fragment.type)


def _as_double(value: Value) -> Value:
    return widen(value).to("f64")


def _exponent(value: Value) -> Value:
    """As it is stored: subnormal numbers are not normalised."""
    ir, bits = value.ir, magnitude(value)
    stored = ir.max(bits >> value.type.fraction_bits, 1).signed - value.type.bias
    return ir.select(ir.equal(bits, 0), _EXPONENT_OF_ZERO, stored).to("s16")


def _power_of_two(exponent: Value, type: str = "f64") -> Value:
    form = TYPES[type]
    return ((exponent + form.bias).to(f"u{form.bits}") << form.fraction_bits).view(type)


def _sum(terms: list[Value]) -> Value:
    """As a tree, so that the CPU has several additions under way."""
    half = len(terms) // 2
    return _sum(terms[:half]) + _sum(terms[half:]) if half else terms[0]


def _round(exact: Value, type: str) -> Value:
    """Halves are rounded to nearest. Singles are cut off, but overflow to infinity all the same."""
    ir = exact.ir
    if type == "f16":
        rounded = with_nan(narrow(exact, type).view(type), exact.is_nan)
        return ir.select(ir.equal(magnitude(rounded), 0), 0, rounded)
    subnormal = ir.intrinsic("trunc", exact * 2.0**149) * 2.0**-149
    normal = (exact.unsigned & -1 << 29).view("f64")
    return ir.select(abs(exact) < 2.0**-126, subnormal, normal).to(type) + 0.0
