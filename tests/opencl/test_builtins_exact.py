"""Integer functions and conversions, against Python's exact arithmetic."""

import math
import struct
from fractions import Fraction

import numpy as np
import pytest

from tests.opencl.elementwise import FLOATS, INTEGERS, TYPES, evaluate, load, samples

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
MODES = {"_rte": round, "_rtz": math.trunc, "_rtp": math.ceil, "_rtn": math.floor}


def saturated(value, name):
    info = np.iinfo(TYPES[name])
    return max(int(info.min), min(value, int(info.max)))


def wrapped(value, name):
    info = np.iinfo(TYPES[name])
    return (value - int(info.min)) % (1 << info.bits) + int(info.min)


def rounded(value, dtype, mode):
    """To a float of this type, by rounding a count of its last places."""
    if not math.isfinite(value) or value == 0:
        return float(value)
    info, exact = np.finfo(dtype), Fraction(value)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    result = MODES[mode](exact / unit) * unit
    if abs(result) > float(info.max):
        outward = mode in ("_rte", "_rtp" if value > 0 else "_rtn")
        result = math.inf if outward else float(info.max)
    return math.copysign(result, value)


def mismatches(table, *inputs, width=1):
    """`table` has each expression's type and meaning, which is None where it is undefined."""
    results = evaluate({each: name for each, (name, _) in table.items()}, *inputs, width=width)
    rows, found = list(zip(*(array.tolist() for array in inputs), strict=True)), {}
    for expression, (_, meaning) in table.items():
        for row, got in zip(rows, results[expression].tolist(), strict=True):
            if (expected := meaning(*row)) is not None and repr(got) != repr(expected):
                found[expression] = f"{row}: {got}, not {expected}"
    return found


@pytest.mark.parametrize("name", INTEGERS)
@pytest.mark.parametrize(
    ("width", "count"), [(1, 300), pytest.param(3, 100_000, marks=pytest.mark.slow)]
)
def test_integer_functions(name, width, count):
    dtype, unsigned = TYPES[name], "u" + name.removeprefix("u")
    bits = np.iinfo(dtype).bits

    def rotated(a, b):
        pattern, by = a % (1 << bits), b % bits
        return wrapped(pattern << by | pattern >> bits - by, name)

    meanings = {
        "add_sat(a, b)": lambda a, b, c: saturated(a + b, name),
        "sub_sat(a, b)": lambda a, b, c: saturated(a - b, name),
        "mad_sat(a, b, c)": lambda a, b, c: saturated(a * b + c, name),
        "hadd(a, b)": lambda a, b, c: a + b >> 1,
        "rhadd(a, b)": lambda a, b, c: a + b + 1 >> 1,
        "mul_hi(a, b)": lambda a, b, c: a * b >> bits,
        "mad_hi(a, b, c)": lambda a, b, c: wrapped((a * b >> bits) + c, name),
        "clz(a)": lambda a, b, c: bits - (a % (1 << bits)).bit_length(),
        "popcount(a)": lambda a, b, c: (a % (1 << bits)).bit_count(),
        "rotate(a, b)": lambda a, b, c: rotated(a, b),
        "min(a, b)": lambda a, b, c: min(a, b),
        "max(a, b)": lambda a, b, c: max(a, b),
        "clamp(a, b, c)": lambda a, b, c: min(max(a, b), c) if b <= c else None,
        "bitselect(a, b, c)": lambda a, b, c: a & ~c | b & c,
        "select(a, b, c)": lambda a, b, c: b if (c if width == 1 else c >> bits - 1) else a,
    }
    table = {expression: (name, meaning) for expression, meaning in meanings.items()}
    table["abs(a)"] = unsigned, lambda a, b, c: abs(a)
    table["abs_diff(a, b)"] = unsigned, lambda a, b, c: abs(a - b)
    if bits < 64:
        wider = list(INTEGERS)[list(INTEGERS).index(name) + 2]
        low = f"as_{unsigned}{width if width > 1 else ''}(b)"
        table[f"upsample(a, {low})"] = wider, lambda a, b, c: a << bits | b % (1 << bits)
    if bits == 32:
        table["mul24(a >> 8, b >> 8)"] = name, lambda a, b, c: wrapped((a >> 8) * (b >> 8), name)
        table["mad24(a >> 8, b >> 8, c)"] = (
            name,
            lambda a, b, c: wrapped((a >> 8) * (b >> 8) + c, name),
        )
    assert mismatches(table, *samples(dtype, dtype, dtype, count=count), width=width) == {}


def to_integer(name, mode, saturates):
    def meaning(a):
        if isinstance(a, int):
            return saturated(a, name) if saturates else wrapped(a, name)
        if math.isnan(a):
            return 0 if saturates else None
        whole = MODES[mode or "_rtz"](max(-1e30, min(a, 1e30)))
        return saturated(whole, name) if saturates or whole == saturated(whole, name) else None

    return meaning


@pytest.mark.parametrize("source", TYPES)
@pytest.mark.parametrize(
    ("width", "count"), [(1, 60), pytest.param(3, 5000, marks=pytest.mark.slow)]
)
def test_conversions(source, width, count):
    n, table = width if width > 1 else "", {}
    for mode in ("", *MODES):
        for name in INTEGERS:
            table[f"convert_{name}{n}{mode}(a)"] = name, to_integer(name, mode, saturates=False)
            table[f"convert_{name}{n}_sat{mode}(a)"] = name, to_integer(name, mode, saturates=True)
        for name, dtype in FLOATS.items():
            table[f"convert_{name}{n}{mode}(a)"] = (
                name,
                lambda a, dtype=dtype, mode=mode: rounded(a, dtype, mode or "_rte"),
            )
    assert mismatches(table, *samples(TYPES[source], count=count), width=width) == {}


@pytest.mark.parametrize("name", FLOATS)
def test_stores_of_halves_round_once(name):
    [a] = samples(TYPES[name], count=400)
    ties = np.array([1 + 2**-11, 1 + 2**-11 + 2**-40, 2**-25, 2**-25 + 2**-60, 65519.999, 65520])
    a = np.concatenate([a[~np.isnan(a)], ties, -ties]).astype(a.dtype)
    stores = "".join(f"vstore_half{mode}(a[i], i, out); out += {len(a)};" for mode in ("", *MODES))
    text = (
        f"kernel void k(global {name} *a, global half *out) {{ int i = get_group_id(0); {stores} }}"
    )
    out = np.zeros((5, len(a)), np.float16)
    load(text)["k"].launch(len(a), 1, a, out)
    for row, mode in zip(out, ("_rte", *MODES), strict=True):
        expected = [rounded(value, np.float16, mode) for value in a.tolist()]
        assert row.tobytes() == struct.pack(f"{len(a)}e", *expected), mode
