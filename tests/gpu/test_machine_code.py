"""Rewritten machine code runs, gives the same results, and counts as Nsight Compute does.

Wrong machine code can hang, so tests/gpu/run leaves these to the last, and each run has a limit.
"""

import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.gpu.conftest import PROGRAMS, Runs, needs_hardware
from tests.gpu.programs import blas
from tests.gpu.test_probes import CHOICES, KERNELS, THREADS, expected_output, output
from tests.hardware.counters import record

pytestmark = needs_hardware

PATIENCE_S = 60
SASS = "--level", "sass"
# That one waits for the block at each exit, which it cannot do at a guarded one.
USABLE = [choice for choice in CHOICES if choice != "examples/lynx/block-clocks.c"]
EXCUSES = "SELECT kernel, message FROM findings WHERE kind = 'not_profiled'"
COUNTS = "SELECT kernel, warp_instructions, thread_instructions FROM launches ORDER BY launch"
COLUMNS = "sass_warp_instructions", "sass_thread_instructions", "sass_divergent_branches"
RECORDINGS = os.environ.get("WARPLENS_NSIGHT_RECORDINGS")


@pytest.fixture
def runs(tmp_path, capability):
    if capability != 90:
        pytest.skip("only code for sm_90 is rewritten")
    return Runs(tmp_path, capability, PATIENCE_S)


@pytest.fixture
def program(launcher):
    return lambda *names: launcher(PROGRAMS / "probed.cu", *names)


@pytest.mark.parametrize("choice", USABLE)
def test_results_are_unchanged(choice, runs, program):
    runs.unprofiled(*program("delicate"))
    unprobed = output(runs, "delicate")
    (runs.folder / "delicate.npy").unlink()
    runs.on_gpu(*program(*KERNELS), options=[*SASS, *CHOICES[choice]])
    assert runs.rows(EXCUSES) == []
    probed = runs.rows("SELECT kernel FROM launches WHERE probed ORDER BY launch")
    assert probed == [(kernel,) for kernel in KERNELS]
    assert output(runs, "k")[:THREADS].tolist() == expected_output()
    np.testing.assert_array_equal(output(runs, "delicate"), unprobed)


def test_a_fault_is_injected_into_one_result(runs, program):
    fault = "inject-fault:opcode=ld.global,thread=47,bit=20"
    runs.on_gpu(*program("k"), options=[*SASS, "--probe", fault])
    expected = expected_output()
    expected[0] ^= 1 << 20
    assert output(runs, "k")[:THREADS].tolist() == expected


def test_a_trace_has_every_instruction_and_address(runs, program):
    done = runs.on_gpu(*program("k"), options=[*SASS, "--probe", "instruction-trace"])
    source, target = map(int, done.stdout.split())
    seen = runs.rows("""
        SELECT opcode[:3], value FROM probe_lanes
        WHERE field = 'address' AND value >= 0 AND opcode[:3] IN ('LDG', 'STG')""")
    reads = [("LDG", source + 8 * i) for i in range(THREADS)]
    writes = [("STG", target + 4 * i) for i in range(THREADS) if i % 48 != 7]
    assert Counter(seen) == Counter(reads + writes)
    traced = runs.rows("SELECT sum(bit_count(mask))::BIGINT FROM probe_records")
    assert traced == runs.rows("SELECT thread_instructions FROM launches")


def assert_counts_equal(ours, theirs):
    """Where a warp's lanes part, the hardware chooses when they meet, and probes can sway it."""
    assert len(ours) == len(theirs)
    for (kernel, warps, threads), launch in zip(ours, theirs, strict=True):
        their_warps, their_threads, divergent = (int(launch[column]) for column in COLUMNS)
        if threads is not None:
            assert threads == their_threads, kernel
            assert warps == pytest.approx(their_warps, rel=0.1 if divergent else 0), kernel


@pytest.mark.parametrize("name", ["patterns", "benchmarks"])
def test_instruction_counts_are_nsight_computes(name, runs, launcher, build):
    """With no recording from this GPU, the one that is kept will do if it is of the same nvcc."""
    folder = Path(RECORDINGS or record.HERE)
    if record.compiler() not in record.machine_of(name, folder):
        pytest.skip("Nsight Compute cannot run, and its recording is of another compiler's code")
    expected, source = record.read(name, folder), record.PROGRAMS[name]
    if name == "patterns":  # each kernel takes a second to rewrite
        expected = expected[::8]
    kernels = [launch["kernel"] for launch in expected]
    command = launcher(source, *kernels) if name == "patterns" else [build(source)]
    runs.on_gpu(*command, options=SASS)
    assert runs.rows(EXCUSES) == [] == runs.rows("FROM launches WHERE thread_instructions IS NULL")
    assert_counts_equal(runs.rows(COUNTS), expected)


@pytest.fixture
def with_cublas(runs):
    """The command, which has run under the counters and checked its results."""
    if not blas.library():
        pytest.skip("needs cuBLAS")
    command = sys.executable, "-m", "tests.gpu.programs.blas"
    runs.on_gpu(*command, options=SASS)
    return command


def test_cublas_is_counted_or_excused(runs, with_cublas):
    counted = {kernel: threads is not None for kernel, _, threads in runs.rows(COUNTS)}
    excuses = dict(runs.rows(EXCUSES))
    assert any("axpy" in kernel for kernel in counted if counted[kernel]), excuses
    assert all(counted[kernel] or kernel in excuses for kernel in counted)


@pytest.mark.skipif(not RECORDINGS, reason="needs Nsight Compute")
def test_the_counts_of_cublas_are_nsight_computes(runs, with_cublas):
    columns = {column: record.COLUMNS[column] for column in COLUMNS}
    runs.unprofiled(*record.profiler(columns, runs.folder / "log.csv"), *with_cublas)
    theirs = [
        {column: record.total(launch, metrics) for column, metrics in columns.items()}
        for launch in record.launches_in(runs.folder / "log.csv")
    ]
    ours = runs.rows(COUNTS)
    assert any(threads for *_, threads in ours)
    assert_counts_equal(ours, theirs)
