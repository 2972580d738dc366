"""Turns objects into an executable."""

import dataclasses
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from warplens import ptx
from warplens.architectures import Architecture
from warplens.host.opencl.compiler import (
    directives,
    images,
    preparation,
    signatures,
    symbols,
    toolchain,
    workarounds,
)
from warplens.host.opencl.compiler.binary import Binary, Stage
from warplens.host.opencl.compiler.errors import BuildFailure
from warplens.host.opencl.compiler.lines import Lines
from warplens.host.opencl.compiler.sources import for_reading

_FLAGS = ["-x", "ir", "-gline-directives-only", "-fno-dwarf-directory-asm"]
_AS_IT_IS = ["-O2", "-Xclang", "-disable-llvm-passes"]
_AS_FOR_A_GPU = [
    *("-O2", "-fno-vectorize", "-fno-slp-vectorize"),  # the back end still joins accesses
    *("-mllvm", "-unroll-threshold-default=300"),  # as at -O3, which moves loads to callers' lines
    *("-mllvm", "-inline-threshold=2000"),  # functions of a few thousand instructions
    "-mcmodel=large",  # or else a table of pointers becomes one of offsets, in the wrong space
]
_DEFINED_TWICE = re.compile(r"Linking globals named '(.*)': symbol multiply defined")


def generate(library: Binary, architecture: Architecture) -> Binary:
    try:
        return _generate(library, architecture)
    except (BuildFailure, ptx.PtxError) as failure:
        raise BuildFailure(library.log + for_reading(str(failure))) from None


def _generate(library: Binary, architecture: Architecture) -> Binary:
    lines = Lines()
    flags = [*toolchain.find().flags(architecture), *_FLAGS]
    code = _joined([preparation.for_linking(each) for each in library.objects], flags)
    code = lines.tag(preparation.for_optimising(images.removed(code)))
    level = _AS_FOR_A_GPU if library.optimises else ["-O0"]
    code = lines.number(_clang([*flags, *level, "-S", "-emit-llvm"], code))
    symbols.check(code, lines.chains)
    text = _clang([*flags, *_AS_IT_IS, "-S"], symbols.for_ptx(workarounds.applied(code)))
    text = directives.with_positions(text, lines.chains)
    module = ptx.Module(text, library.name)
    described = signatures.described(code)
    kernels = {name: signatures.entry(name, about, module) for name, about in described.items()}
    return dataclasses.replace(
        library,
        stage=Stage.EXECUTABLE,
        ptx=directives.with_bounds(text, kernels, library.most_registers),
        kernels=kernels,
        log=library.log + for_reading(images.warnings(described, lines.chains)),
        objects=(),
    )


def _clang(flags: list[str], code: str) -> str:
    return toolchain.find().run(flags, code.encode())[0].decode(errors="replace")


def _joined(objects: Sequence[str], flags: list[str]) -> str:
    if len(objects) == 1:
        return objects[0]
    flags = [*flags, *_AS_IT_IS, "-emit-llvm"]
    with tempfile.TemporaryDirectory(prefix="warplens-") as scratch:
        others = []
        for index, code in enumerate(objects[1:]):
            _clang([*flags, "-c", "-o", bitcode := str(Path(scratch, f"{index}.bc"))], code)
            others += ["-Xclang", "-mlink-bitcode-file", "-Xclang", bitcode]
        try:
            return _clang([*flags, *others, "-S"], objects[0])
        except BuildFailure as failure:
            if twice := _DEFINED_TWICE.search(str(failure)):
                raise BuildFailure(f"error: '{twice[1]}' is defined more than once\n") from None
            raise
