"""One table of sums, of which every counter is a linear function.

An atomic addition is what costs most on a GPU. So one row counts events, each worth what is usual:
32 lanes, say, and the sectors that they need. Other rows correct that, and regular code never adds
to them. A row's label says what a unit of it is worth.
"""

from __future__ import annotations

import bisect
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from warplens.host.gpu.kernels import Original
from warplens.host.probing.harvest import Harvest
from warplens.probe import core
from warplens.probe.core.arithmetic import binary, compare
from warplens.probe.core.layout import Layout, Span
from warplens.trace.schema import ACCESS_COUNTERS, BLOCK_COUNTERS

Counts = NDArray[np.uint64]
Worth = Mapping[str, int]
"""By the name of a counter. `executions` and `lanes` hold until the next site that counts them."""

HELD_BACK = "held_back"
"""Lanes in which a floating-point instruction's guard was false."""


class Ledger:
    def __init__(self) -> None:
        self.table = core.Table("ledger", by_site=True)

    def add(
        self,
        site: core.Site,
        condition: core.Value,
        amount: core.Value | int,
        worth: Worth,
        each: Sequence[core.Instruction] = (),
    ) -> None:
        """In the lanes where the condition holds, unless the amount is 0."""
        code = site.code
        if isinstance(amount, core.Value):
            condition = binary(code, "&", condition, compare(code, "!=", amount, 0))
        with code.when(condition):
            self.table.update(site, amount, label=json.dumps(worth), each=each)


class LedgerReader:
    """For one kernel. The map from rows to counters is a sparse matrix."""

    def __init__(self, ledger: Ledger, kernel: Original, layout: Layout) -> None:
        self._table = ledger.table
        self._first_access = len(kernel.segments) * len(BLOCK_COUNTERS)
        accesses = sum(listed.access is not None for listed in kernel.listing)
        self._flops = self._first_access + accesses * len(ACCESS_COUNTERS)
        terms = np.array(list(self._terms(kernel, layout)), np.int64).reshape(-1, 3)
        self._rows, self._counters, self._weights = terms.T.copy()

    def read(self, harvest: Harvest) -> tuple[Counts, Counts, int]:
        """The counters of blocks and of accesses, and the floating-point operations."""
        placed = next(each for each in harvest.placed if each.table is self._table)
        offsets, words = harvest.words_of(placed)
        sums, counters = np.zeros(placed.stride, np.int64), np.zeros(self._flops + 1, np.int64)
        np.add.at(sums, offsets % placed.stride, words)
        np.add.at(counters, self._counters, sums[self._rows] * self._weights)
        blocks, accesses, flops = np.split(
            counters.view(np.uint64), (self._first_access, self._flops)
        )
        return (
            blocks.reshape(-1, len(BLOCK_COUNTERS)),
            accesses.reshape(-1, len(ACCESS_COUNTERS)),
            int(flops[0]),
        )

    def _terms(self, kernel: Original, layout: Layout) -> Iterator[tuple[int, int, int]]:
        """A row of the table, a counter, and what the one adds to the other."""
        entries = [
            (index, layout.sites[row.site].instruction.pc, name, weight)
            for key, index in layout.rows[self._table].items()
            for row in (key.rows if isinstance(key, Span) else [key])
            if row.site is not None and row.label
            for name, weight in json.loads(row.label).items()
        ]
        starts = sorted({pc for _, pc, name, _ in entries if name == "executions"})
        flops = kernel.flops_by_pc()
        flops_from: defaultdict[int, int] = defaultdict(int)
        for pc, each in flops.items():
            flops_from[starts[bisect.bisect(starts, pc) - 1]] += each
        blocks_from: defaultdict[int, list[int]] = defaultdict(list)
        first_pcs = {listed.block: pc for pc, listed in reversed(list(enumerate(kernel.listing)))}
        for block, pc in first_pcs.items():
            blocks_from[starts[bisect.bisect(starts, pc) - 1]].append(block)

        for index, pc, name, weight in entries:
            listed = kernel.listing[pc]
            if name in BLOCK_COUNTERS:
                for block in [listed.block] if name == "divergences" else blocks_from[pc]:
                    yield index, block * len(BLOCK_COUNTERS) + BLOCK_COUNTERS.index(name), weight
                if name == "lanes":
                    yield index, self._flops, weight * flops_from[pc]
            elif name == HELD_BACK:
                yield index, self._flops, -weight * flops.get(pc, 0)
            elif listed.access is not None:
                first = self._first_access + listed.access * len(ACCESS_COUNTERS)
                yield index, first + ACCESS_COUNTERS.index(name), weight
