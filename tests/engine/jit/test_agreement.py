"""Compiled segments must give what the handlers do, which are tested against hardware."""

import itertools

import numpy as np
import pytest

import warplens
from tests.engine.jit.programs import BYTES, Program, contents
from tests.engine.kernels import run

GRID = 3


def outcome(text, seed, block, **options):
    out, memory = np.zeros(GRID * block * Program.OUTPUT_BYTES, "u1"), contents(seed, BYTES).copy()
    kernel = warplens.load_ptx(text, threads=1, keep_going=True, **options)["k"]
    launch = kernel.launch(GRID, block, out, memory)
    details = launch._outcome
    return bool(kernel._kernel.tier.table.any()), {
        "results": out.view("u8").tolist(),
        "memory": memory.tobytes(),
        "counters": launch.lines,
        "flops": launch.flops,
        "examples": details.examples,
        "traffic": [each[1:] for each in details.traffic],
        "faults": details.faults,
        "defects": details.defects,
    }


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(10, 400))]
)
def test_both_tiers_give_the_same_results_and_counters(seed, monkeypatch):
    program = Program(seed, statements=40, strays=seed % 2 == 1)
    block = (64, 96, 72)[seed // 2 % 3]
    outcomes = {}
    for mode in "off", "eager":
        monkeypatch.setenv("WARPLENS_JIT", mode)
        is_compiled, outcomes[mode] = outcome(program.text, seed, block, check=seed % 7 == 3)
        assert is_compiled == (mode == "eager")
    for name, expected in outcomes["off"].items():
        assert outcomes["eager"][name] == expected, name


@pytest.mark.parametrize(
    "body",
    [
        "add.f64 %rd3, %rd1, %rd2;",
        "sub.f64 %rd3, %rd1, 0d0000000000000000;",
        "neg.f64 %rd3, %rd1; fma.rn.f64 %rd3, %rd2, %rd3, %rd2;",
        "abs.f64 %rd3, %rd1; setp.gt.u32 %p1, %t, 8; @%p1 mul.f64 %rd3, %rd2, %rd3;",
        "mov.b64 %rd3, 0d7FF0000000000000; sub.f64 %rd3, %rd3, %rd3;",
        "mov.b64 {%r1, %r2}, %rd1; cvt.f64.f32 %rd3, %r2; cvt.rn.f32.f64 %r2, %rd3;"
        "mov.b64 %rd3, {%r1, %r2};",
    ],
)
def test_both_tiers_give_a_nan_the_same_bits(body, monkeypatch):
    """An optimiser may swap operands, drop an operation or do it beforehand."""
    high_words = 0x7FF80005, 0xFFF80009, 0x7FF00003, 0x7F800301, 0x7FF00000, 0x3FF00000
    pairs = np.array(list(itertools.product(high_words, repeat=2)), "u8") << 32
    body = f"""
    mad.wide.u32 %rd4, %t, 16, %in; ld.global.v2.b64 {{%rd1, %rd2}}, [%rd4]; {body}
    mad.wide.u32 %rd5, %t, 8, %out; st.global.b64 [%rd5], %rd3;"""
    results = []
    for mode in "off", "eager":
        monkeypatch.setenv("WARPLENS_JIT", mode)
        out, _ = run(body, block=len(pairs), out=np.zeros(len(pairs), "u8"), in_=pairs)
        results.append(out.tolist())
    assert results[0] == results[1]
