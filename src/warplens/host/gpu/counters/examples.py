"""Keeps the addresses of each access's most wasteful request, with no lock.

A request's *level* is 1 more than its waste. An atomic maximum lets only the first request of a
level write, and each address carries that level in its top bits. So the words that have the
greatest level are all from one request, in whatever order they arrived.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from warplens.engine.results import Example
from warplens.host.gpu.counters.plan import offset_of
from warplens.host.gpu.kernels import Original
from warplens.host.probing.harvest import Harvest
from warplens.probe import core
from warplens.probe.core import warp
from warplens.probe.core.arithmetic import binary, compare, convert
from warplens.probe.core.layout import Layout, Span
from warplens.probe.core.warp import LANES

_ADDRESS_BITS = 57
_ADDRESS_MASK = (1 << _ADDRESS_BITS) - 1


class Examples:
    def __init__(self) -> None:
        self.table = core.Table("examples", by_site=True, bins=LANES + 1, is_sharded=False)
        """A row has a word for each lane, and then the level."""

    def offer(
        self,
        site: core.Site,
        each: Sequence[core.Instruction],
        space: str,
        size: int,
        address: core.Value,
        takes_part: core.Number,
        tells: core.Value,
        waste: core.Value,
    ) -> None:
        """`tells` holds in one lane, if there is a request. `each` differ only in their offsets."""
        code = site.code
        cell = functools.partial(self.table.cell, site, label=f"{space} {size}", each=each)
        level, record = convert(code, binary(code, "+", waste, 1), "u32"), cell(LANES)
        # This load can be served by the L1 cache, and a stale value costs only the atomic.
        best = code.variable("u32")
        code.store(best, code.fetch("ld.global.u32", "u32", record))
        with code.when(binary(code, "&", tells, compare(code, "<", code.load(best), level))):
            code.emit("atom.global.max.u32", best.register, record, level)
        wins = binary(code, "&", tells, compare(code, "<", code.load(best), level))
        has_won = compare(code, "!=", warp.ballot(code, wins), 0)
        base = binary(code, "&", binary(code, "-", address, offset_of(each[0])), _ADDRESS_MASK)
        word = binary(code, "|", binary(code, "<<", level, _ADDRESS_BITS), base)
        own = cell(warp.lane(code))
        with code.when(binary(code, "&", has_won, takes_part)):
            code.emit("red.global.max.u64", own, word)


class ExampleReader:
    """For one kernel."""

    def __init__(self, examples: Examples, kernel: Original, layout: Layout) -> None:
        self._table = examples.table
        self._accesses: list[list[tuple[int, str, int, int]]] = []
        """For each row, those that it stands for: their rows, spaces, sizes and offsets."""
        for key in layout.rows.get(self._table, ()):
            self._accesses.append([])
            for site, label in key.rows if isinstance(key, Span) else [key]:
                assert site is not None and label
                instruction, (space, size) = layout.sites[site].instruction, label.split()
                if (access := kernel.listing[instruction.pc].access) is not None:
                    self._accesses[-1].append((access, space, int(size), offset_of(instruction)))

    def read(self, harvest: Harvest) -> tuple[list[Example], Iterator[Example]]:
        """The wasteful ones, and the others."""
        words = np.zeros((len(self._accesses), LANES + 1), np.int64)
        for placed in harvest.placed:
            if placed.table is self._table:
                words.put(*harvest.words_of(placed))
        levels = words[:, LANES]
        return list(self._among(words, levels > 1)), self._among(words, levels == 1)

    def _among(self, words: np.ndarray, chosen: np.ndarray) -> Iterator[Example]:
        for row in chosen.nonzero()[0].tolist():
            *lanes, level = words[row].tolist()
            for access, space, size, offset in self._accesses[row]:
                addresses = [
                    word + offset & _ADDRESS_MASK if word >> _ADDRESS_BITS == level else None
                    for word in lanes
                ]
                yield Example(access, space, size, tuple(addresses))
