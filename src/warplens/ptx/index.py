"""A quick pass over a PTX file that finds its declarations and steps over the bodies."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass

from warplens.ptx.declarations import HEADER, Declaration, parse_declarations
from warplens.ptx.errors import Malformed, PtxError, quote
from warplens.ptx.lexicon import COMMENT, NAME, STRING, strings, without_comments

_GAP = rf"(?:\s++|{COMMENT})*+"
_SPACE = re.compile(_GAP)
_KEYWORD = re.compile(r"\.\w+|@@DWARF")


def _up_to(stops: str) -> re.Pattern[str]:
    return re.compile(rf'(?:[^{stops}/"]++|{COMMENT}|{STRING}|/(?!\*))*+')


_TO_BRACE, _TO_SEMICOLON, _TO_EITHER = _up_to("{}"), _up_to(";"), _up_to(";{")

# These end with no semicolon.
_BARE_DIRECTIVES = {
    ".version": re.compile(rf"{_GAP}[0-9]{{1,4}}\.[0-9]{{1,4}}"),
    ".target": re.compile(rf"{_GAP}\w+(?:{_GAP},{_GAP}\w+)*"),
    ".address_size": re.compile(rf"{_GAP}\w+"),
    ".file": re.compile(rf"{_GAP}[0-9]{{1,9}}(?:{_GAP}{STRING}){{1,2}}(?:{_GAP},{_GAP}\w+)*"),
    ".loc": re.compile(r"[^\n]*"),
    "@@DWARF": re.compile(r"[^\n]*"),
}
_ARCHITECTURE = re.compile(r"(?:sm|compute)_[0-9]{2,4}[a-z]?")
_ALIAS = re.compile(rf"\.alias\s+({NAME})\s*,\s*({NAME})\s*")


@dataclass(slots=True, eq=False)
class FunctionEntry:
    name: str
    linkage: str
    line: int
    is_kernel: bool
    header: str
    body: slice | None = None

    @property
    def is_defined(self) -> bool:
        return self.body is not None


@dataclass(slots=True, eq=False)
class VariableEntry:
    name: str
    linkage: str
    line: int
    declaration: Declaration

    @property
    def is_defined(self) -> bool:
        return self.linkage != "extern"


Entry = FunctionEntry | VariableEntry


class Index:
    """Where each thing stands in one file."""

    def __init__(self, text: str, name: str) -> None:
        text = text.removeprefix("\ufeff").rstrip("\0")
        self.text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        self.name = name
        self.version = (0, 0)
        self.target = ""
        self.options: tuple[str, ...] = ()
        self.pragmas: tuple[str, ...] = ()
        self.files: dict[int, str] = {}
        self.entries: dict[str, Entry] = {}
        self.aliases: dict[str, str] = {}
        self._line = 1
        try:
            self._scan()
        except Malformed as cause:
            raise PtxError(name, self._line, str(cause)) from None

    def _scan(self) -> None:
        text, start, end = self.text, 0, 0
        while (following := _end(_SPACE, text, end)) < len(text):
            self._line += text.count("\n", start, following)
            start = following
            end = self._statement(start)
        if not self.target:
            raise Malformed("this is not PTX: it has no .version and .target")
        for alias, name in self.aliases.items():
            declared, target = self.entries.get(alias), self.entries.get(name)
            if not isinstance(declared, FunctionEntry) or declared.body:
                raise Malformed(f"the alias {alias} must be declared as a function with no body")
            if not isinstance(target, FunctionEntry) or not target.body:
                self._line = declared.line
                raise Malformed(f"{alias} is an alias of {name}, which is not defined here")

    def _statement(self, start: int) -> int:
        text = self.text
        keyword = _KEYWORD.match(text, start)
        if self.version == (0, 0) and not (keyword and keyword[0] == ".version"):
            raise Malformed(f"this is not PTX: it starts with {quote(text[start : start + 40])}")
        if not keyword:
            raise Malformed(f"expected a directive but found {quote(text[start : start + 40])}")
        if pattern := _BARE_DIRECTIVES.get(keyword[0]):
            if not (match := pattern.match(text, keyword.end())):
                raise Malformed(f"cannot read the value of {keyword[0]}")
            self._bare_directive(keyword[0], without_comments(match[0]))
            return match.end()

        end = self._stop(_TO_EITHER, start, ";")
        if keyword[0] == ".section":
            return self._after_block(end)
        head = without_comments(text[start:end])
        if header := HEADER.match(head):
            return self._function(header, start, end)
        if text[end] != ";":
            end = self._stop(_TO_SEMICOLON, end, ";")
            head = without_comments(text[start:end])
        if keyword[0] == ".pragma":
            self.pragmas += tuple(strings(head))
        elif alias := _ALIAS.fullmatch(head):
            self.aliases[alias[1]] = alias[2]
        elif ".entry" in head[:40] or ".func" in head[:40]:
            raise Malformed(f"cannot read the header {quote(head)}")
        else:
            for declaration in parse_declarations(head):
                if declaration.variable.space == "reg":
                    raise Malformed("registers must be declared within a function")
                for name in declaration.names():
                    linkage = declaration.variable.linkage
                    self._add(VariableEntry(name, linkage, self._line, declaration))
        return end + 1

    def _bare_directive(self, keyword: str, value: str) -> None:
        if keyword == ".version":
            major, minor = value.split(".")
            self.version = int(major), int(minor)
        elif keyword == ".target":
            words = value.replace(",", " ").split()
            self.target = next((w for w in words if _ARCHITECTURE.fullmatch(w)), "")
            self.options = tuple(word for word in words if word != self.target)
            self.target = self.target.replace("compute", "sm")
            if not self.target:
                raise Malformed(".target names no architecture, such as sm_80")
        elif keyword == ".address_size" and value.strip() != "64":
            raise Malformed(f".address_size {value.strip()} is not supported; compile with -m64")
        elif keyword == ".file":
            self.files[int(value.partition('"')[0])] = posixpath.join(*strings(value))

    def _function(self, header: re.Match[str], start: int, end: int) -> int:
        text, piece = self.text, header.string
        while text[end] == ";" and piece.rstrip().endswith('"'):  # That ended a kernel's .pragma.
            after, end = end + 1, self._stop(_TO_EITHER, end + 1, "{")
            piece = without_comments(text[after:end])
        entry = FunctionEntry(
            header["name"],
            header["linkage"] or "",
            self._line,
            header["kind"] == "entry",
            without_comments(text[start:end]),
        )
        after = end + 1
        if text[end] == "{":
            after = self._after_block(end)
            entry.body = slice(end + 1, after - 1)
        self._add(entry)
        return after

    def _add(self, entry: Entry) -> None:
        earlier = self.entries.get(entry.name)
        if earlier and (
            type(earlier) is not type(entry) or (earlier.is_defined and entry.is_defined)
        ):
            raise Malformed(f"{entry.name} is already declared on line {earlier.line}")
        if isinstance(earlier, VariableEntry) and entry.is_defined:
            del self.entries[entry.name]  # Variables keep the order of their definitions.
        if earlier is None or entry.is_defined:
            self.entries[entry.name] = entry

    def _after_block(self, position: int) -> int:
        depth = 0
        while True:
            position = self._stop(_TO_BRACE, position, "}")
            depth += 1 if self.text[position] == "{" else -1
            position += 1
            if depth <= 0:
                return position

    def _stop(self, pattern: re.Pattern[str], start: int, wanted: str) -> int:
        end = _end(pattern, self.text, start)
        if end == len(self.text):
            raise Malformed(
                f"the text ends before the '{wanted}' that closes this; is it cut short?"
            )
        if unclosed := {"/": "comment", '"': "string"}.get(self.text[end]):
            self._line = self.text.count("\n", 0, end) + 1
            raise Malformed(f"this {unclosed} is never closed")
        return end


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
