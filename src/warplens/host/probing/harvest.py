"""Makes sense of the words that a launch left in its buffers."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from warplens.host.probing.rings import Slots
from warplens.host.probing.target import Integers, Words
from warplens.host.probing.variants import Placed, Version
from warplens.probe import core, host
from warplens.probe.core.layout import Row
from warplens.probe.core.tables import SIGN
from warplens.probe.core.warp import LANES

_DECODING = {"sum": 0, "max": -SIGN, "min": SIGN - 1}
_COMBINING: dict[str, np.ufunc] = {"sum": np.add, "max": np.maximum, "min": np.minimum}


class Cells(NamedTuple):
    """The figures of a table, or of an array, whose slots count as bins."""

    rows: Sequence[Row]
    row: Integers
    bin: Integers | None
    unit: Integers | None
    """Linear in the grid."""
    value: Integers


@dataclass(eq=False)
class Harvest:
    """What one launch counted. Working it out is left to whichever thread first needs it."""

    version: Version
    threads: int
    """In a block."""
    placed: Sequence[Placed]
    table_words: Words
    array_words: dict[core.Array, Words]
    records: dict[core.Stream, dict[Row, int]] = field(default_factory=dict)
    """How many were sent."""

    def of(self, probes: Container[core.Probe]) -> Harvest:
        """Without the tables and arrays of other probes."""
        owners = self.version.owners
        if all(probe in probes for probe in owners.values()):
            return self
        placed = [each for each in self.placed if owners[each.table] in probes]
        arrays = {a: words for a, words in self.array_words.items() if owners[a] in probes}
        return replace(self, placed=placed, array_words=arrays)

    @property
    def size(self) -> int:
        return sum(2 * words.values.nbytes for words in self._all_words)

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        """Equal for launches that count alike."""
        words = [column.tobytes() for each in self._all_words for column in each]
        sent = [(stream, *counts.items()) for stream, counts in self.records.items()]
        return self.version, *words, *(each.end for each in self.placed), *sent

    @property
    def _all_words(self) -> list[Words]:
        return [self.table_words, *self.array_words.values()]

    def words_of(self, placed: Placed) -> Words:
        """One table's, counted from its start."""
        indices, values = self.table_words
        own = slice(*indices.searchsorted((placed.start, placed.end)))
        return Words(indices[own] - placed.start, values[own])

    @cached_property
    def cells(self) -> dict[core.Table | core.Array, Cells]:
        found: dict[core.Table | core.Array, Cells] = {
            each.table: _decoded(each, *self.words_of(each)) for each in self.placed
        }
        for array, (slots, values) in self.array_words.items():
            found[array] = Cells([Row(None, None)], np.zeros_like(slots), slots, None, values)
        return found

    def results(self, output: core.Table | core.Array) -> host.Results:
        return host.Results(output, lambda: self.overall(output), lambda: self._each(output))

    def overall(self, output: core.Table | core.Array) -> Iterator[host.Row]:
        """With all blocks, warps or threads taken together."""
        cells = self.cells.get(output)
        if cells and isinstance(output, core.Table) and cells.unit is not None:
            cell = cells.row * (output.bins or 1) + (0 if cells.bin is None else cells.bin)
            cells = _in_rows(output, cells.rows, None, *_combined(output, cell, cells.value))
        return self._rows(output, cells)

    def _each(self, output: core.Table | core.Array) -> Iterator[host.Row]:
        return self._rows(output, self.cells.get(output))

    def _rows(self, output: core.Table | core.Array, cells: Cells | None) -> Iterator[host.Row]:
        if cells is None:
            return
        sites = self.version.layout.sites
        columns = ([None] * len(cells.value) if c is None else c.tolist() for c in cells[1:])
        for row, bin, unit, value in zip(*columns, strict=True):
            site, label = cells.rows[row]
            where, instruction = (None, None) if site is None else sites[site]
            who = () if unit is None else self._who(getattr(output, "unit", None), unit)
            yield host.Row(value, label, bin, instruction, where and where.value, *who)

    def _who(self, kind: str | None, unit: int) -> tuple[int, ...]:
        if kind == "thread":
            block, thread = divmod(unit, self.threads)
            return block, thread // LANES, thread
        return divmod(unit, math.ceil(self.threads / LANES)) if kind == "warp" else (unit,)


def _decoded(placed: Placed, offsets: Integers, words: Integers) -> Cells:
    table, rows, bins = placed.table, placed.rows.keys, placed.table.bins or 1
    unit, cell = np.divmod(offsets, placed.stride)
    values = words ^ _DECODING[table.combine]
    if has_spans := placed.rows.counts.max() > 1:
        source, row = placed.rows.spread(cell // bins)
        unit, cell, values = unit[source], row * bins + cell[source] % bins, values[source]
    if not table.unit:
        return _in_rows(table, rows, None, *_combined(table, cell, values))
    if has_spans:  # which may overlap
        cell, values = _combined(table, unit * len(rows) * bins + cell, values)
        unit, cell = np.divmod(cell, len(rows) * bins)
    return _in_rows(table, rows, unit, cell, values)


def _in_rows(
    table: core.Table, rows: Sequence[Row], unit: Integers | None, cell: Integers, values: Integers
) -> Cells:
    row, bin = np.divmod(cell, table.bins) if table.bins else (cell, None)
    return Cells(rows, row, bin, unit, values)


def _combined(table: core.Table, cell: Integers, values: Integers) -> tuple[Integers, Integers]:
    order = cell.argsort(kind="stable")
    cell = cell[order]
    firsts = np.diff(cell, prepend=-1).nonzero()[0]
    combined = _COMBINING[table.combine].reduceat(values[order], firsts)
    kept = combined != 0 if table.combine == "sum" else slice(None)
    return cell[firsts][kept], combined[kept]


def records(version: Version, stream: core.Stream, slots: Slots) -> Iterator[host.Record]:
    labels = [None, *version.layout.labels]
    for slot in slots:
        lanes = [lane for lane in range(LANES) if int(slot["lanes"]) >> lane & 1]
        fields = {
            name: tuple(words[lanes].view(kind).tolist())
            for (name, kind), words in zip(stream.fields.items(), slot["values"], strict=True)
        }
        instruction = version.layout.sites[slot["site"]].instruction
        who = int(slot["block"]), int(slot["warp"]), tuple(lanes)
        yield host.Record(instruction, labels[slot["label"]], *who, fields)
