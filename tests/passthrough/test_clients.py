"""The Python clients' kernels can be probed on a GPU."""

import sys

import pytest

from tests.clients.scripts import PROGRAMS, UNCOALESCED, at_home, place
from warplens import ptx, toolkit
from warplens.host.gpu.binaries import Binary, Part

pytestmark = pytest.mark.clients

OFFERS = PROGRAMS / "gpu_offers.py"
MARKS = {
    "triton": ["# in Triton"],
    "cupy": ["// in CUDA"] * 2,
    "numba": ["# in Numba"] * 2,
    "core": ["// in CUDA", "// in a link"],
}
COUNTS = """
    SELECT kernel, file, line, thread_instructions, warp_instructions, global_requests,
           global_sectors, ideal_sectors, shared_wavefronts
    FROM lines ORDER BY launch, file, line
"""


def lines_of(module):
    bodies = (function.body for function in module.functions.values())
    instructions = (each for body in bodies for each in body if isinstance(each, ptx.Instruction))
    return {(at.file, at.line) for each in instructions for at in each.positions}


@pytest.mark.parametrize("client", MARKS)
def test_each_cubin_has_its_ptx_with_lines(client, on_gpu, tmp_path):
    for turn in "compiled", "cached":
        done = on_gpu(sys.executable, "-E", OFFERS, client, env=at_home(tmp_path))
        assert done.returncode == 0, done.stderr
        assert "could not be adapted" not in done.stderr
        for number, mark in enumerate(MARKS[client]):
            cubin = (tmp_path / f"{number}.cubin").read_bytes()
            assert cubin.startswith(b"\x7fELF")
            for padding in b"", bytes(64):
                binary = Binary(None, [Part(cubin + padding)])
                module = binary.ptx(None, 90, 90, tmp_path / "offers")
                assert place(OFFERS, mark) in lines_of(module)
            (kernel,) = module.kernels
            assert toolkit.resources(ptx.extract(module, kernel), kernel, "sm_90").registers
        (tmp_path / "offers").rename(tmp_path / f"offers.{turn}")
    assert not (tmp_path / "home").exists()
    assert not list(PROGRAMS.glob("__pycache__/*.nb?"))


def test_a_version_that_defeats_its_adapter_still_works(on_gpu, tmp_path):
    done = on_gpu(sys.executable, "-E", OFFERS, "another_cupy", env=at_home(tmp_path))
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("could not be adapted") == 1
    assert (tmp_path / "1.cubin").read_bytes().startswith(b"\x7fELF")


def test_an_autotuners_trials_have_no_probes(on_gpu, rows):
    done = on_gpu(sys.executable, PROGRAMS / "gpu_tuning.py")
    assert done.returncode == 0, done.stderr
    assert rows("SELECT kernel, global_sectors FROM launches") == [("double", 32)]


@pytest.mark.parametrize(
    "program",
    [
        ("numba_strided.py",),
        ("cupy_kernels.py", "raw", "reductions"),
        ("triton_tensors.py", "strided"),
    ],
    ids=lambda program: program[0],
)
def test_counts_and_sources_are_those_of_the_cpu_device(program, on_gpu, warplens_cli, rows):
    command = sys.executable, PROGRAMS / program[0], *program[1:]
    done = on_gpu(*command)
    assert done.returncode == 0, done.stderr
    assert warplens_cli("run", "-o", "cpu", "--arch", "sm_90", "--", *command).returncode == 0
    assert rows("FROM lines WHERE global_sectors > 0 AND line > 0")
    for sql in COUNTS, f"{UNCOALESCED} ORDER BY ALL", "FROM sources ORDER BY ALL":
        assert rows(sql) == rows(sql, "cpu")
