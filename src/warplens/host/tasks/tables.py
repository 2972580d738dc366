"""Writes a spool's task graph to a trace."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warplens.host.tasks import caveats
from warplens.host.tasks.builder import NULL, Columns, build, rows_of
from warplens.host.tasks.caveats import Trouble
from warplens.host.tasks.names import Caveat, Names, Site
from warplens.host.tasks.spool import Spool
from warplens.trace import Writer
from warplens.trace.columns import Coded


@dataclass(slots=True)
class Written:
    """What those who add to the graph need to know."""

    next_id: int = 0
    calls: list[Columns] = field(default_factory=list)
    """Batches of CUDA calls: `process`, `tag`, and the strands `before` and `after` (or -1)."""
    files: set[str] = field(default_factory=set)
    """The sources that sites and regions are in."""


class Tables:
    def __init__(self, writer: Writer, spool: Spool, split_for: int | None = None) -> None:
        self._writer, self._spool, self._split_for = writer, spool, split_for
        self._names = Names(spool.folder / "names")
        self._tracks: list[tuple[int, ...]] = []
        self._used_sites: set[int] = set()
        self._written = Written()

    def write(self, first_id: int, notes: Iterable[Caveat]) -> Written:
        for batch in build(self._spool, first_id):
            self._add_graph(batch)
            self._add_regions(batch)
            if "calls" in batch:
                self._written.calls.append(batch["calls"])
            if "totals" in batch:
                self._conclude(batch, notes)
            else:
                self._writer.commit()
        return self._written

    def _add_graph(self, batch: dict[str, Columns]) -> None:
        for table in "strands", "tasks":
            if table in batch:
                self._writer.add_columns(table, _nullable(batch[table]))
        if tasks := batch.get("tasks"):
            self._used_sites.update(np.unique(tasks["site"][tasks["site"] != NULL]).tolist())
        if edges := batch.get("dependencies"):
            self._writer.add_columns("dependencies", {**edges, "kind": _same("join", edges)})
        for track, process, thread in rows_of(batch.get("tracks")):
            self._tracks.append((process, thread))
            self._writer.add_row("tracks", (track, process, thread, _track_name(process, thread)))

    def _add_regions(self, batch: dict[str, Columns]) -> None:
        for region, parent, label in rows_of(batch.get("regions")):
            name, site = self._label(label)
            file, line, *_ = self._names.site(site)
            if file and line:
                self._written.files.add(file)
            row = region, None if parent == NULL else parent, name, file if line else None, line
            self._writer.add_row("regions", row)
        if not (ranges := batch.get("ranges")):
            return
        labels, names = np.unique(ranges.pop("label"), return_inverse=True)
        tracks, places = np.unique(ranges.pop("track"), return_inverse=True)
        known = range(len(self._tracks))  # a damaged log may have lost a thread
        owners = [self._tracks[track] if track in known else (0, 0) for track in tracks.tolist()]
        process, thread = np.array(owners)[places].T
        columns = {
            "process": process,
            "thread": thread,
            "track": Coded(places.astype(np.int32), [_track_name(*owner) for owner in owners]),
            "kind": _same("range", ranges),
            "name": Coded(names.astype(np.int32), [self._label(n)[0] for n in labels.tolist()]),
            "origin": _same("measured", ranges),
        }
        self._writer.add_columns("activities", _nullable(ranges) | columns)

    def _label(self, number: int) -> tuple[str, int]:
        return self._names.labels.get(number, ("unnamed", 0))

    def _troubles(self, batch: dict[str, Columns]) -> list[tuple[Trouble, int | None, int]]:
        """Summed by place, which has a number for each stack and each process that reaches it."""
        numbers: dict[Site, int] = {}
        amounts = Counter[tuple[Trouble, int | None]]()
        for trouble, number, amount in rows_of(batch.get("troubles")):
            first = numbers.setdefault(self._names.site(number).place, number) if number else None
            amounts[Trouble(trouble), first] += amount
        return [(*key, amount) for key, amount in amounts.items()]

    def _conclude(self, batch: dict[str, Columns], notes: Iterable[Caveat]) -> None:
        totals = {name: int(column[0]) for name, column in batch["totals"].items()}
        troubles = self._troubles(batch)
        self._written.next_id = totals["next_id"]
        found = [*notes, *(caveats.given_split(c, self._split_for) for c in self._names.caveats)]
        if self._spool.was_cut_off:  # which explains all that is unfinished
            found.append(caveats.of_cut_off(self._spool.control))
        else:
            run_ns = min(totals["elapsed_ns"], totals["work_ns"])
            found += filter(None, (caveats.of_trouble(*t, run_ns) for t in troubles))

        spawning = {number: self._names.site(number) for number in sorted(self._used_sites)}
        sites = spawning | {c.site: self._names.site(c.site) for c in found if c.site}
        for number, site in sites.items():
            self._writer.add_row("spawn_sites", (number, *site))
            if site.file and site.line:
                self._written.files.add(site.file)
        found += caveats.of_missing_lines(spawning)
        # Many stacks can lead to one line.
        for caveat in {
            c._replace(site=None) + sites.get(c.site or 0, ()): c for c in found
        }.values():
            self._writer.add_row("caveats", caveat)

        control = self._spool.control
        facts = {
            "clock": "hardware cycles" if control.ns_per_cycle else "hybrid",
            "cores": len(os.sched_getaffinity(0)),
            "probe_ns": control.probe_ns,
            "task_overhead_ns": None if totals["switch_ns"] == NULL else totals["switch_ns"],
            "unjoined_tasks": sum(n for t, _, n in troubles if t is Trouble.UNJOINED),
            "cycles_broken": sum(n for t, _, n in troubles if t is Trouble.CYCLE),
        }
        for name, value in (facts | self._names.facts).items():
            if value is not None:
                self._writer.add_row("graph_facts", (name, str(value)))


def _track_name(process: int, thread: int) -> str:
    return "main thread" if thread == process else f"thread {thread}"


def _same(text: str, like: Columns) -> Coded:
    return Coded(np.zeros(len(next(iter(like.values()))), np.int32), [text])


def _nullable(columns: Columns) -> dict[str, Any]:
    return {name: _with_nulls(values) for name, values in columns.items()}


def _with_nulls(values: NDArray[np.int64]) -> Any:
    if values.min() != NULL:
        return values
    present = np.packbits(values != NULL, bitorder="little")
    return pa.Array.from_buffers(
        pa.int64(), len(values), list(map(pa.py_buffer, (present, values)))
    )
