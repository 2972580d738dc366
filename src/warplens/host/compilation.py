"""Turns a `.cu` file into a program, once for each state of it and its headers."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from warplens import cache, toolkit
from warplens.architectures import Architecture
from warplens.errors import WarplensError

_OLDEST_TARGET = 75  # CUDA 13 compiles for nothing older
_SETTINGS = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "LIBRARY_PATH")


def build(
    source: Path, architecture: Architecture, scratch: Path, say: Callable[[str], None]
) -> Path:
    """The compiled program, which lies in the cache or else in `scratch`."""
    if not source.is_file():
        raise WarplensError(f"{source} was not found. Check its name.")
    target = f"-arch=sm_{max(architecture.number, _OLDEST_TARGET)}"
    command = [*toolkit.nvcc_command(), "-lineinfo", target, "-x", "cu", str(source.resolve())]
    settings = [os.environ.get(name) for name in _SETTINGS]
    folder = cache.folder("programs", _digest(ascii([command, settings]).encode()))
    with contextlib.suppress(OSError):
        if (kept := _place(folder, (folder / "inputs").read_bytes(), source)).exists():
            return kept

    say(f"compiling {source}")
    program, rule = scratch / "program", scratch / "rule"
    compiler = subprocess.run(
        [*command, "-o", program, "-MD", "-MF", rule],
        stdin=subprocess.DEVNULL,
        stdout=sys.__stderr__,
    )
    if compiler.returncode:
        raise WarplensError(
            f"nvcc could not compile {source}. If it needs flags or other files, put them in "
            "NVCC_APPEND_FLAGS, or build it yourself with -lineinfo and run the program."
        )
    with contextlib.suppress(OSError):  # a full or read-only cache only costs time
        inputs = rule.read_bytes().partition(b" : ")[2]
        kept = _place(folder, inputs, source)
        cache.store(folder / "inputs", inputs)
        for stale in folder.glob("*/"):
            if stale != kept.parent:
                shutil.rmtree(stale)
        kept.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as drafts:
            return Path(shutil.copy(program, drafts)).replace(kept)
    return program


def _place(folder: Path, inputs: bytes, source: Path) -> Path:
    """Where the program belongs, by the content of the files that a make rule lists."""
    names = re.findall(rb"(?:\\ |\S)+", inputs.replace(b"\\\n", b" "))
    contents = (Path(os.fsdecode(name.replace(b"\\ ", b" "))).read_bytes() for name in names)
    return folder / _digest(b"\0".join([source.read_bytes(), *contents])) / source.stem


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
