"""A PTX module whose parts are parsed when they are first asked for."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple, TypeVar

from warplens.ptx.body import parse_body
from warplens.ptx.declarations import parse_header
from warplens.ptx.errors import Malformed, PtxError
from warplens.ptx.index import Entry, FunctionEntry, Index, VariableEntry
from warplens.ptx.initialisers import define
from warplens.ptx.model import Function, Signature, Variable
from warplens.ptx.scopes import Scopes

T = TypeVar("T")


class Unit(NamedTuple):
    """One file of a module."""

    file: Index
    symbols: Mapping[str, str]
    """The module's name for each of the file's names."""


class Module:
    """The functions and variables of some PTX. Lookups raise `PtxError` for faults in them."""

    def __init__(self, text: str, name: str = "<ptx>") -> None:
        file = Index(text, name)
        unit = Unit(file, {symbol: file.aliases.get(symbol, symbol) for symbol in file.entries})
        chosen = {key: (unit, e) for key, e in file.entries.items() if key not in file.aliases}
        self._assemble(name, [unit], chosen, file.aliases)

    def _assemble(
        self,
        name: str,
        units: list[Unit],
        chosen: dict[str, tuple[Unit, Entry]],
        aliases: dict[str, str],
    ) -> None:
        files = [unit.file for unit in units]
        self.name = name
        self.units = units
        self.aliases = aliases
        self.version = max(file.version for file in files)
        self.target = max((file.target for file in files), key=rank)
        self.options = tuple(dict.fromkeys(word for file in files for word in file.options))
        """What follows the architecture in `.target`, such as `debug`."""
        self.pragmas = tuple(dict.fromkeys(word for file in files for word in file.pragmas))
        self.has_line_info = any(file.files for file in files)

        self._homes = {key: unit for key, (unit, _) in chosen.items()}
        self._entries = {key: entry for key, (_, entry) in chosen.items()}
        self._entries |= {alias: self._entries[target] for alias, target in aliases.items()}
        self._callable = {k: e for k, e in self._entries.items() if isinstance(e, FunctionEntry)}
        self._data = {k: e for k, e in self._entries.items() if isinstance(e, VariableEntry)}
        defined = {key: entry for key, entry in self._callable.items() if entry.is_defined}

        self.kernels = [key for key, entry in defined.items() if entry.is_kernel]
        self.functions: Mapping[str, Function] = _Lazy(defined, self._function)
        """Those with a body, kernels too. An alias gives the function that it stands for."""
        self.signatures: Mapping[str, Signature] = _Lazy(self._callable, self._signature)
        """Of every declared function, with or without a body."""
        self.variables: Mapping[str, Variable] = _Lazy(self._data, self._variable)

    def __repr__(self) -> str:
        return f"<Module {self.name}: {len(self.kernels)} kernels for {self.target}>"

    @functools.cached_property
    def text(self) -> str:
        return self.units[0].file.text

    @functools.cached_property
    def order(self) -> Mapping[str, int]:
        """The place of each function and variable, when they are printed."""
        return {name: place for place, name in enumerate([*self.signatures, *self.variables])}

    @property
    def unedited(self) -> Module:
        return self

    def header(self, name: str) -> Function:
        """A declared function with an empty body."""
        with self._faults_in(name):
            function = parse_header(self._callable[name].header)
        function.name = name
        return function

    def origin(self, name: str) -> str:
        """The name of the text that declares `name`, which its instructions' lines refer to."""
        return self._home(name).file.name

    def _home(self, name: str) -> Unit:
        return self._homes[self.aliases.get(name, name)]

    def _signature(self, name: str) -> Signature:
        return self.header(name).signature

    def _function(self, name: str) -> Function:
        if name in self.aliases:
            return self.functions[self.aliases[name]]
        function, entry, unit = self.header(name), self._callable[name], self._home(name)
        assert entry.body is not None
        scopes = Scopes(function, unit.symbols, self._entries)
        parse_body(function, scopes, unit.file, entry.body, entry.line + entry.header.count("\n"))
        return function

    def _variable(self, name: str) -> Variable:
        symbols = self._home(name).symbols

        def resolve(symbol: str) -> str:
            if symbol not in symbols:
                raise Malformed(f"{symbol} is not declared")
            return symbols[symbol]

        with self._faults_in(name):
            return define(self._data[name].declaration, name, resolve)

    @contextlib.contextmanager
    def _faults_in(self, name: str) -> Iterator[None]:
        try:
            yield
        except Malformed as cause:
            raise PtxError(self.origin(name), self._entries[name].line, str(cause)) from None


def rank(target: str) -> tuple[int, str]:
    return int("".join(filter(str.isdigit, target))), target


class _Lazy(Mapping[str, T]):
    """Threads that race may each make a value, but all get the one that is stored first."""

    def __init__(self, keys: Collection[str], make: Callable[[str], T]) -> None:
        self._keys, self._make = keys, make
        self._made: dict[str, T] = {}

    def __getitem__(self, key: str) -> T:
        if key not in self._keys:
            raise KeyError(key)
        if key not in self._made:
            self._made.setdefault(key, self._make(key))
        return self._made[key]

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
