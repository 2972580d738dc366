"""Builds and runs OpenCL C with no OpenCL API between."""

from pathlib import Path

import numpy as np

import warplens
from warplens import architectures, ptx
from warplens.host.opencl import compiler

SM_80 = architectures.lookup("sm_80")


def source(text, folder="/nonexistent", **rest):
    return compiler.Source(text if isinstance(text, bytes) else text.encode(), Path(folder), **rest)


def build(text, options="", **where):
    return compiler.build(source(text, **where), options, SM_80)


def compile_object(text, options="", **where):
    return compiler.compile_object(source(text, **where), options, SM_80)


def run(binary, *arguments, name="k", threads=1):
    kernel = warplens.load_ptx(binary.ptx)[binary.kernels[name].symbol]
    return kernel.launch(1, threads, *arguments)


def results(binary, count=1, dtype=np.int32, **how):
    """Of a kernel whose only argument is its output."""
    run(binary, output := np.zeros(count, dtype), **how)
    return output.tolist()


def instructions(binary, start=""):
    """Those whose opcodes start so."""
    functions = ptx.Module(binary.ptx).functions.values()
    body = [each for f in functions for each in f.body if isinstance(each, ptx.Instruction)]
    return [each for each in body if each.opcode.startswith(start)]


def places(binary, start):
    """The files and lines to which those instructions are charged."""
    found = (ptx.user_position(each.positions) for each in instructions(binary, start))
    return {(Path(file), line) for file, line, _ in found}


def lines(binary, start):
    return {line for _, line in places(binary, start)}
