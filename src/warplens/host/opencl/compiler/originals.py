"""Finds the files from which a program read the source that it passes as a string."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from warplens.host.opencl.compiler.text import as_bytes, read

_SUFFIXES = (".cl", ".clc", ".clh", ".ocl", ".opencl", ".kernel", ".h", ".c", ".inc", ".txt")
_DEPTH = 2
_MOST_ENTRIES = 2000
"""Of the folders under each place where the search starts."""
_MOST_FILES = 200
_SYSTEM_FOLDERS = {"/", "/bin", "/usr", "/usr/bin", "/usr/local", "/usr/local/bin"}
_UNLIKELY_FOLDERS = {"__pycache__", "CMakeFiles", "node_modules", "site-packages", "venv"}


class Piece(NamedTuple):
    start: int
    text: str
    path: str


def within(text: str, folder: Path, hints: Sequence[Path]) -> list[Piece]:
    """The files that stand whole in `text`, in order. Programs put definitions around them."""
    size = len(as_bytes(text)) + text.count("\n") + 1024
    found = []
    for path in itertools.islice(_candidates(folder, hints, size), _MOST_FILES):
        content = read(path)
        if content == text:
            return [Piece(0, text, str(path))]
        if content and "{" in content and (start := f"\n{text}\n".find(f"\n{content}\n")) >= 0:
            found.append(Piece(start, content, str(path)))
    pieces: list[Piece] = []
    for piece in sorted(found, key=lambda piece: (piece.start, -len(piece.text))):
        is_free = not pieces or piece.start > pieces[-1].start + len(pieces[-1].text)
        if is_free and _takes_directive(text[: piece.start]):
            pieces.append(piece)
    return pieces


def _takes_directive(before: str) -> bool:
    return not before.endswith("\\\n") and before.rfind("/*") <= before.rfind("*/")


def _candidates(folder: Path, hints: Sequence[Path], most_bytes: int) -> Iterator[Path]:
    """The likeliest first."""
    named = list(_existing(folder / hint for hint in hints))
    starts = [folder, *(path if path.is_dir() else path.parent for path in named)]
    # A program that is built in a folder of its own has its sources beside that folder.
    starts += [start.parent for start in starts if start.name in ("bin", "build")]
    starts = [start for start in dict.fromkeys(starts) if str(start) not in _SYSTEM_FOLDERS]
    nearby = itertools.chain.from_iterable(map(_below, starts))
    seen = set()
    for path in itertools.chain(named, nearby):
        with contextlib.suppress(OSError):
            if path not in seen and path.stat().st_size <= most_bytes:
                seen.add(path)
                yield path


def _existing(paths: Iterable[Path]) -> Iterator[Path]:
    """An argument may be any text at all."""
    for path in paths:
        with contextlib.suppress(OSError, ValueError):
            if path.exists():
                yield Path(os.path.normpath(path))


def _below(start: Path) -> Iterator[Path]:
    pending, allowance = [(start, 0)], _MOST_ENTRIES
    for folder, depth in pending:
        with contextlib.suppress(OSError), os.scandir(folder) as listing:
            entries = sorted(itertools.islice(listing, allowance), key=lambda entry: entry.name)
            for entry in entries:
                if entry.name.endswith(_SUFFIXES):
                    yield Path(entry.path)
                elif depth < _DEPTH and _is_likely_folder(entry):
                    pending.append((Path(entry.path), depth + 1))
            if not (allowance := allowance - len(entries)):
                return


def _is_likely_folder(entry: os.DirEntry[str]) -> bool:
    is_plain = not entry.name.startswith(".") and entry.name not in _UNLIKELY_FOLDERS
    return is_plain and entry.is_dir(follow_symlinks=False)
