"""Programs and libraries that other people wrote for OpenCL, unmodified."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.clients.scripts import UNCOALESCED, place, unwrapped
from tests.conftest import ROOT
from warplens import cache

PROGRAMS = ROOT / "tests" / "programs" / "opencl"
ARRAYS, STRIDED, SGEMM = (
    PROGRAMS / f"{name}.py" for name in ("pyopencl_arrays", "pyopencl_strided", "clblast_sgemm")
)
PROFILED = """
import numpy, pyopencl, warplens
from pyopencl import array
values = array.zeros(pyopencl.CommandQueue(pyopencl.create_some_context()), 1024, numpy.float32)
with warplens.profile() as profile:
    values += 1
assert profile.counters["global_sectors"] == 2 * 1024 * 4 // 32 and not profile.findings
print("passed")
"""
TINYGRAD = """
import numpy, tinygrad
a = numpy.random.default_rng(0).integers(-4, 4, (64, 64)).astype(numpy.float32)
product = (tinygrad.Tensor(a) @ tinygrad.Tensor(a)).relu().sum(axis=1)
assert product.device == "CL" and (product.numpy() == numpy.maximum(a @ a, 0).sum(axis=1)).all()
print("passed")
"""


@pytest.fixture
def python(run, tmp_path):
    """PyOpenCL's cache is the test's own, and warplens keeps the one that it has."""
    caches = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "WARPLENS_CACHE": str(cache.folder())}

    def python(*arguments, **variables):
        environment = os.environ | caches | variables
        done = run(sys.executable, *arguments, options=["--force"], env=environment, timeout=500)
        assert (done.stdout, done.returncode) == ("passed\n", 0), done.stderr
        assert "Warning" not in done.stderr
        return unwrapped(done.stderr)

    return python


def test_clinfo_meets_no_error(run):
    done = run("clinfo")
    assert done.returncode == 0, done.stderr
    assert re.search(r"Number of platforms +1\n +Platform Name +warplens\n", done.stdout)
    assert re.search(r"work group size multiple.* 32\n", done.stdout)  # for which it builds
    assert not re.search(r"<.*error|invalid", done.stdout, re.IGNORECASE)
    assert "not supported" not in done.stderr


@pytest.mark.clients
class TestPyOpenCL:
    @pytest.mark.smoke
    def test_an_array_a_reduction_and_a_scan(self, python):
        said = python(ARRAYS, "basics")
        assert "bank conflict" not in said  # those of PyOpenCL's scan are a library's

    @pytest.mark.parametrize(
        "part",
        ["arrays", "elementwise", "reductions", "scans", "sorts", "random_numbers", "mathematics"],
    )
    def test_results_match_numpy_when_built_and_when_cached(self, part, python, rows, tmp_path):
        counts = "SELECT kernel, file, line, sum(warp_instructions) FROM lines GROUP BY ALL"
        python(ARRAYS, part)
        first, binaries = set(rows(counts)), sorted(tmp_path.glob("cache/pyopencl/*/*/binary"))
        python(ARRAYS, part)
        assert binaries and sorted(tmp_path.glob("cache/pyopencl/*/*/binary")) == binaries
        assert set(rows(counts)) == first and all(file and line for _, file, line, _ in first)

    def test_a_string_is_reported_at_its_python_line(self, python, rows):
        for _ in "built", "cached":
            python(STRIDED)
            assert set(rows(UNCOALESCED)) == {
                ("gather", *place(STRIDED, "// in a program")),
                ("pick", *place(STRIDED, "# in an operation")),
            }

    def test_a_fault_names_the_line_that_made_its_array(self, run):
        done = run(sys.executable, STRIDED, "overrun")
        lines = (place(STRIDED, mark)[1] for mark in ("// in a program", "# the input"))
        told = r"strided.py:{}: gather.* just after .* from pyopencl_strided.py:{} ".format(*lines)
        assert done.returncode == 1 and re.search(told, done.stderr), done.stderr
        assert "OUT_OF_RESOURCES" in done.stderr

    def test_a_profile_has_just_its_own_launches(self, python):
        python("-c", PROFILED)

    def test_a_source_that_is_read_from_a_file_is_reported_there(self, python, rows, tmp_path):
        kernels = tmp_path / "kernels.cl"
        kernels.write_text("kernel void k(global int* a) {\n  a[32 * get_global_id(0)] = 1;\n}\n")
        (tmp_path / "app.py").write_text(
            "import pyopencl as cl\n"
            "queue = cl.CommandQueue(context := cl.create_some_context())\n"
            "program = cl.Program(context, open('kernels.cl').read()).build()\n"
            "program.k(queue, (1024,), None, buffer := cl.Buffer(context, 0, 1 << 17)).wait()\n"
            "print('passed')\n"
        )
        python("app.py")
        assert rows(UNCOALESCED) == [("k", str(kernels), 2)]


@pytest.mark.clients
@pytest.mark.parametrize(
    ("shape", "kernel"),
    [pytest.param("70x50x33", "XgemmDirectTN", marks=pytest.mark.smoke), ("900x1000x950", "Xgemm")],
)
def test_clblasts_sgemm_matches_numpy_and_is_counted_by_line(shape, kernel, python, rows):
    python(SGEMM, shape)
    (file, line), *_ = rows(
        f"SELECT file, line FROM lines WHERE kernel = '{kernel}' ORDER BY thread_instructions DESC"
    )
    assert "MultiplyAdd" in Path(file).read_text().split("\n")[line - 1]
    assert rows("FROM lines WHERE line IS NULL AND global_requests + shared_requests > 0") == []


@pytest.mark.clients
def test_tinygrads_opencl_back_end(python, rows):
    python("-c", TINYGRAD, DEV="CL")
    assert rows("SELECT count(*) > 0 FROM lines WHERE global_sectors > 0 AND line > 0") == [(True,)]
