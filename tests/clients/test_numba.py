"""Numba programs, unmodified."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.clients.scripts import PROGRAMS, UNCOALESCED

pytestmark = pytest.mark.clients

STRIDED = PROGRAMS / "numba_strided.py"
GATHER = "gather(float32[::1], float32[::1])"


def strided_lines(path):
    return [n for n, line in enumerate(path.read_text().split("\n"), 1) if " strided" in line]


@pytest.mark.smoke
def test_a_strided_access_is_at_its_python_line(run, rows):
    done = run(sys.executable, STRIDED)
    assert done.returncode == 0, done.stderr
    load, atomic = strided_lines(STRIDED)
    assert sorted(rows(UNCOALESCED)) == [
        (GATHER, str(STRIDED), load),
        ("tally(float32[::1])", str(STRIDED), atomic),
    ]
    assert rows(f"SELECT global_sectors FROM lines WHERE line = {load}") == [(4096,)]


def test_code_that_numba_inlines_keeps_its_file_and_line(run, rows):
    program, helpers = PROGRAMS / "numba_inlined.py", PROGRAMS / "numba_helpers.py"
    done = run(sys.executable, program)
    assert (done.returncode, done.stdout) == (0, "first 4.000000 0\n"), done.stderr
    assert rows("SELECT kind, file, line FROM findings ORDER BY file") == [
        ("uncoalesced", str(path), *strided_lines(path)) for path in (helpers, program)
    ]


def test_lambdas_and_generated_functions_compile_as_they_do_without_lines(run, rows):
    program = PROGRAMS / "numba_sourceless.py"
    done = run(sys.executable, program)
    assert done.returncode == 0, done.stderr
    places = sorted(place[1:] for place in rows(UNCOALESCED))
    assert places == [(str(program), line) for line in strided_lines(program)]


def test_arrays_are_named_by_the_lines_that_made_them(run, rows, tmp_path):
    (tmp_path / "app.py").write_text(
        "import numpy\n"
        "from numba import cuda\n"
        "@cuda.jit\n"
        "def add(a, b, c, d, e, f):\n"
        "    a[0] = b[0] + c[0] + d[0] + e[0] + f[0]\n"
        "a = cuda.device_array(1)\n"
        "b = cuda.to_device(numpy.ones(2), stream=cuda.default_stream())\n"
        "c = cuda.managed_array(3)\n"
        "d = cuda.mapped_array(4)\n"
        "add[1, 1](a, b, c, d, numpy.ones(5), numpy.ones(6))\n"
    )
    done = run(sys.executable, "app.py")
    assert done.returncode == 0, done.stderr
    places = [f"app.py:{line}" for line in (6, 7, 8, 9, 10, "10 #2")]
    assert rows("SELECT origin FROM traffic ORDER BY size") == [(place,) for place in places]


def test_memory_streams_events_and_the_kernels_of_numba_itself(run, rows):
    done = run(sys.executable, PROGRAMS / "numba_features.py")
    assert done.returncode == 0, done.stderr
    assert rows("SELECT count(DISTINCT stream) FROM launches WHERE kernel LIKE 'add(%'") == [(3,)]
    assert "<string>" not in done.stderr


@pytest.mark.parametrize(
    "chosen", [{}, {"NUMBA_CACHE_DIR": "app/chosen"}], ids=["beside", "chosen"]
)
def test_kernels_are_cached_but_not_in_the_real_cache(run, rows, tmp_path, chosen):
    (tmp_path / "app").mkdir()
    script = shutil.copy(STRIDED, tmp_path / "app")
    for hits in 0, 1:
        done = run(sys.executable, script, options=["--force"], env=os.environ | chosen)
        assert done.stdout == f"{hits} from the cache\n", done.stderr
    assert list((tmp_path / "app").iterdir()) == [Path(script)]
    assert (GATHER, script, strided_lines(STRIDED)[0]) in rows(UNCOALESCED)


def test_linked_code_under_pytest_and_its_workers(run, rows, tmp_path):
    tests = shutil.copy(PROGRAMS / "numba_linked.py", tmp_path)
    done = run(sys.executable, "-m", "pytest", "-n1", tests, timeout=500)
    assert (done.returncode, " 14 passed" in done.stdout) == (0, True), done.stdout + done.stderr
    places = {place[1:] for place in rows(f"{UNCOALESCED} AND kernel LIKE '%gather%'")}
    assert places == {(tests, *strided_lines(Path(tests))), (str(tmp_path / "fetch.cu"), 3)}
    assert "Leave out debug=True" in " ".join(done.stderr.split())


def test_an_overrun_of_one_element_is_caught(run, rows, tmp_path):
    (tmp_path / "app.py").write_text(
        "import numpy\n"
        "from numba import cuda\n"
        "@cuda.jit\n"
        "def fill(out):\n"
        "    out[cuda.grid(1)] = 1\n"
        "fill[1, 32](numpy.zeros(31, numpy.float32))\n"
    )
    done = run(sys.executable, "app.py")
    assert done.returncode == 1
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in done.stderr
    assert "from app.py:6 (124 bytes)" in done.stderr
    assert rows("SELECT file, line FROM findings WHERE kind = 'out_of_bounds'") == [
        (str(tmp_path / "app.py"), 5)
    ]


def test_a_probe_and_the_cycle_model(run, rows):
    done = run(sys.executable, STRIDED, options=["--probe", "memory-trace", "--simulate", "a100"])
    assert done.returncode == 0, done.stderr
    assert rows("SELECT count(*) FROM launches WHERE cycles > 0") == [(2,)]
    warps = 4096 // 32
    assert rows("SELECT count(*) FROM probe_records WHERE launch = 0") == [(2 * warps,)]


def test_numbas_own_simulator_is_named_as_the_reason_for_no_profile(run):
    simulated = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    done = run(sys.executable, "-c", "from numba import cuda", env=simulated)
    assert done.returncode == 0
    assert "NUMBA_ENABLE_CUDASIM is set" in done.stderr
    assert "LD_PRELOAD" not in done.stderr


def test_a_version_that_breaks_the_adapter_is_told_the_tested_ones(run, tmp_path):
    files = {
        "numba_cuda/__init__.py": "",
        "numba_cuda/numba/cuda/__init__.py": "from . import dispatcher",
        "numba_cuda/numba/cuda/dispatcher.py": "",
        "numba_cuda-9.1.dist-info/METADATA": "Name: numba-cuda\nVersion: 9.1\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = run(sys.executable, "-c", "from numba import cuda")
    assert done.returncode == 1
    assert "numba-cuda 9.1 could not be adapted" in done.stderr
    assert "tested with numba-cuda 0.30" in done.stderr
