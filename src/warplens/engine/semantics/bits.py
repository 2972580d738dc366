"""Logic, shifts and bit fields."""

from .datatypes import BITS, INTEGERS
from .integer import WORDS
from .lanes import I32, Lanes, Value
from .table import instruction


@instruction("and", types=f"pred {BITS}")
def and_(ir: Lanes, a: Value, b: Value) -> Value:
    return a & b


@instruction("or", types=f"pred {BITS}")
def or_(ir: Lanes, a: Value, b: Value) -> Value:
    return a | b


@instruction("xor", types=f"pred {BITS}")
def xor(ir: Lanes, a: Value, b: Value) -> Value:
    return a ^ b


LOGIC = {"and": and_, "or": or_, "xor": xor}


@instruction("not", types=f"pred {BITS}")
def not_(ir: Lanes, a: Value) -> Value:
    return ~a


@instruction("cnot", types=BITS)
def is_zero(ir: Lanes, a: Value) -> Value:
    return ir.equal(a, 0).to(a.type.name)


def blend(mask: Value, ones: Value, zeros: Value) -> Value:
    """Bits of `ones` where the mask is set, and of `zeros` elsewhere."""
    return (zeros ^ ones) & mask ^ zeros


@instruction("lop3.b32")
def look_up(ir: Lanes, a: Value, b: Value, c: Value, truth_table: Value) -> Value:
    table = ir.of_lane(truth_table, I32(0)).signed  # an immediate, so the same in every lane
    rows = [table << 31 - row >> 31 for row in range(8)]
    for selector in (c, b, a):
        rows = [blend(selector, *pair) for pair in zip(rows[1::2], rows[::2], strict=True)]
    return rows[0]


@instruction("lop3.combine.b32", "b32|pred = b32 b32 b32 b32 pred", combine="and or")
def look_up_and_test(ir: Lanes, *sources: Value, combine: str) -> tuple[Value, Value]:
    result = look_up(ir, *sources[:-1])
    return result, LOGIC[combine](ir, ~ir.equal(result, 0), sources[-1])


@instruction("shl", "type = type u32", types=BITS)
def shift_left(ir: Lanes, a: Value, amount: Value) -> Value:
    return a << amount


@instruction("shr", "type = type u32", types=f"{BITS} {INTEGERS}")
def shift_right(ir: Lanes, a: Value, amount: Value) -> Value:
    return a >> amount


def limit(amount: Value, mode: str) -> Value:
    return amount & 31 if mode == "wrap" else amount.ir.min(amount, 32)


@instruction("shf.way.mode.b32", "b32 = b32 b32 u32", way="l r", mode="clamp wrap")
def funnel_shift(ir: Lanes, low: Value, high: Value, by: Value, *, way: str, mode: str) -> Value:
    by = limit(by, mode)
    return high << by | low >> 32 - by if way == "l" else low >> by | high << 32 - by


@instruction("popc", "u32 = type", types="b32 b64")
def count_ones(ir: Lanes, a: Value) -> Value:
    return ir.intrinsic("ctpop", a).to("u32")


@instruction("clz", "u32 = type", types="b32 b64")
def count_leading_zeros(ir: Lanes, a: Value) -> Value:
    return ir.intrinsic("ctlz", a, flag=False).to("u32")


@instruction("brev", types="b32 b64")
def reverse(ir: Lanes, a: Value) -> Value:
    return ir.intrinsic("bitreverse", a)


@instruction("bfind{.shiftamt}", "u32 = type", types=WORDS)
def find_top_bit(ir: Lanes, a: Value, *, shiftamt: bool = False) -> Value:
    top = a.type.bits - 1
    zeros = count_leading_zeros(ir, a ^ a >> top if a.type.is_signed else a)
    return ir.select(zeros > top, -1, zeros) if shiftamt else top - zeros


def low_bits(count: Value, type: str = "b32") -> Value:
    return ~(count.ir.constant(type, -1) << count)


@instruction("fns.b32", "b32 = b32 u32 s32")
def find_nth_set_bit(ir: Lanes, mask: Value, base: Value, offset: Value) -> Value:
    down = offset < 0
    ahead = ir.select(down, reverse(ir, mask << 31 - base), mask >> base)
    wanted, distance = abs(offset).unsigned, ir.constant("u32", 0)
    for step in (16, 8, 4, 2, 1):  # the longest run that holds fewer set bits than wanted
        further = distance + step
        distance = ir.select(count_ones(ir, ahead & low_bits(further)) < wanted, further, distance)
    found = ahead.bit(distance) & (count_ones(ir, ahead) >= wanted)
    return ir.select(found, ir.select(down, base - distance, base + distance), -1)


def bounds(word: Value, start: Value, length: Value) -> tuple[Value, Value]:
    """Against the manual, the 64-bit forms read more than the low byte of each."""
    return (start & 0xFF, length & 0xFF) if word.type.bits == 32 else (start, length)


@instruction("bfe", "type = type u32 u32", types=WORDS)
def extract_field(ir: Lanes, a: Value, start: Value, length: Value) -> Value:
    start, length = bounds(a, start, length)
    spare = a.type.bits - ir.min(length, a.type.bits)
    return a >> start << spare >> spare


@instruction("bfi", "type = type type u32 u32", types="b32 b64")
def insert_field(ir: Lanes, field: Value, into: Value, start: Value, length: Value) -> Value:
    start, length = bounds(into, start, length)
    return blend(low_bits(length, into.type.name) << start, field << start, into)


@instruction("bmsk.mode.b32", mode="clamp wrap")
def make_mask(ir: Lanes, start: Value, length: Value, *, mode: str) -> Value:
    return low_bits(limit(length, mode)) << limit(start, mode)


@instruction("szext.mode", "type = type u32", types="u32 s32", mode="clamp wrap")
def extend(ir: Lanes, a: Value, length: Value, *, mode: str) -> Value:
    spare = 32 - limit(length, mode)
    return a << spare >> spare


@instruction("prmt.b32")
def permute(ir: Lanes, low: Value, high: Value, selector: Value) -> Value:
    result = ir.constant("b32", 0)
    for n in range(4):
        nibble = selector >> 4 * n
        on_top = ir.select(nibble.bit(2), high, low) << (~nibble & 3) * 8
        result |= ir.select(nibble.bit(3), on_top.signed >> 31, on_top).unsigned >> 24 << 8 * n
    return result


# For each mode, the plain selectors that it means when its own selector is 3, 2, 1 and 0.
PERMUTE_MODES = {
    "f4e": 0x6543_5432_4321_3210,
    "b4e": 0x0123_7012_6701_5670,
    "rc8": 0x3333_2222_1111_0000,
    "ecl": 0x3333_3222_3211_3210,
    "ecr": 0x3210_2210_1110_0000,
    "rc16": 0x3232_1010_3232_1010,
}


@instruction("prmt.mode.b32", mode=" ".join(PERMUTE_MODES))
def permute_by_mode(ir: Lanes, low: Value, high: Value, selector: Value, *, mode: str) -> Value:
    plain = ir.constant("b64", PERMUTE_MODES[mode]) >> (selector & 3) * 16
    return permute(ir, low, high, plain.resize(32))
