"""Reads the operands of one instruction."""

from __future__ import annotations

import re

from warplens.ptx.constants import constant, integer
from warplens.ptx.errors import Malformed, quote
from warplens.ptx.lexicon import NAME, Tokens, is_name
from warplens.ptx.model import (
    Address,
    Group,
    Integer,
    Negated,
    Operand,
    Real,
    Register,
    Symbol,
)
from warplens.ptx.scopes import Scopes

_DECIMAL = r"-?(?:0|[1-9][0-9]{0,17})"
_PLAIN = re.compile(
    rf"({NAME})|({_DECIMAL})|\[ ?({NAME})(?: ?\+ ?({_DECIMAL}))? ?\]|0f([0-9A-F]{{8}})"
)
_PIECE = re.compile(r"((?:\s*+\{[^{}]*+\})?[^,]*+),")
_LANES = {f".{axis}": lane for axes in ("xyzw", "rgba") for lane, axis in enumerate(axes)}
_VIDEO = re.compile(r"v(?:add|sub|absdiff|min|max|shl|shr|mad|set|avrg)[24]?\.")
_SELECTED = re.compile(rf"\s*+(-?)\s*+({NAME})\s*+(?:\.([bh][0-7]+))?\s*+")
# With debug information, clang puts labels and positions between the lines of a call.
_DEBUG_LINE = re.compile(rf"\n[ \t]*+(?:{NAME}:|\.loc\b[^\n]*)")


def parse_operands(opcode: str, text: str, scopes: Scopes) -> tuple[str, tuple[Operand, ...]]:
    """The operands, and the opcode with any selectors of a video instruction moved onto it."""
    if not text:
        return opcode, ()
    memo, operands = scopes.memo, []
    for piece in _PIECE.findall(text + ",") if "{" in text else text.split(","):
        piece = piece.strip()
        operand = memo.get(piece)
        if operand is None:
            operand = _plain(piece, scopes)
            if operand is None:
                return _in_full(opcode, text, scopes)
            memo[piece] = operand
        operands.append(operand)
    return opcode, tuple(operands)


def parse_guard(text: str, scopes: Scopes) -> Register | Negated:
    register = scopes.lookup(text.lstrip("@! \t\n"))
    if not isinstance(register, Register):
        raise Malformed(f"the guard {quote(text)} is not a register")
    return Negated(register) if "!" in text else register


def _plain(text: str, scopes: Scopes) -> Operand | None:
    """The quick way through the few spellings that make up nearly all of a compiler's output."""
    if text[:1] == "%" and text[1:].isalnum():
        return scopes.lookup(text)
    match = _PLAIN.fullmatch(text)
    if match is None:
        return _plain_vector(text, scopes) if text[:1] == "{" and text[-1] == "}" else None
    name, number, base, offset, bits = match.groups()
    if name:
        return scopes.lookup(name)
    if number:
        return Integer(int(number))
    if bits:
        return Real(int(bits, 16), 32)
    return _address(scopes.lookup(base), int(offset or 0))


def _plain_vector(text: str, scopes: Scopes) -> Group | None:
    names = [name.strip() for name in text[1:-1].split(",")]
    return Group("{", tuple(map(scopes.lookup, names))) if all(map(is_name, names)) else None


def _in_full(opcode: str, text: str, scopes: Scopes) -> tuple[str, tuple[Operand, ...]]:
    if _VIDEO.match(opcode):
        opcode, text = _move_selectors(opcode, text)
    reader = _Reader(_DEBUG_LINE.sub(" ", text), scopes, opcode.partition(".")[0])
    return opcode, reader.items("")


def _move_selectors(opcode: str, text: str) -> tuple[str, str]:
    """`vadd d, -a.b0, b` becomes `vadd||-b0| d, a, b`."""
    pieces = [(piece, _SELECTED.fullmatch(piece)) for piece in text.split(",")]
    selectors = [match[1] + (match[3] or "") if match else "" for _, match in pieces]
    if any(selectors):
        opcode = "|".join([opcode, *selectors])
    return opcode, ",".join(match[2] if match else piece for piece, match in pieces)


def _address(base: Operand, offset: int, coordinates: tuple[Operand, ...] = ()) -> Address:
    if isinstance(base, Register):
        return Address(base, offset, coordinates)
    match base:
        case Symbol(name, within):
            return Address(Symbol(name), within + offset, coordinates)
        case Integer(value):
            return Address(None, value + offset, coordinates)
    raise Malformed("an address must start with a register, a variable or an integer")


class _Reader:
    def __init__(self, text: str, scopes: Scopes, mnemonic: str) -> None:
        self._tokens, self._scopes, self._mnemonic = Tokens(text), scopes, mnemonic

    def items(self, closer: str) -> tuple[Operand, ...]:
        tokens, items = self._tokens, []
        with tokens:
            if tokens.next != closer:
                items.append(self._operand())
            while tokens.accept(","):
                items.append(self._operand())
        tokens.expect(closer)
        return tuple(items)

    def _operand(self) -> Operand:
        first = self._single()
        if self._tokens.next == "+":
            raise Malformed("a register plus a constant is supported only as an address")
        return Group("|", (first, self._single())) if self._tokens.accept("|") else first

    def _single(self) -> Operand:
        tokens = self._tokens
        if tokens.accept("{"):
            return Group("{", self.items("}"))
        if tokens.accept("["):
            return self._bracketed()
        if self._mnemonic == "call" and tokens.accept("("):
            return Group("(", self.items(")"))
        if tokens.accept("!"):
            with tokens:
                return self._negated(self._single())
        if is_name(tokens.next) and tokens.next != "WARP_SZ":
            return self._named(tokens.take())
        return constant(tokens)

    def _negated(self, operand: Operand) -> Operand:
        if isinstance(operand, Integer):
            return Integer(int(not operand.value))
        if not isinstance(operand, Register):
            raise Malformed("'!' needs a predicate register")
        return Negated(operand)

    def _bracketed(self) -> Address:
        tokens = self._tokens
        with tokens:
            base = self._single()
        offset = integer(tokens) if tokens.next in ("+", "-") else 0
        if tokens.accept(","):
            return _address(base, offset, self.items("]"))
        tokens.expect("]")
        return _address(base, offset)

    def _named(self, name: str) -> Operand:
        tokens = self._tokens
        meaning = self._scopes.lookup(name)
        if isinstance(meaning, Group) and tokens.next in _LANES:
            lane = _LANES[axis := tokens.take()]
            if lane >= len(meaning.items):
                raise Malformed(f"the vector {name} has no element {axis}")
            return meaning.items[lane]
        if isinstance(meaning, Symbol) and tokens.accept("["):
            return self._element(meaning)
        if isinstance(meaning, Symbol) and tokens.next in ("+", "-"):
            return Symbol(meaning.name, integer(tokens))
        return meaning

    def _element(self, array: Symbol) -> Symbol | Address:
        tokens = self._tokens
        if is_name(tokens.next) and tokens.next != "WARP_SZ":
            raise Malformed(f"a register as the index of {array.name} is not supported")
        offset = integer(tokens) * self._scopes.element_size(array)
        tokens.expect("]")
        if self._mnemonic in ("mov", "cvta"):
            return Symbol(array.name, offset)
        return Address(array, offset)
