"""Which functions and variables some code depends on."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from warplens.ptx.model import (
    Address,
    Function,
    Group,
    Instruction,
    Operand,
    Register,
    Signature,
    Symbol,
)
from warplens.ptx.module import Module

_Form = tuple[tuple[int, ...], ...]
"""The sizes of a function's results, and those of its parameters."""

_by_form = WeakKeyDictionary[Module, dict[_Form, list[str]]]()


def references(function: Function) -> set[str]:
    """The symbols that a function names: its module's, and its own variables and labels."""
    names = {name for targets in function.targets.values() for name in targets}
    names.update(r.symbol.name for v in function.variables.values() for r in v.relocations)
    pending: list[Operand | None] = [
        operand
        for statement in function.body
        if isinstance(statement, Instruction)
        for operand in statement.operands
        if type(operand) is not Register
    ]
    while pending:
        operand = pending.pop()
        if isinstance(operand, Symbol):
            names.add(operand.name)
        elif isinstance(operand, Address):
            pending += (operand.base, *operand.coordinates)
        elif isinstance(operand, Group):
            pending += operand.items
    return names


def reachable(module: Module, root: str) -> set[str]:
    """`root` and the module's functions and variables that it refers to, directly or not."""
    found: set[str] = set()
    _reach(module, [root], found)
    return found


def callees(module: Module, kernel: str) -> list[str]:
    """The functions with a body that a kernel can call, in the order that pcs follow."""
    found, forms, roots = set[str](), set[_Form](), [kernel]
    while roots:
        fresh, roots = _reach(module, roots, found), []
        for function in (module.functions[name] for name in fresh if name in module.functions):
            for prototype in function.prototypes.values():
                if _form(prototype) not in forms:
                    forms.add(_form(prototype))
                    roots += candidates(module, prototype)
    functions = (module.functions[name] for name in found if name in module.functions)
    return sorted({function.name for function in functions if not function.is_kernel})


def candidates(module: Module, prototype: Signature) -> list[str]:
    """What a call through a pointer may reach: another kernel can have taken any address."""
    if (by_form := _by_form.get(module)) is None:
        by_form, kernels = {}, set(module.kernels)
        for name in module.functions:
            if name not in kernels:
                by_form.setdefault(_form(module.signatures[name]), []).append(name)
        _by_form[module] = by_form
    return list(by_form.get(_form(prototype), ()))


def _form(signature: Signature) -> _Form:
    parts = signature.results, signature.parameters
    return tuple(tuple(max(variable.size, 4) for variable in part) for part in parts)


def _reach(module: Module, roots: list[str], found: set[str]) -> list[str]:
    """Add to `found`, and return what is new there."""
    pending = list(set(roots) - found)
    found.update(pending)
    for name in pending:
        if name in module.functions:
            signature = module.functions[name].signature
            own = {parameter.name for parameter in signature.results + signature.parameters}
            names = references(module.functions[name]) - own
        elif name in module.variables:
            names = {relocation.symbol.name for relocation in module.variables[name].relocations}
        else:
            continue
        fresh = [n for n in names - found if n in module.signatures or n in module.variables]
        found.update(fresh)
        pending += fresh
    return pending
