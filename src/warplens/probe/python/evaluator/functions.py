"""Finds the source of a probe's functions, and runs them in the evaluator."""

from __future__ import annotations

import ast
import functools
import inspect
import sysconfig
from pathlib import Path
from types import CodeType, FunctionType

from warplens.probe.core import Mistake, Site
from warplens.probe.python.evaluator import expressions, statements
from warplens.probe.python.evaluator.calls import Closure
from warplens.probe.python.evaluator.run import Run, building
from warplens.probe.python.mistakes import Failure

Definition = ast.FunctionDef | ast.Lambda

TREE = "__warplens_tree__"
"""The global in which a module's syntax tree is kept."""
_CLOSURE = "__warplens_closure__"


def evaluate(closure: Closure, site: Site, *arguments: object) -> object:
    """Writes the function's code at the site. Raises `Failure`."""
    token = building.set(site)
    try:
        return closure.inline(Run(site, closure_of), list(arguments), {})
    finally:
        building.reset(token)


def closure_of(function: FunctionType) -> Closure | None:
    """None for a function of Python's or of an installed package. Raises `Failure`."""
    closure: Closure | None = function.__dict__.get(_CLOSURE)
    if closure and closure.function is function:  # functools.wraps copies attributes
        return closure
    if not (node := definition(function)):
        return None
    try:
        if isinstance(node, ast.Lambda):
            body = expressions.returning(expressions.expression(node.body))
        else:
            body = statements.function_body(node.body)
    except expressions.Unsupported as error:
        raise Failure(function.__code__.co_filename, error.line, Mistake(error)) from None
    signature = inspect.signature(function, follow_wrapped=False)
    code = [node.body] if isinstance(node, ast.Lambda) else node.body
    names = {*signature.parameters, *expressions.assigned(code)}
    closure = function.__dict__[_CLOSURE] = Closure(
        function.__name__, signature, names, body, function
    )
    return closure


def definition(function: FunctionType) -> Definition | None:
    code, namespace = function.__code__, function.__globals__
    if code.co_filename.startswith("<"):
        return None
    if TREE not in namespace:
        if code.co_filename.startswith(_installed()):
            return None
        namespace[TREE] = ast.parse(Path(code.co_filename).read_bytes())
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        cause = Mistake("a hook and its helpers cannot be async")
        raise Failure(code.co_filename, code.co_firstlineno, cause)
    found = [node for node in ast.walk(namespace[TREE]) if _defines(node, code)]
    return found[0] if found else None  # type: ignore[return-value]


def _defines(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return node.name == code.co_name and first == code.co_firstlineno
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return False
    # Of the lambdas on one line, it is the one whose body its instructions start in.
    starts = [(line, column) for line, _, column, end in code.co_positions() if end and line]
    body = node.body
    return node.lineno == code.co_firstlineno and any(
        (body.lineno, body.col_offset) <= start <= (body.end_lineno, body.end_col_offset)
        for start in starts
    )


@functools.cache
def _installed() -> tuple[str, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    return (*folders, str(Path(__file__).parents[3]))
