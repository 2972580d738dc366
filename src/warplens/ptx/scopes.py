"""Gives every name in a function's nested scopes one meaning and a unique spelling."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from warplens.ptx.declarations import Declaration
from warplens.ptx.errors import Malformed
from warplens.ptx.index import Entry, VariableEntry
from warplens.ptx.initialisers import define
from warplens.ptx.lexicon import MAX_NESTING, SPECIAL_REGISTERS, SPECIAL_VECTORS, TYPE_SIZES
from warplens.ptx.model import Function, Group, Integer, Operand, Register, Sink, Special, Symbol

_PREDEFINED: dict[str, Operand] = {
    "_": Sink(),
    "WARP_SZ": Integer(32),
    **{name: Special(name) for name in SPECIAL_REGISTERS},
    **{
        name: Group("{", (*(Special(f"{name}.{axis}") for axis in "xyz"), Integer(0)))
        for name in SPECIAL_VECTORS
    },
}


@dataclass(slots=True)
class _Scope:
    meanings: dict[str, Operand] = field(default_factory=dict)
    registers: dict[str, Declaration] = field(default_factory=dict)
    """They get a meaning when first used."""
    numbered: dict[str, Declaration] = field(default_factory=dict)
    """`%r<100>`, under `%r`."""
    memo: dict[str, Operand] = field(default_factory=dict)


class Scopes:
    """The names that are visible at one point of a body. Fills in `function` as they are used."""

    def __init__(
        self, function: Function, symbols: Mapping[str, str], entries: Mapping[str, Entry]
    ) -> None:
        """`symbols` takes the file's names to the keys of `entries`, the whole module's names."""
        self._function, self._symbols, self._entries = function, symbols, entries
        self._taken = set(_PREDEFINED)
        self._renamed: Counter[str] = Counter()
        self._stack = [_Scope()]
        self.memo = self._stack[0].memo
        """Operands by their text. It is replaced whenever a name may change its meaning."""
        signature = function.signature
        self._parameters = {v.name: v for v in signature.results + signature.parameters}
        for name, parameter in self._parameters.items():
            self._taken.add(name)
            self._stack[0].meanings[name] = Symbol(name)
            if parameter.space == "reg":
                self._stack[0].meanings[name] = Register(name)
                function.registers[name] = parameter.type
        self.enter()

    def enter(self) -> None:
        if len(self._stack) > MAX_NESTING + 1:
            raise Malformed(f"scopes are nested more than {MAX_NESTING} deep")
        self._stack.append(_Scope(memo=self.memo))

    def leave(self) -> None:
        if len(self._stack) == 2:
            raise Malformed("this '}' closes no scope")
        self._stack.pop()
        self.memo = self._stack[-1].memo

    def declare_label(self, name: str) -> None:
        self._scope_for(name).meanings[name] = Symbol(self._unique(name))

    def declare(self, declaration: Declaration) -> None:
        name = declaration.variable.name
        if declaration.variable.space != "reg":
            for name in declaration.names():
                variable = define(declaration, self._unique(name), self.symbol)
                self._function.variables[variable.name] = variable
                self._scope_for(name).meanings[name] = Symbol(variable.name)
        elif declaration.count is None:
            self._scope_for(name).registers[name] = declaration
        else:
            self._scope_for(f"{name}0").numbered[name] = declaration

    def declare_function(self, name: str) -> None:
        if name not in self._symbols:
            raise Malformed(f"{name} is declared only within a body; declare it outside too")

    def lookup(self, name: str) -> Operand:
        prefix = name.rstrip("0123456789")
        number = name[len(prefix) :]
        for scope in reversed(self._stack):
            if name in scope.meanings:
                return scope.meanings[name]
            if name in scope.registers:
                return self._register(scope, name, scope.registers[name])
            if prefix in scope.numbered and 0 < len(number) < 20:
                declaration = scope.numbered[prefix]
                if int(number) < (declaration.count or 0):
                    if number[0] == "0" and number != "0":
                        return self.lookup(f"{prefix}{int(number)}")
                    return self._register(scope, name, declaration)
        if name in self._symbols:
            return Symbol(self._symbols[name])
        if name in _PREDEFINED:
            return _PREDEFINED[name]
        raise Malformed(f"{'the register ' if name.startswith('%') else ''}{name} is not declared")

    def symbol(self, name: str) -> str:
        """The final name of a variable, a function or a label."""
        meaning = self.lookup(name)
        if not isinstance(meaning, Symbol):
            raise Malformed(f"{name} is not a variable, a function or a label")
        return meaning.name

    def element_size(self, symbol: Symbol) -> int:
        name = symbol.name
        variable = self._function.variables.get(name) or self._parameters.get(name)
        if variable is None and isinstance(entry := self._entries.get(name), VariableEntry):
            variable = entry.declaration.variable
        if variable is None:
            raise Malformed(f"{name} is not an array")
        return TYPE_SIZES[variable.type]

    def _scope_for(self, name: str) -> _Scope:
        scope = self._stack[-1]
        if name in scope.meanings or name in scope.registers:
            raise Malformed(f"{name} is declared twice in one scope")
        self.memo = scope.memo = {}
        return scope

    def _register(self, scope: _Scope, name: str, declaration: Declaration) -> Operand:
        """Give a register its meaning at its first use. A vector becomes one for each element."""
        types, type_ = self._function.registers, declaration.variable.type
        meaning: Operand
        if declaration.shape:
            parts = [self._unique(f"{name}_{lane}") for lane in range(declaration.shape[0])]
            types |= dict.fromkeys(parts, type_)
            meaning = Group("{", tuple(map(Register, parts)))
        else:
            meaning = Register(self._unique(name))
            types[meaning.name] = type_
        scope.meanings[name] = meaning
        return meaning

    def _unique(self, wanted: str) -> str:
        name = wanted
        while name in self._taken or name in self._entries:
            self._renamed[wanted] += 1
            name = f"{wanted}${self._renamed[wanted]}"
        self._taken.add(name)
        return name
