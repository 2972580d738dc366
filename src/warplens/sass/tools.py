"""NVIDIA's programs that read and make machine code."""

import struct
import subprocess
import tempfile
from pathlib import Path

from warplens import toolkit
from warplens.errors import WarplensError
from warplens.sass.errors import CubinError

UNTRIED = (
    "machine code that warplens has rewritten has never run on hardware. Compare the program's "
    "results with those of a plain run."
)
_IDENTITY, _FLAGS = 7, 48  # in an ELF header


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
            command = [str(tool("nvdisasm")), *options, str(file)]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if "switching to Old format" not in done.stderr:
                break
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2].partition(" : ")[2].rstrip(".")
        said = said.replace(str(file), name)
        raise CubinError(name, f"nvdisasm cannot read it ({said or 'it crashed'})")
    return done.stdout


def _relabelled(image: bytes) -> bytes:
    """CUDA 13's nvdisasm follows the flow of CUDA 12's code only under a header of its own."""
    copy = bytearray(image)
    copy[_IDENTITY : _IDENTITY + 2] = 0x41, 8
    struct.pack_into("<I", copy, _FLAGS, 0x06000004 | image[_FLAGS] << 8)
    return bytes(copy)
