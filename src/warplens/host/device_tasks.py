"""Joins a device's calls, kernels and copies to the graph of the host's tasks.

The shim cuts its thread's strand at each call, and tags the cut. Here the call goes between those
two strands. It does no work, as its time is the emulation's.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from warplens import trace
from warplens.trace.schema import TABLES

if TYPE_CHECKING:
    from warplens.host.tasks.tables import Written

_ROWS_BETWEEN_COMMITS = 50_000
_MOST_IDLE_POLLS = 16
_UNATTACHED = (
    "Kernels and copies that were asked for outside any recorded task: {count:,}. They follow "
    "only their streams, and the host's waits for them may be missing."
)
_POLLING = (
    "The program polled a stream or an event {count:,} times in vain. What it did between polls "
    "counts as work, though how much there was depends on the speed of the CPU device."
)


@dataclass(slots=True)
class Call:
    process: int
    tag: int
    thread: int
    name: str
    submitted: list[tuple[int, int]] = field(default_factory=list)
    """The queue and id of each piece of work that it asked for."""
    awaited: list[int] = field(default_factory=list)
    awaits_device: bool = False
    was_not_ready: bool = False


class _Strand(NamedTuple):
    id: int
    task: int | None
    region: int | None
    begin_ns: int
    end_ns: int


class Ledger:
    """Holds the GPU's side of a run until the host's strands are known."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        """In the order in which they began."""
        self._work: dict[int, tuple[Any, ...]] = {}

    def activity(self, id_: int, *details: Any) -> None:
        """Takes what `Recorder.activity` does."""
        self._work[id_] = details

    @property
    def has_work(self) -> bool:
        return bool(self._work)

    @property
    def next_id(self) -> int:
        return max(self._work, default=-1) + 1

    def write(self, writer: trace.Writer, written: Written) -> None:
        """The strands have been added to `writer`."""
        if not self.calls:
            return
        writer.commit()
        rows = itertools.chain(self._rows(writer.folder, written), self._caveats())
        for count, (table, row) in enumerate(rows, 1):
            writer.add(table, **row)
            if not count % _ROWS_BETWEEN_COMMITS:
                writer.commit()

    def _rows(self, folder: Path, written: Written) -> Iterator[tuple[str, Any]]:
        cuts, devices = _cuts(folder, written), defaultdict[int, _Device](_Device)
        askers: dict[int, _Strand] = {}
        new_id = itertools.count(written.next_id).__next__
        for call in self.calls:
            device = devices[call.process]
            own = [id_ for _, id_ in call.submitted if id_ in self._work]
            before, after = cuts.get((call.process, call.tag), (None, None))
            if before:
                askers |= dict.fromkeys(own, before)
                awaited = [*call.awaited, *device.outstanding(before.task, call.awaits_device)]
                id_ = new_id()
                yield "activities", _call_row(id_, call, before, after)
                for edge in _edges(id_, before, after, own, self._work.keys() & awaited):
                    yield "dependencies", dict(zip(("source", "target", "kind"), edge, strict=True))
            device.note(call.submitted)
        if count := len(self._work) - len(askers):
            message = _UNATTACHED.format(count=count)
            yield "caveats", {"kind": "no_launch_record", "doubts": "span", "message": message}
        for id_ in sorted(self._work):
            yield from self._work_rows(id_, askers.get(id_))

    def _work_rows(self, id_: int, asker: _Strand | None) -> Iterator[tuple[str, Any]]:
        *first, name, launch, begin, end, thread, site, sources, moved = self._work[id_]
        values = id_, *first, trace.demangle(name), launch, begin, end
        row = dict(zip(TABLES["activities"], values, strict=False))
        row |= {"origin": "emulated", "thread": thread, "call_site": site}
        row |= {"bytes": moved[0], "direction": moved[1]}
        yield "activities", row | ({"task": asker.task, "region": asker.region} if asker else {})
        for source, kind in sources:
            if source in self._work:
                yield "dependencies", {"source": source, "target": id_, "kind": kind}

    def _caveats(self) -> Iterator[tuple[str, Any]]:
        if (count := sum(call.was_not_ready for call in self.calls)) > _MOST_IDLE_POLLS:
            message = _POLLING.format(count=count)
            yield "caveats", {"kind": "polling", "doubts": "work,span", "message": message}


class _Device:
    """What a wait for the whole device comes to."""

    def __init__(self) -> None:
        self._latest: dict[int, tuple[int, int]] = {}
        """For each queue, its last work and that one's turn. The most recent queue is last."""
        self._turn = 0
        self._synchronized: dict[int | None, int] = {}

    def note(self, submitted: Iterable[tuple[int, int]]) -> None:
        for queue, id_ in submitted:
            self._turn += 1
            self._latest.pop(queue, None)
            self._latest[queue] = id_, self._turn

    def outstanding(self, task: int | None, is_awaited: bool) -> list[int]:
        """Each queue's last work, unless the task has waited for it before."""
        if not is_awaited:
            return []
        since, self._synchronized[task] = self._synchronized.get(task, 0), self._turn
        recent = itertools.takewhile(lambda last: last[1] > since, reversed(self._latest.values()))
        return [id_ for id_, _ in recent]


def _call_row(id_: int, call: Call, before: _Strand, after: _Strand | None) -> dict[str, Any]:
    return {
        "id": id_,
        "process": call.process,
        "track": "main thread" if call.thread == call.process else f"thread {call.thread}",
        "kind": "call",
        "name": call.name,
        "begin_ns": before.end_ns,
        "end_ns": after.begin_ns if after else before.end_ns,
        "origin": "emulated",
        "thread": call.thread,
        "work_ns": 0,
        "task": before.task,
        "region": before.region,
    }


def _edges(
    call: int, before: _Strand, after: _Strand | None, own: list[int], awaited: set[int]
) -> Iterator[tuple[int, int, str]]:
    """A blocking copy follows its call, so it is the next strand that waits for it."""
    yield before.id, call, "thread"
    yield from ((call, work, "launch") for work in own)
    yield from ((work, call, "sync") for work in sorted(awaited.difference(own)))
    if after:
        yield call, after.id, "thread"
        yield from ((work, after.id, "sync") for work in own if work in awaited)


def _cuts(folder: Path, written: Written) -> dict[tuple[int, int], list[_Strand | None]]:
    """The strands before and after each call, by its process and tag."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    from warplens.host.tasks.builder import rows_of
    from warplens.trace import manifest, stored

    cuts = [row for batch in written.calls for row in rows_of(batch)]
    wanted = pa.array([id_ for _, _, *ids in cuts for id_ in ids], pa.int64())
    strands: dict[int, _Strand] = {}
    for part in stored.paths(folder, manifest.load(folder), "strands"):
        with part.open("rb") as file:
            table = pq.ParquetFile(file).read(list(_Strand._fields))
        found = table.filter(pc.is_in(table["id"], wanted)).to_pydict().values()
        strands |= {row[0]: _Strand._make(row) for row in zip(*found, strict=True)}
    return {(process, tag): list(map(strands.get, ids)) for process, tag, *ids in cuts}
