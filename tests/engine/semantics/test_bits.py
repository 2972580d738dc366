import pytest

from tests.engine.semantics.harness import check, run, value_of


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_shifts_by_any_amount(bits):
    check(f"shl.b{bits} b{bits} b{bits} u32:shift", lambda a, n: a << n)
    for t in f"u{bits}", f"s{bits}":
        check(f"shr.{t} {t} {t} u32", lambda a, n: a >> n)


@pytest.mark.parametrize("bits", [32, 64])
def test_counting_and_reversing(bits):
    b = f"b{bits}"
    check(f"popc.{b} u32 {b}", int.bit_count)
    check(f"clz.{b} u32 {b}", lambda a: bits - a.bit_length())
    check(f"brev.{b} {b} {b}", lambda a: int(f"{a:0{bits}b}"[::-1], 2))
    check(f"bfind.s{bits} u32 s{bits}", lambda a: max(a, ~a).bit_length() - 1)


def test_funnel_shifts():
    operands = "b32 b32 b32 u32:shift"
    check(f"shf.r.clamp.b32 {operands}", lambda low, high, n: (high << 32 | low) >> min(n, 32))
    check(f"shf.l.wrap.b32 {operands}", lambda low, high, n: (high << 32 | low) << n % 32 >> 32)


def test_fields():
    def extract(a, start, length):
        field = a >> start & (1 << length) - 1
        return length and field - (field >> length - 1 << length)

    def insert(field, into, start, length):
        mask = (1 << length) - 1 << start
        return field << start & mask | into & ~mask

    check("bfe.s32 s32 s32 u32:shift u32:shift", extract)
    check("bfi.b64 b64 b64 b64 u32:shift u32:shift", insert)


def test_permuting_bytes():
    def model(low, high, selector):
        choices = list((high << 32 | low).to_bytes(8, "little"))
        choices += [value_of("s8", byte) >> 7 & 0xFF for byte in choices]
        return int.from_bytes(bytes(choices[selector >> 4 * n & 15] for n in range(4)), "little")

    check("prmt.b32 b32 b32 b32 b32", model)


def test_a_truth_table():
    a, b, c = 0xF0, 0xCC, 0xAA
    check(f"lop3.b32 b32 b32 b32 b32 {(a & b | ~c) & 0xFF}", lambda a, b, c: a & b | ~c)


def test_finding_the_nth_set_bit_as_in_the_manual():
    minus_one = 0xFFFFFFFF
    offsets = [1, minus_one, 1, minus_one, 16]
    found = run("fns.b32 b32 b32 u32 s32", [0xAAAAAAAA] * 5, [3, 3, 2, 2, 2], offsets)
    assert found.tolist() == [3, 3, 3, 1, minus_one]


def test_packing_puts_the_first_element_lowest():
    check("mov.b64 b64 [b32+b32]", lambda low, high: high << 32 | low)
    check("mov.b64 [b16+b16+b16+b16] b64", lambda word: word)
