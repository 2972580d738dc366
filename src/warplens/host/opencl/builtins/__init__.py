"""OpenCL C's built-in functions: libclc, with a supplement for what it lacks or gets wrong.

The supplement is the OpenCL C in this folder. It is compiled once, and linked ahead of libclc, so
its definitions win. It has no line information, so its work is charged to the line that calls it.
"""

from __future__ import annotations

import atexit
import functools
import hashlib
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from warplens import cache

if TYPE_CHECKING:
    from warplens.architectures import Architecture
    from warplens.host.opencl.compiler.toolchain import Toolchain

__all__ = ["EXTENSIONS", "flags", "version"]

EXTENSIONS = (
    "cl_khr_byte_addressable_store",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
)

_HERE = Path(__file__).parent
_MODULES = ("supplement", "originals")
_OFFER = ",+".join(["-cl-ext=-all", *EXTENSIONS])


def flags(toolchain: Toolchain, architecture: Architecture) -> list[str]:
    """What clang needs to give a program the built-ins, and the macros of `EXTENSIONS`."""
    target = tuple(toolchain.flags(architecture))
    libraries = [*(_bitcode(name, toolchain, target) for name in _MODULES), toolchain.libclc]
    words = [_OFFER, *(word for path in libraries for word in ("-mlink-builtin-bitcode", path))]
    return [flag for word in words for flag in ("-Xclang", str(word))]


@functools.cache
def version() -> str:
    sources = sorted(path for path in _HERE.iterdir() if path.suffix in (".cl", ".h", ".py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def _bitcode(name: str, toolchain: Toolchain, target: tuple[str, ...]) -> Path:
    key = hashlib.sha256(repr((version(), toolchain.identity, target)).encode()).hexdigest()
    path = cache.folder("opencl", "builtins", f"{name}.{key[:32]}.bc").absolute()
    if not path.exists():
        cache.store(path, _compile(name, toolchain, target))
    return path if path.exists() else _temporary(_compile(name, toolchain, target))


@functools.cache
def _compile(name: str, toolchain: Toolchain, target: tuple[str, ...]) -> bytes:
    # Each program optimises the few functions that it uses, which is less work than all of them.
    unoptimised = ["-O2", "-Xclang", "-disable-llvm-passes"]
    options = ["-x", "cl", "-cl-std=CL1.2", "-Xclang", _OFFER, *unoptimised, "-emit-llvm", "-c"]
    bitcode, _ = toolchain.run([*target, *options], f'#include "{name}.cl"'.encode(), _HERE)
    return bitcode


@functools.cache
def _temporary(bitcode: bytes) -> Path:
    """A file that lasts as long as this process, for when the cache cannot be written."""
    path = Path(tempfile.mkdtemp(prefix="warplens-"), "builtins.bc")
    atexit.register(shutil.rmtree, path.parent, ignore_errors=True)
    path.write_bytes(bitcode)
    return path
