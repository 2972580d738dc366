"""The counters that probes give on a GPU, held to those of the CPU device's engine."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.analysis.test_findings import QUIET, SOURCE, WASTEFUL, dim3
from tests.conftest import ROOT
from tests.passthrough.conftest import DRIVER, PROGRAMS
from tests.programs.device import catalogue
from tests.programs.device.catalogue import DEBUG, JUMP_TABLES, SM_80, Program
from warplens import engine, ptx, toolkit
from warplens.host.gpu import relocation
from warplens.host.gpu.counters import Counters
from warplens.host.gpu.ptx_level import _Unplaced
from warplens.host.journal import LaunchRecord
from warplens.host.probing.cpu import CpuLaunch, prober_for
from warplens.host.probing.probes import Probes
from warplens.probe import core, loading
from warplens.trace.schema import ACCESS_COUNTERS

EXACT = ", ".join(
    ["warp_instructions", "thread_instructions", "branches", "divergent_branches", *ACCESS_COUNTERS]
)
QUICK = [Program("calls", (JUMP_TABLES,)), Program("tensor", (SM_80,))]
SOME = """bounded_add merged_loads vectors stride_two square_tile either_space one_counter frontier
    odd_and_even uneven_loop indexed_array"""

# Where `idle_lanes` is too rough for a finding to agree: the engine does not charge a retry that
# once gets the same answer twice, and follows calls through pointers, which a GPU leaves unprobed.
DISAGREEING = re.compile("contend<|^apply")


def slow(*values, **more):
    return pytest.param(*values, marks=pytest.mark.slow, **more)


def assert_alike(rows, sql, one, other):
    assert set(rows(sql, one)) == set(rows(sql, other)) != set()


@pytest.mark.parametrize(
    "program", [each if each in QUICK else slow(each) for each in catalogue.PROGRAMS], ids=str
)
def test_probes_count_as_the_engine_does(program, compile_cuda, rows, tmp_path):
    twins = sys.executable, "-m", "tests.passthrough.twins", tmp_path, program.build(compile_cuda)
    done = subprocess.run(twins, cwd=ROOT, capture_output=True, text=True, check=False)
    program.assert_passed(done)
    assert_alike(rows, f"SELECT launch, pc, {EXACT} FROM instructions", "engine", "probes")
    assert_alike(rows, "SELECT launch, flops FROM launches", "engine", "probes")
    hides_its_spins = program == Program("waiting", (DEBUG,))  # whose atomics are calls
    engines, probes = (
        {
            (launch, kind, line)
            for launch, kind, line, kernel in rows(
                "SELECT launch, kind, line, kernel FROM findings", t
            )
            if not (kind == "divergence" and (hides_its_spins or DISAGREEING.search(kernel)))
        }
        for t in ("engine", "probes")
    )
    assert probes == engines


@pytest.mark.parametrize(
    "cases",
    [
        pytest.param([case for case in QUIET + WASTEFUL if case[0] in SOME.split()], id="some"),
        slow(QUIET + WASTEFUL, id="all"),
    ],
)
def test_a_run_on_a_gpu_finds_what_one_on_the_cpu_does(
    cases, compile_cuda, on_gpu, warplens_cli, rows
):
    command = [compile_cuda(PROGRAMS / "cases.cpp", flags=[DRIVER])]
    command.append(compile_cuda(SOURCE, flags=["-ptx", SM_80]))
    for kernel, grid, block, n in cases:
        command += kernel, *dim3(grid)[:2], *dim3(block)[:2], n
    on_cpu = warplens_cli("run", "-o", "cpu", "--arch", "sm_90", "--", *command)
    for done in on_cpu, on_gpu(*command):
        assert done.returncode == 0, done.stderr

    assert_alike(rows, f"SELECT launch, file, line, {EXACT} FROM lines", "cpu", "gpu")
    shape = "grid_x, grid_y, block_x, block_y"
    assert_alike(
        rows, f"SELECT launch, kernel, {shape}, flops, {EXACT} FROM launches", "cpu", "gpu"
    )
    # The stand-in for a driver has its own idea of a kernel's registers.
    findings = "FROM findings WHERE kind <> 'low_occupancy'"
    assert_alike(rows, f"SELECT launch, kind, line {findings}", "cpu", "gpu")
    # The engine keeps an example for only one of the spaces that an access reaches.
    explained = f"SELECT launch, line, message {findings} AND kernel <> 'either_space'"
    assert_alike(rows, f"{explained} AND kind <> 'divergence'", "cpu", "gpu")
    on_cpu, on_gpu = (
        np.array(rows("SELECT idle_lanes::BIGINT FROM lines ORDER BY launch, file, line", trace))
        for trace in ("cpu", "gpu")
    )
    assert on_gpu == pytest.approx(on_cpu, rel=0.1)
    assert rows("SELECT count(*) FROM probe_counters") == [(0,)]


# Lanes 0 to 23 load and add. In the block of index b, they are b + 1 words apart.
STRIDES = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 data) {
  .reg .pred %p; .reg .b32 %t, %b; .reg .f32 %v; .reg .b64 %a;
  ld.param.u64 %a, [data];
  mov.u32 %t, %tid.x;
  mov.u32 %b, %ctaid.x;
  setp.lt.u32 %p, %t, 24;
  mad.lo.u32 %t, %t, %b, %t;
  mad.wide.u32 %a, %t, 4, %a;
  @%p ld.global.f32 %v, [%a+-32];
  @%p ld.global.f32 %v, [%a+64];
  @%p fma.rn.f32 %v, %v, %v, %v;
  ret;
}
"""


def counted(blocks):
    """The outcome of the probes, and the address that the kernel was given."""
    device, counters = engine.Device(2), Counters()
    kernel, start = device.load(ptx.Module(STRIDES)).kernel("k"), device.memory.allocate(4096)
    shape, argument = ((blocks, 1, 1), (32, 1, 1)), (start.address + 32).to_bytes(8, "little")
    launch = CpuLaunch(
        prober_for(Probes([], own=counters.probes), device),
        SimpleNamespace(),
        kernel,
        LaunchRecord(0, 0, 0, *shape, 0),
        lambda probed: probed.launch(*shape, argument),
    )
    launch.run()
    return counters.of(kernel, launch.harvest), start.address + 32


def test_the_example_is_the_most_wasteful_request():
    outcome, start = counted(blocks=5)
    assert [(example.access, example.space, example.size) for example in outcome.examples] == [
        (0, "global", 4),
        (1, "global", 4),
    ]
    for example, offset in zip(outcome.examples, (-32, 64), strict=True):
        assert example.addresses == (*range(start + offset, start + offset + 480, 20), *[None] * 8)
    assert not list(outcome.clean_examples)


def test_a_clean_access_has_an_example_too_and_guards_hold_flops_back():
    outcome, start = counted(blocks=1)
    assert [example.addresses[23] for example in outcome.clean_examples] == [
        start + 60,
        start + 156,
    ]
    assert (outcome.examples, outcome.flops) == ([], 24 * 2)


def assemble(module, kernel, probes):
    """What ptxas says of the kernel as a GPU's driver would be given it."""
    probed = core.instrument([core.Kernel(module, kernel)], probes)
    text = relocation.relocate(probed.module, kernel, lambda name: 4096).text
    command = toolkit.find("ptxas"), "-v", f"-arch={module.target}", "-o", os.devnull, "-"
    text = re.sub(r"\.version \S+", ".version 8.8", text, count=1)  # Triton has a newer ptxas
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stderr


def assert_takes_probes(module):
    for name in module.kernels:
        outline = engine.Outline(_Unplaced(module, 90), name)
        assert len(outline.listing) == len(core.Kernel(module, name).instructions)
        before, after = assemble(module, name, []), assemble(module, name, Counters().probes)
        # ptxas says so when it has to wait for products, or cannot hand registers over.
        assert not re.search("wgmma|warpgroup|setmaxnreg", after), after
        if any(listed.instruction.opcode.startswith("setmaxnreg") for listed in outline.listing):
            assert re.findall(r"Used \d+", after) == re.findall(r"Used \d+", before)


@pytest.mark.parametrize("arch", ["sm_90a", slow("sm_100a")])
def test_kernels_that_only_a_gpu_can_run_take_probes(arch, compile_cuda):
    built = compile_cuda(PROGRAMS / "gpu_only.cu", flags=["-ptx", f"-arch={arch}"])
    assert_takes_probes(module := ptx.Module(built.read_text()))
    bundled = [loading.load(name) for name in ("sectors", "bank-conflicts", "memory-trace")]
    for name in set(module.kernels) - {"specialised"}:
        assemble(module, name, bundled)


@pytest.mark.clients
@pytest.mark.parametrize("capability", ["90", "100"])
def test_tritons_matrix_products_take_probes(capability, tmp_path):
    script = sys.executable, PROGRAMS / "triton_matmuls.py", tmp_path, capability
    subprocess.run(script, env=os.environ | {"TRITON_CACHE_DIR": f"{tmp_path}/cache"}, check=True)
    texts = list(map(Path.read_text, tmp_path.glob("*.ptx")))
    assert ["mma" in text for text in texts] == [True] * 3
    for text in texts:
        assert_takes_probes(ptx.Module(text))
