"""What the original code needs of whatever is put between its instructions."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from warplens.sass.checker.listing import BARRIER, JUMPS, WIDTH, Line

_PER_THREAD = [*(f"R{n}" for n in range(255)), *(f"P{n}" for n in range(7))]
_NAMES = [*_PER_THREAD, *(f"UR{n}" for n in range(63)), *(f"UP{n}" for n in range(7))]
_BITS = {name: 1 << index for index, name in enumerate(_NAMES)}
# Cycles until a result with no scoreboard is there for any reader, as ptxas spaces them.
_SLOWEST, _SLOWEST_PRODUCT = 15, 33


class Kernel:
    """What holds for a kernel and its callees together, as its lanes can be in any of them."""

    def __init__(self, sections: Sequence[Sequence[Line]]) -> None:
        """The first is the kernel's own."""
        self._sections = sections
        lines = [line.syntax for section in sections for line in section]
        self.barriers = {name for each in lines for name in BARRIER.findall(each.text)}
        has_products = any(each.mnemonic.endswith("MMA") for each in lines)
        self.latency = _SLOWEST_PRODUCT if has_products else _SLOWEST
        quotas = (each.operands[-1] for each in lines if each.mnemonic == "USETMAXREG")
        self.fewest_registers = min((int(quota, 16) for quota in quotas), default=None)

    @cached_property
    def contested(self) -> set[str]:
        """The uniform registers that another part of a divided warp may give another value."""
        own = self._sections[0]
        forks = (line for line in own if line.syntax.mnemonic in (*JUMPS, "CALL"))
        places = (at for line in forks for at in (line.offset, *line.syntax.targets))
        undivided = min(places, default=len(own) * WIDTH) // WIDTH
        values, late = defaultdict(set), set()
        for index, line in enumerate(itertools.chain(*self._sections)):
            is_fixed = line.syntax.mnemonic in ("ULDC", "UMOV") and not line.reads
            for name in (name for name in line.writes if name[0] == "U"):
                values[name].add(line.syntax.text if is_fixed else None)
                late |= {name} if index >= undivided else set()
        return {name for name in late if len(values[name]) > 1 or None in values[name]}


class Needs:
    """At each instruction of a section."""

    def __init__(self, lines: Sequence[Line], is_kernel: bool) -> None:
        self._lines = lines
        self._next = [[at // WIDTH for at in self._onward(line)] for line in lines]
        written = {name for line in lines for name in line.writes}
        outside = _mask(written.intersection(_PER_THREAD) if is_kernel else set(_PER_THREAD))
        self._reads = [
            _mask(line.reads) | (outside if ".ABS" in line.syntax.opcode else 0) for line in lines
        ]

    def live(self, index: int, is_after: bool) -> Live:
        places = self._next[index] if is_after else [index]
        found = 0
        for place in places:
            found |= self._live[place]
        return Live(found)

    def busy(self, index: int, is_after: bool) -> frozenset[str]:
        """The registers of warpgroups' products that may be running in the background."""
        found = self._busy.get(index, frozenset())
        return _still_busy(self._lines[index], found) if is_after else found

    @cached_property
    def _live(self) -> list[int]:
        earlier = defaultdict(list)
        for index, places in enumerate(self._next):
            for place in places:
                earlier[place].append(index)
        kept = [~(0 if line.syntax.guard else _mask(line.writes)) for line in self._lines]
        live, pending = list(self._reads), list(range(len(self._lines)))
        while pending:
            index = pending.pop()
            for source in earlier[index]:
                if more := live[index] & kept[source] & ~live[source]:
                    live[source] |= more
                    pending.append(source)
        return live

    @cached_property
    def _busy(self) -> Mapping[int, frozenset[str]]:
        busy = defaultdict[int, frozenset[str]](frozenset)
        pending = [n for n, line in enumerate(self._lines) if "GMMA" in line.syntax.mnemonic]
        while pending:
            index = pending.pop()
            names = _still_busy(self._lines[index], busy[index])
            for place in self._next[index]:
                if not names <= busy[place]:
                    busy[place] |= names
                    pending.append(place)
        return busy

    def _onward(self, line: Line) -> Iterator[int]:
        syntax = line.syntax
        if not _leaves(line) and line is not self._lines[-1]:
            yield line.offset + WIDTH
        if syntax.opcode.startswith("RET.REL"):
            yield from self._returns
        elif syntax.opcode.startswith("CALL.REL") and syntax.operands[-1].startswith("R"):
            yield from self._beginnings
        elif syntax.mnemonic in JUMPS or syntax.mnemonic == "CALL":
            yield from syntax.targets

    @cached_property
    def _returns(self) -> list[int]:
        calls = (line for line in self._lines[:-1] if line.syntax.mnemonic == "CALL")
        return [line.offset + WIDTH for line in calls]

    @cached_property
    def _beginnings(self) -> list[int]:
        """What nothing falls into may be a function that is called through a pointer."""
        ends = (line for line in self._lines[:-1] if line.syntax.mnemonic != "CALL")
        return [line.offset + WIDTH for line in ends if _leaves(line)]


class Live(int):
    def __contains__(self, name: str) -> bool:
        return bool(self & _BITS[name])


def _leaves(line: Line) -> bool:
    """Control reaches the next line only by a jump or a return."""
    syntax = line.syntax
    is_local_call = syntax.opcode.startswith("CALL.REL")
    is_jump = syntax.mnemonic in JUMPS or syntax.mnemonic in ("EXIT", "RET")
    return (is_jump or is_local_call) and not syntax.is_conditional


def _still_busy(line: Line, busy: frozenset[str]) -> frozenset[str]:
    if "GMMA" in line.syntax.mnemonic:
        return busy.union(name for name in line.reads | line.writes if name[0] == "R")
    return frozenset() if line.syntax.text == "WARPGROUP.DEPBAR.LE gsb0, 0x0" else busy


def _mask(names: set[str] | frozenset[str]) -> int:
    return sum(_BITS[name] for name in names)
