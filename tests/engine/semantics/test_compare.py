import math
import operator

import pytest

from tests.engine.semantics.harness import check, decode, encode

RELATIONS = ["eq", "ne", "lt", "le", "gt", "ge"]


@pytest.mark.parametrize("t", ["s16", "u32", "s32", "u64"])
def test_integers(t):
    for name in RELATIONS:
        check(f"setp.{name}.{t} pred {t} {t}", getattr(operator, name))


@pytest.mark.parametrize("name", RELATIONS)
@pytest.mark.parametrize("t", ["bf16", "f32"])
def test_a_nan_satisfies_only_the_unordered_relations(name, t):
    def model(unordered):
        def holds(*sources):
            a, b = (decode(t, bits) for bits in sources)
            return unordered if math.isnan(a) or math.isnan(b) else getattr(operator, name)(a, b)

        return holds

    check(f"setp.{name}.{t} pred {t} {t}", model(unordered=False))
    check(f"setp.{name}u.{t} pred {t} {t}", model(unordered=True))


def test_true_is_all_ones_or_one_point_zero():
    check("set.lt.xor.u32.s32 u32 s32 s32 pred", lambda a, b, c: -((a < b) ^ c))
    check("set.lt.f32.s32 f32 s32 s32", lambda a, b: encode("f32", 1) * (a < b))


def test_selection():
    check("selp.b64 b64 b64 b64 pred", lambda a, b, c: a if c else b)
    check("slct.u32.f32 u32 u32 u32 f32", lambda a, b, c: a if decode("f32", c) >= 0 else b)
