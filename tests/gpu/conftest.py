"""These tests need a GPU, or WARPLENS_REHEARSE=1, with which the CPU device stands in for one.

A driver-API program is then nested, and takes the same way through warplens as on a GPU. A
runtime-API program cannot be, so it runs on the CPU device, which still tries the test itself.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import warplens
from tests.conftest import ROOT, WARPLENS
from warplens.errors import WarplensError

PROGRAMS = Path(__file__).with_name("programs")
IS_REHEARSAL = bool(os.environ.get("WARPLENS_REHEARSE"))

needs_hardware = pytest.mark.skipif(IS_REHEARSAL, reason="the CPU device cannot stand in for this")


@pytest.fixture(scope="session")
def capability():
    if IS_REHEARSAL:
        return 90
    from warplens.host.gpu import machine

    try:
        return machine.find().capability
    except WarplensError as error:
        pytest.skip(f"needs a GPU: {error}")


@pytest.fixture(scope="session")
def build(capability, compile_cuda):
    """With the GPU's machine code and its PTX."""
    return lambda *sources, flags=(): compile_cuda(
        *sources, flags=[f"-arch=sm_{capability}", *flags]
    )


@pytest.fixture(scope="session")
def launcher(build):
    """The command that launches these kernels of a source."""

    def launcher(source, *names):
        fatbin = build(source, flags=["-fatbin"])
        return sys.executable, "-m", "tests.gpu.programs.launch", fatbin, *names

    return launcher


class Runs:
    """Ways to run a program in a folder. Each checks that it succeeded."""

    def __init__(self, folder, capability, patience_s=150):
        self._patience_s = patience_s
        self.folder, self._cpu = folder, ("--arch", f"sm_{capability}")

    def on_gpu(self, *command, options=(), is_nestable=True):
        """Records the trace `gpu`."""
        profiler = WARPLENS, "run", "--force", "-o", "gpu", *options
        if IS_REHEARSAL and not is_nestable:
            return self._run(*profiler, *self._cpu, "--", *command)
        return self.unprofiled(*profiler, "--device", "gpu", "--", *command)

    def on_cpu(self, *command, trace="cpu"):
        return self._run(WARPLENS, "run", "--force", "-o", trace, *self._cpu, "--", *command)

    def unprofiled(self, *command):
        return self.on_cpu(*command, trace="driver") if IS_REHEARSAL else self._run(*command)

    def rows(self, sql, trace="gpu"):
        with warplens.open_trace(self.folder / trace) as opened:
            return [tuple(row.values()) for row in opened.query(sql)]

    def _run(self, *command):
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": path},
            capture_output=True,
            text=True,
            timeout=600 if IS_REHEARSAL else self._patience_s,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done


@pytest.fixture
def runs(tmp_path, capability):
    return Runs(tmp_path, capability)
