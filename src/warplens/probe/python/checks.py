"""Finds unknown names, unknown attributes and wrong calls, in code that may never run too.

A name is followed as far as an example of its value is known: for the site, one in the sample
kernel. Nothing is said about the rest.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import inspect
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from warplens.probe import core
from warplens.probe.core import Mistake
from warplens.probe.host import ApiCall, Launch
from warplens.probe.python import rehearsal
from warplens.probe.python.draft import Draft
from warplens.probe.python.evaluator import calls, expressions, functions, operators
from warplens.probe.python.evaluator.run import building, free_variable
from warplens.probe.python.mistakes import Failure, nearest, public_names
from warplens.probe.python.outputs import Records
from warplens.probe.python.site import Access, Site
from warplens.probe.python.state import PerThread, Setting

_UNKNOWN: Any = object()
_STATIC = (core.Instruction, core.Operand, core.Block, core.Function, core.Kernel)


def check(draft: Draft) -> None:
    """Raises `Failure`."""
    site = rehearsal.sample_site()
    examples: dict[str, Any] = {"Site": Site(site), "Access": Site(site).accesses[0]}
    examples |= {"Instruction": site.instruction, "Kernel": site.kernel}
    examples |= {"Operand": site.instruction.operands[0], "BasicBlock": site.instruction.block}
    callbacks, seen = draft.probe.callbacks, set[FunctionType]()
    token = building.set(site)
    try:
        for hook in draft.hooks:
            _check(hook.function, [examples["Site"]], examples, seen, on_device=True)
        for hook in draft.hooks:
            _check(hook.selection.predicate, [site.instruction], examples, seen, on_device=False)
        for function in callbacks.load:
            _check(function, [site.kernel], examples, seen, on_device=False)
        for function in callbacks.launch_begin + callbacks.launch_end:
            _check(function, [_example_launch(site.kernel)], examples, seen, on_device=False)
        for function in callbacks.api_call:
            _check(function, [ApiCall("cudaMalloc", 0, 0, 0)], examples, seen, on_device=False)
        for at_exit in callbacks.exit:
            _check(at_exit, [], examples, seen, on_device=False)
    finally:
        building.reset(token)


def _example_launch(kernel: core.Kernel) -> Launch:
    one = (1, 1, 1)
    facts: Any = SimpleNamespace(kernel=kernel, number=0, process=0, stream=0, grid=one, block=one)
    return Launch(facts, facts, facts)


def _check(
    function: object,
    arguments: list[Any],
    examples: Mapping[str, Any],
    seen: set[FunctionType],
    on_device: bool,
) -> None:
    if not isinstance(function, FunctionType) or function in seen:
        return
    seen.add(function)
    if node := functions.definition(function):
        _Checker(function, node, arguments, examples, seen, on_device).visit_function()


class _Checker:
    def __init__(
        self,
        function: FunctionType,
        node: functions.Definition,
        arguments: list[Any],
        examples: Mapping[str, Any],
        seen: set[FunctionType],
        on_device: bool,
    ) -> None:
        self.function, self.examples, self.seen, self.on_device = (
            function,
            examples,
            seen,
            on_device,
        )
        self.body: list[Any] = [node.body] if isinstance(node, ast.Lambda) else node.body
        self.bindings = collections.Counter(_bound_names(node))
        self.known: dict[str, Any] = {}
        parameters = node.args.posonlyargs + node.args.args
        for parameter, argument in itertools.zip_longest(parameters, arguments, fillvalue=_UNKNOWN):
            if parameter is not _UNKNOWN:
                kind = ast.unparse(parameter.annotation) if parameter.annotation else ""
                example = examples.get(kind.removeprefix("probe."), _UNKNOWN)
                self._learn(parameter.arg, example if argument is _UNKNOWN else argument)

    def visit_function(self) -> None:
        if self.on_device:
            functions.closure_of(self.function)
        for node in self.body:
            self._visit(node)

    def _learn(self, name: str, value: Any) -> None:
        if self.bindings[name] == 1:
            self.known[name] = value

    @contextlib.contextmanager
    def _at(self, node: ast.expr) -> Iterator[None]:
        try:
            yield
        except Mistake as mistake:
            raise Failure(self.function.__code__.co_filename, node.lineno, mistake) from None

    def _visit(self, node: ast.AST) -> Any:
        """Gives an example of an expression's value."""
        match node:
            case ast.Name(name, ast.Load()) if name in self.bindings:
                return self.known.get(name, _UNKNOWN)
            case ast.Name(name, ast.Load()):
                with self._at(node):
                    return self._free(name)
            case ast.Attribute(value, name, context):
                owner = self._visit(value)
                with self._at(node):
                    return self._attribute(owner, name, isinstance(context, ast.Store))
            case ast.Call():
                return self._call(node)
            case ast.Subscript(value, index):
                container, _ = self._visit(value), self._visit(index)
                return _UNKNOWN if isinstance(index, ast.Slice) else _item_of(container)
            case ast.Assign([ast.Name(name)], value):
                self._learn(name, self._visit(value))
            case ast.For(ast.Name(name), source) | ast.comprehension(ast.Name(name), source):
                self._learn(name, _item_of(self._visit(source)))
                self._visit_all(c for c in ast.iter_child_nodes(node) if c is not source)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                children = ast.iter_child_nodes(node)
                self._visit_all(sorted(children, key=lambda c: type(c) is not ast.comprehension))
            case ast.AnnAssign(value=value):
                self._visit_all([value] if value else [])
            case ast.FunctionDef(body=body):
                self._visit_all(body)
            case _:
                self._visit_all(ast.iter_child_nodes(node))
        return _UNKNOWN

    def _free(self, name: str) -> Any:
        """A callback may set a global that another one reads."""
        tree = ast.walk(self.function.__globals__[functions.TREE])
        if not self.on_device and any(type(n) is ast.Global and name in n.names for n in tree):
            return _UNKNOWN
        return free_variable(self.function, name)

    def _visit_all(self, nodes: Iterable[ast.AST]) -> None:
        for node in nodes:
            self._visit(node)

    def _attribute(self, owner: Any, name: str, is_set: bool) -> Any:
        if type(owner) is core.Value:
            operators.attribute(core.Value(owner.operand, "s64"), name)
        if not isinstance(owner, (operators.DeviceObject, ModuleType, Launch, ApiCall, *_STATIC)):
            return _UNKNOWN
        if isinstance(owner, ModuleType) and is_set:
            return _UNKNOWN
        if not hasattr(type(owner), name) and not hasattr(owner, name):
            kind = owner.__name__ if isinstance(owner, ModuleType) else type(owner).__name__
            raise Mistake(f"{kind} has no attribute {name}{nearest(name, public_names(owner))}")
        if is_set and self.on_device:
            expressions.require_settable(owner, name)
        if isinstance(owner, Launch) and name == "instrumented":
            return _UNKNOWN
        is_property = isinstance(getattr(type(owner), name, None), property)
        if is_property and not self.on_device and isinstance(owner, PerThread | Setting):
            raise Mistake(f".{name} is on the device, so only a hook and its helpers can use it")
        return getattr(owner, name)

    def _call(self, node: ast.Call) -> Any:
        callee = self._visit(node.func)
        arguments = [self._visit(each) for each in node.args]
        keywords = {each.arg or "": self._visit(each.value) for each in node.keywords}
        is_plain = "" not in keywords and ast.Starred not in map(type, node.args)
        owner = getattr(callee, "__self__", None)
        with self._at(node):
            is_helper = isinstance(callee, FunctionType) and functions.definition(callee)
            if is_helper or isinstance(owner, operators.DeviceObject | Launch):
                if is_plain:
                    signature = inspect.signature(callee, follow_wrapped=False)
                    calls.bind(callee.__name__, signature, arguments, keywords)
                if is_plain and isinstance(owner, Records):
                    _require_fields(owner, keywords.keys() - {"label"})
                if operators.is_device_object(owner) and not self.on_device:
                    raise Mistake(
                        f"{callee.__name__}() runs on the device, so only a hook and its helpers "
                        "can call it"
                    )
                given = arguments if is_plain else []
                _check(callee, given, self.examples, self.seen, self.on_device)
            elif self.on_device and (callee is print or type(callee) is core.Value):
                calls.require_callable(callee)
        return _UNKNOWN


def _require_fields(records: Records, given: Collection[str]) -> None:
    name, fields = records.core.name, records.core.fields
    for field in sorted(given):
        if field not in fields:
            raise Mistake(f"{name} has no field {field}{nearest(field, fields)}")
    if missing := [field for field in fields if field not in given]:
        raise Mistake(f"a record of {name} needs {', '.join(missing)} too")


def _item_of(container: object) -> Any:
    if isinstance(container, list | tuple) and container:
        kinds = set(map(type, container))
        return container[0] if len(kinds) == 1 and kinds <= {Access, *_STATIC} else _UNKNOWN
    return _UNKNOWN


def _bound_names(function: ast.AST) -> Iterator[str]:
    """Once for each place that binds one, in the function or in any scope within it."""
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.alias):
            yield (node.asname or node.name).partition(".")[0]
        elif isinstance(node, ast.MatchMapping) and node.rest:
            yield node.rest
        elif node is not function and isinstance(name := getattr(node, "name", None), str):
            yield name
