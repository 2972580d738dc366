import math
import operator
from fractions import Fraction

import pytest

from tests.engine.semantics.harness import check, decode, encode, run

MODES = ["rn", "rz", "rm", "rp"]
OPERATIONS = {
    "add": (operator.add, 2),
    "sub": (operator.sub, 2),
    "mul": (operator.mul, 2),
    "fma": (lambda a, b, c: a * b + c, 3),
    "div": (lambda a, b: b and a / b, 2),
}


def check_rounding(name, mode, t):
    """Finite sources and non-zero results; the recorded cases cover the rest."""
    operation, arity = OPERATIONS[name]

    def model(*sources):
        numbers = [decode(t, bits) for bits in sources]
        exact = all(map(math.isfinite, numbers)) and operation(*map(Fraction, numbers))
        return encode(t, exact, mode) if exact else None

    check(f"{name}.{mode}.{t} " + f"{t} " * (1 + arity), model)


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("t", ["f32", "f64"])
def test_results_are_rounded_once_in_every_mode(name, t):
    for mode in MODES:
        check_rounding(name, mode, t)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "fma"])
@pytest.mark.parametrize("t", ["f16", "bf16"])
def test_halves_are_rounded_once(name, t):
    check_rounding(name, "rn", t)


@pytest.mark.parametrize(("t", "a", "b"), [("f16", 683, 3), ("bf16", 37, 7)])
def test_a_tiny_addend_breaks_a_tie_in_a_half_fma(t, a, b):
    """The product lies midway between two halves, and an f32 cannot hold the addend beside it."""
    tiny = Fraction(1, 2**24)
    addends = [tiny, -tiny]
    columns = [encode(t, a)] * 2, [encode(t, b)] * 2, [encode(t, c) for c in addends]
    results = run(f"fma.rn.{t} {t} {t} {t} {t}", *columns)
    assert [decode(t, int(bits)) for bits in results] == [a * b + 1, a * b - 1]


def test_a_directed_mode_does_not_outlast_its_instruction():
    one, tiny = encode("f32", 1), encode("f32", 2.0**-30)
    assert run("add.rp.f32 f32 f32 f32", [one], [tiny]).tolist() == [one + 1]
    assert run("add.f32 f32 f32 f32", [one], [tiny]).tolist() == [one]


@pytest.mark.parametrize("t", ["f16", "bf16", "f32", "f64"])
def test_minimum_ignores_a_nan_and_orders_zeros(t):
    def model(*sources):
        numbers = {bits: decode(t, bits) for bits in sources if not math.isnan(decode(t, bits))}
        return min(numbers, key=lambda bits: (numbers[bits], -bits), default=None)

    check(f"min.{t} {t} {t} {t}", model)
