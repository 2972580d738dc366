"""The memory through which instrumented code and the host talk."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from warplens import ptx
from warplens.probe.core import resources
from warplens.probe.core.code import Code
from warplens.probe.core.inspection import Instruction, Kernel, Where
from warplens.probe.core.ir import PREFIX, Type, Value

if TYPE_CHECKING:
    from warplens.probe.core.state import Local, SharedArray
    from warplens.probe.core.tables import Table

CONTEXT = f"{PREFIX}context"
"""A constant array of 64-bit words, which the host fills in before each launch. While it holds
zeros, the code runs all the same, and drops what it has no room for."""
NOWHERE = f"{PREFIX}nowhere"
"""Takes the updates of tables that have no address, which saves a test at each."""
HEADERS = f"{PREFIX}headers"
"""`Layout.headers`, as pairs of 32-bit words."""
WORD = 8
SHARDS = 8


class SiteInfo(NamedTuple):
    where: Where
    instruction: Instruction


class Row(NamedTuple):
    site: int | None
    label: str | None


class Span(NamedTuple):
    """A row of cells that stands for several, all of which would get the same values."""

    rows: tuple[Row, ...]


@dataclass(eq=False)
class Layout:
    most_inlined: ClassVar[int] = 32
    """Of a stream's sites in a kernel. An outbox is slower to run, and far quicker to compile."""

    module: ptx.Module
    kernels: Sequence[Kernel] = ()
    shards: int = SHARDS
    """Copies of a table that has no unit, so that multiprocessors do not fight over its lines."""
    sites: list[SiteInfo] = field(default_factory=list)
    context: dict[Hashable, int] = field(default_factory=dict)
    """The index of each word: a `Setting`, or an output and the name of one of its figures."""
    rows: dict[Table, dict[Row | Span, int]] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    """Those that records carry, numbered from 1."""
    emits: Counter[Hashable] = field(default_factory=Counter)
    """How many sites each stream has."""
    headers: list[tuple[int, int]] = field(default_factory=list)
    """The site and the label of each record that goes through an outbox."""
    urgent: set[Hashable] = field(default_factory=set)
    """The streams whose records cannot wait in one."""
    functions: dict[Hashable, ptx.Function] = field(default_factory=dict)
    """Those that the probes' code calls, by what they serve."""
    shared: dict[SharedArray, str | None] = field(default_factory=dict)
    """The variable of each, or None for one that shared memory has no room for."""
    locals: dict[Local, int] = field(default_factory=dict)
    """The offsets of those that callees use, and that are therefore in memory."""
    _site_ids: dict[SiteInfo, int] = field(default_factory=dict)
    _barriers: dict[tuple[Kernel, ...], int] = field(default_factory=dict)

    @cached_property
    def spare_shared_bytes(self) -> int:
        return resources.spare_shared_bytes(self.kernels)

    def barrier(self, kernel: Kernel) -> int:
        """Kernels that call functions have the same one, since they may share those."""
        callers = tuple(each for each in self.kernels if each.functions[1:])
        group = callers if kernel in callers else (kernel,)
        if group not in self._barriers:
            instructions = (instruction for each in group for instruction in each.instructions)
            self._barriers[group] = resources.block_barrier(instructions)
        return self._barriers[group]

    def site_id(self, where: Where, instruction: Instruction) -> int:
        site = SiteInfo(where, instruction)
        if site not in self._site_ids:
            self._site_ids[site] = len(self.sites)
            self.sites.append(site)
        return self._site_ids[site]

    def nowhere(self, code: Code) -> Value:
        return code.compute("mov.u64", "u64", ptx.Symbol(NOWHERE))

    def word(self, code: Code, key: Hashable, type_: Type = "u64") -> Value:
        address = ptx.Address(
            ptx.Symbol(CONTEXT), WORD * self.context.setdefault(key, len(self.context))
        )
        return code.once(("context", key), lambda: code.fetch("ld.const.b64", type_, address))

    def has_address(self, instruction: Instruction, name: str) -> bool:
        """Labels, prototypes and the arguments of calls have none."""
        function = instruction.block.function.syntax
        if name in function.variables:
            return function.variables[name].space != "param"
        return instruction.name != "call" and (
            name in self.module.variables or name in self.module.signatures
        )
