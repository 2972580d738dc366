"""Integer arithmetic."""

from .datatypes import INTEGERS, SIGNED, TYPES
from .lanes import Lanes, Value
from .table import instruction

PAIRS = "u16x2 s16x2"
NARROW = "u16 s16 u32 s32"
WORDS = "u32 s32 u64 s64"


def saturate(value: Value, type: str) -> Value:
    """The nearest integer of another type."""
    target = TYPES[type]
    if target.least > value.type.least:
        value = value.ir.max(value, target.least)
    if target.greatest < value.type.greatest:
        value = value.ir.min(value, target.greatest)
    return value.to(type)


@instruction("add", types=f"{INTEGERS} {PAIRS}")
def add(ir: Lanes, a: Value, b: Value) -> Value:
    return a + b


@instruction("sub", types=INTEGERS)
def subtract(ir: Lanes, a: Value, b: Value) -> Value:
    return a - b


@instruction("add.sat.s32")
def add_saturating(ir: Lanes, a: Value, b: Value) -> Value:
    return ir.intrinsic("sadd.sat", a, b)


@instruction("sub.sat.s32")
def subtract_saturating(ir: Lanes, a: Value, b: Value) -> Value:
    return ir.intrinsic("ssub.sat", a, b)


@instruction("mul.wide", "wide = type type", types=NARROW)
def multiply_wide(ir: Lanes, a: Value, b: Value) -> Value:
    return a.resize(2 * a.type.bits) * b.resize(2 * b.type.bits)


@instruction("mul.half", types=INTEGERS, half="lo hi")
def multiply(ir: Lanes, a: Value, b: Value, *, half: str) -> Value:
    if half == "lo":
        return a * b
    if a.type.bits < 64:
        return multiply_wide(ir, a, b).field(1, a.type.name)
    # Long multiplication of 32-bit digits stays in vector registers; a 128-bit product would not.
    (a0, a1), (b0, b1) = ((x.unsigned & 0xFFFFFFFF, x.unsigned >> 32) for x in (a, b))
    middle = a1 * b0 + (a0 * b0 >> 32)
    high = a.like(a1 * b1 + (middle >> 32) + (a0 * b1 + (middle & 0xFFFFFFFF) >> 32))
    return high - (a >> 63 & b) - (b >> 63 & a) if a.type.is_signed else high


@instruction("mad.wide", "wide = type type wide", types=NARROW)
def multiply_add_wide(ir: Lanes, a: Value, b: Value, c: Value) -> Value:
    return multiply_wide(ir, a, b) + c


@instruction("mad.half", types=INTEGERS, half="lo hi")
@instruction("mad.half.sat.s32", half="hi")
def multiply_add(ir: Lanes, a: Value, b: Value, c: Value, *, half: str, sat: bool = False) -> Value:
    return (add_saturating if sat else add)(ir, multiply(ir, a, b, half=half), c)


@instruction("mul24.half", types="u32 s32", half="lo hi")
def multiply24(ir: Lanes, a: Value, b: Value, *, half: str) -> Value:
    a, b = a << 8 >> 8, b << 8 >> 8
    return a * b if half == "lo" else (multiply_wide(ir, a, b) >> 16).resize(32)


@instruction("mad24.half", types="u32 s32", half="lo hi")
@instruction("mad24.half.sat.s32", half="hi")
def multiply_add24(
    ir: Lanes, a: Value, b: Value, c: Value, *, half: str, sat: bool = False
) -> Value:
    return (add_saturating if sat else add)(ir, multiply24(ir, a, b, half=half), c)


@instruction("sad", types=INTEGERS)
def add_absolute_difference(ir: Lanes, a: Value, b: Value, c: Value) -> Value:
    return ir.max(a, b) - ir.min(a, b) + c


@instruction("div", types=INTEGERS)
def divide(ir: Lanes, a: Value, b: Value) -> Value:
    return ir.select(ir.equal(b, 0), -1, quotient(ir, a, b))


@instruction("rem", types=INTEGERS)
def remainder(ir: Lanes, a: Value, b: Value) -> Value:
    return ir.select(ir.equal(b, 0), -1, a - quotient(ir, a, b) * b)


def quotient(ir: Lanes, a: Value, b: Value) -> Value:
    """Arbitrary where `b` is zero."""
    if a.type.is_signed:
        magnitude = a.like(quotient(ir, abs(a).unsigned, abs(b).unsigned))
        return ir.select(a ^ b < 0, -magnitude, magnitude)
    if a.type.bits == 64:
        return Value(ir, a.type, ir.builder.udiv(a.vector, ir.max(b, 1).vector))
    exact = f"f{2 * a.type.bits}"  # CPUs divide vectors of floats, but not of integers
    return (a.to(exact) / b.to(exact)).to(a.type.name)


@instruction("abs", types=SIGNED)
def absolute(ir: Lanes, a: Value) -> Value:
    return abs(a)


@instruction("neg", types=SIGNED)
def negate(ir: Lanes, a: Value) -> Value:
    return -a


@instruction("min", types=f"{INTEGERS} {PAIRS}")
@instruction("min.relu", types="s32 s16x2")
def minimum(ir: Lanes, a: Value, b: Value, *, relu: bool = False) -> Value:
    return ir.max(ir.min(a, b), 0) if relu else ir.min(a, b)


@instruction("max", types=f"{INTEGERS} {PAIRS}")
@instruction("max.relu", types="s32 s16x2")
def maximum(ir: Lanes, a: Value, b: Value, *, relu: bool = False) -> Value:
    return ir.max(ir.max(a, b), 0) if relu else ir.max(a, b)


@instruction("add.cc", types=WORDS, writes_carry=True)
@instruction("addc.cc", types=WORDS, reads_carry=True, writes_carry=True)
@instruction("addc", types=WORDS, reads_carry=True)
def add_with_carry(
    ir: Lanes, a: Value, b: Value, *carry: Value, cc: bool = False
) -> tuple[Value, ...]:
    a, b = a.unsigned, b.unsigned
    total = a + b + carry[0].to(a.type.name) if carry else a + b
    return (total, (a & b | (a | b) & ~total).signed < 0) if cc else (total,)


# The manual calls the flag a borrow here, but the hardware keeps the carry of a + ~b + 1. The
# difference shows when a chain mixes additions and subtractions.
@instruction("sub.cc", types=WORDS, writes_carry=True)
@instruction("subc.cc", types=WORDS, reads_carry=True, writes_carry=True)
@instruction("subc", types=WORDS, reads_carry=True)
def subtract_with_carry(
    ir: Lanes, a: Value, b: Value, *carry: Value, cc: bool = False
) -> tuple[Value, ...]:
    return add_with_carry(ir, a, ~b, *(carry or [ir.constant("pred", 1)]), cc=cc)


@instruction("mad.half.cc", types=WORDS, half="lo hi", writes_carry=True)
@instruction("madc.half.cc", types=WORDS, half="lo hi", reads_carry=True, writes_carry=True)
@instruction("madc.half", types=WORDS, half="lo hi", reads_carry=True)
def multiply_add_with_carry(
    ir: Lanes, a: Value, b: Value, c: Value, *carry: Value, half: str, cc: bool = False
) -> tuple[Value, ...]:
    return add_with_carry(ir, multiply(ir, a, b, half=half), c, *carry, cc=cc)


def extract(word: Value, index: int, bits: int) -> Value:
    """A field of a word, extended as the word's type says."""
    return word << 32 - bits * (index + 1) >> 32 - bits


@instruction("dp4a.atype.btype", "b32 = atype btype b32", atype="u32 s32", btype="u32 s32")
def dot_product4(ir: Lanes, a: Value, b: Value, c: Value) -> Value:
    return sum((extract(a, n, 8) * extract(b, n, 8) for n in range(4)), c)


@instruction(
    "dp2a.half.atype.btype", "b32 = atype btype b32", half="lo hi", atype="u32 s32", btype="u32 s32"
)
def dot_product2(ir: Lanes, a: Value, b: Value, c: Value, *, half: str) -> Value:
    first = 2 if half == "hi" else 0
    return sum((extract(a, n, 16) * extract(b, first + n, 8) for n in range(2)), c)
