from pathlib import Path

import pytest

from warplens.ptx import Module

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def compiled(compile_cuda):
    """The module that nvcc makes of a file in programs/."""

    def compiled(name, *flags):
        path = compile_cuda(PROGRAMS / name, flags=["-ptx", "-arch=sm_80", "-w", *flags])
        return Module(path.read_text(), name)

    return compiled
