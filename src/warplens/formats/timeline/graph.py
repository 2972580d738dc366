"""Writes the graph's rows, and replays each node as it comes.

A node's work is only what it did after all that it waited for had ended. Edges lead from nodes
that have been written to the one in hand, so there can be no cycle.
"""

import functools
import itertools
import re
from collections import Counter
from typing import NamedTuple

from warplens.formats.sink import Sink
from warplens.formats.timeline.events import GpuWork
from warplens.trace import demangle
from warplens.trace.schema import SHAPE

# torch.autograd.profiler.emit_nvtx makes each operator's range unique with these.
_INSTANCE = re.compile(r", (seq|op_id|sizes|input_op_ids) = .*", re.DOTALL)
_demangle = functools.lru_cache(4096)(demangle)


class Node(NamedTuple):
    id: int
    end_ns: int
    """In a replay of the unchanged trace."""


Edge = tuple[Node, str]
"""A source and the kind of dependency."""


class Place(NamedTuple):
    """The last columns of an activity's row."""

    process: int
    track: str
    thread: int | None = None
    task: int | None = None
    region: int | None = None


class Graph:
    def __init__(self, sink: Sink, start_ns: int) -> None:
        self.new_id = itertools.count().__next__
        self.guesses: Counter[str] = Counter()
        """How often each kind of caveat applied."""
        self.unexplained_ns = 0
        self.tasks = 0
        self._sink = sink
        self._activity = sink.appender(
            "activities",
            "id kind name begin_ns end_ns work_ns flag launch bytes direction "
            "process track thread task region",
            origin="measured",
        )
        self._strand = sink.appender(
            "strands", "id after task track region begin_ns end_ns work_ns"
        )
        self._edge = sink.appender("dependencies", "source target kind lag_ns")
        self._launch = sink.appender(
            "launches",
            f"launch kernel_id process device stream {' '.join(SHAPE)} dynamic_shared_bytes "
            "duration_ns",
            status="ok",
        )
        self._next_launch = itertools.count().__next__
        self._kernels: dict[tuple[object, ...], tuple[int, str]] = {}
        self._regions: dict[tuple[int | None, str], int] = {}
        self.start = self.latest = self.point(start_ns)
        """`latest` is the node of the process in hand that ends last."""

    def point(self, time_ns: int) -> Node:
        """A node that takes no time and belongs to nobody."""
        node = Node(self.new_id(), time_ns)
        self._strand((node.id, None, None, None, None, time_ns, time_ns, 0))
        return node

    def task(self, process: int, thread: int, name: str) -> int:
        """A host thread is one task, on the track of the same number."""
        task, self.tasks = self.tasks, self.tasks + 1
        self._sink.add("tasks", task=task)
        self._sink.add("tracks", track=task, process=process, thread=thread, name=name)
        return task

    def region(self, parent: int | None, name: str) -> int:
        key = parent, _INSTANCE.sub("", name)
        if (region := self._regions.get(key)) is None:
            region = self._regions[key] = len(self._regions)
            self._sink.add("regions", region=region, parent=parent, name=key[1])
        return region

    def label(self, place: Place, name: str, begin: int, end: int, flag: str | None = None) -> None:
        row = self.new_id(), "range", name, begin, end, None, flag, None, None, None
        self._activity(row + place)

    def strand(
        self, place: Place, begin: int, end: int, after: Node | None, edges: list[Edge]
    ) -> Node:
        id_ = self.new_id()
        ready = max(self.link(edges, id_), after.end_ns if after else 0)
        work = max(0, end - max(begin, ready))
        self._strand(
            (id_, after and after.id, place.task, place.task, place.region, begin, end, work)
        )
        return self.note(id_, ready + work)

    def resume(self, place: Place, time: int, after: Node | None, waker: Node, lags: bool) -> Node:
        """The instant at which an idle thread goes on. If it `lags`, it keeps its distance."""
        id_, kind = self.new_id(), "start" if waker is self.start else "handover"
        ready = self.link([(waker, kind)], id_, time if lags else None)
        self._strand((id_, after and after.id, place.task, place.task, place.region, time, time, 0))
        return self.note(id_, max(ready, after.end_ns if after else 0))

    def call(
        self, place: Place, name: str, begin: int, end: int, until: int, edges: list[Edge]
    ) -> Node:
        """What the call does after `until` is left to a strand."""
        id_ = self.new_id()
        ready = self.link(edges, id_)
        work = max(0, until - max(begin, ready))
        self._activity((id_, "call", name, begin, end, work, None, None, None, None, *place))
        return self.note(id_, ready + work)

    def gpu_work(
        self, place: Place, work: GpuWork, id_: int, work_ns: int, flag: str | None
    ) -> None:
        kind, name, launch, duration = "copy", work.name, None, work.end_ns - work.begin_ns
        if work.launch is not None:
            kind, launch, name = "kernel", work.launch, _demangle(name)
        elif work.direction is None:
            kind, launch, (kernel_id, name) = "kernel", self._next_launch(), self._kernel(work)
            shape = work.grid_x, work.grid_y, work.grid_z, work.block_x, work.block_y, work.block_z
            where = place.process, f"gpu {work.device}", work.stream
            self._launch((launch, kernel_id, *where, *shape, work.dynamic_shared_bytes, duration))
        times = work.begin_ns, work.end_ns, None if work_ns == duration else work_ns
        self._activity((id_, kind, name, *times, flag, launch, work.bytes, work.direction, *place))

    def link(self, edges: list[Edge], target: int, begin_ns: int | None = None) -> int:
        """Returns when the target is ready. The edge that ends last lags until `begin_ns`."""
        if not edges:
            return 0
        last = max(edges, key=lambda edge: edge[0].end_ns) if edges[1:] else edges[0]
        lag = max(0, begin_ns - last[0].end_ns) if begin_ns is not None else 0
        for edge in edges:
            self._edge((edge[0].id, target, edge[1], lag if edge is last else 0))
        return last[0].end_ns + lag

    def note(self, id_: int, end_ns: int) -> Node:
        node = Node(id_, end_ns)
        if end_ns >= self.latest.end_ns:
            self.latest = node
        return node

    def _kernel(self, work: GpuWork) -> tuple[int, str]:
        key = work.name, work.registers, work.static_shared_bytes
        if key not in self._kernels:
            kernel_id, name = self._kernels[key] = len(self._kernels), demangle(work.name)
            self._sink.add(
                "kernels",
                kernel_id=kernel_id,
                kernel=name,
                mangled=work.mangled or (work.name if name != work.name else None),
                static_shared_bytes=work.static_shared_bytes,
            )
            if work.registers is not None:
                self._sink.add("resources", kernel_id=kernel_id, registers=work.registers)
        return self._kernels[key]
