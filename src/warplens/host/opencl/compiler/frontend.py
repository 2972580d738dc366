"""Turns a source into an object: LLVM IR that is not yet optimised, with its built-ins."""

import contextlib
import os
import re
import tempfile
from pathlib import Path

from warplens.architectures import Architecture
from warplens.host.opencl import builtins
from warplens.host.opencl.compiler import toolchain
from warplens.host.opencl.compiler.binary import Binary, Stage
from warplens.host.opencl.compiler.errors import BuildFailure
from warplens.host.opencl.compiler.options import Options
from warplens.host.opencl.compiler.sources import Unit, for_reading
from warplens.host.opencl.compiler.text import as_bytes, read

_FLAGS = [
    *("-x", "cl", "-S", "-emit-llvm", "-gline-directives-only", "-cl-kernel-arg-info"),
    *("-O2", "-Xclang", "-disable-llvm-passes"),  # at -O0 it drops the body of an `inline`
    *("-nostdlibinc", "-D__OPENCL_VERSION__=120", "-U__CUDA_ARCH__"),
    "-Wno-unknown-warning-option",
    "-fasm",  # programs for NVIDIA's driver spell inline PTX `asm`
]
_LENIENCE = ["-Wno-error=int-conversion", "-Wno-error=implicit-int"]
"""Drivers' compilers only warn of these."""
_INLINE_KERNEL = re.compile(r"inline\s+(?:\w+\s+)?_*kernel\b|kernel\s+(?:\w+\s+)?_*inline")


def translate(unit: Unit, options: Options, architecture: Architecture) -> tuple[Binary, set[Path]]:
    """The object, and the files that would change it by changing or by appearing."""
    tools = toolchain.find()
    folders = [unit.folder, *(unit.folder / each for each in options.folders)]
    flags = [*tools.flags(architecture), *builtins.flags(tools, architecture), *_FLAGS]
    flags += [f"-cl-std={options.standard}", f"-fdebug-compilation-dir={unit.folder}"]
    flags += options.flags if "-Werror" in options.flags else _LENIENCE + options.flags
    if _INLINE_KERNEL.search(unit.text):  # which C leaves out unless it is called
        flags.append("-femit-all-decls")
    with tempfile.TemporaryDirectory(prefix="warplens-") as scratch:
        embedded = _embed(unit.headers, Path(scratch, "headers"))
        listing = Path(scratch, "included")
        flags += [f"-I{each}" for each in (embedded, *folders)]
        flags += ["-Xclang", "-header-include-file", "-Xclang", str(listing)]
        try:
            code, log = tools.run(flags, as_bytes(unit.text), embedded)
        except BuildFailure as failure:
            raise BuildFailure(options.warnings + for_reading(str(failure))) from None
        included = [path for path in _listed(listing) if not path.is_relative_to(scratch)]
    texts = {os.path.normpath(path): read(path) or "" for path in included}
    log = options.warnings + for_reading(log)
    made = Binary(
        Stage.OBJECT,
        unit.name,
        ptx="",
        kernels={},
        log=log,
        objects=(code.decode(),),
        texts=texts | unit.texts,
        optimises=options.optimises,
        most_registers=options.most_registers,
    )
    return made, _rivals(included, folders)


def _embed(headers: dict[str, str], root: Path) -> Path:
    """Write the headers, and return the folder that their names start from."""
    climb = max((Path(name).parts.count("..") for name in headers), default=0)
    start = root.joinpath(*["_"] * climb)
    start.mkdir(parents=True)
    for name, text in headers.items():
        path = start / name.lstrip("/")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(as_bytes(text))
        except (OSError, ValueError):
            raise BuildFailure(f"error: a header cannot be called {name!r}\n") from None
    return start


def _listed(listing: Path) -> list[Path]:
    """Embedded headers may be named relative to their folder, and no others are."""
    lines = os.fsdecode(listing.read_bytes()).split("\n")
    paths = (Path(re.sub(r"\\(.)", r"\1", line)) for line in dict.fromkeys(lines))
    return [path for path in paths if path.is_absolute()]


def _rivals(included: list[Path], folders: list[Path]) -> set[Path]:
    """The headers, and each place where another of the same name could be found first."""
    found = set(included)
    searched = {*folders, *(path.parent for path in found)}
    for path in included:
        for home in searched:
            with contextlib.suppress(ValueError):
                name = path.relative_to(home)
                found.update(folder / name for folder in searched)
    return found
