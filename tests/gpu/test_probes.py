"""Probes are right on a real GPU, where lanes keep no lockstep and the host is far away."""

import itertools
from collections import Counter

import numpy as np
import pytest

from tests.conftest import ROOT
from tests.gpu.conftest import PROGRAMS, Runs
from warplens.probe import loading

BLOCKS, THREADS = 60, 60 * 48
KERNELS = "k", "delicate"
LYNX = [str(path) for path in sorted((ROOT / "examples" / "lynx").glob("*.c"))]
READ_ONLY = [name for name, _ in loading.bundled() if name != "inject-fault"]
CHOICES = {
    "counters": [],
    **{spec.removeprefix(f"{ROOT}/"): ["--probe", "none", spec] for spec in READ_ONLY + LYNX},
    "all": ["--probe", *READ_ONLY],
}


def expected_output():
    def thread(block, t):
        x = 2 * (48 * block + 47 - t)
        for _ in range(t % 5):
            x = 3 * x + 1 if x & 1 else x // 2
        return 0 if t == 7 else x

    return list(itertools.starmap(thread, itertools.product(range(BLOCKS), range(48))))


def output(runs, kernel):
    return np.load(runs.folder / f"{kernel}.npy")


@pytest.fixture(scope="module")
def program(launcher):
    return lambda *names: launcher(PROGRAMS / "probed.cu", *names)


@pytest.fixture(scope="module")
def unprobed(program, capability, tmp_path_factory):
    runs = Runs(tmp_path_factory.mktemp("unprobed"), capability)
    runs.unprofiled(*program("delicate"))
    return output(runs, "delicate")


@pytest.mark.parametrize("choice", CHOICES)
def test_results_are_unchanged(choice, runs, program, unprobed):
    runs.on_gpu(*program(*KERNELS), options=CHOICES[choice])
    assert runs.rows("SELECT message FROM findings WHERE kind = 'not_profiled'") == []
    assert runs.rows("SELECT kernel FROM launches WHERE probed ORDER BY launch") == [
        (kernel,) for kernel in KERNELS
    ]
    assert output(runs, "k")[:THREADS].tolist() == expected_output()
    assert unprobed.any()
    np.testing.assert_array_equal(output(runs, "delicate"), unprobed)


def test_counts_are_those_worked_out_by_hand(runs, program):
    runs.on_gpu(*program("k"), options=["--probe", "sectors", "bank-conflicts", "barriers"])
    totals = dict(runs.rows("SELECT name, sum(value) FROM probe_counters GROUP BY name"))
    assert totals["barriers"] == 2 * BLOCKS
    assert totals["shared_wavefronts"] == 2 * 48 * BLOCKS
    # A probe may see the store's lanes before they have all come out of the loop.
    assert totals["global_sectors"] >= (12 + 6) * BLOCKS
    loads = "SELECT global_sectors FROM instructions WHERE opcode LIKE 'ld.global%'"
    assert runs.rows(loads) == [(12 * BLOCKS,)]


def test_a_trace_has_every_address(runs, program):
    done = runs.on_gpu(*program("k"), options=["--probe", "none", "memory-trace"])
    source, target = map(int, done.stdout.split())
    seen = runs.rows("SELECT label, value FROM probe_lanes WHERE label LIKE '%global'")
    reads = [("read global", source + 8 * i) for i in range(THREADS)]
    writes = [("write global", target + 4 * i) for i in range(THREADS) if i % 48 != 7]
    assert Counter(seen) == Counter(reads + writes)


def test_a_full_ring_loses_no_record(runs, build):
    """It makes a million, far more than a ring holds."""
    program = build(ROOT / "benchmarks" / "programs" / "gather.cu")
    runs.on_gpu(program, 1, options=["--probe", "none", "memory-trace"], is_nestable=False)
    assert runs.rows("SELECT count(*) FROM probe_records") == [(1024 * (1000 + 1),)]


def test_a_fault_is_injected_into_one_result(runs, program):
    fault = "inject-fault:opcode=ld.global,thread=47,bit=20"
    runs.on_gpu(*program("k"), options=["--probe", fault])
    expected = expected_output()
    expected[0] ^= 1 << 20
    assert output(runs, "k")[:THREADS].tolist() == expected
