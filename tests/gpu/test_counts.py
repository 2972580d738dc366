"""A GPU's counters are the CPU device's, and Nsight Compute's."""

import os
from pathlib import Path

import pytest

from tests.gpu.conftest import PROGRAMS
from tests.hardware.counters import record
from tests.hardware.test_counters import DIFFERENT_WAVEFRONTS, WARPS

BY_THREAD = "SELECT launch, kernel, pc, text, thread_instructions FROM instructions ORDER BY ALL"
BY_WARP = """
    SELECT launch, kernel, pc, text, warp_instructions, branches, divergent_branches,
           global_requests, global_sectors, ideal_sectors, local_requests,
           shared_requests, shared_wavefronts, ideal_wavefronts
    FROM instructions ORDER BY ALL
"""
UNIFORM = "SELECT launch FROM launches WHERE divergent_branches = 0"
TRAFFIC = "SELECT kernel, global_sectors, shared_wavefronts FROM launches ORDER BY launch"

# Kernels whose wavefronts in PTX are not the hardware's. Patterns have their reasons beside them.
EXPLAINED = {
    **{kernel: WARPS * ours for kernel, (ours, _) in DIFFERENT_WAVEFRONTS.items()},
    # Each of 2,048 warps has 16 tiles, with 2 stores and 32 loads. ptxas merges the 16 along a
    # row into 4 wide ones, of 2 wavefronts each, so the hardware has 26 where PTX has 34.
    "matmul": 2048 * 16 * (2 + 32),
}


@pytest.fixture
def run_program(runs, launcher, build):
    """Profile one on the GPU, and return its command."""

    def run_program(name):
        if name == "probed":
            command = launcher(PROGRAMS / "probed.cu", "k", "delicate")
        elif name == "patterns":
            kernels = (row["kernel"] for row in record.read(name))
            command = launcher(record.PROGRAMS[name], *kernels)
        else:
            command = [build(record.PROGRAMS[name])]
        runs.on_gpu(*command, is_nestable=len(command) > 1)
        return command

    return run_program


@pytest.mark.parametrize("name", ["probed", "patterns", "benchmarks"])
def test_counts_are_the_cpu_devices(name, runs, run_program):
    runs.on_cpu(*run_program(name))
    assert runs.rows(BY_THREAD) == runs.rows(BY_THREAD, "cpu") != []

    # Where lanes part, the hardware chooses when they meet again.
    uniform = {launch for (launch,) in runs.rows(UNIFORM, "cpu")}
    ours, theirs = ([r for r in runs.rows(BY_WARP, on) if r[0] in uniform] for on in ("gpu", "cpu"))
    assert ours == theirs
    assert uniform or name == "probed"


@pytest.mark.parametrize("name", ["patterns", "benchmarks"])
def test_sectors_and_wavefronts_are_nsight_computes(name, runs, run_program):
    """With no recording from this GPU, the one that is kept in tests/hardware will do."""
    fresh = Path(os.environ.get("WARPLENS_NSIGHT_RECORDINGS", record.HERE))
    expected = [
        (
            kernel := row["kernel"],
            int(row["source_sectors"]),
            EXPLAINED.get(kernel, int(row["source_wavefronts"])),
        )
        for row in record.read(name, fresh)
    ]
    run_program(name)
    assert runs.rows(TRAFFIC) == expected
