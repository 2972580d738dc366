"""Rewrites cubins, and has NVIDIA's programs read them."""

import subprocess
from pathlib import Path

from warplens import sass, toolkit
from warplens.probe import loading
from warplens.probe import sass as probing
from warplens.probe.sass.offline import instrument_all

HERE = Path(__file__).parent
MEDDLER = HERE / "meddler.py"
HOPPER = HERE.parent / "passthrough" / "programs" / "gpu_only.cu"
CUBIN = "-cubin", "-arch=sm_90"


def shapes(compile_cuda, *flags):
    return compile_cuda(HERE / "shapes.cu", flags=[*CUBIN, "--jump-table-density=0", *flags])


def read(file):
    return sass.Cubin(file.read_bytes(), file.name)


def instrumented(cubin, *probes):
    """The cubin, which has passed the checker, and what was said about it."""
    routines, said = sass.disassemble(cubin), []
    kernels = [probing.Kernel(cubin, name, routines) for name in cubin.kernels]
    loaded = [loading.load(str(probe)) for probe in probes]
    return instrument_all(kernels, routines, loaded, said.append, lambda step: None), said


def output_of(program, *arguments):
    """It has to succeed with no warning."""
    path = {"PATH": str(toolkit.find("nvdisasm").parent)}
    command = [toolkit.find(program), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=path, timeout=500)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
