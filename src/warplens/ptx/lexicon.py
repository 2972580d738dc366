"""PTX's words: names, types, strings, comments and tokens."""

from __future__ import annotations

import codecs
import re

from warplens.ptx.errors import Malformed, quote

MAX_NESTING = 64
"""How deep scopes, brackets and operators may nest. Compilers stay under ten."""

NAME = r"[A-Za-z_$%][A-Za-z0-9_$]*+"
STRING = r'"(?:[^"\\\n]++|\\.)*+"'
COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/|#[ \t]*+(?:line\b|[0-9])[^\n]*+"
"""A preprocessor's line markers count as comments."""

OPAQUE_TYPES = frozenset({"texref", "samplerref", "surfref"})
TYPE_SIZES = {
    **{f"{kind}{bits}": bits // 8 for kind in "bsu" for bits in (8, 16, 32, 64)},
    "f16": 2,
    "bf16": 2,
    "f16x2": 4,
    "bf16x2": 4,
    "f32": 4,
    "f64": 8,
    "b128": 16,
    "pred": 1,
    **dict.fromkeys(OPAQUE_TYPES, 8),
}

SPECIAL_VECTORS = frozenset(
    f"%{count}{name}"
    for count in ("", "n")
    for name in ("tid", "ctaid", "clusterid", "cluster_ctaid")
)
SPECIAL_REGISTERS = frozenset(
    f"%{name}"
    for name in (
        *("laneid", "warpid", "nwarpid", "smid", "nsmid", "gridid", "current_graph_exec"),
        *("is_explicit_cluster", "cluster_ctarank", "cluster_nctarank"),
        *("clock", "clock_hi", "clock64", "globaltimer", "globaltimer_lo", "globaltimer_hi"),
        *(f"{part}_smem_size" for part in ("total", "aggr", "dynamic")),
        *(f"reserved_smem_offset_{part}" for part in ("begin", "end", "cap", "0", "1")),
        *(f"lanemask_{test}" for test in ("eq", "le", "lt", "ge", "gt")),
        *(f"pm{number}{width}" for number in range(8) for width in ("", "_64")),
        *(f"envreg{number}" for number in range(32)),
    )
)

is_name = re.compile(NAME).fullmatch
_STRING_OR_COMMENT = re.compile(f"{STRING}|{COMMENT}")
_SLASH_AFTER_QUOTE = re.compile(r'"[^"/\n]*+/')
_LINE_COMMENT = re.compile(r"//.*")
_TOKEN = re.compile(
    r"0[xXbBfFdD]\w+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\w*"
    rf"|{NAME}|\.\w+|<<|>>|[<>=!]=|&&|\|\||\S",
    re.ASCII,
)


def without_comments(text: str) -> str:
    """The same text with every line where it was."""
    if "/*" in text or "#" in text or _SLASH_AFTER_QUOTE.search(text):
        return _STRING_OR_COMMENT.sub(_blank, text)
    return _LINE_COMMENT.sub("", text)  # Several times quicker, and enough for compilers' output.


def _blank(match: re.Match[str]) -> str:
    found = match[0]
    return found if found[0] == '"' else "\n" * found.count("\n") or " "


def strings(text: str) -> list[str]:
    """The value of each quoted string in `text`."""
    return [unescape(found[1:-1]) for found in re.findall(STRING, text)]


def unescape(text: str) -> str:
    """Escapes stand for bytes of UTF-8."""
    return _ESCAPES.sub(_unescape, text)


_ESCAPES = re.compile(r"(?:\\[0-3][0-7][0-7]|\\x[0-9a-fA-F]{2}|\\[\\\"'abfnrtv])+")


def _unescape(match: re.Match[str]) -> str:
    return codecs.decode(match[0], "unicode_escape").encode("latin-1").decode(errors="replace")


class Tokens:
    """A cursor over some text without comments. Past the end, `next` is empty."""

    __slots__ = ("_depth", "_rest", "next")

    def __init__(self, text: str) -> None:
        self._rest = iter(_TOKEN.findall(text))
        self._depth = 0
        self.next: str = next(self._rest, "")

    def take(self) -> str:
        taken, self.next = self.next, next(self._rest, "")
        return taken

    def accept(self, token: str) -> bool:
        if self.next != token:
            return False
        self.take()
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'" if token else "';'")

    def unexpected(self, wanted: str) -> Malformed:
        found = quote(self.next) if self.next else "the end of the statement"
        return Malformed(f"expected {wanted} but found {found}")

    def __enter__(self) -> None:
        """Go one level deeper, within the limit."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise Malformed(f"an expression is nested more than {MAX_NESTING} deep")

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
