"""Joins the modules of a program built with `-rdc`, without parsing their bodies."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from warplens.ptx.errors import PtxError
from warplens.ptx.index import Entry, Index, VariableEntry
from warplens.ptx.module import Module, Unit
from warplens.ptx.printer import format_module

_UNDEFINED, _WEAK, _COMMON, _STRONG = range(4)


def link(modules: Sequence[Module]) -> LinkedModule:
    """One module from many. Functions that none defines stay in `signatures` alone."""
    return LinkedModule(modules)


def is_the_drivers(function: str) -> bool:
    """Whether it needs no definition, as the driver links one in."""
    return bool(re.fullmatch(r"vprintf|malloc|free|__\w+|cuda[A-Z]\w+", function))


class LinkedModule(Module):
    def __init__(self, modules: Sequence[Module]) -> None:
        if not modules:
            raise ValueError("there are no modules to link")
        files = [unit.file for module in modules for unit in module.units]
        exported = _exported(files)
        taken = set(exported)
        spellings = [_spell(file, taken) for file in files]
        chosen: dict[str, tuple[Unit, Entry]] = {}
        aliases: dict[str, str] = {}
        tables: list[dict[str, str]] = [{} for _ in files]
        units = list(map(Unit, files, tables))
        for number, (unit, spelling) in enumerate(zip(units, spellings, strict=True)):
            for name, entry in unit.file.entries.items():
                if entry.linkage and exported[name] != number:
                    continue
                if name in unit.file.aliases:
                    aliases[spelling[name]] = spelling[unit.file.aliases[name]]
                else:
                    chosen[spelling[name]] = unit, entry
        for table, spelling in zip(tables, spellings, strict=True):
            table.update((name, aliases.get(final, final)) for name, final in spelling.items())

        self._renames: list[dict[str, str]] = []
        remaining = iter(tables)
        for module in modules:
            pairs = zip(module.units, remaining, strict=False)
            renames = {old.symbols[name]: new[name] for old, new in pairs for name in new}
            self._renames.append(renames)
        self._assemble(" + ".join(module.name for module in modules), units, chosen, aliases)

    def rename(self, index: int, name: str) -> str:
        """What `name` in the module at `index` is called here. Only file-local names change."""
        return self._renames[index].get(name, name)

    @functools.cached_property
    def text(self) -> str:
        """The whole program in print, for which every body is parsed."""
        return format_module(self)


def _exported(files: list[Index]) -> dict[str, int]:
    """For each name that files share, the number of the file whose declaration counts."""
    winners: dict[str, int] = {}
    for number, file in enumerate(files):
        for name, entry in file.entries.items():
            if not entry.linkage or winners.setdefault(name, number) == number:
                continue
            other = files[winners[name]]
            rival = other.entries[name]
            claim, rival_claim = _claim(file, entry), _claim(other, rival)
            if type(entry) is not type(rival):
                cause = f"{name} is both a function and a variable; see {other.name}:{rival.line}"
                raise PtxError(file.name, entry.line, cause)
            if claim[0] == rival_claim[0] == _STRONG:
                cause = f"{name} is already defined at {other.name}:{rival.line}"
                raise PtxError(file.name, entry.line, cause)
            if claim > rival_claim:
                winners[name] = number
    return winners


def _claim(file: Index, entry: Entry) -> tuple[int, int]:
    """How strongly a declaration lays claim to its name. The first of equals wins."""
    if not entry.is_defined and entry.name not in file.aliases:
        align = entry.declaration.variable.align if isinstance(entry, VariableEntry) else 0
        return _UNDEFINED, align
    if entry.linkage == "common" and isinstance(entry, VariableEntry):
        return _COMMON, entry.declaration.variable.size
    return _WEAK if entry.linkage == "weak" else _STRONG, 0


def _spell(file: Index, taken: set[str]) -> dict[str, str]:
    """The final name of everything in a file, with its local names moved out of others' way."""
    spelling = {}
    for name, entry in file.entries.items():
        final = name
        while not entry.linkage and final in taken:
            final = f"{final}${len(taken)}"
        taken.add(final)
        spelling[name] = final
    return spelling
