"""Derives `idle_lanes` from the counts of blocks and the control-flow graph.

The CPU device charges a branch that parts lanes for each instruction until they rejoin: the lanes
that came to the branch, less those that run the instruction. Where lanes part again, the inner
branch pays for its own. Here the same sum is taken with the *mean* of the lanes that came.
"""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray

from warplens.engine import Outline
from warplens.host.gpu.counters.ledger import Counts
from warplens.host.gpu.counters.regions import Regions
from warplens.probe.core.warp import LANES
from warplens.trace.schema import BLOCK_COUNTERS

Reals = NDArray[np.float64]

_IDLE = BLOCK_COUNTERS.index("idle_lanes")
_REMEMBERED = 16


class Idleness:
    """For one kernel."""

    def __init__(self, kernel: Outline) -> None:
        regions = Regions(kernel)
        self._lengths = np.array(regions.lengths, np.float64)
        self._families = [family for family in regions.families if family.callers]
        self._nest = functools.lru_cache(_REMEMBERED)(functools.partial(_Nest, regions))

    def fill(self, blocks: Counts) -> None:
        executions, lanes, divergences = blocks[:, :_IDLE].T.astype(np.float64)
        if diverged := tuple(divergences.nonzero()[0].tolist()):
            nest = self._nest(diverged)
            idle = nest.idle(executions, lanes, divergences, self._issued(executions))
            blocks[nest.branches, _IDLE] = np.rint(idle)

    def _issued(self, executions: Reals) -> Reals:
        """Each block's warp instructions, with its share of those of the function that it calls."""
        issued = executions * self._lengths
        for blocks, callers in self._families:
            if calls := executions[callers].sum():
                issued[callers] += issued[blocks].sum() * executions[callers] / calls
        return issued


class _Nest:
    """The regions of the branches that diverged, outer ones first."""

    def __init__(self, regions: Regions, diverged: tuple[int, ...]) -> None:
        branches = sorted(diverged, key=lambda branch: -len(regions.of(branch)))
        owners: dict[int, int] = {}
        self._nested: list[tuple[int, int]] = []
        """Pairs of places in `branches`: an inner one, and the nearest around it."""
        for place, branch in enumerate(branches):
            if branch in owners:
                self._nested.append((place, owners[branch]))
            owners |= dict.fromkeys(regions.of(branch), place)
        joins = [regions.rejoins[branch] for branch in branches]
        self._joined = [pair for pair in self._nested if joins[pair[0]] == joins[pair[1]]]
        alike: dict[frozenset[int], list[int]] = {}
        for place, branch in enumerate(branches):
            alike.setdefault(regions.of(branch), []).append(place)
        self._rivals = [own for own in alike.values() if len({joins[at] for at in own}) > 1]
        """The tests of a mutual recursion, each of which lies in the others' regions."""
        self.branches = np.array(branches)
        self._blocks, self._owners = np.array(list(owners.items()), np.intp).reshape(-1, 2).T
        entries = [(at, place) for place, b in enumerate(branches) for at in regions.entries(b)]
        self._entries, self._entered = np.array(entries).T
        self._repeats = np.array([branch in regions.of(branch) for branch in branches])
        self._is_charged = np.array([regions.spins.isdisjoint(regions.of(b)) for b in branches])

    def idle(self, executions: Reals, lanes: Reals, divergences: Reals, issued: Reals) -> Reals:
        visits = np.maximum(self._sum(self._entered, executions[self._entries]), 1)
        entering = self._sum(self._entered, lanes[self._entries]) / visits
        runs = np.maximum(executions[self._blocks], 1)
        absent = np.maximum(entering[self._owners] - lanes[self._blocks] / runs, 0)
        totals = self._sum(self._owners, issued[self._blocks])
        idle = self._sum(self._owners, issued[self._blocks] * absent)
        for inner, outer in reversed(self._nested):
            totals[outer] += totals[inner]
            idle[outer] += totals[inner] * max(entering[outer] - entering[inner], 0)

        # Lanes may be few for other reasons, and a rare divergence must not be blamed for that.
        parted, rarest = divergences[self.branches], visits.copy()
        np.minimum.at(rarest, self._owners, np.where(executions[self._blocks], runs, np.inf))
        most = np.where(self._repeats, np.inf, (LANES - 1) * totals * parted / rarest)
        for rivals in self._rivals:
            idle[rivals] = idle[rivals].sum() * parted[rivals] / parted[rivals].sum()
        return self._handed_up(np.minimum(idle, most) * self._is_charged, parted, visits)

    def _handed_up(self, idle: Reals, parted: Reals, visits: Reals) -> Reals:
        """Of branches that rejoin at one point, the first to part the lanes pays for all."""
        before, after = np.zeros_like(idle), np.minimum(parted, visits)
        for inner, outer in self._joined:  # the visits in which they are apart
            before[inner] = min(after[outer], visits[inner])
            after[inner] = before[inner] + after[inner] * (1 - before[inner] / visits[inner])
        handed = np.zeros_like(idle)
        for inner, outer in reversed(self._joined):
            own = idle[inner] * before[inner] / visits[inner]
            others = handed[inner] * before[inner] / after[inner]
            handed[outer] += own + others
            handed[inner] -= own + others
        return np.maximum(idle + handed, 0)

    def _sum(self, places: NDArray[np.intp], amounts: Reals) -> Reals:
        return np.bincount(places, amounts, len(self.branches)).astype(np.float64)
