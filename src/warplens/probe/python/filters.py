"""Which instructions a hook is for."""

from __future__ import annotations

import fnmatch
import functools
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypedDict

from warplens.probe.core import Instruction, Kernel, Mistake
from warplens.probe.core.inspection import CLASSES, SPACES
from warplens.probe.python.mistakes import require_one_of
from warplens.probe.python.spelling import TYPES, opcode_words

Kind = Literal[
    "load", "store", "atomic", "copy", "memory", "branch", "call", "exit", "barrier", "fence",
    "collective", "texture", "tensor", "move", "compare", "logic", "arithmetic", "float",
    "integer", "other",
]  # fmt: skip
Space = Literal["global", "shared", "local", "const", "param", "generic"]

_KINDS = (*CLASSES, "memory", "float", "integer", "other")


class Filters(TypedDict, total=False):
    """All that are given must hold. Several values of one are alternatives. None is any."""

    opcode: str | Iterable[str] | None
    """A mnemonic, with any modifiers that it must have: `"fma"`, `"ld.v4"`, `"LDG.128"`."""
    kind: Kind | Iterable[Kind] | None
    """A class of instructions."""
    space: Space | Iterable[Space] | None
    """A state space that the instruction names. One that names none is `"generic"`."""
    type: str | Iterable[str] | None
    """A type in the opcode, such as `"f32"`."""
    line: int | Iterable[int] | None
    """A source line, or a range of them. The program must be built with `-lineinfo`."""
    file: str | Iterable[str] | None
    """The end of a source file's path, with `*` for anything."""
    kernel: str | Iterable[str] | None
    """Part of a kernel's name, with `*` for anything."""
    where: Callable[[Instruction], object] | None
    """Plain Python, which is asked about each instruction that the other filters pass."""


class Selection:
    def __init__(self, filters: Filters) -> None:
        for name in filters:
            require_one_of("filter", name, Filters.__annotations__)
        self.predicate = filters.get("where")
        if self.predicate is not None and not callable(self.predicate):
            raise Mistake("where must be a function of an instruction")
        self._kinds = _values(filters, "kind", str, _KINDS)
        self._spaces = _values(filters, "space", str, SPACES)
        self._types = _values(filters, "type", str, TYPES)
        self._lines = _values(filters, "line", int)
        self._files = _values(filters, "file", str)
        self._kernels = _values(filters, "kernel", str)
        self._opcodes = list(map(opcode_words, _values(filters, "opcode", str)))
        names = {name for name, *_ in self._opcodes}
        self.is_for_jumps = bool(self._kinds and self._kinds <= {"branch", "exit"}) or bool(
            names and names <= {"bra", "brx", "ret", "exit"}
        )
        self.is_for_any_program = not (
            self._lines or self._files or self._kernels or self.predicate
        )

    def has_form(self, instruction: Instruction) -> bool:
        return (
            (not self._kinds or not self._kinds.isdisjoint(instruction.classes))
            and (not self._spaces or not self._spaces.isdisjoint(instruction.spaces))
            and (not self._types or not self._types.isdisjoint(instruction.types))
            and (not self._opcodes or any(_is_spelt(instruction, *o) for o in self._opcodes))
        )

    def has_place(self, instruction: Instruction) -> bool:
        return (not self._lines or instruction.line in self._lines) and (
            not self._files or _matches(f"/{instruction.file}", self._files, "*/{}")
        )

    def has_kernel(self, kernel: Kernel) -> bool:
        names = kernel.name, kernel.mangled
        return not self._kernels or any(_matches(name, self._kernels, "*{}*") for name in names)


def _values(filters: Filters, name: str, kind: type, known: Iterable[str] = ()) -> frozenset[Any]:
    given = filters.get(name)
    if given is None:
        return frozenset()
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values or not all(isinstance(value, kind) for value in values):
        raise Mistake(f"{name} must be one {kind.__name__} or several, not {given!r}")
    for value in values if known else ():
        require_one_of(name, value, known)
    return frozenset(values)


def _is_spelt(instruction: Instruction, name: str, *modifiers: str) -> bool:
    if name not in (instruction.name, instruction.opcode.partition(".")[0]):
        return False
    words = {*instruction.modifiers, *(word.partition("::")[0] for word in instruction.modifiers)}
    return words.issuperset(modifiers)


@functools.lru_cache(maxsize=1024)
def _matches(text: str, patterns: frozenset[str], frame: str) -> bool:
    literal = (pattern.replace("[", "[[]").removeprefix("/") for pattern in patterns)
    return any(fnmatch.fnmatchcase(text, frame.format(pattern)) for pattern in literal)
