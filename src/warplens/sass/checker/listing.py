"""Parses nvdisasm's text."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

WIDTH = 16
NO_SCOREBOARD = 7
JUMPS = frozenset(["BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU"])
REGISTER = re.compile(r"(?<![\w.$])U?[RP]\d+\b")
BARRIER = re.compile(r"(?<![\w.$])B\d+\b")

_SECTION = re.compile(r"\t\.section\t(\S+?),.*")
_CODE = re.compile(
    r"^(\S+):|^ +/\*(\w+)\*/ +([^;\n]*); */\* 0x(\w+) \*/\s*/\* 0x(\w+)", re.MULTILINE
)
_CHART_ROW = re.compile(r"^ +/\*(\w+)\*/.*//(.*)", re.MULTILINE)
_NAME = re.compile(r"`\(([^()]+)\)|(\.L_x_\d+)(?:@srel)?")
_DATA = re.compile(r"^\s*(?:/\*\w+\*/)?\s*\.(?:byte|short|word|dword|zero)\s+(.*\S)", re.MULTILINE)
_LENGTH = re.compile(r"\(\.L_\d+ - \.L_\d+\)")
_PLACE = re.compile(r"<(\d+)>")
_MARK = re.compile(r"[v^x]")
_FILES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}


class Syntax(NamedTuple):
    text: str
    """A label in the same section is written as its offset in decimal: `<256>`."""
    guard: str | None
    opcode: str
    mnemonic: str
    operands: tuple[str, ...]
    targets: tuple[int, ...]

    @property
    def is_conditional(self) -> bool:
        """For a jump, which can also test an operand, or whether the warp is divided."""
        tests = self.operands and re.fullmatch(r"!?U?P\d", self.operands[0])
        return bool(self.guard or tests or re.search(r"\.(DIV|CONV)", self.opcode))


class Line(NamedTuple):
    offset: int
    syntax: Syntax
    bits: int
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()
    """Both are known only if life ranges were printed."""

    @property
    def stall(self) -> int:
        return self.bits >> 105 & 15

    @property
    def stays(self) -> int:
        return self.bits >> 109 & 1

    @property
    def write_scoreboard(self) -> int:
        return self.bits >> 110 & 7

    @property
    def read_scoreboard(self) -> int:
        return self.bits >> 113 & 7

    @property
    def waits(self) -> int:
        return self.bits >> 116 & 63

    @property
    def reuses(self) -> int:
        return self.bits >> 122 & 15

    def __str__(self) -> str:
        return f"`{_PLACE.sub(lambda place: hex(int(place[1])), self.syntax.text)}`"


class Listing:
    def __init__(self, text: str, life_ranges: str = "") -> None:
        """`text` has the encodings."""
        sections, charts = _sections(text), _sections(life_ranges)
        self.code: dict[str, list[Line]] = {}
        """By the function that a section is named after."""
        self.kernels: list[str] = []
        self._data: dict[str, str] = {}
        self._labels: dict[str, int] = {}
        for section, content in sections.items():
            if (name := section.removeprefix(".text.")) == section:
                self._data[section] = content
                continue
            self.code[name] = list(self._lines(content))
            if life_ranges:
                self.code[name] = list(_marked(self.code[name], charts.get(section, "")))
            if "STO_CUDA_ENTRY" in content:
                self.kernels.append(name)

    @functools.cached_property
    def data(self) -> dict[str, list[str]]:
        """The items of each section that is neither code nor about code."""
        names = (n for n in self._data if not n.startswith(".nv.info") and "debug" not in n)
        return {name: self._items(self._data[name]) for name in names}

    def attributes(self, function: str | None = None) -> Iterator[tuple[str, list[str]]]:
        """The names and items of a function's, or of the cubin's."""
        text = self._data.get(f".nv.info.{function}" if function else ".nv.info", "")
        for part in text.split("nvinfo : EIATTR_")[1:]:
            yield part.split(maxsplit=1)[0], self._items(part)

    def _items(self, text: str) -> list[str]:
        items = (item for item in _DATA.findall(text) if not _LENGTH.fullmatch(item))
        return [_resolved(item.partition("//")[0].strip(), self._labels) for item in items]

    def _lines(self, text: str) -> Iterator[Line]:
        rows, labels, offset = _CODE.findall(text), {}, 0
        for label, *_ in rows:
            if label:
                labels[label] = offset
            else:
                offset += WIDTH
        self._labels |= labels
        for label, at, words, low, high in rows:
            if label:
                continue
            syntax = _syntax(_resolved(words, labels) if "(" in words else words)
            yield Line(int(at, 16), syntax, int(high + low, 16))


def masked(syntax: Syntax) -> frozenset[str]:
    """The predicates of an instruction that packs them into a register, or unpacks them."""
    file = "UP" if "UPR" in syntax.operands else "P"
    mask = int(syntax.operands[-1], 16) if syntax.operands[-1].startswith("0x") else -1
    return frozenset(f"{file}{number}" for number in range(7) if mask >> number & 1)


def _sections(text: str) -> dict[str, str]:
    _, *parts = _SECTION.split(text)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _resolved(text: str, labels: dict[str, int]) -> str:
    def place(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return f"<{labels[name]}>" if name in labels else name

    return _NAME.sub(place, text)


@functools.lru_cache(1 << 14)
def _syntax(words: str) -> Syntax:
    text = " ".join(words.replace(".reuse", "").split())
    guard, _, rest = text[1:].partition(" ") if text.startswith("@") else (None, "", text)
    opcode, _, operands = rest.partition(" ")
    targets = () if "32@" in text else tuple(map(int, _PLACE.findall(text)))
    parts = tuple(operands.split(", ")) if operands else ()
    return Syntax(text, guard, opcode, opcode.partition(".")[0], parts, targets)


def _columns(text: str) -> dict[int, str]:
    """The register that each column of the chart is for. Its number is written downwards."""
    header = re.search(r"// \+-.*\n((?:.*// \|.*\n)+)", text)
    if not header:
        return {}
    titles, *rows = (row.partition("//")[2] for row in header[1].splitlines())
    columns = {}
    for cell in re.finditer(r"[^|]+(?=\|)", titles):
        for at in range(*cell.span()):
            if rows[-1][at].isdigit():
                number = int("".join(row[at] for row in rows))
                columns[at] = f"{_FILES[cell[0].strip()]}{number}"
    return columns


def _marked(lines: Iterable[Line], chart: str) -> Iterator[Line]:
    """The chart guesses what a call does, and lacks dead code and predicates under a mask."""
    columns, rows = _columns(chart), {int(at, 16): row for at, row in _CHART_ROW.findall(chart)}
    for line in lines:
        syntax, row = line.syntax, rows.get(line.offset, "")
        marks = [(columns[mark.start()], mark[0]) for mark in _MARK.finditer(row)]
        reads = {name for name, mark in marks if mark != "^"}
        writes = {name for name, mark in marks if mark != "v"}
        if syntax.mnemonic in ("CALL", "RET"):
            reads, writes = set(REGISTER.findall(syntax.text)), set()
            reads |= {f"R{int(name[1:]) + 1}" for name in reads if name[0] == "R"}
        elif syntax.mnemonic in ("P2R", "UP2UR"):
            reads |= masked(syntax)
        elif syntax.mnemonic in ("R2P", "UR2UP"):
            writes |= masked(syntax)
        yield line._replace(reads=frozenset(reads), writes=frozenset(writes))
