"""Source text in one form, however it was saved."""

import contextlib
import os
import re
from pathlib import Path

_NEWLINE = re.compile(r"\r\n?")


def as_text(content: bytes) -> str:
    """Bytes that are not UTF-8 survive as lone surrogates, since a string literal may hold them."""
    text = content.decode("utf-8-sig", errors="surrogateescape")
    return _NEWLINE.sub("\n", text).rstrip("\0\x1a \t\n")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def read(path: Path) -> str | None:
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            return as_text(path.read_bytes())
    return None


def quoted(path: str) -> str:
    """As a string of C or PTX."""
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda byte: b"\\%03o" % ord(byte[0]), os.fsencode(path))
    return f'"{escaped.decode()}"'
