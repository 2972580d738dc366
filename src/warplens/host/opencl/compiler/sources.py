"""Gives a program's text a file, which is how reports name and show it."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from warplens import cache

_KERNEL = re.compile(rb"kernel\s+void\s+(\w{1,60})")


@dataclass(frozen=True, slots=True)
class Source:
    text: bytes
    folder: Path
    """The program's working directory."""
    hints: Sequence[Path] = ()
    """Its executable and arguments."""
    headers: Mapping[str, bytes] = field(default_factory=dict)
    """Those that `clCompileProgram` embeds."""


def home(source: Source) -> Path:
    stem = found[1].decode() if (found := _KERNEL.search(source.text)) else "program"
    name = f"{stem}.{hashlib.sha256(source.text).hexdigest()[:6]}.cl"
    path = cache.folder("opencl", "sources", name).absolute()
    cache.store(path, source.text)
    return path
