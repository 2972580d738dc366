"""Finds clang and libclc, and runs clang."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from warplens.architectures import Architecture
from warplens.host.opencl.compiler.errors import BuildFailure, NoCompiler

REMEDY = "On Debian or Ubuntu: apt install clang-19 libclc-19."
_RELEASES = (19,)
_LIBCLC = "nvptx64--nvidiacl.bc"
_LIBCLC_FOLDERS = ("lib/clc", "lib64/clc", "share/clc")
_NEWEST_TARGET = 90  # ptxas takes its PTX for later ones
# Variables through which the environment would change what clang makes.
_FOREIGN = re.compile(r"CPATH|\w+_INCLUDE_PATH|CCC_\w+|CC_PRINT_\w+")


@dataclass(frozen=True, slots=True)
class Toolchain:
    clang: Path
    libclc: Path

    def flags(self, architecture: Architecture) -> list[str]:
        """Those that choose the target. Only this triple gives arguments their address spaces."""
        return [
            "--target=nvptx64-nvidia-nvcl",
            f"-march=sm_{min(architecture.number, _NEWEST_TARGET)}",
            "--cuda-feature=+ptx78",
            "-Wno-linker-warnings",
        ]

    @property
    def identity(self) -> str:
        """Changes when either file is replaced."""
        files = [(path, path.stat()) for path in (self.clang, self.libclc)]
        return " ".join(f"{path}:{found.st_size}:{found.st_mtime_ns}" for path, found in files)

    def run(
        self, flags: Sequence[str], text: bytes, folder: Path | None = None
    ) -> tuple[bytes, str]:
        """What clang makes of `text`, and its messages."""
        command = [str(self.clang), "-fno-crash-diagnostics", *flags, "-o", "-", "-"]
        environment = {
            key: value for key, value in os.environ.items() if not _FOREIGN.fullmatch(key)
        }
        environment["LLVM_DISABLE_SYMBOLIZATION"] = "1"
        try:
            done = subprocess.run(
                command, input=text, capture_output=True, cwd=folder, env=environment
            )
        except OSError as error:
            raise BuildFailure(f"error: cannot run {self.clang}: {error.strerror}\n") from None
        log = done.stderr.decode(errors="replace")
        if done.returncode:
            raise BuildFailure(log)
        return done.stdout, log


@functools.cache
def find() -> Toolchain:
    clang = next(filter(None, (shutil.which(f"clang-{each}") for each in _RELEASES)), None)
    if clang is None:
        raise NoCompiler(f"OpenCL C needs clang-19, which is not on PATH. {REMEDY}")
    prefixes = Path(clang).resolve().parent.parent, Path(clang).parent.parent, Path("/usr")
    for prefix in prefixes:
        for folder in _LIBCLC_FOLDERS:
            if (libclc := prefix / folder / _LIBCLC).is_file():
                return Toolchain(Path(clang), libclc)
    raise NoCompiler(f"OpenCL C needs libclc's {_LIBCLC}, which is not installed. {REMEDY}")
