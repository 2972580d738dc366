"""Which functions and variables some code depends on."""

from __future__ import annotations

from warplens.ptx.model import Address, Function, Group, Instruction, Operand, Register, Symbol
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
