"""What is committed installs into a clean environment, and works away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

URL = f"git+{ROOT.as_uri()}"

PROGRAM = """
#include <cstdio>
__global__ void spread(int* out) { out[32 * threadIdx.x] = threadIdx.x; }
int main() {
  int *out, last;
  cudaMalloc(&out, 4096);
  spread<<<1, 32>>>(out);
  cudaMemcpy(&last, out + 32 * 31, sizeof last, cudaMemcpyDeviceToHost);
  printf("%d\\n", last);
}
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_and_a_cuda_program_run(source, tmp_path):
    ours = str(Path(sys.executable).parent)
    path = os.pathsep.join(each for each in os.get_exec_path() if each != ours)
    environment = os.environ | {"PATH": path, "PYTHONPATH": "", "WARPLENS_CACHE": "cache"}

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    run(sys.executable, "-m", "venv", "clean")
    pip, warplens = (tmp_path / "clean" / "bin" / name for name in ("pip", "warplens"))
    if source == "wheel":
        run(pip, "wheel", "--quiet", "--no-deps", URL)
        (wheel,) = tmp_path.glob("*.whl")
    run(pip, "install", "--quiet", wheel if source == "wheel" else URL)
    assert "bank conflict" in run(warplens, "demo")
    run(warplens, "report", "demo.warplens", "--html", "demo.html")
    assert "transpose" in (tmp_path / "demo.html").read_text()

    run(pip, "install", "--quiet", "warplens[nvcc]")  # the extra of the one that is there
    (tmp_path / "app.cu").write_text(PROGRAM)
    assert run(warplens, "run", "app.cu") == "31\n"
    sql = "SELECT global_sectors, ideal_sectors FROM launches"
    rows = json.loads(run(warplens, "query", "app.warplens", sql, "--format", "json"))
    assert rows == [{"global_sectors": 32, "ideal_sectors": 4}]
