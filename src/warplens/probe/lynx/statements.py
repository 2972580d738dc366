"""Checks C's statements, and turns a section into hooks."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial, reduce

from pycparser import c_ast

from warplens.probe import core
from warplens.probe.core import Where, arithmetic, warp
from warplens.probe.lynx.context import Computation, Context, Expression, Frame, Statement, Variable
from warplens.probe.lynx.expressions import ARRAYS, effect, integer_type, value
from warplens.probe.lynx.sections import Filter, misplaced
from warplens.probe.lynx.syntax import Fault
from warplens.probe.lynx.words import Word, operate, truth

_JUMPS = {c_ast.Break: "break", c_ast.Continue: "continue", c_ast.Return: "return"}


def hooks(context: Context) -> list[core.Hook]:
    where, filter_ = context.section.where, context.section.filter
    body = _sequence([_with_all_lanes(context, node) for node in context.section.statements])

    def build(site: core.Site) -> None:
        frame = Frame(site, filter_, context.memory)
        with _in_spaces(site, filter_), site.code.block() as frame.exits["return"]:
            frame.ahead = {compute: compute(frame) for compute in context.at_site}
            body(frame)

    def is_counted_guard(instruction: core.Instruction) -> bool:
        return instruction.is_guarded and filter_.matches(instruction)

    def has_guards(instruction: core.Instruction) -> bool:
        return any(map(is_counted_guard, instruction.block.instructions))

    if where is Where.BEFORE:
        return [core.Hook(where, build, filter_.selects)]
    if not context.needs_guards:
        return [core.Hook(where, build)]
    # No guard is known yet when its block starts, so there the section waits for the exit.
    return [
        core.Hook(Where.BEFORE, lambda site: site.keep_guard(), is_counted_guard),
        core.Hook(where, build, lambda instruction: not has_guards(instruction)),
        core.Hook(Where.BLOCK_EXIT, build, has_guards),
    ]


def _in_spaces(site: core.Site, filter_: Filter) -> contextlib.AbstractContextManager[None]:
    """At a generic address, only the lanes where it points into a space of the filter."""
    if site.where is not Where.BEFORE or filter_.matches(site.instruction):
        return contextlib.nullcontext()
    spaces = [space for space in filter_.spaces if space != "texture"]
    tests = [access.is_in(space) for access in site.accesses for space in spaces]
    either = partial(arithmetic.binary, site.code, "|")
    return site.code.when(reduce(either, tests[1:], site.code.lift(tests[0] if tests else False)))


def _with_all_lanes(context: Context, node: c_ast.Node) -> Statement:
    """A statement of the section itself. The lanes can work out its collectives before it."""
    if isinstance(node, c_ast.Compound):
        with context.scope():
            return _sequence([_with_all_lanes(context, item) for item in node])
    collectives = context.collectives = list[Computation]()
    changes, are_all_here = context.shared_changes, not context.may_have_returned
    statement = _statement(context, node)
    if not are_all_here or context.shared_changes != changes:
        return statement

    def run(frame: Frame) -> None:
        frame.ahead |= {compute: compute(frame) for compute in collectives}
        statement(frame)

    return run


def _statement(context: Context, node: c_ast.Node | None) -> Statement:
    changes = context.shared_changes
    statement = _by_kind(context, node)
    if context.shared_changes == changes or isinstance(node, c_ast.Assignment | c_ast.Compound):
        return statement
    # The lanes that will not write may still be reading.
    return _sequence([lambda frame: warp.sync_warp(frame.code), statement])


def _by_kind(context: Context, node: c_ast.Node | None) -> Statement:
    match node:
        case None | c_ast.EmptyStatement():
            return _sequence([])
        case c_ast.Compound():
            with context.scope():
                return _sequence([_statement(context, item) for item in node])
        case c_ast.DeclList():
            return _sequence([_declaration(context, each) for each in node])
        case c_ast.Decl():
            return _declaration(context, node)
        case c_ast.If():
            test = value(context, node.cond)
            sides = [_statement(context, side) for side in (node.iftrue, node.iffalse)]
            return lambda frame: _branch(frame, frame.value(test), *sides)
        case c_ast.For() | c_ast.While() | c_ast.DoWhile():
            with context.scope("break", "continue"):
                return _loop(context, node)
        case c_ast.Switch():
            with context.scope("break"):
                return _switch(context, node)
        case c_ast.Break() | c_ast.Continue() | c_ast.Return():
            return _jump(context, node)
        case c_ast.Label():
            raise misplaced(node)
        case c_ast.Case() | c_ast.Default():
            raise Fault(node, "a case must stand directly within its switch")
        case c_ast.Goto():
            raise Fault(node, "there is no goto. Use break, continue or return")
    return effect(context, node)


def _sequence(statements: Sequence[Statement]) -> Statement:
    def run(frame: Frame) -> None:
        for statement in statements:
            statement(frame)

    return run


def _branch(frame: Frame, test: Word, then: Statement, otherwise: Statement) -> None:
    if isinstance(test, int):
        (then if test else otherwise)(frame)
    else:
        frame.code.branch(truth(frame.code, test), partial(then, frame), partial(otherwise, frame))


def _declaration(context: Context, node: c_ast.Decl) -> Statement:
    integer_type(node)
    if set(node.storage) - {"auto", "register"}:
        raise Fault(node, "a variable that lasts is declared before the first target, plainly")
    if node.name in ARRAYS or node.name in context.names.maps[0]:
        raise Fault(node, f"{node.name} is already declared")
    initial = value(context, node.init) if node.init else 0
    home = core.Local("u64") if context.is_lasting(node) else None
    variable = context.names[node.name] = Variable(home, "const" in node.quals)
    if variable.is_const and isinstance(initial, int):
        variable.constant = initial
        return _sequence([])
    return lambda frame: variable.write(frame, frame.value(initial))


def _jump(context: Context, node: c_ast.Node) -> Statement:
    word = _JUMPS[type(node)]
    if word not in context.exits:
        raise Fault(node, f"this {word} is not within a loop")
    if list(node):
        raise Fault(node, "return ends the section, and takes no value")
    context.may_have_returned |= word == "return"
    return lambda frame: frame.code.leave(frame.exits[word])


@contextlib.contextmanager
def _exit(frame: Frame, word: str, scope: core.Scope) -> Iterator[None]:
    outer = frame.exits
    frame.exits = outer | {word: scope}
    yield
    frame.exits = outer


def _loop(context: Context, node: c_ast.For | c_ast.While | c_ast.DoWhile) -> Statement:
    start = _statement(context, getattr(node, "init", None))
    test: Expression = value(context, node.cond) if node.cond else 1
    if isinstance(node.cond, c_ast.BinaryOp):
        match node.cond.op, node.cond.left, node.cond.right:
            case (">=", _, c_ast.Constant(value="0")) | ("<=", c_ast.Constant(value="0"), _):
                raise Fault(node.cond, "every value is unsigned, so this is always true")
    step = _statement(context, getattr(node, "next", None))
    body = _statement(context, node.stmt)

    def check(frame: Frame) -> None:
        fails = operate(frame.code, "==", frame.value(test), 0)
        _branch(frame, fails, lambda _: frame.code.leave(frame.exits["break"]), _sequence([]))

    def turn(frame: Frame) -> None:
        with frame.code.block() as scope, _exit(frame, "continue", scope):
            body(frame)

    each = _sequence([turn, check] if isinstance(node, c_ast.DoWhile) else [check, turn, step])

    def run(frame: Frame) -> None:
        start(frame)
        with frame.code.loop() as loop, _exit(frame, "break", loop):
            each(frame)

    return run


def _switch(context: Context, node: c_ast.Switch) -> Statement:
    """Finds the arm to start at. Then each arm from that one on runs, until a `break`."""
    selector = value(context, node.cond)
    starts: dict[int | None, int] = {}
    arms: list[Statement] = []
    for item in node.stmt if isinstance(node.stmt, c_ast.Compound) else [node.stmt]:
        if not isinstance(item, c_ast.Case | c_ast.Default):
            raise Fault(item, "a switch must start with a case")
        label = value(context, item.expr) if isinstance(item, c_ast.Case) else None
        if callable(label):
            raise Fault(item, "a case needs a constant")
        if label in starts:
            raise Fault(item, "the switch has this case already")
        starts[label] = len(arms)
        arms.append(_sequence([_statement(context, each) for each in item.stmts]))

    def run(frame: Frame) -> None:
        code = frame.code
        chosen, start = frame.value(selector), code.lift(starts.get(None, len(arms)))
        for label, index in starts.items():
            if label is not None:
                start = arithmetic.select(code, operate(code, "==", chosen, label), index, start)
        with code.block() as scope, _exit(frame, "break", scope):
            for index, arm in enumerate(arms):
                _branch(frame, operate(code, "<=", start, index), arm, _sequence([]))

    return run
