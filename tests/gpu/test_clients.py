"""Python clients and closed libraries run on a GPU, and what has PTX is probed."""

import os
import subprocess
import sys

import pytest

from tests.clients.scripts import place
from tests.gpu.conftest import PROGRAMS, needs_hardware

CLIENTS = PROGRAMS / "clients.py"
PYTHON = os.environ.get("WARPLENS_CLIENTS_PYTHON", sys.executable)
"""The interpreter that has the clients, if it is not the one that has warplens."""


@pytest.fixture
def run_client(runs):
    def run_client(name, module):
        look = f"import importlib.util as u; assert u.find_spec({module!r})"
        if subprocess.run([PYTHON, "-c", look], capture_output=True).returncode:
            pytest.skip(f"needs {module}")
        assert "could not be adapted" not in runs.on_gpu(PYTHON, CLIENTS, name).stderr

    return run_client


@pytest.mark.parametrize(
    ("name", "module"), [("cupy", "cupy"), ("numba", "numba_cuda"), ("triton", "triton")]
)
def test_a_kernel_is_counted_at_its_line(name, module, runs, run_client):
    file, line = place(CLIENTS, f" in {name}")
    for _ in "compiled", "cached":
        run_client(name, module)
        counted = f"SELECT file, global_sectors FROM lines WHERE line = {line} AND file IS NOT NULL"
        assert runs.rows(f"{counted} AND kernel LIKE '%gather%'")[-1] == (file, 4096 + 512)
        assert runs.rows(f"FROM sources WHERE text LIKE '% in {name}%'")


@needs_hardware
def test_an_autotuners_trials_have_no_probes(runs, run_client):
    run_client("triton", "triton")
    assert runs.rows("SELECT count(*) FROM launches WHERE kernel = 'gather' AND probed") == [(1,)]


@needs_hardware
def test_torch_compiles_kernel_is_counted(runs, run_client):
    for _ in "compiled", "cached":
        run_client("compile", "torch")
        counted = "SELECT global_sectors FROM launches WHERE probed AND kernel LIKE 'triton%'"
        assert runs.rows(counted) == [(4096 + 512,)]


@needs_hardware
@pytest.mark.parametrize(("name", "module"), [("torch", "torch"), ("cublas", "cupy")])
def test_a_librarys_kernels_are_timed_and_either_counted_or_excused(name, module, runs, run_client):
    run_client(name, module)
    assert runs.rows("FROM launches WHERE kernel ILIKE '%gemm%' OR kernel ILIKE '%nvjet%'")
    assert runs.rows("SELECT kernel FROM launches WHERE duration_ns IS NULL") == []
    silent = """
        SELECT kernel FROM launches WHERE thread_instructions IS NULL
        EXCEPT SELECT kernel FROM findings WHERE kind = 'not_profiled'
    """
    assert runs.rows(silent) == []
