"""The GPU's side of a process: what each kernel and copy waited for, and what a call waits for."""

import re
from dataclasses import dataclass, field

from warplens.formats.timeline.events import COMMUNICATION, Effect, GpuWork
from warplens.formats.timeline.graph import Edge, Graph, Node, Place
from warplens.formats.timeline.store import Hosted, Issued

LONG_NS = 100_000
"""No launch takes this long, on the host or on its way to the GPU, unless something holds it up."""
_ROUNDING_NS = 2_000


@dataclass(slots=True, eq=False)
class Stream:
    device: int | None
    issued: "Operation | None" = None
    """The last that was asked for."""
    events: list["Operation"] = field(default_factory=list)
    """What the next one has to wait for in other streams."""
    last: "Operation | None" = None
    """Of those that have begun, the one that ends last."""

    def frontier(self) -> list["Operation"]:
        """When these have ended, so has all that the stream was asked for."""
        return [self.issued, *self.events] if self.issued else self.events.copy()


@dataclass(slots=True, eq=False)
class Operation:
    issue: Issued
    work: GpuWork
    stream: Stream
    events: list["Operation"]
    node: Node | None = None
    """Once it has begun."""

    def can_precede(self, time_ns: int) -> bool:
        """A collective that still lacks a rank may yet come to depend on what happens now."""
        return self.node is not None and (self.issue.meeting_ns or 0) <= time_ns


@dataclass(slots=True)
class Awaited:
    """What a call waits for."""

    known: list[Operation] = field(default_factory=list)
    likely: list[Operation] = field(default_factory=list)
    """These count only if they did end before the call."""
    is_unknown: bool = False


class Streams:
    def __init__(self, graph: Graph, process: int, devices: int, meetings: list[Node]) -> None:
        self.running = 0
        self.finished: Operation | None = None
        """The one that ended most recently."""
        self._graph, self._process, self._meetings = graph, process, meetings
        self._has_one_device = devices <= 1
        self._streams: dict[int, list[Stream]] = {}
        self._events: dict[int | None, tuple[list[Operation], int]] = {}
        self._synchronized: dict[tuple[int, Stream], Operation] = {}

    def track(self, device: int | None, number: int | None) -> str:
        if number is None:
            return f"gpu {device}"
        return f"stream {number}" if self._has_one_device else f"stream {number} of gpu {device}"

    def issue(self, issued: Issued) -> tuple[Operation, list[Operation]]:
        """Returns the operation, and those that are just ahead of it."""
        stream = self._stream(issued.work.stream, issued.work.device)
        operation, ahead = Operation(issued, issued.work, stream, []), stream.frontier()
        # One with no launch record comes to light only as it begins, maybe after later ones have.
        if issued.call is not None or not stream.issued or stream.issued.node:
            stream.issued, operation.events, stream.events = operation, stream.events, []
        return operation, ahead

    def apply(self, call: Hosted, effect: Effect, own: Stream | None) -> Awaited | None:
        """Follow a call as it begins. `own` is the stream in which its thread last launched."""
        if call.recorded_in is not None and call.uses:
            recorded = self._streams.get(call.recorded_in, [])
            self._events[call.correlation] = [o for s in recorded for o in s.frontier()], call.uses
        event = self._take_event(call.record) if call.record is not None else None
        if effect is Effect.WAIT_EVENT and event and call.stream is not None:
            stream = self._stream(call.stream)
            stream.events = list(
                {o.stream: o for o in sorted([*stream.events, *event], key=_age)}.values()
            )
        elif effect is Effect.SYNC_EVENT and event is not None:
            return Awaited(event)
        elif effect is Effect.SYNC_STREAM and call.stream is not None:
            return Awaited(self._stream(call.stream).frontier())
        elif effect in (Effect.SYNC_EVENT, Effect.SYNC_STREAM):
            return Awaited(likely=own.frontier() if own else [], is_unknown=True)
        elif effect is Effect.SYNC_DEVICE and (self._has_one_device or call.device is not None):
            return Awaited(self._outstanding(call))
        elif effect in (Effect.SYNC_DEVICE, Effect.FREE):
            return Awaited(likely=self._outstanding(call))
        return None

    def edges(self, awaited: Awaited, thread: int, begin_ns: int, end_ns: int) -> list[Edge]:
        """Those into a call that waited during this time."""
        ended = [o for o in awaited.likely if o.work.end_ns <= end_ns]
        # The clocks of host and GPU disagree a little, so a known one need not have begun.
        known = [o if o.node else o.stream.last for o in awaited.known]
        operations, kind = [*filter(None, known), *ended], "sync"
        if (last := self.finished) and last.work.end_ns > begin_ns:
            if awaited.is_unknown:
                operations, kind = [last], "inferred"
            elif last.issue.call is None:
                operations.append(last)
        self._graph.guesses["unknown_wait"] += awaited.is_unknown
        sources = {o.node: o for o in operations if o.node and o.can_precede(end_ns)}
        self._synchronized |= {(thread, o.stream): o for o in sources.values()}
        return [(node, kind) for node in sources]

    def release(self, begin_ns: int, end_ns: int) -> list[Edge]:
        """The operation whose end seems to have ended a long stall, if there is one."""
        last = self.finished
        if end_ns - begin_ns <= LONG_NS or not last or not last.node:
            return []
        return (
            [(last.node, "inferred")]
            if 4 * (end_ns - last.node.end_ns) <= end_ns - begin_ns
            else []
        )

    def begin(self, operation: Operation, launch: Node | None, caller: Place | None) -> None:
        graph, work, stream = self._graph, operation.work, operation.stream
        edges, busy_from = self._predecessors(operation)
        if launch:
            edges.append((launch, "launch"))
        else:
            graph.guesses["no_launch_record"] += 1
        edges = edges or [(graph.start, "start")]
        ready = max(node.end_ns for node, _ in edges)
        if inferred := self.release(ready, work.begin_ns):
            graph.guesses["held_on_gpu"] += 1
            edges, ready = edges + inferred, inferred[0][0].end_ns
        if work.begin_ns - ready > LONG_NS and (launch or stream.last):
            graph.guesses["unexplained_delay"] += 1
            graph.unexplained_ns += work.begin_ns - ready

        id_ = graph.new_id()
        ready = graph.link(edges, id_, work.begin_ns)
        if operation.issue.meeting is not None:
            meeting = self._meetings[operation.issue.meeting]
            graph.link([(node, "collective") for node, _ in edges], meeting.id, work.begin_ns)
            ready = max(ready, graph.link([(meeting, "collective")], id_))
            busy_from = max(busy_from, meeting.end_ns)
        elif re.match(COMMUNICATION, work.name):
            graph.guesses["unmatched_collective"] += 1
        place = Place(self._process, self.track(work.device, work.stream), *(caller or ())[2:])
        flag = "probed" if work.probed else None if launch else "no_launch_record"
        graph.gpu_work(place, work, id_, work.end_ns - busy_from, flag)
        operation.node = graph.note(id_, ready + work.end_ns - busy_from)
        operation.events = []  # or each would keep all before it in memory
        if not stream.last or work.end_ns >= stream.last.work.end_ns:
            stream.last = operation
        self.running += 1

    def end(self, operation: Operation) -> None:
        self.running -= 1
        self.finished = operation

    def _predecessors(self, operation: Operation) -> tuple[list[Edge], int]:
        """The edges from other operations, and when this one's own work began."""
        begin, end, edges = operation.work.begin_ns, operation.work.end_ns, []
        previous = operation.stream.last
        # Dependent launches and the branches of a CUDA graph overlap within a stream.
        if (
            previous
            and previous.node
            and previous.can_precede(begin)
            and previous.work.end_ns <= end
        ):
            edges.append((previous.node, "stream"))
            begin = max(begin, previous.work.end_ns)
        for other in operation.events:
            has_ended = other.work.end_ns <= begin + _ROUNDING_NS and other.can_precede(begin)
            if other.node and has_ended and other is not previous:
                edges.append((other.node, "event"))
        return edges, begin

    def _stream(self, number: int, device: int | None = None) -> Stream:
        """ROCm numbers each device's streams from 0. CUDA does not, but may misname a wait's."""
        namesakes = self._streams.setdefault(number, [])
        for stream in namesakes:
            if device is None or stream.device in (None, device):
                stream.device = stream.device if device is None else device
                return stream
        namesakes.append(Stream(device))
        return namesakes[-1]

    def _take_event(self, record: int) -> list[Operation] | None:
        if record not in self._events:
            return None
        operations, uses = self._events.pop(record)
        if uses > 1:
            self._events[record] = operations, uses - 1
        return operations

    def _outstanding(self, call: Hosted) -> list[Operation]:
        """The last of each of a device's streams, unless the thread has waited for it before."""
        return [
            stream.issued
            for namesakes in self._streams.values()
            for stream in namesakes
            if stream.issued
            and (self._has_one_device or call.device in (None, stream.device))
            and self._synchronized.get((call.thread, stream)) is not stream.issued
        ]


def _age(operation: Operation) -> tuple[int, int]:
    return operation.issue.issued_ns, operation.work.begin_ns
