"""The instrumented versions of one kernel."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, NamedTuple

import numpy as np

from warplens.host.probing.target import Integers, Probed
from warplens.probe import core
from warplens.probe.core.layout import Layout, Row, Span
from warplens.probe.core.warp import LANES

if TYPE_CHECKING:
    from collections.abc import Hashable

    from warplens.engine import Dim3

_CACHE_LINE_WORDS = 16


class Rows:
    """What a table's rows in memory count for. One that is a `Span` counts for several."""

    def __init__(self, in_memory: Iterable[Row | Span]) -> None:
        numbers: dict[Row, int] = {}
        members = [
            [numbers.setdefault(row, len(numbers)) for row in getattr(key, "rows", [key])]
            for key in in_memory
        ]
        self.keys = list(numbers)
        self.counts = np.array([len(own) for own in members])
        self._starts = self.counts.cumsum() - self.counts
        self._members = np.concatenate(members)

    def spread(self, row: Integers) -> tuple[Integers, Integers]:
        """Pairs of an index into `row` and one into `keys`."""
        counts = self.counts[row]
        source = np.arange(len(row)).repeat(counts)
        shifts = self._starts[row] - (counts.cumsum() - counts)
        return source, self._members[np.arange(len(source)) + shifts[source]]


class Placed(NamedTuple):
    """Where a table lies among those of a launch, in words."""

    table: core.Table
    rows: Rows
    start: int
    stride: int
    end: int


@dataclass(frozen=True, eq=False)
class Version:
    """What the results of a kernel with some probes in it refer to."""

    layout: Layout
    owners: Mapping[core.Table | core.Array | core.Stream, core.Probe]
    """For the outputs that its code uses."""


class Variant(Generic[Probed]):
    """Runs one launch at a time, since a launch's buffers are named in a variable of its module."""

    def __init__(self, loaded: Probed, probes: Sequence[core.Probe]) -> None:
        self.loaded, layout = loaded, loaded.layout
        owners = {
            output: probe
            for probe in probes
            for output in probe.outputs
            if (output, "address") in layout.context
        }
        self.version = Version(layout, owners)
        self.arrays = [output for output in owners if isinstance(output, core.Array)]
        self.spilled = [array for array, variable in layout.shared.items() if not variable]
        self.streams = [output for output in owners if isinstance(output, core.Stream)]
        self._rows = {table: Rows(rows) for table, rows in layout.rows.items() if table in owners}
        self._placed: tuple[tuple[int, int], list[Placed]] = (0, 0), []

    def place_tables(self, grid: Dim3, block: Dim3) -> list[Placed]:
        blocks, threads = shape = math.prod(grid), math.prod(block)
        if shape != self._placed[0]:
            warps = blocks * math.ceil(threads / LANES)
            shards = self.version.layout.shards
            units = {None: shards, "block": blocks, "warp": warps, "thread": blocks * threads}
            placed, start = [], 0
            for table, rows in self._rows.items():
                stride = len(rows.counts) * (table.bins or 1)
                if not table.unit:
                    stride += -stride % _CACHE_LINE_WORDS
                copies = units[table.unit] if table.unit or table.is_sharded else 1
                placed.append(Placed(table, rows, start, stride, start + copies * stride))
                start = placed[-1].end + -placed[-1].end % _CACHE_LINE_WORDS
            self._placed = shape, placed
        return self._placed[1]

    def fill(self, words: Mapping[Hashable, int], settings: Mapping[core.Setting, float]) -> None:
        """Tell the next launch where its buffers are, and what its settings are."""
        self.loaded.fill(
            [
                _bits(key, settings.get(key, key.default))
                if isinstance(key, core.Setting)
                else words.get(key, 0)
                for key in self.version.layout.context
            ]
        )


def _bits(setting: core.Setting, value: float) -> int:
    if setting.type == "f64":
        return int.from_bytes(struct.pack("<d", value), "little")
    return int(value) % (1 << 64)
