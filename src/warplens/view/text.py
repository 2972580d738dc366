"""Plain text for terminals. Only `Page` emits escapes; users' text never does."""

import itertools
import os
import re
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "1;31", "32", "33", "36"

_WIDEST = 100
# Control characters, marks that reorder text or break lines, and lone surrogates.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Span = str | tuple[str, str]
"""Text, or text and its style."""


def printable(text: str, *, lines: bool = False) -> str:
    """`text` with all that a terminal would act on spelled out, but line ends if `lines`."""
    if lines:
        return "\n".join(map(printable, text.split("\n")))
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\t", " "))


def columns_of(text: str) -> int:
    """How much of a terminal's line `text` takes."""
    if text.isascii():
        return len(text)
    widths = (1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
    return sum(widths) - sum(unicodedata.combining(c) > 0 for c in text)


def pad(text: str, width: int, *, right: bool = False) -> str:
    space = " " * (width - columns_of(text))
    return space + text if right else text + space


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:,}"


def duration(ns: float) -> str:
    for unit, size in ("s", 1e9), ("ms", 1e6), ("us", 1e3):
        if ns >= size:
            return f"{ns / size:,.2f} {unit}"
    return f"{ns:.0f} ns"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


class Page:
    """Lays text out for a terminal's width, or for 80 columns in a pipe.

    Lines break between words only, so a path or a number is never split, and never cut short.
    """

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stdout
        terminal = self._stream.isatty()
        columns = os.get_terminal_size(self._stream.fileno()).columns if terminal else 0
        if os.environ.get("COLUMNS", "").isdecimal():
            columns = int(os.environ["COLUMNS"])
        self.width = min(max(columns or 80, 40), _WIDEST)
        self._is_measured = bool(columns)
        self._heading_width = self.width if columns else _WIDEST  # whole lines suit grep
        self._styled = (
            terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )

    def line(self, *spans: Span, indent: int = 0) -> None:
        """One line, with two spaces between its spans."""
        pieces = [self._render(span) for span in spans if _text(span)]
        self._stream.write((" " * indent + "  ".join(pieces)).rstrip() + "\n")

    def heading(self, *spans: Span, indent: int = 0) -> None:
        """Like `line`, but the last span moves to lines of its own if it does not fit."""
        if (
            indent + sum(len(_text(span)) + 2 for span in spans if _text(span)) - 2
            <= self._heading_width
        ):
            self.line(*spans, indent=indent)
        else:
            if any(map(_text, spans[:-1])):
                self.line(*spans[:-1], indent=indent)
                indent += 4
            self.paragraph(spans[-1], indent=indent)

    def paragraph(self, span: Span, *, indent: int = 0) -> None:
        style = "" if isinstance(span, str) else span[1]
        for line in _wrap(_text(span), self.width - indent):
            self.line((line, style), indent=indent)

    def labelled(self, label: str, text: str, *, width: int, indent: int = 0) -> None:
        """A paragraph with a label, `width` wide, in its margin."""
        for index, line in enumerate(_wrap(text, self.width - indent - width)):
            self.line((pad("" if index else label, width - 2), DIM), line, indent=indent)

    def table(
        self,
        header: Sequence[str],
        rows: Iterable[Sequence[str]],
        *,
        align: str,
        indent: int = 0,
        below: Sequence[str | None] = (),
    ) -> None:
        """`align` has `<` or `>` for each column. A title may have several lines.

        A first cell that would make the table too wide gets a line to itself. Under each row
        goes its item of `below`. Columns that a terminal has no room for follow as another table.
        """
        body = [list(map(printable, row)) for row in rows]
        titles = [title.split("\n") for title in header]
        height = max(map(len, titles))
        head = list(zip(*([""] * (height - len(title)) + title for title in titles), strict=True))
        widths = [max(map(columns_of, column)) for column in zip(*head, *body, strict=True)]
        least = max(map(len, titles[0]))
        shown = self._columns_that_fit([least, *widths[1:]], indent)
        room = self.width - indent - sum(width + 2 for width in widths[1:shown])
        widths[0] = min(widths[0], max(room, least))
        for index, (first, *rest) in enumerate([*head, *body], -height):
            if columns_of(first) > widths[0]:
                self.line(first, indent=indent)
                first = ""
            cells = zip([first, *rest][:shown], widths, align, strict=False)
            text = "  ".join(pad(cell, width, right=side == ">") for cell, width, side in cells)
            if text.strip() or index >= 0:
                self.line((text.rstrip(), DIM if index < 0 else ""), indent=indent)
            if 0 <= index < len(below) and (note := below[index]):
                self.line((clip(note, self.width - indent - 4), DIM), indent=indent + 4)
        if shown < len(header):
            self.line()
            self.table(
                [header[0], *header[shown:]],
                ([row[0], *row[shown:]] for row in body),
                align=align[0] + align[shown:],
                indent=indent,
            )

    def _columns_that_fit(self, widths: Sequence[int], indent: int) -> int:
        """At least two. In a pipe, rows stay whole for whatever reads them."""
        if not self._is_measured:
            return len(widths)
        ends = itertools.accumulate(width + 2 for width in widths)
        return max(2, sum(indent + end - 2 <= self.width for end in ends))

    def _render(self, span: Span) -> str:
        text = printable(_text(span))
        if self._styled and not isinstance(span, str) and span[1]:
            return f"\x1b[{span[1]}m{text}\x1b[0m"
        return text


def _text(span: Span) -> str:
    return span if isinstance(span, str) else span[0]


def _wrap(text: str, width: int) -> Iterator[str]:
    for part in printable(text, lines=True).split("\n"):
        yield from textwrap.wrap(part, width, break_long_words=False, break_on_hyphens=False)
