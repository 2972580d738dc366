import fcntl
import hashlib
import shutil
import subprocess

import pytest

from tests.conftest import ROOT
from tests.host.conftest import rows, run  # noqa: F401

SCENARIOS = ROOT / "tests" / "programs" / "opencl" / "api"
_COMPILERS = {".c": ["cc"], ".cpp": ["c++", "-std=c++17", "-pthread", "-Wno-ignored-attributes"]}


@pytest.fixture(scope="session")
def compile_host():
    """Link a source with the system's loader. It is kept under build/ until its inputs change."""

    def compile_host(source):
        command = [*_COMPILERS[source.suffix], "-g", str(source), "-lOpenCL"]
        digest = hashlib.sha256(repr(command).encode())
        for file in source, *sorted(source.parent.glob("*.h")):
            digest.update(file.read_bytes())
        output = ROOT / "build" / "programs" / digest.hexdigest()[:16] / source.stem
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not output.exists():
                subprocess.run([*command, "-o", draft := output.with_suffix(".draft")], check=True)
                draft.replace(output)
        return output

    return compile_host


@pytest.fixture
def scenarios(compile_host, run, tmp_path):  # noqa: F811
    """Run a program of scenarios beside its kernels, and return what warplens said."""

    def scenarios(program, *names, status=0, options=()):
        for kernels in SCENARIOS.glob(f"{program}.cl"):
            shutil.copy(kernels, tmp_path)
        done = run(compile_host(SCENARIOS / f"{program}.cpp"), *names, options=options)
        assert (done.stdout, done.returncode) == ("passed\n", status), done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return " ".join(done.stderr.split())

    return scenarios
