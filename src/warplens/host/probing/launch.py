"""One launch under probes."""

from __future__ import annotations

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from warplens.host.probing import harvest, packing
from warplens.host.probing.harvest import Harvest
from warplens.host.probing.outlet import Basis, Outlet, Problem
from warplens.host.probing.prober import Known, Probed, Prober
from warplens.host.probing.probes import blame
from warplens.host.probing.rings import Ring, Slots
from warplens.host.probing.target import MOST_TABLE_WORDS, Buffer, Words
from warplens.host.probing.variants import Placed, Variant
from warplens.probe import core, host
from warplens.probe.core.layout import WORD, Row
from warplens.probe.core.state import SPILL_WORDS
from warplens.probe.core.tables import MOST_LINES

if TYPE_CHECKING:
    from warplens.host.backend import Described
    from warplens.host.journal import LaunchRecord

Plain = TypeVar("Plain", bound="Described")

_NO_WORDS = Words(np.empty(0, np.int64), np.empty(0, np.int64))


class ProbedLaunch(Generic[Plain, Probed]):
    """The kernel runs between `begin` and `end`."""

    def __init__(
        self,
        prober: Prober[Plain, Probed],
        outlet: Outlet,
        plain: Plain,
        record: LaunchRecord,
        keeps_records: bool = False,
    ) -> None:
        self._prober, self._probes, self._outlet = prober, prober.probes, outlet
        self.plain, self._record = plain, record
        self._keeps_records = keeps_records
        self._kept: dict[core.Stream, list[Slots]] = {}
        self._bases: dict[core.Probe, Basis] = {}
        self._collecting = contextlib.ExitStack()
        self.kernel: core.Kernel
        self.chosen: dict[core.Probe, bool] = {}
        self.settings: dict[core.Setting, float] = {}
        self.harvest: Harvest | None = None
        self.excuse: str | None = None
        """Why a probe that the user did not ask for was left out."""
        self.has_ended = False

    def begin(self) -> Probed | None:
        """The version to launch, or None for the plain one. Raises `Unprobeable`."""
        with self._probes.lock:
            known = self._prober.known(self.plain)
            self.kernel = known.code
            variant = self._choose(known)
        if not variant:
            return None
        self._collecting.callback(known.idle[self._instrumenting].append, variant)
        self._provide(variant)
        return variant.loaded

    def end(self, has_run: bool = True) -> None:
        """Unless the chosen version `has_run`, the launch counts as one without probes."""
        self._collecting.close()
        self.has_ended = True
        if not has_run:
            self.harvest, self.chosen = None, dict.fromkeys(self.chosen, False)
        measured = dict.fromkeys(filter(self.chosen.get, self.chosen))
        present: dict[core.Probe, Basis | None] = {**self._bases, **measured}
        if present := {probe: present[probe] for probe in self._probes.asked if probe in present}:
            found = self.harvest and self.harvest.of(self._probes.asked)
            self._outlet.probe_results(self._record.number, self.plain, found, present)
        with self._probes.lock:
            if self.harvest:
                for output, probe in self.harvest.version.owners.items():
                    if probe.callbacks and not isinstance(output, core.Stream):
                        host.add_to_totals(output, self.harvest.overall(output))
            for probe in self.chosen:
                self._call(probe, probe.callbacks.launch_end)

    def results(self, output: core.Table | core.Array) -> host.Results:
        return self.harvest.results(output) if self.harvest else host.Results(output, list)

    def records(self, stream: core.Stream) -> list[host.Record]:
        if not self.harvest or stream not in self.harvest.records:
            return []
        if (sent := sum(self.harvest.records[stream].values())) > host.RECORDS_KEPT:
            raise core.Mistake(
                f"{stream.name} has {sent:,} records, and only {host.RECORDS_KEPT:,} can be held "
                "in memory. Query them in a trace, as probe_lanes"
            )
        version, batches = self.harvest.version, self._kept.get(stream, [])
        return [record for slots in batches for record in harvest.records(version, stream, slots)]

    def variable(self, probe: core.Probe, name: str) -> memoryview:
        return self._prober.variable(probe, name)

    @property
    def _instrumenting(self) -> tuple[core.Probe, ...]:
        return tuple(probe for probe, is_chosen in self.chosen.items() if is_chosen and probe.hooks)

    def _choose(self, known: Known[Probed]) -> Variant[Probed] | None:
        sampler, identity = self._probes.sampler, (self.plain.module.name, self.plain.name)
        is_sampled = sampler.takes(identity, self._record)
        self.chosen = dict.fromkeys(self._probes.all, is_sampled)
        for probe in self._probes.all:
            if not self._call(probe, probe.callbacks.launch_begin):
                self.chosen[probe] = False
        if not is_sampled:
            self._bases = sampler.bases(identity, self._record)
            return self._choose_variant(known)
        taken: list[core.Probe] = []
        sampler.note(identity, self._record, taken)
        variant = self._choose_variant(known)
        taken += filter(self.chosen.get, self.chosen)
        return variant

    def _choose_variant(self, known: Known[Probed]) -> Variant[Probed] | None:
        """Leaves out each probe that is broken, or whose tables would be too large."""
        while True:
            for probe, problem in known.broken.items():
                if self.chosen[probe]:
                    self._leave_out(probe, problem)
            if not (probes := self._instrumenting):
                return None
            if variant := self._prober.variant(self.plain, probes):
                placed = variant.place_tables(self._record.grid, self._record.block)
                if not placed or placed[-1].end <= MOST_TABLE_WORDS:
                    return variant
                known.idle[probes].append(variant)
                largest = max(placed, key=lambda each: each.end - each.start)
                probe = variant.version.owners[largest.table]
                self._leave_out(probe, _too_large(probe, largest))

    def _leave_out(self, probe: core.Probe, problem: Problem) -> None:
        self.chosen[probe] = False
        if probe in self._probes.asked:
            self._report(problem)
        else:
            self.excuse = problem.error.cause

    def _provide(self, variant: Variant[Probed]) -> None:
        """Gives it buffers, and arranges for them to be emptied into the harvest."""
        target, record, later = self._prober.target, self._record, self._collecting
        placed = variant.place_tables(record.grid, record.block)
        found = Harvest(variant.version, math.prod(record.block), placed, _NO_WORDS, {})
        words: dict[Hashable, int] = {}
        if placed:
            tables = target.borrow(placed[-1].end)
            later.callback(lambda: setattr(found, "table_words", tables.take(placed[-1].end)))
            for each in placed:
                words[each.table, "address"] = tables.address + each.start * WORD
                words[each.table, "stride"] = each.stride * WORD
        for array in variant.arrays:
            capacity = target.array_words(self.kernel, record)
            buffer = target.borrow(capacity + MOST_LINES)
            later.callback(self._take_array, found, array, buffer, capacity)
            words[array, "address"], words[array, "capacity"] = buffer.address, capacity
        for shared in variant.spilled:
            length = min(SPILL_WORDS, math.prod(record.grid) * shared.length)
            spill = target.borrow(length)
            later.callback(spill.take, length)
            words[shared, "address"] = spill.address
        for stream in variant.streams:
            ring = later.enter_context(self._draining(found, stream))
            words[stream, "address"], words[stream, "capacity"] = ring.address, ring.capacity
        variant.fill(words, self.settings)
        self.harvest = found

    def _take_array(self, found: Harvest, array: core.Array, buffer: Buffer, capacity: int) -> None:
        words = buffer.take(capacity + MOST_LINES)
        end, probe = words.indices.searchsorted(capacity), found.version.owners[array]
        for slot, index in zip(words.indices[end:], words.values[end:], strict=True):
            self._report(_overrun(probe, int(slot) - capacity, array, int(index), capacity))
        found.array_words[array] = Words(words.indices[:end], words.values[:end])

    @contextlib.contextmanager
    def _draining(self, found: Harvest, stream: core.Stream) -> Iterator[Ring]:
        idle, drainer = self._prober.idle_rings[stream], self._prober.drainer
        with self._probes.lock:
            ring = idle.pop() if idle else Ring(self._prober.target.mailbox, stream)
        found.records[stream] = counts = Counter[Row]()
        if self._keeps_records or found.version.owners[stream].callbacks.launch_end:
            self._kept[stream] = []
        ring.open(functools.partial(self._deliver, found, stream, counts))
        drainer.add(ring)
        try:
            yield ring
        finally:
            drainer.remove(ring)
            ring.close()
            idle.append(ring)

    def _deliver(
        self, found: Harvest, stream: core.Stream, counts: Counter[Row], slots: Slots
    ) -> None:
        try:
            packed = packing.pack(found.version.layout, slots)
            counts.update(packed.counts)
            if stream in self._kept and counts.total() <= host.RECORDS_KEPT:
                self._kept[stream].append(slots.copy())
            self._outlet.probe_records(
                self._record.number, self.plain, found.version, stream, packed
            )
        except Exception as error:  # the kernel would wait for ever for a drainer that had died
            self._report(blame(found.version.owners[stream], error))

    def _call(self, probe: core.Probe, callbacks: list[Callable[[host.Launch], object]]) -> bool:
        """Returns whether they all returned."""
        if not callbacks:
            return True
        problem = self._probes.call(probe, callbacks, host.Launch(probe, self, self._record))
        self._prober.target.commit_variables()
        if problem:
            self._report(problem)
        return not problem

    def _report(self, problem: Problem) -> None:
        self._outlet.probe_problem(problem, self._record.number, self.plain)


def _too_large(probe: core.Probe, largest: Placed) -> Problem:
    cause = (
        f"{largest.table.name} would need {largest.end - largest.start:,} counters, and a launch "
        f"can have {MOST_TABLE_WORDS:,} in all, so it ran without {probe.name}. Key it by less, "
        "or choose fewer sites or a smaller launch"
    )
    return Problem("not_profiled", core.ProbeError(probe.file, None, cause))


def _overrun(probe: core.Probe, line: int, array: core.Array, index: int, capacity: int) -> Problem:
    cause = (
        f"the probe {probe.name} uses {array.name}[{index}], but its slots are 0 to "
        f"{capacity - 1:,}. Writes past them were dropped, and reads gave 0"
    )
    return Problem("out_of_bounds", core.ProbeError(probe.file, line, cause))
