"""The folder for results that are slow to make and safe to lose."""

import contextlib
import os
import tempfile
from pathlib import Path

import platformdirs


def folder(*parts: str) -> Path:
    """A place in the cache. It need not exist yet."""
    return Path(os.environ.get("WARPLENS_CACHE") or platformdirs.user_cache_dir("warplens"), *parts)


def store(path: Path, content: bytes) -> None:
    """Write an entry whole or not at all. A full or read-only disk only costs time."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            draft.write_bytes(content)
            draft.replace(path)
