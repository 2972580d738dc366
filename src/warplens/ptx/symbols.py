"""Which functions and variables some code depends on."""

from __future__ import annotations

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
    found, pending = {root}, [root]
    while pending:
        name = pending.pop()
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
    return found


def callees(module: Module, kernel: str) -> list[str]:
    """The functions with a body that a kernel can call, in the order that pcs follow."""
    kernels, found, roots = set(module.kernels), set[str](), [kernel]
    while roots:
        fresh = reachable(module, roots.pop()) - found
        found |= fresh
        for name in fresh:
            if name in module.functions:
                for prototype in module.functions[name].prototypes.values():
                    roots += [c for c in candidates(module, prototype) if c not in found]
    return sorted({module.functions[n].name for n in found - kernels if n in module.functions})


def candidates(module: Module, prototype: Signature) -> list[str]:
    """What a call through a pointer may reach: another kernel can have taken any address."""

    def sizes(signature: Signature) -> list[list[int]]:
        return [
            [max(v.size, 4) for v in part] for part in (signature.results, signature.parameters)
        ]

    kernels, wanted = set(module.kernels), sizes(prototype)
    return [
        n for n in module.functions if n not in kernels and sizes(module.signatures[n]) == wanted
    ]
