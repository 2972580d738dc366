"""A module with some functions replaced, and more added."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from warplens.ptx.model import Function, Variable
from warplens.ptx.module import Module, rank
from warplens.ptx.printer import format_module

T = TypeVar("T")


class EditedModule(Module):
    """All that is not replaced is the original's own object, so both can share its variables."""

    def __init__(
        self,
        original: Module,
        functions: Mapping[str, Function],
        variables: Sequence[Variable],
        libraries: Sequence[Module],
        least_version: tuple[int, int],
        least_target: str,
    ) -> None:
        self._parts = parts = [original, *libraries]
        self.name, self.kernels, self.has_line_info = (
            original.name,
            original.kernels,
            original.has_line_info,
        )
        self.options, self.pragmas = original.options, original.pragmas
        self.aliases = {alias: target for part in parts for alias, target in part.aliases.items()}
        self.version = max(least_version, *(part.version for part in parts))
        self.target = max(least_target, *(part.target for part in parts), key=rank)

        edited = {**functions}
        edited |= {alias: edited[to] for alias, to in self.aliases.items() if to in edited}
        signatures = {name: function.signature for name, function in edited.items()}
        self.functions = _Overlay(edited, *(part.functions for part in parts))
        self.signatures = _Overlay(signatures, *(part.signatures for part in parts))
        self.variables = _Overlay({v.name: v for v in variables}, *(p.variables for p in parts))

    @functools.cached_property
    def text(self) -> str:
        return format_module(self)

    @property
    def unedited(self) -> Module:
        return self._parts[0]

    def header(self, name: str) -> Function:
        return self._part_with(name).header(name)

    def origin(self, name: str) -> str:
        return self._part_with(name).origin(name)

    def _part_with(self, name: str) -> Module:
        return next(part for part in self._parts if name in part.signatures)


class _Overlay(Mapping[str, T]):
    """The first mapping that has a key gives its value. Keys keep the order of the last ones."""

    def __init__(self, *layers: Mapping[str, T]) -> None:
        self._layers = layers

    def __getitem__(self, key: str) -> T:
        for layer in self._layers:
            if key in layer:
                return layer[key]
        raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return any(key in layer for layer in self._layers)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(key for layer in reversed(self._layers) for key in layer))

    def __len__(self) -> int:
        return sum(1 for _ in self)
