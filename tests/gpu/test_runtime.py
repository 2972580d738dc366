"""Programs keep NVIDIA's runtime, and each way in which it launches a kernel is seen."""

import subprocess

import pytest

from tests.clients.scripts import place
from tests.gpu.conftest import PROGRAMS, needs_hardware
from tests.programs.device.catalogue import VARIANTS, Program

FEATURES = PROGRAMS / "features.cu"
WARPS = 8
SECTORS = "SELECT kernel, global_sectors FROM launches ORDER BY launch"
EXCUSES = "SELECT message FROM findings WHERE kind = 'not_profiled'"


@pytest.fixture
def run_way(runs, build):
    def run_way(way, *options, flags=()):
        done = runs.on_gpu(build(FEATURES, flags=flags), way, options=options, is_nestable=False)
        assert done.stdout.startswith("ok ")
        return done

    return run_way


@pytest.mark.parametrize(
    ("way", "launches"),
    [
        ("plain", [("add", 8 * WARPS)]),
        ("graph", [("add", 8 * WARPS)] * 6),
        ("variables", [("accumulate", 12 * WARPS)] * 2),
    ],
)
def test_a_launch_is_counted(way, launches, runs, run_way):
    run_way(way)
    assert runs.rows(EXCUSES) == []
    assert runs.rows(SECTORS) == launches


def test_a_cooperative_launch_is_counted(runs, run_way):
    run_way("cooperative")
    assert runs.rows(EXCUSES) == []
    _, line = place(FEATURES, "the load of a cooperative launch")
    assert runs.rows(f"SELECT global_sectors FROM lines WHERE line = {line}") == [(4 * WARPS,)]


@needs_hardware
def test_a_launch_of_clusters_is_counted(runs, run_way, capability):
    if capability < 90:
        pytest.skip("needs compute capability 9.0")
    run_way("cluster")
    assert runs.rows(EXCUSES) == []
    assert runs.rows(SECTORS) == [("swap_blocks", 8 * WARPS)]


@needs_hardware
def test_a_stripped_program_with_a_static_runtime_is_counted(runs, build):
    subprocess.run(["strip", "-o", runs.folder / "stripped", build(FEATURES)], check=True)
    runs.on_gpu("./stripped", "plain")
    assert runs.rows(SECTORS) == [("add", 8 * WARPS)]


@needs_hardware
def test_a_kernel_with_no_ptx_runs_as_it_is(runs, compile_cuda, capability):
    code = f"-gencode=arch=compute_{capability},code=sm_{capability}"
    assert runs.on_gpu(compile_cuda(FEATURES, flags=[code]), "plain").stdout == "ok plain\n"
    assert runs.rows(SECTORS) == [("add", None)]
    ((excuse,),) = runs.rows(EXCUSES)
    assert "only machine code" in excuse


@needs_hardware
@pytest.mark.parametrize("options", [["--probe", "none"], []], ids=["clean", "probed"])
def test_times_are_measured(options, runs, run_way):
    """The kernels watch the GPU's own clock, so they cannot take less than they are told to."""
    assert "no times are measured" not in run_way("timed", *options).stderr
    launches = runs.rows("SELECT kernel, probed, duration_ns FROM launches ORDER BY launch")
    assert [launch[:2] for launch in launches] == [("spin", not options)] * 2
    for (*_, duration), wanted in zip(launches, (2e6, 20e6), strict=True):
        assert duration > 0.9 * wanted
    kinds = runs.rows("SELECT DISTINCT kind FROM activities WHERE origin = 'measured'")
    assert {"kernel", "copy", "call"} <= {kind for (kind,) in kinds}


@needs_hardware
@pytest.mark.parametrize("options", [["--probe", "none"], []], ids=["clean", "probed"])
def test_each_kernel_of_a_graph_has_a_time(options, runs, run_way):
    run_way("graph", *options)
    assert runs.rows("SELECT kernel, duration_ns > 0 FROM launches") == [("add", True)] * 6


@pytest.mark.parametrize("name", VARIANTS)
def test_a_program_passes_with_counters_or_says_why_it_has_none(name, runs, build):
    program = Program(name)
    program.assert_passed(runs.on_gpu(program.build(build), is_nestable=False))
    assert runs.rows("FROM launches WHERE thread_instructions > 0")
    silent = """
        SELECT kernel FROM launches WHERE thread_instructions IS NULL
        EXCEPT SELECT kernel FROM findings WHERE kind = 'not_profiled'
    """
    assert runs.rows(silent) == []
