"""The scalar forms against the manual's pseudocode, from which the GPU's own results stray."""

import pytest

from tests.engine.semantics.harness import check, clamp, value_of


def part(kind, word, index):
    bits = int(kind[1:])
    return value_of(kind, word >> index * bits & (1 << bits) - 1)


def test_the_intermediate_result_does_not_wrap():
    check("vadd.u32.u32.u32.sat u32 u32 u32", lambda a, b: clamp(a + b, "u32"))
    check("vadd.s32.s32.s32.min s32 s32 s32 s32", lambda a, b, c: min(a + b, c))
    check("vsub.u32.u32.u32.max u32 u32 u32 u32", lambda a, b, c: max(a - b, c))
    check("vset.s32.s32.lt.max u32 s32 s32 u32", lambda a, b, c: max(a < b, c))
    check("vshl.s32.s32.u32.sat.wrap s32 s32 u32", lambda a, n: clamp(a << n % 32, "s32"))


@pytest.mark.parametrize(("selector", "kind", "start"), [("b2", "s8", 16), ("h1", "s16", 16)])
def test_a_result_saturates_to_the_part_that_it_replaces(selector, kind, start):
    def model(a, b, c):
        mask = (1 << int(kind[1:])) - 1 << start
        return clamp(part("s16", a, 1) - part("s8", b, 0), kind) << start & mask | c & ~mask

    check(f"vsub.s32.s32.s32.sat b32.{selector} b32.h1 b32.b0 b32", model)


@pytest.mark.parametrize("t", ["u32", "s32"])
def test_multiply_add_scales_and_then_saturates(t):
    form = f"vmad.{t}.{t}.{t}.po.sat.shr15 {t} {t} {t} {t}"
    check(form, lambda a, b, c: clamp(a * b + c + 1 >> 15, t))


def test_four_differences_accumulate():
    def model(a, b, c):
        return c + sum(abs(part("u8", a, n) - part("u8", b, n)) for n in range(4))

    check("vabsdiff4.u32.u32.u32.add b32 b32 b32 b32", model)
