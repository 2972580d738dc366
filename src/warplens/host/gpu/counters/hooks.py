"""The code that counts.

What a request costs, and whether a branch parts lanes, is for the bundled probes to say. All but
generic accesses are counted with guards and no branch, so lanes stay as `.aligned` needs them.
"""

from __future__ import annotations

import contextlib
import math
import weakref
from collections.abc import Iterator
from typing import NamedTuple

from warplens.host.gpu.counters.examples import Examples
from warplens.host.gpu.counters.ledger import HELD_BACK, Ledger
from warplens.host.gpu.counters.plan import COUNTED_SPACES, Measurement, Plan
from warplens.probe import core, loading
from warplens.probe.core import warp
from warplens.probe.core.arithmetic import binary, compare, convert, unary
from warplens.probe.core.layout import Layout
from warplens.probe.core.warp import LANES


class _Units(NamedTuple):
    """The counters of sectors, or of wavefronts."""

    actual: str
    ideal: str
    merged: str
    merged_ideal: str


_UNITS = {
    "global": _Units("global_sectors", "ideal_sectors", "merged_sectors", "merged_ideal_sectors"),
    "shared": _Units(
        "shared_wavefronts", "ideal_wavefronts", "merged_wavefronts", "merged_ideal_wavefronts"
    ),
}
_UNIT_BYTES = {"global": 32, "shared": 128}


class Hooks:
    def __init__(self, ledger: Ledger, examples: Examples) -> None:
        self._add, self._offer = ledger.add, examples.offer
        self._sectors, bulk_sectors = loading.helpers("sectors", "cost", "bulk_cost")
        self._wavefronts, bulk_wavefronts = loading.helpers("bank-conflicts", "cost", "bulk_cost")
        self._bulk_cost = {"global": bulk_sectors, "shared": bulk_wavefronts}
        (self._parts,) = loading.helpers("branch-divergence", "parts")
        self._plans: weakref.WeakKeyDictionary[Layout, dict[core.Function, Plan]] = (
            weakref.WeakKeyDictionary()
        )
        self.all = [
            core.Hook(core.Where.SEGMENT_ENTRY, self._count_run),
            core.Hook(core.Where.BEFORE, self._count_branch, lambda i: "branch" in i.classes),
            core.Hook(core.Where.BEFORE, self._count_held_back, _is_guarded_arithmetic),
            core.Hook(core.Where.BEFORE, self._count_accesses, lambda i: bool(i.spaces)),
        ]

    def _plan(self, site: core.Site) -> Plan:
        function = site.instruction.block.function
        if site.layout not in self._plans:
            self._plans[site.layout] = {}
        if function not in (plans := self._plans[site.layout]):
            plans[function] = Plan(function, site.kernel.module)
        return plans[function]

    def _count_run(self, site: core.Site) -> None:
        if site.instruction.pc in self._plan(site).starts:
            code, leads = site.code, _is_leader(site)
            self._add(site, leads, 1, {"executions": 1, "lanes": LANES})
            self._add(site, leads, _missing(code, code.lanes(), LANES), {"lanes": -1})

    def _count_branch(self, site: core.Site) -> None:
        if isinstance(parts := self._parts(site), core.Value):
            self._add(site, binary(site.code, "&", _is_leader(site), parts), 1, {"divergences": 1})

    def _count_held_back(self, site: core.Site) -> None:
        code = site.code
        held_back = unary(code, "bit_count", warp.ballot(code, unary(code, "not", site.guard)))
        self._add(site, _is_leader(site), held_back, {HELD_BACK: 1})

    def _count_accesses(self, site: core.Site) -> None:
        for measurement in self._plan(site).measurements.get(site.instruction.pc, ()):
            for access in site.accesses:
                for space in COUNTED_SPACES:
                    if access.space not in (space, "generic"):
                        continue
                    if "bulk" in site.instruction.modifiers:
                        self._count_range(access, space)
                    else:
                        self._count_request(access, space, measurement)

    def _count_range(self, access: core.Access, space: str) -> None:
        """Each lane of a bulk copy makes a request of its own."""
        site, units, size, active = access.site, _UNITS[space], access.size, access.active
        actual, ideal = self._bulk_cost[space](site, access.address, size)
        assert not isinstance(size, float)
        self._add(site, active, 1, {f"{space}_requests": 1})
        self._add(site, active, size, {f"{space}_bytes": 1})
        self._add(site, active, actual, {units.actual: 1, units.merged: 1})
        self._add(site, active, ideal, {units.ideal: 1, units.merged_ideal: 1})

    def _count_request(self, access: core.Access, space: str, measurement: Measurement) -> None:
        site, code, each = access.site, access.site.code, measurement.instructions
        size = measurement.merged_size or access.size
        assert isinstance(size, int)
        tile = site.instruction.tile
        lanes = min(tile.pieces, LANES) if tile else LANES
        takes_part = _takes_part(access, space)
        takers = code.lanes() if takes_part is True else warp.ballot(code, takes_part)
        exists = compare(code, "!=", takers, 0)
        tells = binary(code, "&", _is_leader(site), exists)
        worth: dict[str, int] = {}
        with _only_if(code, exists) if access.space == "generic" else contextlib.nullcontext():
            if space in _UNITS:
                worth = self._count_units(access, space, measurement, takes_part, tells, lanes)
            if not measurement.merged_size:
                worth |= {f"{space}_requests": int(not access.turn), f"{space}_bytes": lanes * size}
                missing = _missing(code, takers, lanes)
                self._add(site, tells, missing, {f"{space}_bytes": -size}, each)
            self._add(site, tells, 1, worth, each)

    def _count_units(
        self,
        access: core.Access,
        space: str,
        measurement: Measurement,
        takes_part: core.Number,
        tells: core.Value,
        lanes: int,
    ) -> dict[str, int]:
        """Counts how a request's sectors or wavefronts differ from the usual, which it returns."""
        site, code, each = access.site, access.site.code, measurement.instructions
        size, address, units = measurement.merged_size or access.size, access.address, _UNITS[space]
        assert isinstance(size, int)
        if space == "global":
            actual, ideal = self._sectors(site, address, size, takes_part)
        else:
            is_atomic = access.reads and access.writes
            actual, ideal = self._wavefronts(site, address, size, takes_part, is_atomic)
        usual, waste = (
            math.ceil(lanes * size / _UNIT_BYTES[space]),
            binary(code, "-", actual, ideal),
        )

        pairs = [] if measurement.merged_size else [(units.actual, units.ideal)]
        if measurement.merged_size or not measurement.is_merged:
            pairs.append((units.merged, units.merged_ideal))
            if not access.turn:
                within = _within(code, address, space) if access.space == "generic" else address
                self._offer(site, each, space, size, within, takes_part, tells, waste)
        both = [name for pair in pairs for name in pair]
        self._add(site, tells, binary(code, "-", ideal, usual), dict.fromkeys(both, 1), each)
        self._add(site, tells, waste, {name: 1 for name, _ in pairs}, each)
        return dict.fromkeys(both, usual)


def _is_guarded_arithmetic(instruction: core.Instruction) -> bool:
    if not instruction.is_guarded or "float" not in instruction.classes:
        return False
    return bool(instruction.classes & {"arithmetic", "atomic", "tensor"})


def _is_leader(site: core.Site) -> core.Value:
    return warp.is_first(site.code, site.code.lanes())


def _missing(code: core.Code, mask: core.Value, lanes: int) -> core.Value:
    return code.compute("sub.u32", "u32", lanes, unary(code, "bit_count", mask))


def _takes_part(access: core.Access, space: str) -> core.Number:
    if access.space != "generic":
        return access.is_certain or access.active
    is_there = access.is_in(space)
    return is_there if access.is_certain else binary(access.site.code, "&", access.active, is_there)


def _within(code: core.Code, generic: core.Value, space: str) -> core.Value:
    return code.compute(f"cvta.to.{space}.u64", "u64", convert(code, generic, "u64"))


@contextlib.contextmanager
def _only_if(code: core.Code, condition: core.Value) -> Iterator[None]:
    """The condition is the same in all lanes."""
    lanes = code.lanes()
    with code.when(condition):
        code.assume_lanes(lanes)
        yield
