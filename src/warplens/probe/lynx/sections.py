"""Target labels, which cut a specification into sections, and the filter labels after them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pycparser import c_ast

from warplens.probe.core import Instruction, Where
from warplens.probe.lynx.syntax import Fault, unknown, walk

TARGETS = {
    "ON_KERNEL_ENTRY": Where.KERNEL_ENTRY,
    "ON_KERNEL_EXIT": Where.KERNEL_EXIT,
    "ON_BASIC_BLOCK_ENTRY": Where.BLOCK_ENTRY,
    "ON_BASIC_BLOCK_EXIT": Where.BLOCK_EXIT,
    "ON_INSTRUCTION": Where.BEFORE,
}
_CLASSES: dict[str, Callable[[Instruction], bool]] = {
    "MEM_READ": lambda i: i.name in ("ld", "ldu"),
    "MEM_WRITE": lambda i: i.name == "st",
    "BRANCH": lambda i: "branch" in i.classes,
    "CALL": lambda i: "call" in i.classes,
    "ATOMIC": lambda i: "atomic" in i.classes,
    "BARRIER": lambda i: i.name in ("bar", "barrier", "membar", "fence"),
    "PREDICATED": lambda i: i.is_guarded,
    "ARITHMETIC": lambda i: "arithmetic" in i.classes,
    "FLOATING_POINT_INSTRUCTION": lambda i: {"arithmetic", "float"} <= i.classes,
    "TEXTURE_INSTRUCTION": lambda i: "texture" in i.classes,
}
_SPACES = {
    name.upper(): name for name in ("global", "local", "shared", "const", "param", "texture")
}
_TYPES = {"INTEGER": "integer", "FLOATING_POINT": "float"}
_FILTERS = [*_CLASSES, *_SPACES, *_TYPES]


@dataclass(frozen=True)
class Filter:
    """Labels of one group are alternatives, and every group that has any must hold."""

    labels: frozenset[str] = frozenset()

    @property
    def spaces(self) -> list[str]:
        return [space for label, space in _SPACES.items() if label in self.labels]

    def matches(self, instruction: Instruction) -> bool:
        return self._fits(instruction) and self._names_a_space(instruction)

    def selects(self, instruction: Instruction) -> bool:
        """Whether it matches, or has a generic address that may turn out to."""
        may_point_there = "generic" in instruction.spaces and self.spaces != ["texture"]
        return self._fits(instruction) and (may_point_there or self._names_a_space(instruction))

    def _fits(self, instruction: Instruction) -> bool:
        classes = [_CLASSES[label](instruction) for label in self.labels & _CLASSES.keys()]
        types = [_TYPES[label] in instruction.classes for label in self.labels & _TYPES.keys()]
        return all(any(group) for group in (classes, types) if group)

    def _names_a_space(self, instruction: Instruction) -> bool:
        named = {*instruction.spaces, *(instruction.classes & {"texture"})}
        return not self.spaces or not named.isdisjoint(self.spaces)


@dataclass
class Section:
    where: Where
    filter: Filter
    statements: list[c_ast.Node] = field(default_factory=list)


def split(body: c_ast.Compound) -> list[Section]:
    """What comes before the first target is one more section for the kernel's entry."""
    sections = [first := Section(Where.KERNEL_ENTRY, Filter())]
    for node in _flatten(body):
        section = sections[-1]
        if not isinstance(node, c_ast.Label):
            section.statements.append(node)
        elif node.name in TARGETS:
            sections.append(Section(TARGETS[node.name], first.filter))
        elif node.name not in _FILTERS or (section is not first and section.statements):
            raise misplaced(node)
        else:
            section.filter = Filter(section.filter.labels | {node.name})
    if not any(section.statements for section in sections):
        raise Fault(None, "the specification has no statements")
    return [section for section in sections if section.statements]


def misplaced(label: c_ast.Label) -> Fault:
    if label.name in TARGETS:
        return Fault(label, f"{label.name} cannot stand within an if, a switch or a loop")
    if label.name in _FILTERS:
        return Fault(label, f"{label.name} must follow a target, or come before the first one")
    return unknown(label, "label", label.name, [*TARGETS, *_FILTERS])


def _flatten(node: c_ast.Node) -> Iterator[c_ast.Node]:
    """Labels and statements in a row. Only braces that hold no label still make a scope."""
    if isinstance(node, c_ast.Label):
        yield node
        yield from _flatten(node.stmt)
    elif isinstance(node, c_ast.Compound) and any(isinstance(n, c_ast.Label) for n in walk(node)):
        for item in node:
            yield from _flatten(item)
    elif not all(isinstance(n, c_ast.Compound | c_ast.EmptyStatement) for n in walk(node)):
        yield node
