"""`--check` is quiet about the clients' own code, and finds a program's mistakes in Python."""

import os
import subprocess
import sys

import pytest

from tests.clients.scripts import PROGRAMS, place
from tests.clients.test_openacc import OFFLOAD, SOURCE

pytestmark = pytest.mark.clients

MISTAKES = PROGRAMS / "mistakes.py"
TEAMS = PROGRAMS / "openmp_teams.c"
OPENCL = PROGRAMS.parent.parent / "programs" / "opencl"
DEFECTS = "FROM findings WHERE kind IN ('race', 'uninitialized', 'barrier', 'same_value')"


@pytest.fixture
def check(run):
    environment = os.environ | {"PYOPENCL_NO_CACHE": "1"}
    return lambda *command: run(*command, options=["--check"], env=environment, timeout=500)


@pytest.mark.parametrize(
    "command",
    [
        [PROGRAMS / "triton_variants.py"],
        [PROGRAMS / "triton_results.py"],
        [PROGRAMS / "triton_liger.py"],
        [PROGRAMS / "cupy_library.py"],
        [PROGRAMS / "numba_features.py"],
        [PROGRAMS / "tinygrad_training.py"],
        [OPENCL / "pyopencl_arrays.py", "reductions", "scans", "sorts"],
        [OPENCL / "clblast_sgemm.py", "37x51x19"],
    ],
    ids=lambda command: command[0].stem,
)
def test_correct_programs_are_quiet(command, check, rows):
    done = check(sys.executable, *command)
    assert (done.returncode, rows(f"SELECT message {DEFECTS}")) == (0, []), done.stderr


@pytest.fixture
def offloaded(tmp_path):
    def offloaded(source, model):
        flags = ["-O2", "-g", "-no-pie", "-fno-stack-protector", model, *OFFLOAD]
        subprocess.run(["gcc", *flags, source, "-o", tmp_path / "program"], check=True)
        return tmp_path / "program"

    return offloaded


@pytest.mark.parametrize(
    ("source", "model"), [(SOURCE, "-fopenacc"), (SOURCE, "-fopenmp"), (TEAMS, "-fopenmp")]
)
def test_offloaded_code_is_quiet(source, model, offloaded, check, rows):
    done = check(offloaded(source, model))
    assert (done.returncode, rows(f"SELECT message {DEFECTS}")) == (0, []), done.stderr


def test_a_race_in_openmp_is_at_its_line(offloaded, check, rows):
    assert check(offloaded(TEAMS, "-fopenmp"), "race").returncode == 1
    found = rows(f"SELECT file, line {DEFECTS} AND kind = 'race'")
    assert place(TEAMS, "// with no atomic") in found


@pytest.mark.parametrize("client", ["numba", "cupy", "pyopencl"])
def test_mistakes_are_at_their_lines(client, check, rows):
    assert check(sys.executable, MISTAKES, client).returncode == 1
    assert rows(f"SELECT DISTINCT kind, file, line {DEFECTS} ORDER BY kind") == [
        ("race", *place(MISTAKES, f" {client} races")),
        ("uninitialized", *place(MISTAKES, f" {client} reads")),
    ]
    _, line = place(MISTAKES, f"# {client} allocates")
    ((message,),) = rows(f"SELECT message {DEFECTS} AND kind = 'uninitialized'")
    assert f"mistakes.py:{line}" in message


def test_an_empty_array_that_cupy_sums_is_named_by_its_line(check, rows):
    assert check(sys.executable, MISTAKES, "cupy_sum").returncode == 1
    ((kind, message),) = rows(f"SELECT kind, message {DEFECTS}")
    _, line = place(MISTAKES, "# cupy_sum allocates")
    assert kind == "uninitialized" and f"mistakes.py:{line}" in message


def test_races_in_triton_are_at_their_lines(check, rows):
    assert check(sys.executable, MISTAKES, "triton").returncode == 1
    marks = "# triton races", "# triton shifts", "# triton reads late"
    found = rows(f"SELECT DISTINCT kind, file, line {DEFECTS} ORDER BY line")
    assert found == [("race", *place(MISTAKES, mark)) for mark in marks]
    messages = rows(f"SELECT message {DEFECTS} AND kernel = 'shift'")
    assert "tl.debug_barrier()" in messages[0][0]


def test_a_remedy_in_numba_names_its_barrier(check, rows):
    check(sys.executable, MISTAKES, "numba_reverse")
    ((message,),) = rows(f"SELECT message {DEFECTS}")
    assert "Put cuda.syncthreads() between them" in message


def test_an_autotuners_trials_are_not_reported(check, rows):
    done = check(sys.executable, MISTAKES, "triton_tuned")
    assert (done.stdout, done.returncode) == ("{'races': False}\n", 0), done.stderr
    assert rows(f"SELECT message {DEFECTS}") == []
