"""Gives each line of a program a file, which is how logs name it and reports show it."""

import dataclasses
import functools
import hashlib
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from warplens import cache
from warplens.host.opencl.compiler import directives, originals
from warplens.host.opencl.compiler.binary import Binary
from warplens.host.opencl.compiler.text import as_bytes, as_text, quoted, read

_NOWHERE = "/<string>"
"""The folder of text that has no file, until an executable needs a copy of it."""
_UNFILED = re.compile(rf"{_NOWHERE}/\w+/")
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_ATTRIBUTES = r"(?:\s*__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\))*"
_KERNEL = re.compile(rf"kernel{_ATTRIBUTES}\s+void{_ATTRIBUTES}\s+(\w{{1,60}})\s*\(")
_NEVER_THE_SAME = re.compile(r"\s*__constant int pyopencl_defeat_cache_\w+ = 0;\Z")


@dataclass(frozen=True, slots=True)
class Source:
    text: bytes
    folder: Path
    """The program's working directory."""
    hints: Sequence[Path] = ()
    """Its executable and arguments."""
    headers: Mapping[str, bytes] = field(default_factory=dict)
    """Those that `clCompileProgram` embeds."""


@dataclass(frozen=True, slots=True)
class Unit:
    """A source as clang gets it, with `#line` directives."""

    name: str
    text: str
    headers: dict[str, str]
    texts: dict[str, str]
    """Of the files that the directives name."""
    folder: Path


def placed(source: Source) -> Unit:
    text = _NEVER_THE_SAME.sub("", as_text(source.text))
    kernels = set(_KERNEL.findall(_COMMENT.sub(" ", text)))
    home = _unfiled(f"{kernels.pop() if len(kernels) == 1 else 'program'}.cl", text)
    pieces = originals.within(text, source.folder, source.hints)
    texts = {piece.path: piece.text for piece in pieces}
    parts, done = [], 0
    for piece in [*pieces, None]:
        if (between := text[done : piece and piece.start]).strip() or not pieces:
            parts.append(_marked(between, home, 1 + text.count("\n", 0, done)))
            texts[home] = text
        if piece:
            parts.append(_marked(piece.text, piece.path))
            done = piece.start + len(piece.text)
    headers = {}
    for name, content in source.headers.items():
        path = _unfiled(PurePath(name).name, header := as_text(content))
        texts[path], headers[name] = header, _marked(header, path)
    name = PurePath(pieces[-1].path if pieces else home).name
    return Unit(name, "".join(parts), headers, texts, source.folder)


def for_reading(log: str) -> str:
    return _UNFILED.sub("", log)


def with_files(binary: Binary) -> Binary:
    """Its PTX names only files that hold the text it was made from: if need be, copies."""
    if not binary.ptx:
        return binary
    homes = {
        path: path if read(Path(path)) == text else str(_copy(PurePath(path).name, text))
        for path, text in binary.texts.items()
    }
    texts = {homes[path]: text for path, text in binary.texts.items()}
    return dataclasses.replace(binary, ptx=directives.with_paths(binary.ptx, homes), texts=texts)


def _marked(text: str, path: str, line: int = 1) -> str:
    return f"#line {line} {quoted(path)}\n{text}\n"


def _unfiled(name: str, text: str) -> str:
    return f"{_NOWHERE}/{_digest(text)}/{name}"


def _digest(text: str) -> str:
    return hashlib.sha256(as_bytes(text)).hexdigest()[:10]


def _copy(name: str, text: str) -> Path:
    path = cache.folder("opencl", "sources", _digest(text), name).absolute()
    if not _keep(path, text):
        _keep(path := Path(_spare().name, _digest(text), name), text)
    return path


def _keep(path: Path, text: str) -> bool:
    if read(path) != text:
        cache.store(path, as_bytes(f"{text}\n"))
    return read(path) == text


@functools.cache
def _spare() -> tempfile.TemporaryDirectory[str]:
    """Stands in for a cache that cannot be written, until this process ends."""
    return tempfile.TemporaryDirectory(prefix="warplens-")
