from pathlib import Path

import pytest

from tests.probe.sass.harness import Run, kernel_of
from warplens import sass
from warplens.probe import loading


@pytest.fixture(scope="session")
def cubin(compile_cuda):
    built = compile_cuda(Path(__file__).with_name("stack.cu"), flags=["-cubin", "-arch=sm_90"])
    return sass.Cubin(built.read_bytes(), "stack")


@pytest.fixture
def run(cubin, write_probe):
    """A probe is a bundled one's name, a file, or the text of one."""

    def load(probe):
        if isinstance(probe, str | Path):
            return loading.load(str(write_probe(probe) if "\n" in str(probe) else probe))
        return probe

    def run(listing, *probes, registers=None, **options):
        return Run(kernel_of(cubin, listing), list(map(load, probes)), registers or {}, **options)

    return run
