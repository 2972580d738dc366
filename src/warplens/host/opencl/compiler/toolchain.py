"""Finds clang and libclc, and runs clang."""

import functools
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from warplens.architectures import Architecture
from warplens.host.opencl.compiler.errors import BuildFailure, NoCompiler

_CLANG = "clang-19"  # the IR is edited as text, whose form changes between releases
_LIBCLC = "nvptx64--nvidiacl.bc"
_LIBCLC_FOLDERS = ("lib/clc", "lib64/clc", "share/clc")
_REMEDY = "On Debian or Ubuntu: apt install clang-19 libclc-19."
_NEWEST_TARGET = 90  # ptxas takes its PTX for later GPUs
_CLANGS_VARIABLE = re.compile(r"CPATH|\w+_INCLUDE_PATH|CCC_\w+|CC_PRINT_\w+")
_CRASH = re.compile(r"^(?:Stack dump:|fatal error: error in backend|LLVM ERROR)", re.MULTILINE)
_CAUSE = re.compile(
    r"^(?:fatal error: error in backend|LLVM ERROR): (.*?)(?:: 0x.*)?$", re.MULTILINE
)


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
        files = [(path.resolve(), path.stat()) for path in (self.clang, self.libclc)]
        return " ".join(f"{path}:{found.st_size}:{found.st_mtime_ns}" for path, found in files)

    def run(
        self, flags: Sequence[str], text: bytes, folder: Path | None = None
    ) -> tuple[bytes, str]:
        """What clang makes of `text`, and its messages."""
        command = [str(self.clang), "-fno-crash-diagnostics", "-o", "-", *flags, "-"]
        environment = {k: v for k, v in os.environ.items() if not _CLANGS_VARIABLE.fullmatch(k)}
        try:
            done = subprocess.run(
                command,
                input=text,
                capture_output=True,
                cwd=folder,
                env=environment | {"LLVM_DISABLE_SYMBOLIZATION": "1"},
            )
        except OSError as error:
            raise BuildFailure(f"error: cannot run {self.clang}: {error.strerror}\n") from None
        log = done.stderr.decode(errors="replace")
        if done.returncode < 0 or (done.returncode and _CRASH.search(log)):
            raise BuildFailure(_crash_report(done.returncode, log))
        if done.returncode:
            raise BuildFailure(log)
        return done.stdout, log


@functools.cache
def find() -> Toolchain:
    if (found := shutil.which(_CLANG)) is None:
        raise NoCompiler(f"OpenCL C needs {_CLANG}, which is not on PATH. {_REMEDY}")
    clang = Path(found).absolute()
    for prefix in clang.resolve().parent.parent, clang.parent.parent, Path("/usr"):
        for folder in _LIBCLC_FOLDERS:
            if (libclc := prefix / folder / _LIBCLC).is_file():
                return Toolchain(clang, libclc)
    raise NoCompiler(f"OpenCL C needs libclc's {_LIBCLC}, which is not installed. {_REMEDY}")


def _crash_report(status: int, log: str) -> str:
    """With what LLVM was doing, and without its own stack."""
    cause = found[1] if (found := _CAUSE.search(log)) else status < 0 and signal.strsignal(-status)
    steps = re.findall(r"^[1-9]\d*\.\t(.*)", log, re.MULTILINE)
    lines = [f"error: {_CLANG} crashed on this program" + (f": {cause}" if cause else "")]
    return "".join(f"{line}\n" for line in lines + [f"note: {step}" for step in steps])
