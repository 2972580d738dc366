"""Reads a text file that may be compressed, huge or cut short."""

import contextlib
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from warplens.errors import WarplensError

LONGEST_LINE = 1 << 20
HEAD_BYTES = 1 << 16
MOST_UNITS = 1 << 16
_ALWAYS_EXPANDED = 32 << 20
_QUOTED = 60

# For each magic number: how to open the file, and how many times its size it may grow to.
_CONTAINERS: dict[bytes, tuple[Callable[[BinaryIO], Any], int]] = {
    b"\x1f\x8b": (gzip.open, 300),
    b"\xfd7zXZ\0": (lzma.open, 3000),
}


class FormatError(WarplensError):
    """A file that cannot be imported or exported."""


class Malformed(Exception):
    """What is wrong with the line in hand. `Lines.blamed` adds where it is."""


def quote(text: str) -> str:
    return repr(text if len(text) <= _QUOTED else text[: _QUOTED - 3] + "...")


def integer(text: str, base: int = 10) -> int:
    """A number that fits a trace's column. With `0x` it is hexadecimal, whatever the base."""
    try:
        value = int(text, base)
    except ValueError:
        try:
            value = int(text, 0)
        except ValueError:
            raise Malformed(f"{quote(text)} is not a whole number") from None
    if value.bit_length() > 62:
        raise Malformed(f"the number {quote(text)} is too large")
    return value


def is_file(path: Path) -> bool:
    """For a name out of a file, which may be too long for any path."""
    return os.path.isfile(path)  # noqa: PTH113


def head(path: Path) -> bytes:
    """The start of a file's content, by which its format is known."""
    with blaming(path), path.open("rb") as file:
        return io.BufferedReader(_Content(file)).read(HEAD_BYTES)


def whole_text(path: Path, most: int) -> str:
    with blaming(path), path.open("rb") as file:
        text = _decoded(_Content(file)).read(most + 1)
    if len(text) > most:
        raise FormatError(f"{path} is larger than {most >> 20} MiB, the limit for its kind.")
    return text


class Text:
    """A file's content, to be read in pieces."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        self._content = _Content(self._file)
        self.read = _decoded(self._content).read
        self.close = self._file.close

    @property
    def cut(self) -> bool:
        """Whether compressed content stopped short."""
        return self._content.cut


class Lines:
    """A file's finished lines, stripped, without the blank ones.

    `rest` is called between batches of them.
    """

    def __init__(self, path: Path, rest: Callable[[], None] = lambda: None) -> None:
        self.path = path
        self.number = 0
        self.tail = ""
        """A last line that has no end. The format decides whether it is whole."""
        self.cut = False
        """Whether compressed content stopped short."""
        self._rest = rest

    def __iter__(self) -> Iterator[str]:
        with blaming(self.path, self), self.path.open("rb") as file:
            content = _Content(file)
            text, tail, done = _decoded(content), "", 0
            while batch := text.read(LONGEST_LINE):
                *lines, tail = (tail + batch).split("\n")
                if len(lines[0] if lines else tail) > LONGEST_LINE:
                    self.number = done + 1
                    raise Malformed(f"the line is longer than the limit of {LONGEST_LINE:,} bytes")
                for self.number, line in enumerate(map(str.strip, lines), done + 1):
                    if line:
                        yield line
                done += len(lines)
                self._rest()
            self.tail, self.cut = tail.strip(), content.cut
            self.number = done + bool(self.tail)

    def with_tail(self) -> Iterator[str]:
        """Every line, for a file that people write."""
        yield from self
        if self.tail:
            yield self.tail

    def blamed(self) -> contextlib.AbstractContextManager[None]:
        return blaming(self.path, self)


@contextlib.contextmanager
def blaming(path: Path, lines: Lines | None = None) -> Iterator[None]:
    try:
        yield
    except Malformed as cause:
        raise FormatError(f"{path}{f':{lines.number}' if lines else ''}: {cause}.") from None
    except (gzip.BadGzipFile, zlib.error, lzma.LZMAError) as cause:
        place = f" after line {lines.number:,}" if lines and lines.number else ""
        raise FormatError(
            f"{path}: its compressed data is damaged{place} ({cause}). Copy it again."
        ) from None


def _decoded(content: "_Content") -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BufferedReader(content), "utf-8-sig", "replace")


class _Content(io.RawIOBase):
    """A file's bytes, expanded. Where compressed data stops short, they just end."""

    def __init__(self, file: io.BufferedReader) -> None:
        self.cut = False
        self._file, self._size = file, 0
        start = file.peek(8)
        found = (container for magic, container in _CONTAINERS.items() if start.startswith(magic))
        opener, self._most_growth = next(found, (lambda plain: plain, 1))
        self._expanded = opener(file)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = b"" if self.cut else self._expanded.read1(len(buffer))
        except (EOFError, gzip.BadGzipFile) as error:
            # A cut within a member's magic number looks to gzip like another kind of file.
            if not isinstance(error, EOFError) and repr(b"\x1f") not in str(error):
                raise
            data, self.cut = b"", True
        self._size += len(data)
        if self._size > max(_ALWAYS_EXPANDED, self._most_growth * self._file.tell()):
            raise Malformed(
                f"the file expands to over {self._most_growth} times its size, which no "
                "trace does. If you trust it, decompress it first"
            )
        buffer[: len(data)] = data
        return len(data)


def only(paths: list[Path], kind: str) -> Path | None:
    """The file of a kind that a run has just one of."""
    if len(paths) > 1:
        raise FormatError(
            f"{paths[0]} and {paths[1]} are both {kind}. A trace holds one run, so import each "
            "by itself."
        )
    return paths[0] if paths else None
