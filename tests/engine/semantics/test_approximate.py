"""The accuracy that docs/instructions.md states, against NumPy in double precision."""

import ml_dtypes
import numpy as np
import pytest

from tests.engine.semantics.harness import run

EVERY_MAGNITUDE = np.arange(1, 0x7F800000, 16381, dtype=np.uint32).view(np.float32)
ANY = np.concatenate([EVERY_MAGNITUDE, -EVERY_MAGNITUDE])


def between(low, high):
    return np.linspace(low, high, 100_003, dtype=np.float32)


def approximate(name, x):
    return run(f"{name}.approx.f32 f32 f32", x.view(np.uint32)).view(np.float32)


@pytest.mark.parametrize(
    ("name", "exact", "x", "ulps"),
    [
        ("ex2", np.exp2, between(-155, 127.99), 1),
        ("lg2", np.log2, np.concatenate([EVERY_MAGNITUDE, between(0.5, 2)]), 3),
        ("rsqrt", lambda x: x**-0.5, EVERY_MAGNITUDE, 1.5),
        ("tanh", np.tanh, np.concatenate([ANY, between(-10, 10)]), 8),
    ],
)
def test_error_in_units_of_the_last_place(name, exact, x, ulps):
    expected = exact(x.astype(float))
    unit = np.spacing(abs(expected).astype(np.float32)).astype(float)
    assert (abs(approximate(name, x) - expected) / unit).max() <= ulps


@pytest.mark.parametrize("name", ["sin", "cos"])
@pytest.mark.parametrize(("limit", "error"), [(2 * np.pi, 2**-20.5), (100 * np.pi, 2**-14.7)])
def test_sine_and_cosine_keep_the_manuals_bounds(name, limit, error):
    x = between(-limit, limit)
    assert abs(approximate(name, x) - getattr(np, name)(x.astype(float))).max() <= error


@np.errstate(all="ignore")
def test_division_and_square_root_are_correctly_rounded():
    assert np.array_equal(approximate("sqrt", EVERY_MAGNITUDE), np.sqrt(EVERY_MAGNITUDE))
    assert np.array_equal(approximate("rcp", ANY), 1 / ANY)
    a = np.full_like(ANY, 3)
    for mode, expected in ("full", a / ANY), ("approx", np.where(abs(ANY) > 2.0**126, 0, a / ANY)):
        result = run(f"div.{mode}.f32 f32 f32 f32", a.view(np.uint32), ANY.view(np.uint32))
        assert np.array_equal(result.view(np.float32), expected)


def test_powers_of_two_are_exact():
    exponents = np.arange(-149, 128, dtype=np.float32)
    powers = np.ldexp(np.float32(1), exponents.astype(int))
    assert np.array_equal(approximate("ex2", exponents), powers)
    assert np.array_equal(approximate("lg2", powers), exponents)


@pytest.mark.parametrize(
    ("opcode", "exact", "dtype"),
    [
        ("ex2.approx.f16", np.exp2, np.float16),
        ("tanh.approx.f16", np.tanh, np.float16),
        ("tanh.approx.bf16", np.tanh, ml_dtypes.bfloat16),
    ],
)
@np.errstate(all="ignore")
def test_every_half_is_within_one_step(opcode, exact, dtype):
    bits = np.arange(1 << 16, dtype=np.uint16)
    bits = bits[~np.isnan(bits.view(dtype))]
    expected = exact(bits.view(dtype).astype(float)).astype(dtype).view(np.uint16)
    assert abs(run(f"{opcode} b16 b16", bits).astype(int) - expected).max() <= 1
