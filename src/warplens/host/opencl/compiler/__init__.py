"""Turns OpenCL C into PTX, with clang and libclc."""

from warplens.host.opencl.compiler.binary import Argument, Binary, Entry, Stage
from warplens.host.opencl.compiler.building import (
    build,
    check_options,
    compile_object,
    is_available,
    link,
    version,
)
from warplens.host.opencl.compiler.encoding import decode, encode
from warplens.host.opencl.compiler.errors import (
    BuildFailure,
    InvalidBinary,
    InvalidOptions,
    NoCompiler,
)
from warplens.host.opencl.compiler.sources import Source

__all__ = [
    "Argument",
    "Binary",
    "BuildFailure",
    "Entry",
    "InvalidBinary",
    "InvalidOptions",
    "NoCompiler",
    "Source",
    "Stage",
    "build",
    "check_options",
    "compile_object",
    "decode",
    "encode",
    "is_available",
    "link",
    "version",
]
