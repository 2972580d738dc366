"""The PTX of each cubin, left where host/gpu/binaries.py looks for it.

Offers are kept beside the clients' caches, so a cubin that comes out of one still has its own.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import struct
import tempfile

from ..adapting import kernel_cache

_ELF_HEADER = struct.Struct("<32x2Q6x4H2x")


def publish() -> None:
    """Let this run see those of earlier runs."""
    with contextlib.suppress(OSError):  # another process has, or the run is over
        os.symlink(kernel_cache("ptx"), os.path.join(os.environ["WARPLENS_GPU_SCRATCH"], "ptx"))


def make(cubin: bytes, ptx: bytes) -> None:
    if not (ptx and _is_elf(cubin)):
        return
    with contextlib.suppress(OSError):  # its kernels will run as they are, and the run says so
        with tempfile.NamedTemporaryFile(dir=kernel_cache("ptx"), delete=False) as draft:
            draft.write(ptx.partition(b"\0")[0])
        os.replace(draft.name, _path(cubin))


def find(cubin: bytes) -> bytes:
    """It is empty if there is none."""
    if _is_elf(cubin):
        with contextlib.suppress(OSError), open(_path(cubin), "rb") as file:
            return file.read()
    return b""


def _is_elf(data: bytes) -> bool:
    return data.startswith(b"\x7fELF") and len(data) >= _ELF_HEADER.size


def _path(cubin: bytes) -> str:
    """The driver is not told a cubin's size, so it is the one that its header implies."""
    segments, sections, *tables = _ELF_HEADER.unpack_from(cubin)
    size = max(segments + tables[0] * tables[1], sections + tables[2] * tables[3])
    digest = hashlib.sha256((cubin + b"\0")[:size])  # CuPy drops the last zero
    return os.path.join(kernel_cache("ptx"), f"{digest.hexdigest()}.ptx")
