"""Calls: a helper is inlined, and any other function must be known to have no side effect."""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import inspect
import itertools
import operator
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePath
from types import FunctionType, MethodType
from typing import Any

from warplens.probe.core import Mistake, Value
from warplens.probe.python.evaluator import control, operators
from warplens.probe.python.evaluator.run import RESULT, Flow, Frame, Run, Unknowable, building
from warplens.probe.python.mistakes import one

MOST_ITEMS = 65_536

_MAKERS = (dict, list, set, sorted, collections.Counter, collections.defaultdict)
_CARRIERS = (dict, enumerate, iter, len, list, next, reversed, tuple, zip)
"""They move values about, and never look at them."""
_PURE = (
    *(bin, bytes, chr, filter, format, frozenset, getattr, hasattr, hex, map, oct, ord, pow),
    *(repr, slice, str, type, operator.attrgetter, operator.itemgetter),
    *(*_MAKERS, *_CARRIERS, *operators.ON_DEVICE),
)
_PURE_MODULES = ("math", "re", "itertools", "posixpath", "fnmatch")
_IMMUTABLE = (str, bytes, int, float, tuple, frozenset, range, re.Pattern, re.Match, PurePath)
_READING = ("copy", "get", "items", "keys", "values")
_LOOKING = ("count", "index", "most_common", *dir(frozenset))
_STORING = ("append", "extend", "insert", "pop", "reverse", "clear", "setdefault")
_CACHED = type(functools.cache(len))


@dataclasses.dataclass(frozen=True, eq=False)
class Closure:
    """A function that the evaluator runs itself."""

    name: str
    signature: inspect.Signature
    names: Collection[str]
    """Its own variables."""
    body: control.Statement
    function: FunctionType
    """It or the function around it, which has its globals."""
    outer: Frame | None = None

    @functools.cached_property
    def _positional(self) -> list[str] | None:
        parameters = self.signature.parameters.values()
        are_plain = all(each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
        return [each.name for each in parameters] if are_plain else None

    def inline(self, run: Run, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        if self.body in run.calls:
            raise Mistake(f"{self.name} calls itself, and a probe cannot recurse. Use a loop")
        frame = Frame(run, self.function, self.names, self.outer)
        if (
            not keywords
            and self._positional is not None
            and len(self._positional) == len(arguments)
        ):
            frame.bindings.update(zip(self._positional, arguments, strict=True))
        else:
            bound = bind(self.name, self.signature, arguments, keywords)
            bound.apply_defaults()
            frame.bindings.update(bound.arguments)
        run.calls.append(self.body)
        control.catching(frame, Flow.RETURN, self.body)
        run.calls.pop()
        return frame.bindings.get(RESULT)


def bind(
    name: str, signature: inspect.Signature, arguments: Sequence[Any], keywords: dict[str, Any]
) -> inspect.BoundArguments:
    try:
        return signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise Mistake(f"wrong arguments for {name}(): {error}") from None


def call(run: Run, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    owner = getattr(function, "__self__", None)
    if operators.is_device_object(owner):
        return function(*arguments, **keywords)
    if type(function) is MethodType and (method := _closure(run, function.__func__)):
        function, arguments = method, [owner, *arguments]
    if closure := _closure(run, function):
        result = closure.inline(run, arguments, keywords)
        if type(result) is Unknowable:
            raise Mistake(f"the result of {closure.name} {result.reason}")
        return result
    if type(function) is operators.Method:
        return function.call(run.code, *arguments, **keywords)
    if type(function) is functools.partial:
        return call(run, function.func, [*function.args, *arguments], function.keywords | keywords)
    require_callable(function)
    return _call_python(run, function, arguments, keywords)


def _closure(run: Run, function: object) -> Closure | None:
    if type(function) is FunctionType:
        return run.closure_of(function)
    return function if type(function) is Closure else None


def require_callable(function: Any) -> None:
    """For a function that is not inlined."""
    if type(function) is Value or not callable(function):
        kind = operators.python_type(function) if type(function) is Value else type(function)
        raise Mistake(f"this is {one(kind)}, not a function. Leave out the ()")
    if function is print:
        raise Mistake(
            "a hook runs on the device, and cannot print. Send values to a probe.Records, "
            "or print in a callback"
        )
    if not _is_pure(function):
        raise Mistake(
            f"a hook cannot call {_name(function)}, which may have side effects. Call it at the "
            "top level or in a callback, or from a function under @functools.cache"
        )


def _is_pure(function: Any) -> bool:
    if function in _PURE or type(function) is _CACHED:
        return True
    if getattr(function, "__module__", None) in _PURE_MODULES:
        return True
    if isinstance(function, type):
        is_value = issubclass(function, (*_IMMUTABLE, enum.Enum, Exception))
        return is_value or dataclasses.is_dataclass(function)
    owner = getattr(function, "__self__", getattr(function, "__objclass__", None))
    if isinstance(owner, type):
        return issubclass(owner, _IMMUTABLE) or function == dict.fromkeys
    return isinstance(owner, (*_IMMUTABLE, list, dict, set))


def _name(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _call_python(run: Run, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    name, owner = _name(function), getattr(function, "__self__", None)
    is_carrier = function in _CARRIERS or (type(function) is type and issubclass(function, tuple))
    if function is next and arguments:
        run.require_changeable(arguments[0])
    else:
        arguments = [_drained(run, a) if isinstance(a, Iterator) else a for a in arguments]
    if function in (sorted, set, frozenset) and arguments and isinstance(arguments[0], dict):
        arguments[0] = list(arguments[0])  # its values do not come into it
    if isinstance(owner, list | dict | set):
        if name not in _READING and name not in _LOOKING:
            run.require_changeable(owner)
        is_carrier = (name in _READING or name in _STORING) and not isinstance(owner, set)
        if name in ("get", "pop", "insert", "setdefault"):
            operators.require_static(arguments[:1], "this index")

    if function is map and len(arguments) > 1:
        columns = zip(*map(operators.iterable, arguments[1:]), strict=False)
        return run.own(iter([call(run, arguments[0], list(row), {}) for row in columns]))
    if operators.is_dynamic([arguments, keywords, owner]):
        if function in operators.ON_DEVICE and "key" not in keywords:
            return _on_device(run, function, arguments, keywords)
        if not is_carrier:
            raise Mistake(f"{name} cannot take a value that only a thread knows")
        if function in _CARRIERS and function is not next and arguments:
            operators.iterable(arguments[0])

    arguments = [_for_python(run, argument) for argument in arguments]
    keywords = {key: _for_python(run, argument) for key, argument in keywords.items()}
    token = building.set(None)
    try:
        result = function(*arguments, **keywords)
    finally:
        building.reset(token)
    if isinstance(result, dict):
        operators.require_static(list(result), "a key")
    is_new = function in _MAKERS or name in ("copy", "split") or isinstance(result, Iterator)
    return run.own(result) if is_new else result


def _drained(run: Run, items: Iterator[Any]) -> Iterable[Any]:
    """So that a thread's values in it can be found. Those that may never end hold none."""
    run.require_changeable(items)
    if type(items) in (itertools.count, itertools.cycle, itertools.repeat):
        return items
    return list(limited(items))


def limited(items: Iterable[Any]) -> Iterator[Any]:
    for count, each in enumerate(items):
        if count == MOST_ITEMS:
            raise Mistake(f"a hook can go through at most {MOST_ITEMS:,} static items")
        yield each


def attribute(run: Run, thing: Any, name: str) -> Any:
    """A named tuple can hold a thread's values, so its properties are inlined."""
    member = getattr(type(thing), name, None) if isinstance(thing, tuple) else None
    if isinstance(member, property):
        return call(run, member.fget, [thing], {})
    return operators.attribute(thing, name)


def _on_device(run: Run, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    try:
        return operators.ON_DEVICE[function](run.code, *arguments, **keywords)
    except TypeError:
        raise Mistake(f"wrong arguments for {_name(function)}() of a thread's value") from None


def _for_python(run: Run, argument: Any) -> Any:
    """A helper that is passed on, such as a key to sort by, still runs in the evaluator."""
    if not _closure(run, argument):
        return argument

    def helper(*arguments: Any) -> Any:
        return operators.require_static(call(run, argument, list(arguments), {}), "its result")

    return helper
