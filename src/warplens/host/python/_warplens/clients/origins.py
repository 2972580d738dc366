"""Names device memory after the line of Python that asked for it."""

from __future__ import annotations

import os
import sys
from types import FrameType

from . import device, sources


def name_allocation(address: int) -> None:
    """With none of the program's own lines on the stack, it keeps the name of CUDA's call."""
    if address and (place := own_place()):
        device.ask("nameAllocation", address, text=place.decode())


def own_place() -> bytes | None:
    """The innermost of the program's own lines on the stack."""
    frame: FrameType | None = sys._getframe()
    while frame and not _is_own(frame.f_code.co_filename):
        frame = frame.f_back
    if not frame:
        return None
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}".encode(errors="replace")


def _is_own(file: str) -> bool:
    return file.endswith(".py") and sources.is_own(file)  # not a launcher, such as bin/pytest
