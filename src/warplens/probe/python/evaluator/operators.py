"""Python's operators and built-in functions, on what may be known only to the thread."""

from __future__ import annotations

import ast
import functools
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from types import MethodType
from typing import Any

from warplens.probe.core import Code, Mistake, Number, Operand, Value, arithmetic
from warplens.probe.python.evaluator.control import NUMBERS, chosen, merged
from warplens.probe.python.evaluator.run import Run, Unknowable
from warplens.probe.python.mistakes import nearest, one

SYMBOLS: dict[type[ast.AST], tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", operator.pow),
    ast.MatMult: ("@", operator.matmul),
    ast.LShift: ("<<", operator.lshift),
    ast.RShift: (">>", operator.rshift),
    ast.BitAnd: ("&", operator.and_),
    ast.BitOr: ("|", operator.or_),
    ast.BitXor: ("^", operator.xor),
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
    ast.Is: ("is", operator.is_),
    ast.IsNot: ("is not", operator.is_not),
    ast.In: ("in", lambda a, b: a in b),
    ast.NotIn: ("not in", lambda a, b: a not in b),
}
METHODS = ("bit_count", "bit_length")
"""Those that an integer on the device has."""
_HIGHEST_POWER = 64


@dataclass(frozen=True, slots=True)
class Range:
    """A `range` whose bounds only the thread knows."""

    start: Number
    stop: Number
    step: Number


@dataclass(frozen=True, slots=True)
class Method:
    name: str
    value: Value

    def call(self, code: Code) -> Value:
        return arithmetic.unary(code, self.name, arithmetic.unary(code, "abs", self.value))


def is_dynamic(thing: object) -> bool:
    """Whether any part of it is known only to the thread."""
    if isinstance(thing, tuple | list):
        return any(map(is_dynamic, thing))
    if isinstance(thing, dict):
        return any(map(is_dynamic, thing.values()))
    return type(thing) in (Value, Range)


def require_static(thing: Any, role: str) -> Any:
    if is_dynamic(thing):
        raise Mistake(f"{role} must be known before the kernel runs, and only a thread knows this")
    return thing


def python_type(value: Value) -> type:
    return bool if value.type == "pred" else float if arithmetic.is_float(value.type) else int


def number(thing: object, role: str = "this") -> Number:
    if isinstance(thing, NUMBERS):
        return thing
    if isinstance(thing, Real):  # such as NumPy's
        return int(thing) if isinstance(thing, Integral) else float(thing)
    _require_meant(thing)
    remedy = ". Use at.read() for its value" if isinstance(thing, Operand) else ""
    raise Mistake(f"{role} must be a number, not {one(type(thing))}{remedy}")


def integer(thing: object, role: str) -> Number:
    value = number(thing, role)
    if isinstance(value, float) or (isinstance(value, Value) and python_type(value) is float):
        raise Mistake(f"{role} must be an integer, not a float")
    return value


def truth(code: Code, thing: object) -> Value | bool:
    if type(thing) is Value:
        return arithmetic.convert(code, thing, "pred")
    _require_meant(thing)
    return bool(thing)


def _require_meant(thing: object) -> None:
    """Python would take these as true, and as unequal to any number."""
    if isinstance(thing, MethodType | Method):
        raise Mistake("this is a method, not its result. Call it, with ()")
    if is_device_object(thing) and hasattr(type(thing), "value"):
        raise Mistake(f"this is a {type(thing).__name__}, not a number. Add .value")


def negation(code: Code, thing: object) -> Value | bool:
    test = truth(code, thing)
    return not test if isinstance(test, bool) else arithmetic.unary(code, "not", test)


def binary(run: Run, kind: type[ast.AST], a: Any, b: Any) -> Any:
    symbol, python = SYMBOLS[kind]
    if type(a) is not Value and type(b) is not Value:
        _require_meant(a)
        _require_meant(b)
        result = python(a, require_static(b, "what is formatted") if type(a) is str else b)
        return run.own(result) if isinstance(result, list | set | dict) else result
    a, b = (number(side, f"each side of {symbol}") for side in (a, b))
    if symbol in ("/", "//", "%") and b == 0:
        raise ZeroDivisionError("division by zero")
    if symbol in ("<<", ">>") and isinstance(b, int) and b < 0:
        raise ValueError("negative shift count")
    if symbol == "**":
        return _power(run.code, a, b)
    if symbol == "@":
        raise Mistake("@ does not apply to numbers")
    return arithmetic.binary(run.code, symbol, a, b)


def _power(code: Code, base: Number, exponent: Number) -> Number:
    if type(base) is int and base == 2:
        return arithmetic.binary(code, "<<", 1, exponent)
    if not isinstance(exponent, int) or not 0 <= exponent <= _HIGHEST_POWER:
        raise Mistake(f"** needs a base of 2, or a constant exponent from 0 to {_HIGHEST_POWER}")
    return _fold(code, "*", [1, *[base] * exponent])


def unary(code: Code, kind: type[ast.AST], a: Any) -> Any:
    if kind is ast.Not:
        return negation(code, a)
    if type(a) is not Value:
        return -a if kind is ast.USub else ~a if kind is ast.Invert else +a
    return a if kind is ast.UAdd else arithmetic.unary(code, "-" if kind is ast.USub else "~", a)


def compare(code: Code, kind: type[ast.AST], a: Any, b: Any) -> Any:
    symbol, python = SYMBOLS[kind]
    if kind in (ast.Is, ast.IsNot):
        if Value in (type(a), type(b)) and a is not None and b is not None:
            raise Mistake(f"compare numbers with == or !=, not with `{symbol}`")
        return python(a, b)
    _require_meant(a)
    _require_meant(b)
    is_membership = kind in (ast.In, ast.NotIn)
    for side, other in () if is_membership else ((a, b), (b, a)):
        if isinstance(side, Operand | DeviceObject) and isinstance(other, NUMBERS):
            number(side, f"each side of {symbol}")
    if not is_dynamic(a) and not is_dynamic(list(b) if is_membership and type(b) is dict else b):
        return python(a, b)
    if is_membership:
        found = _contains(code, b, a)
        return found if kind is ast.In else negation(code, found)
    if kind in (ast.Eq, ast.NotEq) and isinstance(a, tuple) and isinstance(b, tuple):
        pairs = zip(a, b, strict=False)
        same = len(a) == len(b) and every(code, [compare(code, ast.Eq, *pair) for pair in pairs])
        return same if kind is ast.Eq else negation(code, same)
    a, b = (number(side, f"each side of {symbol}") for side in (a, b))
    return arithmetic.compare(code, symbol, a, b)


def _contains(code: Code, container: Any, item: Any) -> Value | bool:
    if not isinstance(container, range | Range):
        return some(code, [compare(code, ast.Eq, item, each) for each in container])
    start, stop = container.start, container.stop
    step = require_static(container.step, "the step of this range")
    inside = (ast.GtE, ast.Lt) if step > 0 else (ast.LtE, ast.Gt)
    tests = [compare(code, inside[0], item, start), compare(code, inside[1], item, stop)]
    offset = arithmetic.binary(code, "-", item, start)
    return every(code, [*tests, negation(code, arithmetic.binary(code, "%", offset, abs(step)))])


def attribute(thing: Any, name: str) -> Any:
    if type(thing) is not Value:
        return getattr(thing, name)
    if name not in METHODS or python_type(thing) is float:
        kind = python_type(thing).__name__
        raise Mistake(f"a thread's {kind} has no attribute {name}{nearest(name, METHODS)}")
    return Method(name, thing)


def item(run: Run, container: Any, index: Any) -> Any:
    if type(container) is Value:
        raise Mistake(f"a thread's {python_type(container).__name__} cannot be indexed")
    if is_device_object(container):
        return container[index]
    if type(index) is Value and isinstance(container, tuple | list) and container:
        return _looked_up(run.code, container, integer(index, "an index"))
    result = container[require_static(index, "this index")]
    return run.own(result) if type(index) is slice and type(result) is list else result


def _looked_up(code: Code, items: tuple[Any, ...] | list[Any], index: Number) -> Any:
    """An index out of range goes round."""
    index, found = arithmetic.binary(code, "%", index, len(items)), items[0]
    for position, each in enumerate(items[1:], 1):
        is_it = arithmetic.compare(code, "==", index, position)
        found = merged((each, found), functools.partial(chosen, code, is_it))
    if type(found) is Unknowable:
        raise Mistake(f"this item {found.reason}")
    return found


class DeviceObject:
    """The base of the classes whose methods write probe code, and so take any value."""

    __slots__ = ()


def is_device_object(thing: object) -> bool:
    return isinstance(thing, DeviceObject)


def iterable(thing: Any) -> Any:
    if type(thing) is Value:
        raise Mistake(f"a thread's {python_type(thing).__name__} has no items")
    if type(thing) is Range:
        raise Mistake("only a `for` statement can go through a range that only a thread knows")
    return sorted(thing, key=repr) if isinstance(thing, set | frozenset) else thing


def _fold(code: Code, symbol: str, numbers: Iterable[Any]) -> Number:
    return functools.reduce(
        functools.partial(arithmetic.binary, code, symbol), map(number, numbers)
    )


def some(code: Code, things: Iterable[Any]) -> Value | bool:
    tests = [test for thing in things if (test := truth(code, thing)) is not False]
    if not tests or any(test is True for test in tests):
        return bool(tests)
    return truth(code, _fold(code, "|", tests))


def every(code: Code, things: Iterable[Any]) -> Value | bool:
    tests = [test for thing in things if (test := truth(code, thing)) is not True]
    if not tests or any(test is False for test in tests):
        return not tests
    return truth(code, _fold(code, "&", tests))


def _extreme(symbol: str, code: Code, *given: Any, default: object = None) -> Number:
    return _fold(code, symbol, iterable(given[0]) if len(given) == 1 else given)


def _int(code: Code, value: Value) -> Value:
    if python_type(value) is int:
        return value
    return arithmetic.convert(code, value, "u32" if value.type == "pred" else "s64")


def _rounded(mode: str, code: Code, value: Any) -> Value:
    if python_type(value) is not float:
        return _int(code, value)
    return code.compute(f"cvt.{mode}.s64.{value.type}", "s64", value)


def _range(code: Code, *given: Any) -> Range:
    bounds = [integer(each, "each bound of a range") for each in given]
    if len(bounds) > 3 or bounds[2:] == [0]:
        raise Mistake("a range takes up to three integers, and a step that is not 0")
    return Range(0, bounds[0], 1) if len(bounds) == 1 else Range(*[*bounds, 1][:3])


def _is_instance(code: Code, thing: Any, kinds: Any) -> bool:
    return issubclass(python_type(thing) if type(thing) is Value else type(thing), kinds)


def _tested(property_: str, code: Code, value: Any) -> Value:
    real = value if python_type(value) is float else arithmetic.convert(code, value, "f64")
    return code.compute(f"testp.{property_}.{real.type}", "pred", real)


ON_DEVICE: dict[Any, Callable[..., Any]] = {
    abs: lambda code, x: arithmetic.unary(code, "abs", x),
    all: lambda code, things: every(code, iterable(things)),
    any: lambda code, things: some(code, iterable(things)),
    bool: truth,
    divmod: lambda code, a, b: (_fold(code, "//", (a, b)), _fold(code, "%", (a, b))),
    float: lambda code, x: arithmetic.convert(code, x, "f64"),
    int: _int,
    isinstance: _is_instance,
    max: functools.partial(_extreme, "max"),
    min: functools.partial(_extreme, "min"),
    range: _range,
    round: functools.partial(_rounded, "rni"),
    sum: lambda code, things, start=0: _fold(code, "+", [start, *iterable(things)]),
    math.ceil: functools.partial(_rounded, "rpi"),
    math.floor: functools.partial(_rounded, "rmi"),
    math.isfinite: functools.partial(_tested, "finite"),
    math.isinf: functools.partial(_tested, "infinite"),
    math.isnan: functools.partial(_tested, "notanumber"),
    math.sqrt: lambda code, x: code.compute(
        "sqrt.rn.f64", "f64", arithmetic.convert(code, x, "f64")
    ),
}
"""What these functions do when an argument is known only to the thread."""
