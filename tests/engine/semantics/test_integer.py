from fractions import Fraction

import pytest

from tests.engine.semantics.harness import check, clamp, run, value_of

TYPES = ["u16", "s16", "u32", "s32", "u64", "s64"]


def quotient(a, b):
    return int(Fraction(a, b))


@pytest.mark.parametrize("t", TYPES)
def test_arithmetic_matches_python(t):
    bits = int(t[1:])
    for opcode, model in {
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul.lo": lambda a, b: a * b,
        "mul.hi": lambda a, b: a * b >> bits,
        "div": lambda a, b: quotient(a, b) if b else -1,
        "rem": lambda a, b: a - quotient(a, b) * b if b else -1,
        "min": min,
        "max": max,
    }.items():
        check(f"{opcode}.{t} {t} {t} {t}", model)
    check(f"mad.hi.{t} {t} {t} {t} {t}", lambda a, b, c: (a * b >> bits) + c)
    check(f"sad.{t} {t} {t} {t} {t}", lambda a, b, c: abs(a - b) + c)


@pytest.mark.parametrize(("t", "wide"), [("u16", "u32"), ("s32", "s64"), ("u32", "u64")])
def test_wide_products_lose_nothing(t, wide):
    check(f"mad.wide.{t} {wide} {t} {t} {wide}", lambda a, b, c: a * b + c)


def test_saturation():
    check("add.sat.s32 s32 s32 s32", lambda a, b: clamp(a + b, "s32"))
    check("mad.hi.sat.s32 s32 s32 s32 s32", lambda a, b, c: clamp((a * b >> 32) + c, "s32"))


def test_dot_product_of_bytes():
    def model(a, b, c):
        pairs = zip(a.to_bytes(4), b.to_bytes(4), strict=True)
        return c + sum(value_of("s8", x) * y for x, y in pairs)

    check("dp4a.s32.u32 b32 b32 b32 b32", model)


def test_carry_joins_the_sum():
    check("addc.u64 u64 u64 u64", lambda a, b, carry: a + b + carry)
    check("madc.hi.u32 u32 u32 u32 u32", lambda a, b, c, carry: (a * b >> 32) + c + carry)


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_the_one_overflowing_division_wraps(bits):
    t, least, minus_one = f"s{bits}", 1 << bits - 1, (1 << bits) - 1
    assert run(f"div.{t} {t} {t} {t}", [least], [minus_one]).tolist() == [least]
    assert run(f"rem.{t} {t} {t} {t}", [least], [minus_one]).tolist() == [0]
