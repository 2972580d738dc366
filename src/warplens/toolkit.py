"""NVIDIA's compiler tools, wherever they are installed."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from warplens import cache
from warplens.errors import WarplensError

_SYSTEM_TOOLKIT = Path("/usr/local/cuda")


def find(tool: str) -> Path | None:
    """The path of `nvcc`, `ptxas`, `cuobjdump` or another of the toolkit's programs."""
    if found := shutil.which(tool):
        return Path(found)
    for folder in _folders():
        if found := shutil.which(tool, path=folder):
            return Path(found)
    return None


def nvcc_command() -> list[str]:
    """The start of a command that compiles CUDA into a program that runs as it is."""
    nvcc = find("nvcc")
    if nvcc is None:
        raise WarplensError(
            "nvcc was not found. Put the CUDA toolkit's bin folder on PATH, set CUDA_HOME, "
            "or install the compiler with: pip install 'warplens[nvcc]'"
        )
    # NVIDIA's wheels keep the runtime where the loader does not look, under its soname alone.
    libraries = _home_of(nvcc).parent / "lib"
    runtime = min(libraries.glob("libcudart.so.*"), default=None)
    if runtime is None:
        return [str(nvcc)]
    command = [str(nvcc), f"-L{libraries}", f"-Xlinker=-rpath={libraries}"]
    if not (libraries / "libcudart.so").exists():
        command.append(f"-L{_folder_with_link_to(runtime)}")
    return command


def _folders() -> Iterator[Path]:
    if nvcc := shutil.which("nvcc"):
        yield _home_of(Path(nvcc))
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if home := os.environ.get(variable):
            yield Path(home, "bin")
    yield _SYSTEM_TOOLKIT / "bin"
    for entry in filter(None, sys.path):
        yield from sorted(Path(entry).glob("nvidia/cu*/bin"), reverse=True)


@functools.cache
def _home_of(nvcc: Path) -> Path:
    """The folder of the real nvcc, which may hide behind a link or a wrapper script."""
    folder = nvcc.resolve().parent
    if (folder / "nvcc.profile").exists():
        return folder
    with contextlib.suppress(OSError):
        plan = subprocess.run(
            [nvcc, "--dryrun", "-E", "-x", "cu", os.devnull],
            capture_output=True,
            text=True,
            errors="replace",
        )
        if here := re.search(r"^#\$ _HERE_=(.+)$", plan.stderr, re.MULTILINE):
            return Path(here[1])
    return folder


def _folder_with_link_to(runtime: Path) -> Path:
    folder = cache.folder("links", hashlib.sha256(os.fsencode(runtime)).hexdigest()[:16])
    # Only `-cudart shared` needs the link, and the linker says so if it is missing.
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "libcudart.so").symlink_to(runtime)
    return folder
