"""Turns the text after a variable's `=` into bytes and relocations."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import re
import struct
from collections.abc import Callable

from warplens.ptx.constants import constant, integer, to_float
from warplens.ptx.declarations import Declaration
from warplens.ptx.errors import Malformed
from warplens.ptx.lexicon import OPAQUE_TYPES, TYPE_SIZES, Tokens, is_name
from warplens.ptx.model import Integer, Real, Relocation, Symbol, Variable

MAX_INITIALISED_BYTES = 1 << 31

_MOST_GAP_BYTES = 1 << 20  # compilers leave none, and a few characters could ask for gigabytes
_FLOAT_FORMATS = {"f16": "<e", "f32": "<f", "f64": "<d"}
_OCTAL = re.compile(r"0(?<![0-9]0)[0-9]")


def define(declaration: Declaration, name: str, resolve: Callable[[str], str]) -> Variable:
    """The declared variable with its value. `resolve` gives the final name of a symbol."""
    variable = dataclasses.replace(declaration.variable, name=name)
    text, shape = declaration.initialiser, declaration.shape
    if text is None or variable.type in OPAQUE_TYPES:
        return variable
    if variable.space not in ("global", "const"):
        raise Malformed(f"{name} is in .{variable.space} and cannot have an initial value")
    if 0 in shape[1:]:
        raise Malformed(f"only the first dimension of {name} may be left to its initial value")
    element = TYPE_SIZES[variable.type]
    if element == 1 and len(shape) == 1 and (table := _byte_table(text)):
        variable.data = table
    else:
        reader = _Reader(text, variable.type, resolve)
        reader.fill(0, shape)
        reader.tokens.expect("")
        variable.data, variable.relocations = bytes(reader.data), tuple(reader.relocations)
    if shape and not shape[0]:
        row = element * math.prod(shape[1:]) or 1
        variable.size = -(-len(variable.data) // row) * row
    if len(variable.data) > variable.size:
        raise Malformed(f"{name} has more initial values than elements")
    return variable


def _byte_table(text: str) -> bytes | None:
    """The quick way through what compilers write for big tables: bytes in decimal."""
    text = text.strip()
    if text.startswith("{") and text.endswith("}") and not _OCTAL.search(text):
        with contextlib.suppress(ValueError):
            return bytes(map(int, text[1:-1].split(",")))
    return None


class _Reader:
    def __init__(self, text: str, type_: str, resolve: Callable[[str], str]) -> None:
        self.tokens = Tokens(text)
        self.data = bytearray()
        self.relocations: list[Relocation] = []
        self._gaps = 0
        self._type, self._size, self._resolve = type_, TYPE_SIZES[type_], resolve

    def fill(self, offset: int, shape: tuple[int, ...]) -> None:
        tokens = self.tokens
        if not shape:
            if offset > MAX_INITIALISED_BYTES:
                raise Malformed(f"an initial value is longer than {MAX_INITIALISED_BYTES} bytes")
            self._gaps += offset - len(self.data)
            if self._gaps > _MOST_GAP_BYTES:
                raise Malformed(f"an initial value's short rows skip over {_MOST_GAP_BYTES} bytes")
            self.data += bytes(offset - len(self.data)) + self._element(offset)
            return
        stride, index = self._size * math.prod(shape[1:]), 0
        tokens.expect("{")
        with tokens:
            while not tokens.accept("}"):
                if index:
                    tokens.expect(",")
                if index >= shape[0] > 0:
                    raise Malformed("an array has more initial values than elements")
                self.fill(offset + index * stride, shape[1:])
                index += 1

    def _element(self, offset: int) -> bytes:
        if self._at_symbol():
            self.relocations.append(Relocation(offset, self._size, self._symbol()))
            return bytes(self._size)
        value = constant(self.tokens)
        if isinstance(value, Integer) and self.tokens.accept("("):
            value = self._masked(offset, value.value)
            self.tokens.expect(")")
        return self._encode(value)

    def _masked(self, offset: int, mask: int) -> Integer:
        """`0xFF00(x)` is the second byte of x."""
        shift = mask.bit_length() // 8 - 1
        if shift < 0 or mask != 0xFF << 8 * shift:
            raise Malformed(f"{mask:#x} does not select one byte")
        if not self._at_symbol():
            return Integer(integer(self.tokens) >> 8 * shift & 0xFF)
        self.relocations.append(Relocation(offset, 1, self._symbol(), shift))
        return Integer(0)

    def _at_symbol(self) -> bool:
        return bool(is_name(self.tokens.next)) and self.tokens.next != "WARP_SZ"

    def _symbol(self) -> Symbol:
        tokens = self.tokens
        name = tokens.take()
        if generic := name == "generic" and tokens.accept("("):
            name = tokens.take()
            tokens.expect(")")
        offset = integer(tokens) if tokens.next in ("+", "-") else 0
        return Symbol(self._resolve(name), offset, generic)

    def _encode(self, value: Integer | Real) -> bytes:
        size = self._size
        if isinstance(value, Real) and value.width == 8 * size:
            return value.bits.to_bytes(size, "little")
        if isinstance(value, Integer) and self._type not in _FLOAT_FORMATS:
            return (value.value % (1 << 8 * size)).to_bytes(size, "little")
        form = _FLOAT_FORMATS.get(self._type.replace("b", "f"))
        if form is None:
            raise Malformed(f"a .{self._type} variable cannot hold a floating-point number")
        number = to_float(value) if isinstance(value, Real) else value.value
        try:
            return struct.pack(form, number)
        except OverflowError:
            return struct.pack(form, math.copysign(math.inf, number))
