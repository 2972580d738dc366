"""C's operators on 64-bit unsigned values. What is known before the launch stays a Python int."""

import operator
from collections.abc import Callable

from warplens.probe.core import Code, Value, arithmetic

Word = Value | int
"""A `Value` may have a narrower type, which is cheaper: `pred` or `u32`."""

MASK = (1 << 64) - 1

_RELATIONS: dict[str, Callable[[int, int], int]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPERATORS: dict[str, Callable[[int, int], int]] = _RELATIONS | {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "/": lambda a, b: b and a // b,
    "%": lambda a, b: b and a % b,
    "<<": lambda a, b: a << min(b, 64),
    ">>": lambda a, b: a >> min(b, 64),
}


def fold(symbol: str, a: int, b: int) -> int:
    """Where C leaves the result open, with a divisor of 0 or a shift of 64 or more, it is 0."""
    return _OPERATORS[symbol](a, b) & MASK


def operate(code: Code, symbol: str, a: Word, b: Word) -> Word:
    if isinstance(a, int) and isinstance(b, int):
        return fold(symbol, a, b)
    x, y = unsigned(code, a), unsigned(code, b)
    if symbol in _RELATIONS:
        return arithmetic.compare(code, symbol, x, y)
    if symbol in ("<<", ">>") and y.type == "u64":
        y = arithmetic.binary(code, "min", y, 64)
    if symbol not in ("/", "%"):
        return unsigned(code, arithmetic.binary(code, symbol, x, y))
    if b == 0:
        return 0
    result = arithmetic.binary(code, "//" if symbol == "/" else "%", x, y)
    return unsigned(code, result if isinstance(b, int) else arithmetic.select(code, y, result, 0))


def unsigned(code: Code, word: Word) -> Value:
    value = code.lift(word)
    return arithmetic.convert(code, value, "u64") if value.type == "s64" else value


def truth(code: Code, word: Word) -> Value:
    return arithmetic.convert(code, word, "pred")


def wide(code: Code, word: Word) -> Value:
    return arithmetic.convert(code, word, "u64")
