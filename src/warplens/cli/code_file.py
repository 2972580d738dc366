"""A file of code that a user names, and which kind it is."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from warplens.errors import WarplensError
from warplens.host import fatbinary, images

_BINARIES = images.ELF_START, b"!<arch>", fatbinary.CONTAINER_START[:4]
_HEAD_BYTES = 64


class Form(enum.Enum):
    CUBIN = enum.auto()
    BINARY = enum.auto()
    """A fat binary, or a program, a library or an object file that may hold some."""
    TEXT = enum.auto()
    OTHER = enum.auto()


class CodeFile:
    """Its start tells its form, so one that is of no use is never read to its end."""

    def __init__(self, path: Path, stream: BinaryIO) -> None:
        self.stream, self._head = stream, stream.read(_HEAD_BYTES)
        if images.is_cubin(self._head) or path.suffix.lower() == ".cubin":
            self.form = Form.CUBIN
        elif self._head.startswith(_BINARIES):
            self.form = Form.BINARY
        else:
            self.form = Form.OTHER if b"\0" in self._head else Form.TEXT

    def read(self) -> bytes:
        return self._head + self.stream.read()


@contextlib.contextmanager
def open_code(path: Path) -> Iterator[CodeFile]:
    try:
        stream = path.open("rb")
    except OSError as error:
        raise WarplensError(f"cannot read {path}: {error.strerror}") from None
    with stream:
        yield CodeFile(path, stream)
