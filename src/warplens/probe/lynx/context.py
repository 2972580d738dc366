"""A section is checked once, and turned into functions that write its code for any site."""

from __future__ import annotations

import contextlib
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pycparser import c_ast

from warplens.probe import core
from warplens.probe.lynx.sections import Filter, Section
from warplens.probe.lynx.words import Word, wide


class Memory(NamedTuple):
    counters: core.Array
    slots: core.SharedArray


@dataclass
class Frame:
    """One site, while its code is written."""

    site: core.Site
    filter: Filter
    memory: Memory
    ahead: dict[Hashable, Word] = field(default_factory=dict)
    """What was computed early, while all the lanes were there."""
    variables: dict[Variable, core.Variable] = field(default_factory=dict)
    exits: dict[str, core.Scope] = field(default_factory=dict)
    """What `break`, `continue` and `return` leave."""

    @property
    def code(self) -> core.Code:
        return self.site.code

    def value(self, expression: Expression) -> Word:
        return expression if isinstance(expression, int) else expression(self)


Computation = Callable[[Frame], Word]
Expression = Computation | int
Statement = Callable[[Frame], object]


@dataclass(eq=False)
class Variable:
    lasting: core.Local | None
    """Its home, if it lasts for the kernel."""
    is_const: bool = False
    constant: int | None = None

    def read(self, frame: Frame) -> Word:
        if self.lasting:
            return self.lasting.read(frame.site)
        return frame.code.load(self._register(frame))

    def write(self, frame: Frame, word: Word) -> None:
        if self.lasting:
            self.lasting.write(frame.site, word)
        else:
            frame.code.store(self._register(frame), wide(frame.code, word))

    def _register(self, frame: Frame) -> core.Variable:
        if self not in frame.variables:
            frame.variables[self] = frame.code.variable("u64")
        return frame.variables[self]


class Context:
    """What is known at the point of a section that is being checked."""

    def __init__(self, section: Section, memory: Memory, previous: Context | None) -> None:
        self.section, self.memory = section, memory
        self.names: ChainMap[str, Variable] = previous.names.new_child() if previous else ChainMap()
        self.exits = {"return"}
        self.at_site: dict[Computation, None] = {}
        """Values that depend on the lanes at the site, and so are computed first."""
        self.collectives: list[Computation] = []
        """Values of `sharedMem` that are far cheaper if all the lanes work them out together."""
        self.shared_changes = 0
        """The statements so far that can change what `sharedMem` holds."""
        self.may_have_returned = False
        self.needs_guards = False

    @contextlib.contextmanager
    def scope(self, *exits: str) -> Iterator[None]:
        outer = self.names, self.exits
        self.names, self.exits = self.names.new_child(), self.exits | set(exits)
        yield
        self.names, self.exits = outer

    def is_lasting(self, declaration: c_ast.Node) -> bool:
        return declaration in self.section.statements
