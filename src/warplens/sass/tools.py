"""NVIDIA's programs that read and make machine code."""

import contextlib
import re
import resource
import signal
import struct
import subprocess
import tempfile
from pathlib import Path

from warplens import toolkit
from warplens.errors import WarplensError
from warplens.sass.errors import CubinError, UnknownArchitecture

UNTRIED = (
    "machine code that warplens has rewritten has never run on hardware. Compare the program's "
    "results with those of a plain run."
)
_IDENTITY, _FLAGS = 7, 48  # in an ELF header
_FOREIGN = re.compile(r"architecture\W+SM(\d+)")
_LEAST_SECONDS, _BYTES_A_SECOND = 5, 10_000  # of CPU time, which a busy machine does not use up
_LEAST_MEMORY, _MEMORY_A_BYTE = 2 << 30, 2_000


def tool(name: str) -> Path:
    if found := toolkit.find(name):
        return found
    raise WarplensError(
        f"{name} was not found, and machine code needs it. Put the CUDA toolkit's bin folder on "
        "PATH, or install warplens with its `sass` extra: pip install '.[sass]' in a clone."
    )


def require_tools() -> None:
    """Those that rewriting needs."""
    for name in "nvdisasm", "ptxas":
        tool(name)


def nvdisasm(image: bytes, name: str, *options: str) -> str:
    """What it prints for a cubin."""
    with tempfile.TemporaryDirectory(prefix="warplens-") as scratch:
        file = Path(scratch, "code.cubin")
        for form in bytes, _relabelled:
            file.write_bytes(form(image))
            status, output, errors = _bounded([tool("nvdisasm"), *options, file], len(image))
            if "switching to Old format" not in errors:
                break
    if not status:
        return output
    said = errors.strip().rpartition("\n")[2].partition(" : ")[2].rstrip(".")
    if foreign := _FOREIGN.search(said):
        raise UnknownArchitecture(name, f"sm_{foreign[1]}")
    said = "it does not finish" if status == -signal.SIGKILL else said.replace(str(file), name)
    raise CubinError(name, f"nvdisasm cannot read it ({said or 'it crashed'})")


def _bounded(command: list[Path | str], size: int) -> tuple[int, str, str]:
    """A damaged cubin can make nvdisasm loop, or take all memory."""
    limits = {
        resource.RLIMIT_CPU: _LEAST_SECONDS + size // _BYTES_A_SECOND,
        resource.RLIMIT_DATA: _LEAST_MEMORY + size * _MEMORY_A_BYTE,
        resource.RLIMIT_CORE: 0,
    }
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, errors="replace") as process:
        for kind, most in limits.items():
            with contextlib.suppress(OSError, ValueError):  # it has ended, or has less already
                resource.prlimit(process.pid, kind, (most, most))
        output, errors = process.communicate()
    return process.returncode, output, errors


def _relabelled(image: bytes) -> bytes:
    """CUDA 13's nvdisasm follows the flow of CUDA 12's code only under a header of its own."""
    copy = bytearray(image)
    copy[_IDENTITY : _IDENTITY + 2] = 0x41, 8
    struct.pack_into("<I", copy, _FLAGS, 0x06000004 | image[_FLAGS] << 8)
    return bytes(copy)
