"""From a specification's file to its C syntax tree."""

import difflib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pycparser import c_ast
from pycparser.c_lexer import CLexer, Token
from pycparser.c_parser import CParser, ParseError

MOST_CHARACTERS = 64 * 1024
MOST_BRACKETS = 40
MOST_DEPTH = 120

TYPE_NAMES = {"bool": "_Bool", "size_t": "unsigned long", "uintptr_t": "unsigned long"} | {
    f"{letter}int{bits}_t": f"{sign} {name}"
    for letter, sign in (("", "signed"), ("u", "unsigned"))
    for bits, name in ((8, "char"), (16, "short"), (32, "int"), (64, "long"))
}

_OPENING = "".join(f"typedef int {name};" for name in TYPE_NAMES) + "void specification() {"
_PIECE = re.compile(
    r"""(?P<comment>//(?:\\\n|[^\n])*|/\*.*?\*/) | '(?:\\.|[^'\\\n])*' | "(?:\\.|[^"\\\n])*"
    | /\* | [][(){}\#\0] | (?P<space>\\\n|[^\S\n])""",
    re.DOTALL | re.VERBOSE,
)
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_REFUSED = {
    "/*": "this comment is never closed",
    "#": "there is no preprocessor. Name a value with `const unsigned long NAME = ...;`",
    "\0": "this is not UTF-8 text. Save the file as UTF-8",
}


class Fault(Exception):
    """A mistake, at a node or a line."""

    def __init__(self, place: c_ast.Node | int | None, cause: str) -> None:
        super().__init__(cause)
        if isinstance(place, c_ast.Node):
            place = next((node.coord.line for node in walk(place) if node.coord), None)
        self.line: int | None = place


def unknown(node: c_ast.Node, kind: str, name: str, known: Iterable[str]) -> Fault:
    spellings = {each.lower(): each for each in known}
    nearest = difflib.get_close_matches(name.lower(), spellings, 1, cutoff=0.4)
    advice = "".join(f" Did you mean {spellings[each]}?" for each in nearest)
    return Fault(node, f"there is no {kind} {name}.{advice}")


def walk(node: c_ast.Node) -> Iterator[c_ast.Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(list(node))


def read(file: str) -> c_ast.Compound:
    try:
        with Path(file).open(encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read(MOST_CHARACTERS + 1)
    except OSError as error:
        raise Fault(None, f"cannot be read: {error.strerror}") from None
    if len(text) > MOST_CHARACTERS:
        raise Fault(None, f"a specification can have at most {MOST_CHARACTERS:,} characters")
    body = _parse(_without_comments(text))
    level, depth = [body], 0
    while level := [child for node in level for child in node]:
        if (depth := depth + 1) > MOST_DEPTH:
            raise _too_deep(level[0])
    return body


def _too_deep(place: c_ast.Node | int) -> Fault:
    return Fault(place, f"statements and operators can nest at most {MOST_DEPTH} deep")


def _without_comments(text: str) -> str:
    """Also checks the brackets, as the parser would notice a missing one only much later."""
    opened: list[tuple[str, int]] = []
    line, position = 1, 0

    def clean(match: re.Match[str]) -> str:
        nonlocal line, position
        line, position = line + text.count("\n", position, match.start()), match.start()
        piece = match[0]
        if match.lastgroup:
            return " " + "\n" * piece.count("\n")
        if piece in _REFUSED:
            raise Fault(line, _REFUSED[piece])
        if piece in _CLOSING:
            opened.append((piece, line))
            if len(opened) > MOST_BRACKETS:
                raise Fault(line, f"brackets can nest at most {MOST_BRACKETS} deep")
        elif piece in _CLOSING.values():
            if not opened:
                raise Fault(line, f"this `{piece}` closes nothing")
            bracket, start = opened.pop()
            if piece != _CLOSING[bracket]:
                raise Fault(
                    line if bracket == "{" else start,
                    f"`{bracket}` on line {start} does not match `{piece}` on line {line}",
                )
        return piece

    cleaned = _PIECE.sub(clean, text)
    if opened:
        raise Fault(opened[-1][1], f"this `{opened[-1][0]}` is never closed")
    return cleaned


def _parse(text: str) -> c_ast.Compound:
    tokens: list[Token] = []

    class Lexer(CLexer):  # type: ignore[misc]
        """Many of the parser's errors do not say where they are."""

        def token(self) -> Token | None:
            if token := super().token():
                tokens.append(token)
            return token

    try:
        function = CParser(lexer=Lexer).parse(_OPENING + text + "}").ext[-1]
    except RecursionError:
        raise _too_deep(tokens[-1].lineno) from None
    except (ParseError, ValueError) as error:
        raise _syntax_error(str(error), tokens) from None
    body: c_ast.Compound = function.body
    return body


def _syntax_error(message: str, tokens: list[Token]) -> Fault:
    at = len(tokens) - 1
    if placed := re.fullmatch(r":(\d+):(\d+): (.*)", message, re.DOTALL):
        line, column, cause = int(placed[1]), int(placed[2]), placed[3]
        if not cause.startswith("before: "):
            return Fault(line, f"syntax error: {cause}")
        at = sum((token.lineno, token.column) < (line, column) for token in tokens)
    previous, token = tokens[at - 1 : at + 1]
    if previous.type == "ID" and tokens[at - 2].value in ";{}:":
        if previous.value.isupper():
            return Fault(previous.lineno, f"syntax error: is a `:` missing after {previous.value}?")
        if token.type == "ID" and token.lineno == previous.lineno:
            return Fault(token.lineno, f"there is no type {previous.value}. Use unsigned long")
    ends_statement = previous.type.startswith(("ID", "INT_CONST", "RPAREN", "RBRACKET", "PLUSPLUS"))
    if ends_statement and (previous.lineno < token.lineno or token.value == "}"):
        return Fault(previous.lineno, f"syntax error: is a `;` missing after `{previous.value}`?")
    return Fault(token.lineno, f"syntax error at `{token.value}`")
