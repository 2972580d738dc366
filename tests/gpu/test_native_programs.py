"""The programs that test the CPU device are right: they pass on a GPU."""

import shutil
import subprocess

import pytest

from tests.programs.device.catalogue import PROGRAMS

pytestmark = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU")


@pytest.mark.parametrize("program", PROGRAMS, ids=str)
def test_program_passes(program, compile_cuda):
    executable = program.build(compile_cuda)
    program.assert_passed(subprocess.run([executable], capture_output=True, text=True, timeout=60))
