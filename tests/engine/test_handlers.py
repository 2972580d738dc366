import os
import subprocess
import sys

from tests.engine.kernels import source

SCRIPT = """
import sys, numpy, warplens
out = numpy.zeros(32, "u4")
warplens.load_ptx(sys.argv[1])["k"].launch(1, 32, out, None)
print(out.sum(), "llvmlite.binding" in sys.modules)
"""


def run_with_cache(folder):
    text = source("mul.lo.u32 %r1, %t, %t; st.global.u32 [%mine], %r1;")
    environment = os.environ | {"WARPLENS_CACHE": str(folder), "WARPLENS_JIT": "auto"}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, text], env=environment)
    total, compiled = output.split()
    assert int(total) == sum(t * t for t in range(32))
    return compiled == b"True"


def test_handlers_are_compiled_once_and_again_if_damaged(tmp_path):
    assert run_with_cache(tmp_path)
    assert not run_with_cache(tmp_path)
    for entry in tmp_path.glob("handlers/*/*"):
        entry.write_bytes(entry.read_bytes()[:-3])
    assert run_with_cache(tmp_path)


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    assert run_with_cache(tmp_path / "file")
