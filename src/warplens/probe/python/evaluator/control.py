"""Control flow that depends on the thread, and the variables that pass through it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from warplens.probe.core import Code, Mistake, Number, Scope, Type, Value, Variable
from warplens.probe.core.arithmetic import binary, common_type, convert, select, unary
from warplens.probe.python.evaluator.run import RESULT, Bindings, Flow, Frame, Target, Unknowable

Statement = Callable[[Frame], Flow | None]

NUMBERS = (Value, int, float)
UNSET = Unknowable("is not set on every way that a thread can take to here")
VARIES = Unknowable(
    "depends on a condition that only a thread knows, and so must be a number or a tuple of them"
)


def merged(values: Sequence[Any], choose: Callable[[Sequence[Number]], Value]) -> Any:
    """One value that stands for those from several paths."""
    first = values[0]
    if all(_are_same(first, value) for value in values[1:]):
        return first
    if all(isinstance(value, NUMBERS) for value in values):
        return choose(values)
    if isinstance(first, tuple) and all(_have_one_shape(first, value) for value in values):
        items = [merged(column, choose) for column in zip(*values, strict=True)]
        return VARIES if Unknowable in map(type, items) else _like(first, items)
    return UNSET if any(value is UNSET for value in values) else VARIES


def _are_same(a: object, b: object) -> bool:
    return a is b or (type(a) is type(b) and type(a) in (Value, int, str) and a == b)


def _have_one_shape(a: tuple[Any, ...], b: object) -> bool:
    return isinstance(b, tuple) and type(a) is type(b) and len(a) == len(b)


def _like(model: tuple[Any, ...], items: list[Any]) -> tuple[Any, ...]:
    """Named tuples keep their names."""
    return tuple.__new__(type(model), items)


def _merged_bindings(
    paths: Sequence[Bindings], flow: Flow | None, choose: Callable[[Sequence[Number]], Value]
) -> Bindings:
    names = [RESULT] if flow is Flow.RETURN else dict.fromkeys(n for path in paths for n in path)
    return {name: merged([path.get(name, UNSET) for path in paths], choose) for name in names}


def chosen(code: Code, condition: Value, pair: Sequence[Number]) -> Value:
    """The first where the condition holds, and else the second."""
    a, b = pair
    if not all(type(n) is bool or (type(n) is Value and n.type == "pred") for n in pair):
        return select(code, condition, a, b)
    if b is False:
        return condition if a is True else binary(code, "&", condition, a)
    if a is True:
        return binary(code, "|", condition, b)
    otherwise = chosen(code, unary(code, "not", condition), (b, False))
    return (
        otherwise if a is False else binary(code, "|", binary(code, "&", condition, a), otherwise)
    )


def branch(frame: Frame, condition: Value, then: Statement, otherwise: Statement) -> Flow | None:
    run, before, since = frame.run, frame.bindings, frame.run.condition_since
    sides: list[tuple[Flow | None, Bindings, Scope]] = []

    def build(statement: Statement) -> None:
        frame.bindings, run.condition_since = dict(before), len(run.made)
        flow = statement(frame)
        sides.append((flow, frame.bindings, run.code.scope))
        if len(sides) == 2 and sides[0][0] is not flow:  # else one jump can serve both, later
            for each, frame.bindings, scope in sides:
                with run.code.at(scope):
                    jump(frame, each)

    run.code.branch(condition, lambda: build(then), lambda: build(otherwise))
    run.condition_since = since
    (first, a, _), (second, b, _) = sides
    if first is second:
        if first is not Flow.GONE:
            choose = functools.partial(chosen, run.code, condition)
            frame.bindings = _merged_bindings((a, b), first, choose)
        return first
    frame.bindings = b if first else a
    return Flow.GONE if first and second else None


def either(
    frame: Frame, condition: Value, then: Callable[[Frame], Any], otherwise: Callable[[Frame], Any]
) -> Any:
    """A conditional expression."""
    values: list[Any] = []
    branch(
        frame, condition, lambda f: values.append(then(f)), lambda f: values.append(otherwise(f))
    )
    value = merged(values, functools.partial(chosen, frame.run.code, condition))
    if type(value) is Unknowable:
        raise Mistake(f"this value {value.reason}")
    return value


def jump(frame: Frame, flow: Flow | None) -> None:
    if flow and flow is not Flow.GONE:
        _leave(frame, frame.targets[flow])


def _leave(frame: Frame, target: Target) -> None:
    code = frame.run.code
    target.exits.append((dict(frame.bindings), code.scope))
    code.leave(target.scope)


def catching(frame: Frame, caught: Flow, body: Statement) -> Flow | None:
    """Builds code that one kind of jump leaves."""
    run, outer = frame.run, frame.targets
    with run.code.block() as scope:
        target = Target(scope, len(run.made))
        frame.targets = {**outer, caught: target}
        run.targets.append(target)
        flow = body(frame)
        run.targets.pop()
        frame.targets = outer
        if not target.exits:
            return None if flow is caught else flow
        if flow is None or flow is caught:
            _leave(frame, target)
        else:
            jump(frame, flow)
        variables = _gather(frame, target, caught)
    frame.bindings = {name: _loaded(run.code, each) for name, each in variables.items()}
    return None


def _gather(frame: Frame, target: Target, flow: Flow | None) -> Bindings:
    """Has each jump store what differs between them. Gives a `Variable` for each such number."""
    code = frame.run.code

    def choose(numbers: Sequence[Number]) -> Any:
        variable = code.variable(_widest(code, numbers))
        for number, (_, scope) in zip(numbers, target.exits, strict=True):
            with code.ahead_of_jump(scope):
                code.store(variable, convert(code, number, variable.type))
        return variable

    return _merged_bindings([bindings for bindings, _ in target.exits], flow, choose)


def _widest(code: Code, numbers: Sequence[Number]) -> Type:
    """A Python float takes the precision of the values beside it, so those are looked at first."""
    with code.at(Scope(None)):
        first, *others = sorted(numbers, key=lambda number: isinstance(number, float))
        widest = code.lift(first)
        for number in others:
            widest = Value(widest.operand, common_type(code, widest, number))
    return widest.type


def _loaded(code: Code, home: Any) -> Any:
    if type(home) is Variable:
        return code.load(home)
    if isinstance(home, tuple):
        return _like(home, [_loaded(code, item) for item in home])
    return home


class _Widened(Exception):
    """A variable came to a loop's end with a type that it did not have at the start."""


def loop(
    frame: Frame, changed: Collection[str], test: Callable[[Frame], Value | bool], body: Statement
) -> Flow | None:
    """A loop on the device. It is built again until its variables' types hold for every turn."""
    run, before, since, outer = frame.run, frame.bindings, frame.run.condition_since, frame.targets
    exits = [len(target.exits) for target in run.targets]
    homes = {name: _home(run.code, before[name]) for name in changed if name in before}
    while True:
        try:
            flow = _attempt(frame, homes, test, body)
        except _Widened:
            frame.bindings, frame.targets = before, outer
            for target, count in zip(run.targets, exits, strict=True):
                del target.exits[count:]
        else:
            run.condition_since = since
            return flow


def _attempt(
    frame: Frame, homes: Bindings, test: Callable[[Frame], Value | bool], body: Statement
) -> Flow | None:
    run, code, ended = frame.run, frame.run.code, None
    for name, home in homes.items():
        _store(code, home, frame.bindings[name])
    with code.loop() as scope:
        run.condition_since = len(run.made)
        frame.bindings = frame.bindings | {name: _loaded(code, h) for name, h in homes.items()}
        goes_on = test(frame)
        if goes_on is not True:
            ended = dict(frame.bindings)
            with code.when(unary(code, "not", goes_on)):
                code.leave(scope)
        flow = body(frame)
        jump(frame, flow)
        if flow is None:
            fitted = {name: _fitted(code, h, frame.bindings[name]) for name, h in homes.items()}
            if fitted != homes:
                homes |= fitted
                raise _Widened
            for name, home in homes.items():
                _store(code, home, frame.bindings[name])
    if ended is None:
        if not any(target.exits for target in frame.targets.values()):
            raise Mistake("this loop never ends")
        return Flow.GONE
    frame.bindings = dict.fromkeys(frame.bindings, UNSET) | ended
    return None


def _home(code: Code, value: Any) -> Any:
    """Where a value that changes in a loop is kept."""
    if isinstance(value, NUMBERS):
        type_ = _widest(code, [value])
        return code.variable("s64" if type_ == "u32" else type_)
    if isinstance(value, tuple):
        items = [_home(code, item) for item in value]
        return VARIES if Unknowable in map(type, items) else _like(value, items)
    return value if type(value) is Unknowable else VARIES


def _fitted(code: Code, home: Any, value: Any) -> Any:
    """The same home, if it can hold the value."""
    if type(home) is Variable and isinstance(value, NUMBERS):
        type_ = _widest(code, [Value(home.register, home.type), value])
        return home if type_ == home.type else code.variable(type_)
    if isinstance(home, tuple) and _have_one_shape(home, value):
        items = [_fitted(code, *pair) for pair in zip(home, value, strict=True)]
        return VARIES if Unknowable in map(type, items) else _like(home, items)
    return home if type(home) is Unknowable else VARIES


def _store(code: Code, home: Any, value: Any) -> None:
    if type(home) is Variable:
        code.store(home, convert(code, value, home.type))
    elif isinstance(home, tuple):
        for pair in zip(home, value, strict=True):
            _store(code, *pair)
