"""Makes a kernel use the variables of the module that it was taken from.

A probed kernel is loaded as a module of its own, which would have variables of its own. So their
addresses come from a table instead, and constants are read as the global memory that backs them.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from warplens import ptx
from warplens.host.gpu.contraction import preserved
from warplens.host.probing.target import Unprobeable
from warplens.probe.core.ir import PREFIX
from warplens.probe.core.layout import CONTEXT, HEADERS, NOWHERE, WORD

ADDRESSES = f"{PREFIX}addresses"
_OURS = (ADDRESSES, CONTEXT, HEADERS, NOWHERE)
_SHARED_BY_LAUNCHES = ("global", "const")


class Relocated(NamedTuple):
    text: str
    addresses: list[int]
    """What belongs in `ADDRESSES`."""


def check_calls(module: ptx.Module, kernel: str) -> None:
    """A function's address means another module's code and constants, whichever way it goes."""
    for function in _functions(module, kernel):
        for instruction in _instructions(function):
            names = {o.name for o in instruction.operands if isinstance(o, ptx.Symbol)}
            if instruction.opcode.startswith("call") != any(n in module.signatures for n in names):
                raise Unprobeable(
                    "it takes a function's address, or calls a virtual function or another "
                    "through a pointer, and such an address does not hold in a probed copy"
                )


def is_ambiguous(module: ptx.Module, name: str) -> bool:
    """Linked files each have a `$str`, say, and the driver may know another's by that name."""
    if len(module.units) < 2 or (variable := module.variables[name]).linkage:
        return False
    given = {old for unit in module.units for old, new in unit.symbols.items() if new == name}
    has_namesakes = sum(not given.isdisjoint(unit.symbols) for unit in module.units) > 1
    return has_namesakes or (name.startswith("$str") and not variable.relocations)


def relocate(module: ptx.Module, kernel: str, find: Callable[[str], int | None]) -> Relocated:
    """`find` gives the address of a variable in the original, if the driver knows it."""
    functions = list(_functions(module, kernel))
    named = {name for function in functions for name in ptx.references(function)}
    shared = [
        module.variables[name]
        for name in sorted(named)
        if name in module.variables and name not in _OURS
        if module.variables[name].space in _SHARED_BY_LAUNCHES
    ]
    found = {each.name: address for each in shared if (address := find(each.name)) is not None}
    variables = [_private(each) for each in shared if each.name not in found]
    variables.append(ptx.Variable(ADDRESSES, "const", "b64", WORD * len(found), WORD, "visible"))
    slots = {name: slot for slot, name in enumerate(found)}
    edited = {function.name: _Mover(preserved(function), slots).moved() for function in functions}
    whole = ptx.EditedModule(module, edited, variables, (), module.version, module.target)
    return Relocated(ptx.extract(whole, kernel), list(found.values()))


def _functions(module: ptx.Module, kernel: str) -> Iterator[ptx.Function]:
    pending, seen = [kernel], {kernel}
    for name in pending:
        yield (function := module.functions[name])
        callees = {n for n in ptx.references(function) if n in module.functions} - seen
        seen |= callees
        pending += sorted(callees)


def _instructions(function: ptx.Function) -> Iterator[ptx.Instruction]:
    return (each for each in function.body if isinstance(each, ptx.Instruction))


def _private(variable: ptx.Variable) -> ptx.Variable:
    """A copy will do for one that cannot have changed."""
    is_fixed = variable.space == "const" or variable.name.startswith(ptx.model.COMPILERS_OWN)
    if not is_fixed or variable.relocations or variable.linkage == "extern":
        raise Unprobeable(f"the driver does not say where its variable {variable.name} is")
    return replace(variable, space="global")


class _Mover:
    def __init__(self, function: ptx.Function, slots: dict[str, int]) -> None:
        self._old, self._slots = function, slots
        self._registers = dict(function.registers)
        self._prologue: list[ptx.Instruction] = []

    def moved(self) -> ptx.Function:
        old = self._old
        body = [self._edited(s) if isinstance(s, ptx.Instruction) else s for s in old.body]
        variables = {
            name: _private(variable) if variable.space in _SHARED_BY_LAUNCHES else variable
            for name, variable in old.variables.items()
        }
        return replace(
            old, registers=self._registers, variables=variables, body=[*self._prologue, *body]
        )

    def _edited(self, instruction: ptx.Instruction) -> ptx.Instruction:
        words = instruction.opcode.split(".")
        operands = tuple(map(self._operand, instruction.operands))
        base = next((o.base for o in operands if isinstance(o, ptx.Address)), None)
        is_ours = isinstance(base, ptx.Symbol) and base.name in _OURS
        if (
            "const" in words
            and not is_ours
            and not (words[0] == "isspacep" and instruction.injected)
        ):
            is_narrow = isinstance(base, ptx.Register) and self._registers[base.name][1:] != "64"
            if words[0] == "isspacep" or is_narrow:
                raise self._refusal(instruction)
            words[words.index("const")] = "global.nc" if words[0] == "ld" else "global"
        elif operands == instruction.operands:
            return instruction
        if words[0] in ("mov", "cvta") and not words[-1].endswith("64"):
            raise self._refusal(instruction)
        return replace(instruction, opcode=".".join(words), operands=operands)

    def _operand(self, operand: ptx.Operand) -> ptx.Operand:
        match operand:
            case ptx.Symbol(name, offset) if self._is_moved(name):
                return self._address(name, offset)
            case ptx.Address(ptx.Symbol(name)) if self._is_moved(name):
                return replace(operand, base=self._address(name, 0))
            case ptx.Group(mark, items):
                return ptx.Group(mark, tuple(map(self._operand, items)))
        return operand

    def _is_moved(self, name: str) -> bool:
        signature = self._old.signature
        formals = (each.name for each in signature.results + signature.parameters)
        return name in self._slots and name not in self._old.variables and name not in formals

    def _address(self, name: str, offset: int) -> ptx.Register:
        slot = self._slots[name]
        register = ptx.Register(f"%{PREFIX}at{slot}_{offset % (1 << 64)}")
        if register.name not in self._registers:
            self._registers[register.name] = "b64"
            entry = ptx.Address(ptx.Symbol(ADDRESSES), WORD * slot)
            self._prologue.append(ptx.Instruction("ld.const.b64", (register, entry)))
            if offset:
                sources = register, ptx.Integer(offset)
                self._prologue.append(ptx.Instruction("add.s64", (register, *sources)))
        return register

    def _refusal(self, instruction: ptx.Instruction) -> Unprobeable:
        return Unprobeable(
            f"`{ptx.format_instruction(instruction)}` depends on where a variable lies, which "
            "differs in a probed copy"
        )
