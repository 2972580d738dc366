import re
import sys

import pytest

from tests.conftest import ROOT

pytestmark = pytest.mark.clients

EXAMPLE = ROOT / "examples" / "triton"


@pytest.mark.parametrize("columns", [700, 1024])  # rows that are aligned get vector stores
def test_the_probe_counts_what_pytorch_counts(columns, warplens_cli, tmp_path):
    script = (EXAMPLE / "softmax.py").read_text().replace("64, 700", f"64, {columns}")
    (tmp_path / "softmax.py").write_text(script)
    done = warplens_cli("run", "--probe", EXAMPLE / "tiny.py", "--", sys.executable, "softmax.py")
    assert done.returncode == 0, done.stderr
    sql = "SELECT sum(value) FROM probe_counters GROUP BY name ORDER BY name"
    counts = re.findall(r"\d+", warplens_cli("query", "softmax.warplens", sql).stdout)
    assert counts == [str(64 * columns), done.stdout.split()[0]]
