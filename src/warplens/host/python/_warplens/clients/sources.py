"""Gives a file and a line to each line of device code that a client holds as a string."""

from __future__ import annotations

import ast
import contextlib
import functools
import glob
import hashlib
import os
import re
import sys
import sysconfig
import tempfile
import tokenize
from typing import TYPE_CHECKING, NamedTuple

from .adapting import cache_folder

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

_QUALIFIER = r"void\s+|__launch_bounds__\s*\([^)]*\)\s*|__attribute__\s*\(\(.*?\)\)+\s*"
_KERNEL = re.compile(rf"(?:__global__|\b(?:__)?kernel)\s+(?:{_QUALIFIER})+(\w{{1,100}})")
_DEVICE_CODE = re.compile(rf"__global|__device__|__kernel|\bkernel\s+(?:{_QUALIFIER})|get_\w+_id\(")
_MARK = re.compile(r"(.*) // warplens (\d+) (.+)")
# What `format`, `%` and string.Template fill in. A null character stands for an f-string's field.
_FIELD = re.compile(r"\0|\$\{?\w+\}?|(?<!\{)\{\w*(?:[:!][^{}]*)?\}|%(?:\(\w+\))?[\d.]*[defgirs]\b")
_WORD = re.compile(r".*[A-Za-z].*")
_ESCAPES = str.maketrans("", "", "\\{}%")
_HOOKS = os.path.dirname(os.path.dirname(__file__))
_STANDARD_LIBRARY = os.path.join(sysconfig.get_path("stdlib"), "")


class Place(NamedTuple):
    file: str
    line: int


class _Literal(NamedTuple):
    lines: tuple[re.Pattern[str], ...]
    """They match bare lines, with anything in the place of a template's fields."""
    start: Place

    @property
    def rank(self) -> tuple[int, int]:
        """Of strings that spell a line, the longest and most exact has it."""
        return len(self.lines), -sum(line.pattern.count(".*") for line in self.lines)

    def spells(self, lines: Sequence[str]) -> bool:
        pairs = zip(self.lines, lines)
        return len(lines) == len(self.lines) and all(a.fullmatch(b) for a, b in pairs)


def is_own(file: str) -> bool:
    """Whether a Python file is the program's, not a package's."""
    return not file.startswith((_STANDARD_LIBRARY, _HOOKS, "<")) and "-packages/" not in file


def kernel_name(source: str) -> str:
    """That of the first kernel, or none."""
    return found[1] if (found := _KERNEL.search(source)) else ""


def is_named_by_program(name: str) -> bool:
    """Whether a string in one of the program's files is this name, or a template's instance."""
    quoted = re.compile(rf"[\"']{re.escape(name)}[\"'<]")
    return bool(name) and any(quoted.search(_text(file)) for file in _own_files())


def marked(line: str, place: Place) -> str:
    """A line of source that says where it came from, unless it does already."""
    return line if _MARK.match(line) else f"{line} // warplens {place.line} {place.file}"


def with_lines(source: str, *, from_literals: bool = False, file: str | None = None) -> str:
    """Add `#line` directives. Lines from no Python file refer to `file`, or a copy that we keep."""
    lines, places = source.split("\n"), {}
    for index, line in enumerate(lines):
        if mark := _MARK.match(line):
            lines[index], places[index] = mark[1], Place(mark[3], int(mark[2]))
    if from_literals and "#line" not in source:
        file = file or _file_holding(source)
        places = {**_places_of_literals(lines), **places}
    copy, result, expected = file or keep("\n".join(lines)), [], None
    for index, line in enumerate(lines):
        place = places.get(index) or Place(copy, index + 1)
        if place != expected and not (index and lines[index - 1].endswith("\\")):
            quoted = place.file.replace("\\", "\\\\").replace('"', '\\"')
            result.append(f'#line {place.line} "{quoted}"')
            expected = place
        result.append(line)
        expected = expected and Place(expected.file, expected.line + 1)
    return "\n".join(result)


def has_literals(source: str) -> bool:
    """Whether any of its lines is written in one of the program's files."""
    return bool(_places_of_literals(source.split("\n")))


def keep(source: str, folder: str = "sources", suffix: str = ".cu") -> str:
    """The path of a copy in the cache."""
    text, folder = source.encode(), cache_folder(folder)
    file = f"{kernel_name(source) or 'module'}.{hashlib.sha256(text).hexdigest()[:10]}{suffix}"
    if not os.path.exists(path := os.path.join(folder, file)):
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
            draft.write(text)
        os.replace(draft.name, path)
    return path


def _file_holding(source: str) -> str | None:
    """A file near the program's own, from which it may have read this very text."""
    for folder in sorted({os.getcwd(), *map(os.path.dirname, _own_files())}):
        for pattern in "*.cu", "*/*.cu":
            for path in sorted(glob.glob(os.path.join(glob.escape(folder), pattern))):
                with contextlib.suppress(OSError, ValueError), open(path) as file:
                    if file.read(len(source) + 1) == source:
                        return path
    return None


def _places_of_literals(source: list[str]) -> dict[int, Place]:
    """By index, for the lines that one of the program's strings spells better than any other."""
    lines = [_bare(line) for line in source]
    best: dict[int, tuple[tuple[int, int], Place | None]] = {}
    literals = [literal for file in _own_files() for literal in _literals(file)]
    for literal in sorted(literals, key=lambda literal: literal.rank):
        (file, first), rank, count = literal.start, literal.rank, len(literal.lines)
        starts = [at for at, line in enumerate(lines) if literal.lines[0].fullmatch(line)]
        starts = [at for at in starts if literal.spells(lines[at : at + count])]
        if len(starts) == 1:  # or else it is too loose a template
            for offset, index in enumerate(range(starts[0], starts[0] + count)):
                is_tie = index in best and best[index][0] == rank
                best[index] = rank, None if is_tie else Place(file, first + offset)
    return {index: place for index, (_, place) in best.items() if place}


def _own_files() -> set[str]:
    # An ordinary look-up of an attribute would make a lazy module load.
    modules = [each for each in list(sys.modules.values()) if issubclass(type(each), type(sys))]
    files = (object.__getattribute__(module, "__dict__").get("__file__") for module in modules)
    paths = (file for file in files if isinstance(file, str) and file.endswith(".py"))
    return set(map(os.path.abspath, filter(is_own, paths)))


@functools.lru_cache(maxsize=None)
def _text(file: str) -> str:
    with contextlib.suppress(OSError, SyntaxError, ValueError), tokenize.open(file) as opened:
        return opened.read()
    return ""


@functools.lru_cache(maxsize=None)
def _literals(file: str) -> list[_Literal]:
    """The strings of device code whose lines each stand on a line of the file."""
    found, text = [], _text(file)
    with contextlib.suppress(SyntaxError, ValueError):
        written = [_bare(line) for line in text.split("\n")]
        for value, line in _device_code(text):
            blank = value[: len(value) - len(value.lstrip())].count("\n")
            lines = tuple(map(_pattern, value.strip().split("\n")))
            for first in line + blank, line + blank + 1:  # a backslash may follow the quotes
                there = written[first - 1 :][: len(lines)]
                if len(there) == len(lines) and all(a.search(b) for a, b in zip(lines, there)):
                    found.append(_Literal(lines, Place(file, first)))
                    break
    return found


def _device_code(python: str) -> Iterator[tuple[str, int]]:
    """Strings that define a function or are an elementwise operation, with their first lines."""
    if not _DEVICE_CODE.search(python) and "ElementwiseKernel" not in python:
        return
    nodes = list(ast.walk(ast.parse(python)))
    operations = {node for call in nodes if isinstance(call, ast.Call) for node in _operation(call)}
    names = {node.id for node in operations if isinstance(node, ast.Name)}
    placeholders = _placeholders(nodes)
    parts: set[ast.AST] = set()
    for node in nodes:  # parents come first
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) in names:
            operations.update(ast.walk(node.value))
        elif isinstance(node, (ast.Constant, ast.JoinedStr)) and node not in parts:
            parts.update(ast.walk(node))
            pieces = getattr(node, "values", [node])
            text = "".join(str(p.value) if isinstance(p, ast.Constant) else "\0" for p in pieces)
            if _DEVICE_CODE.search(text) or (node in operations and "=" in text):
                for form in {text, placeholders.sub("\0", text)}:
                    yield form, node.lineno


def _placeholders(nodes: list[ast.AST]) -> re.Pattern[str]:
    """The words that a file gives to `str.replace`, which makes a template of any string."""
    calls = (node for node in nodes if isinstance(node, ast.Call) and node.args)
    given = (call.args[0] for call in calls if getattr(call.func, "attr", "") == "replace")
    texts = {str(each.value) for each in given if isinstance(each, ast.Constant)}
    words = [re.escape(text) for text in sorted(texts, reverse=True) if _WORD.fullmatch(text)]
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(words) or '(?!)'})(?![^\W_])")


def _operation(call: ast.Call) -> Iterator[ast.AST]:
    """The nodes of the code that a call gives to `ElementwiseKernel`."""
    if getattr(call.func, "attr", getattr(call.func, "id", "")) == "ElementwiseKernel":
        named = [each.value for each in call.keywords if each.arg == "operation"]
        for argument in call.args[2:3] + named:
            yield from ast.walk(argument)


def _pattern(line: str) -> re.Pattern[str]:
    return re.compile(".*".join(re.escape(_bare(part)) for part in _FIELD.split(line)))


def _bare(line: str) -> str:
    """Without what templates and Python's strings double or drop."""
    return line.translate(_ESCAPES).strip().rstrip(";")
