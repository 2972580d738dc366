"""Streams the events out of a JSON trace of any size."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ijson

from warplens.formats.reading import Malformed, Text, head

_MOST_NESTED = 2000
_OVERLAP = 256
# ijson crashes on a number that Python refuses as too long. Finding one this way is quick.
_AS_ZEROS, _TOO_LONG = bytes.maketrans(b"123456789", b"0" * 9), b"0" * _OVERLAP
# These may come before the events or after them, and a second pass would double the time.
_FACTS = {
    "base_ns": re.compile(r'"baseTimeNanoseconds"\s*:\s*"?(\d{1,19})\D'),
    "rank": re.compile(r'"distributedInfo"\s*:\s*\{[^{}]*?"rank"\s*:\s*(\d{1,9})\D'),
}


class Document:
    def __init__(self, path: Path) -> None:
        self.facts: dict[str, int] = {}
        """`base_ns` and `rank`, once they have been read."""
        self.line = 1
        """How far reading has got, which is a little ahead of the events."""
        self.cut = False
        self._path = path
        self._earlier_line, self._seam, self._has_ended = 1, "", False

    def events(self) -> Iterator[Any]:
        is_list = head(self._path).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
        with contextlib.closing(Text(self._path)) as self._text:
            try:
                yield from ijson.items(self, "item" if is_list else "traceEvents.item")
            except (ijson.JSONError, UnicodeError, ArithmeticError, ValueError) as error:
                if not self._has_ended:
                    raise Malformed(self._fault(error)) from None
                self.cut = True
            self.cut |= self._text.cut

    def read(self, size: int) -> bytes:
        """For the parser."""
        text = self._text.read(size)
        self._has_ended = size > 0 and not text
        self._earlier_line, self.line = self.line, self.line + text.count("\n")
        if text.count("[") + text.count("{") - text.count("]") - text.count("}") > _MOST_NESTED:
            raise Malformed(f"its JSON is nested more than {_MOST_NESTED:,} deep")
        if _TOO_LONG in (self._seam + text).encode().translate(_AS_ZEROS):
            raise Malformed(
                f"it has a number of {len(_TOO_LONG)} digits or more in {self._lines()}"
            )
        for name, pattern in _FACTS.items():
            if name not in self.facts and (found := pattern.search(self._seam + text)):
                self.facts[name] = int(found[1])
        self._seam = text[-_OVERLAP:]
        return text.encode()

    def _fault(self, error: Exception) -> str:
        detail = error.args[0] if error.args else ""
        text = detail.decode(errors="replace") if isinstance(detail, bytes) else str(detail)
        cause, *context = text.splitlines() or [""]
        near = f", near {context[0].strip()!r}" if context else ""
        return (
            f"its JSON is damaged within {self._lines()} ({cause.rstrip('.')}{near}). "
            "Copy or export the trace again"
        )

    def _lines(self) -> str:
        """Those of the latest piece."""
        first, last = self._earlier_line, self.line
        return f"line {last:,}" if first == last else f"lines {first:,} to {last:,}"
