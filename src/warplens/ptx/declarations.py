"""Declarations of variables, registers and parameters, and the headers of functions."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from warplens.ptx.constants import integer
from warplens.ptx.errors import Malformed, quote
from warplens.ptx.lexicon import NAME, STRING, TYPE_SIZES, Tokens, strings
from warplens.ptx.model import Function, Signature, Variable

MAX_NUMBERED_NAMES = 1 << 16
"""The most names that `name<N>` may stand for. Registers have no such limit."""

_SPACES = frozenset({"reg", "param", "local", "shared", "const", "global"})
_LINKAGES = frozenset({"visible", "extern", "weak", "common"})
_VECTORS = {"v2": 2, "v4": 4, "v8": 8}

_QUALIFIER = re.compile(r"\s*+\.(\w+)(?:\s*+\(((?:[^()]|\([^()]*\))*+)\)|\s++(\d\w*))?")
_DECLARATOR = re.compile(rf"\s*+({NAME})\s*+(?:<([^<>]*)>\s*+)?((?:\[[^\]]*\]\s*+)*+)")
_BRACE_OR_COMMA = re.compile(r"[{},]")
_SMALL_DECIMAL = re.compile(r"[1-9][0-9]{0,9}")
_BRACE = re.compile(r"[{}]")
HEADER = re.compile(
    r"\s*+(?:\.(?P<linkage>visible|extern|weak)\s*+)?\.(?P<kind>entry|func|callprototype)\b\s*+"
    r"(?:\.attribute\s*\((?:[^()]|\([^()]*\))*+\)\s*+)?"
    rf"(?:\((?P<results>[^()]*+)\)\s*+)?(?P<name>{NAME})\s*+(?:\((?P<parameters>[^()]*+)\))?"
)
_DIRECTIVE = re.compile(rf"\s*+\.(?:pragma\s*+((?:{STRING}[\s,]*+)+);|(\w+)([^.]*+))")


@dataclass(slots=True)
class Declaration:
    """One declarator, with its initialiser still unread."""

    variable: Variable
    shape: tuple[int, ...]
    """The length of each dimension, 0 if unstated. A vector adds the last one."""
    count: int | None
    """The N of `name<N>`."""
    initialiser: str | None

    def names(self) -> list[str]:
        return numbered(self.variable.name, self.count)


def numbered(name: str, count: int | None) -> list[str]:
    """The names that `name<count>` stands for."""
    if count is None:
        return [name]
    if count > MAX_NUMBERED_NAMES:
        raise Malformed(f"{name}<{count}> stands for more than {MAX_NUMBERED_NAMES} names")
    return [f"{name}{number}" for number in range(count)]


def parse_declarations(text: str) -> Iterator[Declaration]:
    """Read one statement such as `.global .align 4 .u32 a, b[2] = {1, 2}`."""
    space = type_ = linkage = pointee = ""
    align, lanes, managed, position = 0, 1, False, 0
    while match := _QUALIFIER.match(text, position):
        word, position = match[1], match.end()
        if word in TYPE_SIZES:
            type_ = word
        elif pointee or word == "ptr":
            pointee = " ".join([*pointee.split(), *match[0].split()])
        elif word in _SPACES:
            space = word
        elif word in _LINKAGES:
            linkage = word
        elif word in _VECTORS:
            lanes = _VECTORS[word]
        elif word == "align":
            align = _count(match[3] or "")
            if align.bit_count() != 1:
                raise Malformed(f".align {align} is not a power of two")
        elif word == "attribute":
            managed = ".managed" in (match[2] or "")
        else:
            raise Malformed(f"unknown directive or type {quote('.' + word)}")
    if not space or not type_:
        raise Malformed(f"expected a state space and a type in {quote(text)}")

    while match := _DECLARATOR.match(text, position):
        name, count, brackets = match.groups()
        lengths = [part.partition("[")[2] for part in brackets.split("]")[:-1]]
        shape = tuple(_count(length) if length.strip() else 0 for length in lengths)
        shape += (lanes,) if lanes > 1 else ()
        element = TYPE_SIZES[type_]
        size = element * math.prod(shape)
        variable = Variable(name, space, type_, size, align or element * lanes, linkage, managed)
        variable.is_array, variable.pointee = bool(shape), pointee
        if space == "reg" and lengths:
            raise Malformed(f"the register {name} cannot be an array")
        initialiser, position = None, match.end()
        if text.startswith("=", position):
            end = _end_of_initialiser(text, position)
            initialiser, position = text[position + 1 : end], end
        yield Declaration(variable, shape, None if count is None else _count(count), initialiser)
        if position == len(text):
            return
        if text[position] != ",":
            raise Malformed(f"expected ';' before {quote(text[position:])}")
        position += 1
    raise Malformed(f"expected a name in {quote(text)}")


def parse_header(text: str) -> Function:
    """A function without its body, or a `.callprototype`."""
    match = HEADER.match(text)
    if not match:
        raise Malformed(f"cannot read the header {quote(text)}")
    signature = Signature(_parameters(match["results"]), _parameters(match["parameters"]))
    function = Function(match["name"], match["kind"] == "entry", signature, match["linkage"] or "")
    position = match.end()
    while directive := _DIRECTIVE.match(text, position):
        pragmas, name, values = directive.groups()
        position = directive.end()
        if pragmas:
            function.pragmas += tuple(strings(pragmas))
        elif name == "noreturn":
            signature.noreturn = True
        else:
            function.directives[name] = (
                tuple(map(_count, values.split(","))) if values.strip() else ()
            )
    if text[position:].strip():
        raise Malformed(f"expected '{{' or ';' before {quote(text[position:])}")
    return function


def _parameters(text: str | None) -> tuple[Variable, ...]:
    if not text or text.isspace():
        return ()
    variables = tuple(d.variable for part in text.split(",") for d in parse_declarations(part))
    for variable in variables:
        if variable.space not in ("param", "reg"):
            raise Malformed(f"the parameter {variable.name} must be .param or .reg")
        if variable.space == "reg" and variable.is_array:
            raise Malformed(f"the vector parameter {variable.name} is not supported; use .param")
    return variables


def _count(text: str) -> int:
    if _SMALL_DECIMAL.fullmatch(text):
        return int(text)
    tokens = Tokens(text)
    value = integer(tokens)
    tokens.expect("")
    if value < 0:
        raise Malformed(f"expected a count but found {value}")
    return value


def _end_of_initialiser(text: str, position: int) -> int:
    depth = 0
    while match := (_BRACE if depth else _BRACE_OR_COMMA).search(text, position):
        if match[0] == ",":
            return match.start()
        depth += 1 if match[0] == "{" else -1
        position = match.end()
    return len(text)
