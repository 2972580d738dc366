import math

import ml_dtypes
import numpy as np
import pytest

from tests.engine.semantics.harness import check, clamp, decode, encode, run

MODES = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
EVERY_HALF = np.arange(1 << 16, dtype=np.uint16)


@pytest.mark.parametrize(
    ("d", "a"), [("u8", "s32"), ("s16", "u64"), ("u64", "s16"), ("s32", "u32")]
)
def test_integers_wrap_or_saturate(d, a):
    check(f"cvt.{d}.{a} {d} {a}", lambda x: x)
    check(f"cvt.sat.{d}.{a} {d} {a}", lambda x: clamp(x, d))


@pytest.mark.parametrize("d", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("a", ["s32", "u64", "s64"])
def test_integers_are_rounded_once(d, a):
    for mode in MODES:
        check(f"cvt.{mode}.{d}.{a} {d} {a}", lambda x, mode=mode: x and encode(d, x, mode))


@pytest.mark.parametrize(
    ("d", "a"), [("s32", "f32"), ("u32", "f64"), ("s64", "f64"), ("u8", "f16")]
)
@pytest.mark.parametrize("mode", MODES)
def test_floats_saturate_to_integers(d, a, mode):
    def model(bits):
        x = decode(a, bits)
        return None if math.isnan(x) else clamp(MODES[mode](x) if math.isfinite(x) else x, d)

    check(f"cvt.{mode}i.{d}.{a} {d} {a}", model)


@pytest.mark.parametrize(
    ("d", "a"), [("f32", "f64"), ("f16", "f64"), ("f16", "f32"), ("bf16", "f32")]
)
@pytest.mark.parametrize("mode", MODES)
def test_floats_are_rounded_once(d, a, mode):
    def model(bits):
        x = decode(a, bits)
        return encode(d, x, mode) if x and math.isfinite(x) else None

    check(f"cvt.{mode}.{d}.{a} {d} {a}", model)


@pytest.mark.parametrize(
    ("name", "dtype"), [("e4m3x2", ml_dtypes.float8_e4m3fn), ("e5m2x2", ml_dtypes.float8_e5m2)]
)
@np.errstate(invalid="ignore")
def test_every_eight_bit_float_matches_ml_dtypes(name, dtype):
    widened = run(f"cvt.rn.f16x2.{name} f16x2 {name}", EVERY_HALF).view(np.float16)
    np.testing.assert_array_equal(widened, EVERY_HALF.view(dtype).astype(np.float16))

    narrowed = run(f"cvt.rn.satfinite.{name}.f16x2 {name} f16x2", EVERY_HALF.view(np.uint32))
    greatest = float(ml_dtypes.finfo(dtype).max)
    expected = EVERY_HALF.view(np.float16).clip(-greatest, greatest).astype(dtype)
    np.testing.assert_array_equal(narrowed.view(dtype).astype(float), expected.astype(float))
