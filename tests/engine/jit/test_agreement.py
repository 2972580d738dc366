"""Compiled segments must give what the handlers do, which are tested against hardware."""

import numpy as np
import pytest

import warplens
from tests.engine.jit.programs import BYTES, Program, contents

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
