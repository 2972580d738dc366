"""Keeps binaries by what they were made from."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Collection
from pathlib import Path

from warplens import cache
from warplens.host.opencl.compiler import sources
from warplens.host.opencl.compiler.binary import Binary
from warplens.host.opencl.compiler.encoding import decode, encode
from warplens.host.opencl.compiler.errors import InvalidBinary
from warplens.host.opencl.compiler.text import read

_UNREPEATABLE = ("__has_include", "__DATE__", "__TIME__", "__TIMESTAMP__")


def cached(key: object, make: Callable[[], tuple[Binary, Collection[Path]]]) -> Binary:
    """`make` also gives the files that it depends on. An entry is their state, then the binary."""
    entry = cache.folder("opencl", "programs", _digest(key))
    with contextlib.suppress(OSError, ValueError, AttributeError, InvalidBinary):
        states, _, data = entry.read_bytes().partition(b"\n")
        if all(_digest(read(Path(path))) == state for path, state in json.loads(states).items()):
            return decode(data)
    binary, files = make()
    if not any(word in text for text in binary.texts.values() for word in _UNREPEATABLE):
        found = {str(path): _digest(read(path)) for path in files}
        cache.store(entry, json.dumps(found).encode() + b"\n" + encode(binary))
    return sources.with_files(binary)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
