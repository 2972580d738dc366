"""Floating-point built-ins, within the specification's limits."""

from fractions import Fraction

import numpy as np
import pytest

from tests.opencl import exact_math
from tests.opencl.elementwise import FLOATS, evaluate, samples
from tests.opencl.exact_math import LONG, OF_ONE, OF_TWO, WITH_AN_INTEGER, from_c, ulps

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_float = pytest.mark.parametrize("name", FLOATS)


def worst(results, table, inputs):
    """For each function that passes its limit: the error, the arguments and the result."""
    found = {}
    for expression, (limit, exact) in table.items():
        errors = ulps(results[expression], exact(*(array.astype(LONG) for array in inputs)))
        if errors[at := errors.argmax()] > limit:
            found[expression] = errors[at], [array[at] for array in inputs], results[expression][at]
    return found


def check(table, name, *inputs):
    assert worst(evaluate(dict.fromkeys(table, name), *inputs), table, inputs) == {}


@each_float
@pytest.mark.parametrize("count", [4000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_functions_are_within_their_limits(name, count):
    dtype = FLOATS[name]
    check(OF_ONE, name, *samples(dtype, count=count))
    check(OF_TWO, name, *samples(dtype, dtype, count=count))
    check(WITH_AN_INTEGER, name, *samples(dtype, np.int32, count=count))


def test_half_functions_are_within_8192_ulp():
    random = np.random.default_rng(2)
    a, b = (2 ** random.uniform(-8, 5, 4000).astype(np.float32) for _ in range(2))
    names = ("cos", "exp", "exp2", "exp10", "log", "log2", "log10", "rsqrt", "sin", "sqrt", "tan")
    table = {f"half_{f}(a)": (8192, lambda a, _, f=f: OF_ONE[f"{f}(a)"][1](a)) for f in names}
    table["half_recip(a)"] = 8192, lambda a, _: 1 / a
    table["half_divide(a, b)"] = 8192, np.divide
    table["half_powr(a, b)"] = 8192, exact_math.powr
    check(table, "float", a, b)


def test_native_functions_are_close():
    a, b = np.random.default_rng(3).uniform(0.1, 1.5, (2, 1000)).astype(np.float32)
    names = ("cos", "exp", "exp2", "exp10", "log", "log2", "log10", "rsqrt", "sin", "sqrt", "tan")
    exact = {f"native_{f}(a)": OF_ONE[f"{f}(a)"][1](a.astype(LONG)) for f in names}
    exact |= {"native_recip(a)": 1 / a, "native_divide(a, b)": a / b, "native_powr(a, b)": a**b}
    for expression, got in evaluate(dict.fromkeys(exact, "float"), a, b).items():
        np.testing.assert_allclose(got, exact[expression], 1e-5, 1e-6, err_msg=expression)


@each_float
def test_exponents(name):
    [a] = samples(FLOATS[name])
    of_frexp, of_ilogb = evaluate(
        {"frexp(a, &exponent), exponent": "int", "ilogb(a)": "int"}, a
    ).values()
    ordinary, exponent = np.isfinite(a) & (a != 0), np.frexp(a)[1]
    np.testing.assert_array_equal(of_frexp, np.where(ordinary, exponent, 0))
    special = np.where(a == 0, -(2**31), 2**31 - 1)  # FP_ILOGB0, and FP_ILOGBNAN or INT_MAX
    np.testing.assert_array_equal(of_ilogb, np.where(ordinary, exponent - 1, special))


@each_float
def test_remquo_gives_seven_bits_of_the_quotient(name):
    a, b = samples(FLOATS[name], FLOATS[name], count=1000)
    [got] = evaluate({"remquo(a, b, &exponent), exponent": "int"}, a, b).values()
    for x, y, bits in zip(a.tolist(), b.tolist(), got.tolist(), strict=True):
        quotient = round(Fraction(x) / Fraction(y)) if np.isfinite([x, y]).all() and y else 0
        assert abs(bits) % 128 == abs(quotient) % 128, (x, y)
        assert bits == 0 or (bits < 0) == (quotient < 0), (x, y)


@each_float
def test_lgamma_and_its_sign(name):
    [a] = samples(FLOATS[name])
    wanted = {"lgamma(a)": name, "lgamma_r(a, &exponent), exponent": "int"}
    got, sign = evaluate(wanted, a).values()
    tolerance = 64 * np.finfo(a.dtype).eps  # the specification sets none
    exact = from_c("lgammal")(a.astype(LONG)).astype(a.dtype)
    np.testing.assert_allclose(got, exact, tolerance, tolerance)
    pole, number = (a <= 0) & (a == np.floor(a)), np.isfinite(a)
    expected = np.where(pole, 0, np.copysign(1, from_c("tgammal")(a.astype(LONG))))
    np.testing.assert_array_equal(sign[number], expected[number])


@each_float
def test_choices_between_values(name):
    a, b = samples(FLOATS[name], FLOATS[name])
    expected = {
        "fmax(a, b)": np.fmax(a, b),
        "fmin(a, b)": np.fmin(a, b),
        "maxmag(a, b)": np.where(abs(a) > abs(b), a, np.where(abs(b) > abs(a), b, np.fmax(a, b))),
        "minmag(a, b)": np.where(abs(a) < abs(b), a, np.where(abs(b) < abs(a), b, np.fmin(a, b))),
        "nextafter(a, b)": np.nextafter(a, b),
        "step(a, b)": np.where(b < a, 0, 1),
        f"nan(({'uint' if name == 'float' else 'ulong'})3)": np.full_like(a, np.nan),
    }
    for expression, got in evaluate(dict.fromkeys(expected, name), a, b).items():
        np.testing.assert_array_equal(got, expected[expression], err_msg=expression)


@each_float
@pytest.mark.parametrize("width", [1, 4])
def test_relations_are_one_for_scalars_and_all_ones_for_vectors(name, width):
    a, b = samples(FLOATS[name], FLOATS[name], count=200)
    expected = {
        "isequal(a, b)": a == b,
        "isnotequal(a, b)": a != b,
        "isgreater(a, b)": a > b,
        "isgreaterequal(a, b)": a >= b,
        "isless(a, b)": a < b,
        "islessequal(a, b)": a <= b,
        "islessgreater(a, b)": (a < b) | (a > b),
        "isordered(a, b)": (a == a) & (b == b),
        "isunordered(a, b)": (a != a) | (b != b),
        "isfinite(a)": np.isfinite(a),
        "isinf(a)": np.isinf(a),
        "isnan(a)": np.isnan(a),
        "isnormal(a)": np.isfinite(a) & (abs(a) >= np.finfo(a.dtype).tiny),
        "signbit(a)": np.signbit(a),
    }
    result = "long" if name == "double" and width > 1 else "int"
    for expression, got in evaluate(dict.fromkeys(expected, result), a, b, width=width).items():
        true = 1 if width == 1 else -1
        np.testing.assert_array_equal(got, true * expected[expression], err_msg=expression)


@each_float
def test_blends(name):
    a, b, c = np.random.default_rng(4).uniform(0, 1, (3, 1000)).astype(FLOATS[name])
    t = np.clip((2 * c - a) / (b + 1 - a), 0, 1)
    expected = {
        "fma(a, b, c)": a * b + c,
        "mad(a, b, c)": a * b + c,
        "mix(a, b, c)": a + (b - a) * c,
        "clamp(2 * c, a, b + 1)": np.clip(2 * c, a, b + 1),
        "smoothstep(a, b + 1, 2 * c)": t * t * (3 - 2 * t),
    }
    for expression, got in evaluate(dict.fromkeys(expected, name), a, b, c).items():
        tolerance = 16 * np.finfo(a.dtype).eps
        np.testing.assert_allclose(got, expected[expression], 0, tolerance, err_msg=expression)


@each_float
@pytest.mark.parametrize("width", [2, 3, 4])
def test_lengths_neither_overflow_nor_underflow(name, width):
    info, random = np.finfo(FLOATS[name]), np.random.default_rng(5)
    scales = np.ldexp(1.0, random.integers(info.minexp - 10, info.maxexp - 3, (1000, 1)))
    a, b = (random.uniform(-1, 1, (2, 1000, width)) * scales).astype(FLOATS[name])

    def length(x):
        return np.sqrt((x.reshape(-1, width) ** 2).sum(1)).repeat(width)

    table = {
        f"({name}{width})length(a)": (2.75 + width / 2, lambda a, _: length(a)),
        f"({name}{width})distance(a, b)": (2.5 + 2 * width, lambda a, b: length(a - b)),
        "normalize(a)": (2 + width, lambda a, _: a / length(a)),
    }
    inputs = a.ravel(), b.ravel()
    assert worst(evaluate(dict.fromkeys(table, name), *inputs, width=width), table, inputs) == {}


@each_float
def test_normalizing_zeros_infinities_and_nans(name):
    a = np.array([0, -0.0, np.inf, 5, -np.inf, np.inf, np.nan, 1], FLOATS[name])
    [got] = evaluate({"normalize(a)": name}, a, width=2).values()
    expected = [0, 0, 1, 0, -(0.5**0.5), 0.5**0.5, np.nan, np.nan]
    np.testing.assert_allclose(got, expected, 1e-6)


def test_products_and_fast_lengths():
    a, b = np.random.default_rng(6).uniform(-1, 1, (2, 500, 3)).astype(np.float32)
    expected = {
        "cross(a, b)": np.cross(a, b),
        "(float3)dot(a, b)": (a * b).sum(1).repeat(3),
        "(float3)fast_length(a)": np.linalg.norm(a, axis=1).repeat(3),
        "(float3)fast_distance(a, b)": np.linalg.norm(a - b, axis=1).repeat(3),
        "fast_normalize(a)": a / np.linalg.norm(a, axis=1, keepdims=True),
    }
    results = evaluate(dict.fromkeys(expected, "float"), a.ravel(), b.ravel(), width=3)
    for expression, got in results.items():
        np.testing.assert_allclose(got, expected[expression].ravel(), 0, 1e-5, err_msg=expression)
