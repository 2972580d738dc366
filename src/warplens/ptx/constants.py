"""Literals and constant expressions, which follow C's rules on 64-bit values."""

from __future__ import annotations

import operator
import re
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from warplens.ptx.errors import Malformed, quote
from warplens.ptx.lexicon import Tokens
from warplens.ptx.model import Integer, Real

_WORD = 1 << 64
_SIGN = 1 << 63
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|0[0-7]*|[1-9][0-9]{0,30})(U?)")
_EXACT_REAL = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_DECIMAL_REAL = re.compile(r"(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?")

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {mark: level for level, marks in enumerate(_LEVELS, 1) for mark in marks.split()}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
}


class _Whole(NamedTuple):
    value: int
    unsigned: bool = False


def constant(tokens: Tokens) -> Integer | Real:
    value = _conditional(tokens)
    return value if isinstance(value, Real) else Integer(value.value)


def integer(tokens: Tokens) -> int:
    """A count or an offset, read as signed."""
    return _wrap(_whole(_conditional(tokens)).value, False).value


def to_float(real: Real) -> float:
    packed = real.bits.to_bytes(real.width // 8, "little")
    return float(struct.unpack("<f" if real.width == 32 else "<d", packed)[0])


def _from_float(value: float) -> Real:
    return Real(int.from_bytes(struct.pack("<d", value), "little"), 64)


def _wrap(value: int, unsigned: bool) -> _Whole:
    return _Whole(value % _WORD if unsigned else (value + _SIGN) % _WORD - _SIGN, unsigned)


def _whole(value: _Whole | Real) -> _Whole:
    if isinstance(value, Real):
        raise Malformed("expected an integer but found a floating-point number")
    return value


def _conditional(tokens: Tokens) -> _Whole | Real:
    with tokens:
        condition = _binary(tokens, 1)
        if not tokens.accept("?"):
            return condition
        chosen = _conditional(tokens)
        tokens.expect(":")
        other = _conditional(tokens)
    if not _whole(condition).value:
        chosen, other = other, chosen
    if isinstance(chosen, Real) or isinstance(other, Real):
        return chosen
    return _wrap(chosen.value, chosen.unsigned or other.unsigned)


def _binary(tokens: Tokens, lowest: int) -> _Whole | Real:
    left = _unary(tokens)
    while (level := _PRECEDENCE.get(tokens.next, 0)) >= lowest:
        mark = tokens.take()
        with tokens:
            right = _binary(tokens, level + 1)
        try:
            if isinstance(left, Real) or isinstance(right, Real):
                left = _on_reals(mark, left, right)
            else:
                left = _on_integers(mark, left, right)
        except ZeroDivisionError:
            raise Malformed("a constant is divided by zero") from None
    return left


def _unary(tokens: Tokens) -> _Whole | Real:
    if tokens.next not in ("+", "-", "!", "~", "("):
        return _literal(tokens)
    mark = tokens.take()
    with tokens:
        if mark == "(" and tokens.next in (".s64", ".u64"):
            unsigned = tokens.take() == ".u64"
            tokens.expect(")")
            return _wrap(_whole(_unary(tokens)).value, unsigned)
        value = _conditional(tokens) if mark == "(" else _unary(tokens)
    match mark, value:
        case "(", _:
            tokens.expect(")")
        case "-", Real(bits, width):
            return Real(bits ^ 1 << width - 1, width)
        case "-", _Whole(number, unsigned):
            return _wrap(-number, unsigned and number != _SIGN)
        case "!", _:
            return _Whole(int(not _whole(value).value))
        case "~", _:
            return _wrap(~_whole(value).value, True)
    return value


def _literal(tokens: Tokens) -> _Whole | Real:
    if tokens.accept("WARP_SZ"):
        return _Whole(32)
    if match := _INTEGER.fullmatch(tokens.next):
        digits = match[1]
        value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
        if value >= _WORD:
            raise Malformed(f"{quote(digits)} does not fit in 64 bits")
        tokens.take()
        return _Whole(value, bool(match[2]) or value >= _SIGN)
    if _EXACT_REAL.fullmatch(tokens.next):
        digits = tokens.take()[2:]
        return Real(int(digits, 16), 4 * len(digits))
    if _DECIMAL_REAL.fullmatch(tokens.next):
        return _from_float(float(tokens.take()))
    raise tokens.unexpected("a value")


def _on_integers(mark: str, left: _Whole, right: _Whole) -> _Whole:
    if mark in ("<<", ">>"):
        count = right.value % 64
        return _wrap(left.value << count if mark == "<<" else left.value >> count, left.unsigned)
    unsigned = left.unsigned or right.unsigned or mark == "%"
    a, b = _wrap(left.value, unsigned).value, _wrap(right.value, unsigned).value
    if mark in _TESTS:
        return _Whole(int(_TESTS[mark](a, b)))
    if mark == "/":
        return _wrap(abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1), unsigned)
    if mark == "%":
        return _wrap(a % b, unsigned)
    return _wrap((_ARITHMETIC.get(mark) or _BITWISE[mark])(a, b), unsigned)


def _on_reals(mark: str, left: _Whole | Real, right: _Whole | Real) -> _Whole | Real:
    a, b = (to_float(x) if isinstance(x, Real) else float(x.value) for x in (left, right))
    if mark in _TESTS:
        return _Whole(int(_TESTS[mark](a, b)))
    if mark == "/":
        return _from_float(a / b)
    if mark not in _ARITHMETIC:
        raise Malformed(f"'{mark}' needs integers")
    return _from_float(_ARITHMETIC[mark](a, b))
