"""The bundled probes in whole programs. `make test-slow` runs every program with every probe."""

import functools

import pytest

import warplens
from tests.probe.bundled.comparison import (
    COUNTERS,
    NAMES,
    READ_ONLY,
    assert_equal_the_engines,
    rows,
)
from tests.probe.core.harness import assert_assembles
from tests.programs.device.catalogue import HERE, JUMP_TABLES, PROGRAMS, SM_80, VARIANTS, Program
from warplens import ptx
from warplens.probe import core, loading

# Their threads poll or retry, so how much they execute depends on how they take turns.
RACING = {"atomics", "cub", "groups", "heap", "thrust", "waiting"}
QUICK = [Program("calls", (JUMP_TABLES,))]
LIBRARIES = {"cub", "thrust"}


def spec(probe):
    return probe + f":result={2**62}" * (probe == "inject-fault")  # which never comes


def case(*values, is_quick=False):
    name = "-".join(str(value) for value in values)
    return pytest.param(*values, id=name, marks=[] if is_quick else [pytest.mark.slow])


def run(program, probes, compile_cuda, warplens_cli, path):
    options = [word for probe in probes for word in ("--probe", spec(probe))]
    binary = program.build(compile_cuda)
    program.assert_passed(warplens_cli("run", "-o", path, *options, "--", binary, timeout=550))
    return warplens.open_trace(path)


@pytest.mark.parametrize("program", [case(each, is_quick=each in QUICK) for each in PROGRAMS])
def test_together(program, compile_cuda, warplens_cli, tmp_path):
    counts = []
    for probes in [READ_ONLY] if program.name in RACING else [READ_ONLY, []]:
        with run(program, probes, compile_cuda, warplens_cli, tmp_path / f"{len(probes)}") as trace:
            assert_equal_the_engines(trace, probes)
            counts += [rows(trace, f"SELECT launch, pc, {', '.join(COUNTERS)} FROM instructions")]
    assert counts[0] == counts[-1] != []


@pytest.mark.parametrize(("name", "probe"), [case(n, probe) for n in VARIANTS for probe in NAMES])
def test_alone(name, probe, compile_cuda, warplens_cli, tmp_path):
    with run(Program(name), [probe], compile_cuda, warplens_cli, tmp_path / "t") as trace:
        assert_equal_the_engines(trace, [probe])
        assert rows(trace, "SELECT count(*) FROM probe_launches") != [(0,)]


@functools.cache
def kernels_of(path):
    module = ptx.Module(path.read_text())
    return [core.Kernel(module, name) for name in module.kernels]


@pytest.mark.parametrize(
    ("name", "probe"),
    [
        case(name, probe, is_quick=(name, probe) == ("printf", "together"))
        for name in sorted(VARIANTS.keys() - {"linked"})
        for probe in [*NAMES, "together"]
    ],
)
@pytest.mark.timeout(3600)  # all probes together make a million instructions of a library
def test_ptxas_accepts_them(name, probe, compile_cuda):
    kernels = kernels_of(compile_cuda(HERE / f"{name}.cu", flags=["-ptx", SM_80]))
    probes = [loading.load(spec(p)) for p in (READ_ONLY if probe == "together" else [probe])]
    module = core.instrument(kernels, probes).module
    for arch in ("sm_80", "sm_90"):
        # Optimising a library's kernels with probes in them takes minutes each time.
        assert_assembles(module, arch, level=0 if name in LIBRARIES else 3)
