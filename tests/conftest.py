"""Fixtures for tests that compile CUDA programs and run the command line."""

import fcntl
import hashlib
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent
WARPLENS = Path(sys.executable).with_name("warplens")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# A shell's background jobs ignore Ctrl-C, and so would every command that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

reads_clocks = pytest.mark.flaky(reruns=2, only_rerun="AssertionError")
"""For tests of work that is measured. A virtual machine's pauses count as CPU time, or as time
off the CPU, so one run can miss; a wrong graph would miss every time."""


@pytest.fixture(scope="session")
def shared_data():
    """Reference output of other tools, which is kept beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def compile_cuda():
    """Compile with `nvcc -lineinfo`. Outputs are kept under build/ until their inputs change."""
    from warplens import toolkit

    def compile_cuda(*sources, flags=()):
        sources = [Path(source).resolve() for source in sources]
        command = [*toolkit.nvcc_command(), "-lineinfo", *map(str, [*sources, *flags])]
        headers = sorted(header for s in sources for header in s.parent.glob("*.*h"))
        digest = hashlib.sha256(repr(command).encode())
        for file in sources + headers:
            digest.update(file.read_bytes())
        output = ROOT / "build" / "programs" / digest.hexdigest()[:16] / sources[0].stem
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not output.exists():
                draft = output.with_suffix(".draft")
                subprocess.run([*command, "-o", draft], check=True)
                draft.replace(output)
            output.touch()  # a checkout makes sources newer without changing them
        return output

    return compile_cuda


@pytest.fixture
def warplens_cli(tmp_path):
    """Run the installed command in the test's own folder."""

    def warplens_cli(*arguments, **options):
        command = [WARPLENS, *map(str, arguments)]
        options = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 300} | options
        return subprocess.run(command, check=False, **options)

    return warplens_cli
