"""Code as HTML, a line at a time."""

import functools
import re
from collections.abc import Iterable, Iterator

from markupsafe import Markup, escape
from pygments.lexers import get_lexer_by_name
from pygments.token import Token, _TokenType

from warplens.analysis.sources import Sources
from warplens.languages import OPENCL
from warplens.trace.reader import Reader
from warplens.view.text import clip, printable
from warplens.view.web.scene import kept
from warplens.view.web.source import opencl

_LONGEST_LINE = 400
_CLASSES = {
    Token.Comment.Preproc: "k",
    Token.Comment: "c",
    Token.Keyword.Type: "t",
    Token.Keyword: "k",
    Token.Name.Builtin: "b",
    Token.Name.Function: "f",
    Token.String: "s",
    Token.Number: "m",
}
# One pattern serves PTX and SASS, which Pygments has no lexer for.
_ASSEMBLY = re.compile(
    r"(?P<c>^/\*\w+\*/)|(?P<k>@!?%?\w+)|(?P<b>%[a-z]+\.[xyz])|(?P<m>(?<![\w.%$])\d\w*)|[\w.%$:]+|."
)


@kept
def lines_of(reader: Reader, file: str) -> list[str]:
    """No lines if the trace lacks the file."""
    lines = Sources(reader).lines(file)
    return lines[:-1] if lines and not lines[-1] else lines


@kept
def source(reader: Reader, file: str, first: int, last: int) -> list[Markup]:
    """Only these lines are read, so that the size of the file does not matter."""
    lines = lines_of(reader, file)
    marks = (line for line in reversed(lines[: first - 1]) if "/*" in line or "*/" in line)
    latest = next(marks, "")
    in_comment = (
        latest.rfind("/*") > latest.rfind("*/") and "//" not in latest and '"' not in latest
    )
    shown = (line.rstrip().expandtabs(4) for line in lines[first - 1 : last])
    text = "".join(printable(clip(line, _LONGEST_LINE)) + "\n" for line in shown)
    tokens = opencl.tokens if _is_opencl(reader, file) else _cuda_tokens
    return list(_rows(tokens("/*" * in_comment + "\n" + text)))[1:]


def instruction(text: str, opcode: str) -> Markup:
    pieces = _ASSEMBLY.finditer(printable(clip(text, _LONGEST_LINE)))
    return Markup().join(_span("f" if p[0] == opcode else p.lastgroup, p[0]) for p in pieces)


@kept
def _is_opencl(reader: Reader, file: str) -> bool:
    """By the kernels that have code in the file, whatever its name."""
    sql = """FROM stored.code JOIN stored.kernels USING (kernel_id)
        WHERE code.file = ? AND language = ? LIMIT 1"""
    return bool(reader.rows(sql, [file, OPENCL.name]))


def _cuda_tokens(text: str) -> Iterator[tuple[_TokenType, str]]:
    return get_lexer_by_name("cuda", stripnl=False).get_tokens(text)


def _rows(tokens: Iterable[tuple[_TokenType, str]]) -> Iterator[Markup]:
    row: list[Markup] = []
    for kind, text in tokens:
        *ended, rest = text.split("\n")
        for piece in ended:
            yield Markup().join([*row, _span(_class_of(kind), piece)])
            row = []
        row.append(_span(_class_of(kind), rest))


@functools.cache
def _class_of(kind: _TokenType) -> str | None:
    """That of the nearest family that has one."""
    return _CLASSES.get(kind) or (_class_of(kind.parent) if kind.parent else None)


def _span(name: str | None, text: str) -> Markup:
    return Markup('<i class="{}">{}</i>').format(name, text) if name and text else escape(text)
