"""Looks for `return` in a function's source. In PTX, one is just like an `if` or a `break`."""

import linecache
import re
from collections.abc import Iterable

from warplens import ptx

_COMMENT = re.compile(r'//.*|/\*.*?\*/|(?:^|\s)#.*|"(?:\\.|[^"\\])*"')
# Plain statements may come between. A brace in the first column ends the function anyway.
_EARLY_RETURN = re.compile(r"(?:(?!\bif\b|\n\n)[^{}])*\breturn\b(?![^\n]*\n})")
_HEAD = re.compile(r"^[^\s}]|\b(?:__global__|__device__|_*kernel|def)\s")
_LEAVES = re.compile(r"\b(?:return|goto|asm)\b")
_MACRO = re.compile(r"\s*[A-Z][A-Z\d_]+\s*(?:[(;]|$)")
_LEAVING_MACRO = re.compile(r"#\s*define(?:.*\\\n)*.*\b(?:return|goto)\b")


class Returns:
    """Without the source, it finds none and rules out none."""

    def __init__(self, instructions: Iterable[ptx.Instruction], file: str) -> None:
        outermost = (position for each in instructions for position in each.positions[-1:])
        self._with_code = {each.line for each in outermost if each.line and each.file == file}
        lines = linecache.getlines(file)
        self._hides_one = bool(_LEAVING_MACRO.search("".join(lines)))
        self._lines = ["", *(_COMMENT.sub("", text).rstrip() for text in lines)]
        above = range(min(*self._with_code, len(lines)) if self._with_code else 0, 0, -1)
        self._start = next((at for at in above if _HEAD.search(self._lines[at])), len(lines) + 1)

    def follows(self, line: int) -> bool:
        """Whether one follows this statement, or its twin that the compiler has merged with it."""
        statement = "".join(self._lines[line : line + 1]).strip()
        return bool(statement) and any(
            _EARLY_RETURN.match("\n".join(self._lines[at : at + 6]).partition(statement)[2])
            or (at == line and _EARLY_RETURN.search(statement))
            for at in range(self._start, line + 1)
            if statement in self._lines[at]
        )

    def surely_reached(self, line: int) -> int | None:
        """The first line after this one that every thread comes to: a statement's, or the last."""
        depth, previous = 0, ""
        for number, text in enumerate(self._lines[self._start :], self._start):
            starts_statement = previous.endswith((";", "}")) and text.split()[:1] != ["else"]
            if depth == 1 and number > line and starts_statement and number in self._with_code:
                return number
            if self._hides_one or _LEAVES.search(text) or (depth and _MACRO.match(text)):
                return None
            depth += text.count("{") - text.count("}")
            if depth <= 0 and "}" in text:
                return number if number > line else None
            previous = text or previous
        return None

    def is_end(self, line: int) -> bool:
        return self._lines[line].lstrip().startswith("}")
