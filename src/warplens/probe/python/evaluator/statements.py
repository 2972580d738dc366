"""Turns statements into closures that build their code."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from warplens.probe.core import Mistake, Value
from warplens.probe.python.evaluator import calls, control, expressions, operators
from warplens.probe.python.evaluator.control import Statement
from warplens.probe.python.evaluator.expressions import (
    Expression,
    Unsupported,
    assigned,
    assignment,
    at_line,
    condition,
    expression,
)
from warplens.probe.python.evaluator.run import Flow, Frame

MOST_UNROLLED = 256
"""Turns of a `while`, or of a `for` over a range. A longer loop runs on the device."""

_JUMPS = (ast.Return, ast.Break, ast.Continue)
_OUTSIDE = "Do that at the top level of the file"
_SHARING = "Use a probe.PerThread or a probe.Counter"
_REFUSED: dict[type[ast.stmt], tuple[str, str]] = {
    ast.Global: ("global", _SHARING),
    ast.Nonlocal: ("nonlocal", _SHARING),
    ast.Import: ("import", _OUTSIDE),
    ast.ImportFrom: ("import", _OUTSIDE),
    ast.ClassDef: ("class", _OUTSIDE),
    ast.Match: ("match", "Use if and elif"),
    ast.Delete: ("del", ""),
    ast.Try: ("try", ""),
    ast.With: ("with", ""),
}


def function_body(nodes: Sequence[ast.stmt]) -> Statement:
    return _block(nodes, ast.Return(None, lineno=nodes[-1].lineno, col_offset=0))


def _block(nodes: Sequence[ast.stmt], ending: ast.stmt | None = None) -> Statement:
    """`ending` is the jump that falling off the end amounts to.

    What follows `if ...: return` is taken as its `else`. Both sides then end alike, and need no
    jump, so lanes stay together and short sides need no branch either.
    """
    steps: list[Statement] = []
    for index, node in enumerate(nodes):
        rest = nodes[index + 1 :]
        if isinstance(node, ast.If) and (not rest or isinstance(node.body[-1], _JUMPS)):
            sides = _block(node.body, ending), _block([*node.orelse, *rest], ending)
            steps.append(at_line(node.lineno, _if(node.test, *sides)))
            break
        steps.append(at_line(node.lineno, _statement(node)))
    else:
        steps += [_statement(ending)] if ending else []

    def block(frame: Frame) -> Flow | None:
        for step in steps:
            if flow := step(frame):
                return flow
        return None

    return steps[0] if len(steps) == 1 else block


def _statement(node: ast.stmt) -> Statement:
    match node:
        case ast.Expr(value):
            return _assign([], expression(value))
        case ast.Assign(targets, value):
            return _assign(targets, expression(value))
        case ast.AnnAssign(target, _, ast.expr() as value):
            return _assign([target], expression(value))
        case ast.AugAssign():
            return _augment(node)
        case ast.Pass() | ast.AnnAssign():
            return lambda _: None
        case ast.If(test, body, orelse):
            return _if(test, _block(body), _block(orelse))
        case ast.While() | ast.For():
            return _loop(node)
        case ast.Break():
            return lambda _: Flow.BREAK
        case ast.Continue():
            return lambda _: Flow.CONTINUE
        case ast.Return(result):
            return expressions.returning(expression(result or ast.Constant(None)))
        case ast.FunctionDef(name=name, args=parameters, body=body, decorator_list=[]):
            made = expressions.function(name, parameters, body, function_body(body))
            return _assign([ast.Name(name)], made)
        case ast.FunctionDef():
            raise Unsupported(node, "a decorator", _OUTSIDE)
        case ast.Assert(test, message):
            text = expression(message or ast.Constant(ast.unparse(test)))
            return _if(test, lambda _: None, _raise(lambda frame: AssertionError(text(frame))))
        case ast.Raise(ast.expr() as error):
            return _raise(expression(error))
    raise Unsupported(node, *_REFUSED.get(type(node), ("this statement", "")))


def _assign(targets: Sequence[ast.expr], value: Expression) -> Statement:
    assignments = [assignment(target) for target in targets]

    def assign(frame: Frame) -> None:
        result = value(frame)
        for each in assignments:
            each(frame, result)

    return assign


def _augment(node: ast.AugAssign) -> Statement:
    kind, target, operand = type(node.op), node.target, expression(node.value)

    def changed(frame: Frame, old: Any) -> Any:
        new = operators.binary(frame.run, kind, old, operand(frame))
        if not isinstance(old, list | set | dict):
            return new
        frame.run.require_changeable(old)
        old.clear()
        (old.extend if isinstance(old, list) else old.update)(new)
        return old

    if isinstance(target, ast.Name):
        return _assign([target], lambda frame: changed(frame, frame.read(target.id)))
    owner = expression(target.value)
    index = expression(target.slice if isinstance(target, ast.Subscript) else ast.Constant(None))

    def augment(frame: Frame) -> None:
        thing, key = owner(frame), index(frame)
        if isinstance(target, ast.Attribute):
            new = changed(frame, operators.attribute(thing, target.attr))
            expressions.set_attribute(thing, target.attr, new)
        else:
            new = changed(frame, operators.item(frame.run, thing, key))
            expressions.set_item(frame, thing, key, new)

    return augment


def _if(node: ast.expr, then: Statement, otherwise: Statement) -> Statement:
    test = condition(node)

    def choose(frame: Frame) -> Flow | None:
        holds = test(frame)
        if isinstance(holds, bool):
            return then(frame) if holds else otherwise(frame)
        return control.branch(frame, holds, then, otherwise)

    return choose


def _raise(error: Expression) -> Statement:
    def fail(frame: Frame) -> None:
        if frame.run.is_conditional:
            raise Mistake("a thread cannot raise an exception. Count the case in a probe.Counter")
        raise error(frame)

    return fail


def _loop(node: ast.While | ast.For) -> Statement:
    body = _block(node.body, ast.Continue(lineno=node.lineno, col_offset=0))
    orelse = _block(node.orelse)

    def turn(frame: Frame) -> Flow | None:
        return control.catching(frame, Flow.CONTINUE, body)

    turns = _while(node, turn) if isinstance(node, ast.While) else _for(node, turn)
    return lambda frame: control.catching(frame, Flow.BREAK, lambda f: turns(f) or orelse(f))


def _while(node: ast.While, turn: Statement) -> Statement:
    test, changed = condition(node.test), assigned([node.test, *node.body])
    is_endless = isinstance(node.test, ast.Constant) and bool(node.test.value)

    def run(frame: Frame) -> Flow | None:
        if is_endless:
            return control.loop(frame, changed, test, turn)
        jumps = _jumps(frame)
        for _ in range(MOST_UNROLLED):
            holds = test(frame)
            if holds is False:
                return None
            if holds is not True or _jumps(frame) != jumps:
                return _continued(frame, holds)
            if flow := turn(frame):
                return flow
        return control.loop(frame, changed, test, turn)

    def _continued(frame: Frame, holds: Value | bool) -> Flow | None:
        """The test has been made once, so from here on it comes at the end of each turn."""
        name = f"<test {node.lineno}>"

        def turn_and_test(frame: Frame) -> Flow | None:
            if not (flow := turn(frame)):
                again = test(frame)
                frame.bindings[name] = again
            return flow

        frame.bindings[name] = holds
        flow = control.loop(frame, [*changed, name], lambda f: f.bindings[name], turn_and_test)
        frame.bindings.pop(name, None)
        return flow

    return run


def _jumps(frame: Frame) -> int:
    return sum(len(target.exits) for target in frame.targets.values())


def _for(node: ast.For, turn: Statement) -> Statement:
    source, assign = expression(node.iter), assignment(node.target)
    name = f"<index {node.lineno}>"
    changed = [*assigned([node.target, *node.body]), name]

    def unrolled(frame: Frame, items: Iterable[Any]) -> Flow | None:
        if isinstance(items, Iterator):
            frame.run.require_changeable(items)
        for each in calls.limited(operators.iterable(items)):
            assign(frame, each)
            if flow := turn(frame):
                return flow
        return None

    def run(frame: Frame) -> Flow | None:
        items = source(frame)
        if type(items) is range and items[MOST_UNROLLED:]:
            if flow := unrolled(frame, items[:1]):  # so what it sets is known to be set
                return flow
            items = items[1:]
        elif type(items) is not operators.Range:
            return unrolled(frame, items)

        def step(frame: Frame) -> Flow | None:
            index = frame.bindings[name]
            assign(frame, index)
            frame.bindings[name] = operators.binary(frame.run, ast.Add, index, items.step)
            return turn(frame)

        frame.bindings[name] = items.start
        flow = control.loop(frame, changed, _within(items, name), step)
        frame.bindings.pop(name, None)
        return flow

    return run


def _within(bounds: operators.Range | range, name: str) -> Callable[[Frame], Any]:
    def test(frame: Frame) -> Any:
        code, index = frame.run.code, frame.bindings[name]

        def holds(to_stop: type[ast.AST], of_step: type[ast.AST]) -> Any:
            is_direction = operators.compare(code, of_step, bounds.step, 0)
            if is_direction is False:
                return False
            is_short = operators.compare(code, to_stop, index, bounds.stop)
            return operators.every(code, [is_direction, is_short])

        return operators.some(code, [holds(ast.Lt, ast.Gt), holds(ast.Gt, ast.Lt)])

    return test
