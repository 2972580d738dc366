"""Turns an expression's syntax tree into a closure that evaluates it in a frame."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from inspect import Parameter, Signature
from typing import Any, TypeVar

from warplens.probe.core import Mistake, Value
from warplens.probe.python.evaluator import calls, control, operators
from warplens.probe.python.evaluator.operators import iterable, require_static, truth
from warplens.probe.python.evaluator.run import RESULT, Flow, Frame
from warplens.probe.python.mistakes import Failure, innermost_line

T = TypeVar("T")
Expression = Callable[[Frame], Any]
Condition = Callable[[Frame], Value | bool]
Assignment = Callable[[Frame, Any], None]

_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


class Unsupported(Exception):
    def __init__(self, node: ast.stmt | ast.expr, what: str, remedy: str = "") -> None:
        super().__init__(f"a hook and its helpers cannot use {what}{remedy and '. '}{remedy}")
        self.line = node.lineno


def at_line(line: int, step: Callable[[Frame], T]) -> Callable[[Frame], T]:
    """The innermost of these gives an exception its place."""

    def located(frame: Frame) -> T:
        try:
            return step(frame)
        except Failure:
            raise
        except Exception as error:
            raise Failure(frame.file, innermost_line(error, frame.file) or line, error) from None

    return located


def expression(node: ast.expr) -> Expression:
    if isinstance(node, ast.Constant):
        constant = node.value
        return lambda _: constant
    return at_line(node.lineno, _expression(node))


def _expression(node: ast.expr) -> Expression:
    match node:
        case ast.Name(name):
            return lambda frame: frame.read(name)
        case ast.Attribute(value, name):
            owner = expression(value)
            return lambda frame: calls.attribute(frame.run, owner(frame), name)
        case ast.Subscript(value, key):
            container, index = expression(value), expression(key)
            return lambda frame: operators.item(frame.run, container(frame), index(frame))
        case ast.Slice(lower, upper, step):
            bounds = _items([each or ast.Constant(None) for each in (lower, upper, step)])
            return lambda frame: slice(*require_static(bounds(frame), "the bounds of a slice"))
        case ast.BinOp(left, op, right):
            a, b = expression(left), expression(right)
            return lambda frame: operators.binary(frame.run, type(op), a(frame), b(frame))
        case ast.UnaryOp(ast.Not(), operand):
            test = condition(operand)
            return lambda frame: operators.negation(frame.run.code, test(frame))
        case ast.UnaryOp(sign, operand):
            a = expression(operand)
            return lambda frame: operators.unary(frame.run.code, type(sign), a(frame))
        case ast.BoolOp(logic, values):
            return _logical(isinstance(logic, ast.And), [expression(each) for each in values])
        case ast.Compare(left, relations, others):
            first, chain = expression(left), _comparisons(relations, others)
            return lambda frame: chain(frame, first(frame))
        case ast.IfExp(choice, body, orelse):
            test, a, b = condition(choice), expression(body), expression(orelse)
            return lambda frame: _choose(frame, test(frame), a, b)
        case ast.NamedExpr(ast.Name(name), value):
            a = expression(value)
            return lambda frame: _bound(frame, name, a(frame))
        case ast.Call():
            return _call(node)
        case ast.Lambda(parameters, body):
            return function("a lambda", parameters, [body], returning(expression(body)))
        case ast.JoinedStr(values):
            parts = _items(values)
            return lambda frame: "".join(parts(frame))
        case ast.FormattedValue():
            return _formatted(node)
    return _container(node)


def _container(node: ast.expr) -> Expression:
    items: Callable[[Frame], Any]
    match node:
        case ast.Tuple(elements):
            items = _items(elements)
            return lambda frame: tuple(items(frame))
        case ast.List(elements) | ast.Set(elements):
            items = _items(elements)
        case ast.Dict(keys, values):
            items = _pairs(keys, values)
        case ast.ListComp(element, loops) | ast.SetComp(element, loops):
            items = _comprehension(expression(element), loops)
        case ast.GeneratorExp(element, loops):
            items = _comprehension(expression(element), loops)
            return lambda frame: frame.run.own(items(frame))
        case ast.DictComp(key, value, loops):
            items = _comprehension(_items([key, value]), loops)
        case _:
            raise Unsupported(node, "await" if isinstance(node, ast.Await) else "yield")
    if isinstance(node, ast.List | ast.ListComp):
        return lambda frame: frame.run.own(list(items(frame)))
    if isinstance(node, ast.Set | ast.SetComp):
        return lambda frame: frame.run.own({require_static(i, "a member") for i in items(frame)})
    return lambda frame: frame.run.own({require_static(k, "a key"): v for k, v in items(frame)})


def condition(node: ast.expr) -> Condition:
    """Only its truth counts, so the sides of `and` and `or` need not be numbers."""
    if isinstance(node, ast.BoolOp):
        return _logical(isinstance(node.op, ast.And), [condition(each) for each in node.values])
    value = expression(node)
    return at_line(node.lineno, lambda frame: truth(frame.run.code, value(frame)))


def _choose(frame: Frame, test: Value | bool, then: Expression, otherwise: Expression) -> Any:
    if isinstance(test, bool):
        return then(frame) if test else otherwise(frame)
    return control.either(frame, test, then, otherwise)


def _short_circuit(frame: Frame, is_and: bool, value: Any, rest: Expression) -> Any:
    test = truth(frame.run.code, value)
    kept = not is_and if test is value else value  # there, a condition's value is known
    if is_and:
        return _choose(frame, test, rest, lambda _: kept)
    return _choose(frame, test, lambda _: kept, rest)


def _logical(is_and: bool, sides: Sequence[Expression]) -> Expression:
    if len(sides) == 1:
        return sides[0]
    first, rest = sides[0], _logical(is_and, sides[1:])
    return lambda frame: _short_circuit(frame, is_and, first(frame), rest)


def _comparisons(
    relations: Sequence[ast.cmpop], others: Sequence[ast.expr]
) -> Callable[[Frame, Any], Any]:
    kind, other = type(relations[0]), expression(others[0])
    rest = _comparisons(relations[1:], others[1:]) if relations[1:] else None

    def compare(frame: Frame, left: Any) -> Any:
        right = other(frame)
        holds = operators.compare(frame.run.code, kind, left, right)
        return _short_circuit(frame, True, holds, lambda f: rest(f, right)) if rest else holds

    return compare


def _bound(frame: Frame, name: str, value: Any) -> Any:
    if name not in frame.names:
        raise Mistake("a hook and its helpers cannot use := in a comprehension")
    frame.bindings[name] = value
    return value


def _formatted(node: ast.FormattedValue) -> Expression:
    parts = _items([node.value, node.format_spec or ast.Constant("")])
    conversion = _CONVERSIONS.get(node.conversion)

    def formatted(frame: Frame) -> str:
        value, specification = require_static(parts(frame), "what goes into a string")
        return format(conversion(value) if conversion else value, specification)

    return formatted


def _items(nodes: Sequence[ast.expr]) -> Callable[[Frame], list[Any]]:
    parts = [
        (True, expression(node.value))
        if isinstance(node, ast.Starred)
        else (False, expression(node))
        for node in nodes
    ]

    def items(frame: Frame) -> list[Any]:
        found: list[Any] = []
        for is_starred, part in parts:
            found += iterable(part(frame)) if is_starred else [part(frame)]
        return found

    return items


def _pairs(
    keys: Sequence[ast.expr | None], values: Sequence[ast.expr]
) -> Callable[[Frame], list[Any]]:
    parts = [(k and expression(k), expression(v)) for k, v in zip(keys, values, strict=True)]

    def pairs(frame: Frame) -> list[Any]:
        found: list[Any] = []
        for key, value in parts:
            found += [(key(frame), value(frame))] if key else value(frame).items()
        return found

    return pairs


def _call(node: ast.Call) -> Expression:
    callee, arguments = expression(node.func), _items(node.args)
    keywords = _pairs(
        [ast.Constant(each.arg) if each.arg else None for each in node.keywords],
        [each.value for each in node.keywords],
    )
    return lambda f: calls.call(f.run, callee(f), arguments(f), dict(keywords(f)))


def _comprehension(
    element: Expression, loops: Sequence[ast.comprehension]
) -> Callable[[Frame], Iterator[Any]]:
    names = assigned([each.target for each in loops])
    steps = [
        (assignment(each.target), expression(each.iter), [condition(test) for test in each.ifs])
        for each in loops
    ]

    def walk(frame: Frame, depth: int, items: Any) -> Iterator[Any]:
        assign, _, tests = steps[depth]
        for each in iterable(items):
            assign(frame, each)
            if not all(require_static(test(frame), "a comprehension's `if`") for test in tests):
                continue
            if depth + 1 < len(steps):
                yield from walk(frame, depth + 1, steps[depth + 1][1](frame))
            else:
                yield element(frame)

    return lambda f: walk(Frame(f.run, f.function, names, f), 0, steps[0][1](f))


def assignment(target: ast.expr) -> Assignment:
    match target:
        case ast.Name(name):
            return lambda frame, value: frame.bindings.__setitem__(name, value)
        case ast.Attribute(value, name):
            owner = expression(value)
            return lambda frame, value: set_attribute(owner(frame), name, value)
        case ast.Subscript(value, key):
            container, index = expression(value), expression(key)
            return lambda frame, value: set_item(frame, container(frame), index(frame), value)
    assert isinstance(target, ast.Tuple | ast.List)
    stars = [at for at, each in enumerate(target.elts) if isinstance(each, ast.Starred)]
    parts = [assignment(e.value if isinstance(e, ast.Starred) else e) for e in target.elts]

    def unpack(frame: Frame, value: Any) -> None:
        items = list(iterable(value))
        spare = len(items) - len(parts)
        if spare < -len(stars) or (spare > 0 and not stars):
            raise ValueError(f"{len(items)} values cannot be unpacked into {len(parts)}")
        for at in stars:
            items[at : at + spare + 1] = [frame.run.own(items[at : at + spare + 1])]
        for part, each in zip(parts, items, strict=True):
            part(frame, each)

    return unpack


def require_settable(owner: object, name: str) -> None:
    setter = getattr(getattr(type(owner), name, None), "fset", None)
    if not (operators.is_device_object(owner) and setter):
        raise Mistake(f"a hook cannot set .{name}. It can set the .value of a probe.PerThread")


def set_attribute(owner: object, name: str, value: object) -> None:
    require_settable(owner, name)
    setattr(owner, name, value)


def set_item(frame: Frame, container: Any, index: Any, value: object) -> None:
    if not operators.is_device_object(container):
        frame.run.require_changeable(iterable(container))
        require_static(index, "this index")
    container[index] = value


def assigned(nodes: Sequence[ast.AST]) -> dict[str, None]:
    """The names that code sets in its own scope, in order."""
    names: dict[str, None] = {}
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names[node.id] = None
        elif isinstance(node, ast.FunctionDef):
            names[node.name] = None
        elif not isinstance(node, ast.Lambda | ast.comprehension):
            names |= assigned(list(ast.iter_child_nodes(node)))
    return names


def _parameters(node: ast.arguments) -> list[Parameter]:
    groups = [
        (Parameter.POSITIONAL_ONLY, node.posonlyargs),
        (Parameter.POSITIONAL_OR_KEYWORD, node.args),
        (Parameter.VAR_POSITIONAL, [node.vararg] if node.vararg else []),
        (Parameter.KEYWORD_ONLY, node.kwonlyargs),
        (Parameter.VAR_KEYWORD, [node.kwarg] if node.kwarg else []),
    ]
    return [Parameter(each.arg, kind) for kind, group in groups for each in group]


def returning(value: Expression) -> control.Statement:
    def body(frame: Frame) -> Flow:
        result = value(frame)
        frame.bindings[RESULT] = result
        return Flow.RETURN

    return body


def function(
    name: str, node: ast.arguments, code: Sequence[ast.AST], body: control.Statement
) -> Expression:
    """A function within a hook."""
    parameters = _parameters(node)
    names = {each.name for each in parameters} | set(assigned(code))
    given = [
        *zip(reversed(node.posonlyargs + node.args), reversed(node.defaults), strict=False),
        *zip(node.kwonlyargs, node.kw_defaults, strict=True),
    ]
    defaults = {each.arg: expression(default) for each, default in given if default}

    def make(frame: Frame) -> calls.Closure:
        signature = Signature(
            [
                p.replace(default=defaults[p.name](frame)) if p.name in defaults else p
                for p in parameters
            ]
        )
        return calls.Closure(name, signature, names, body, frame.function, frame)

    return make
