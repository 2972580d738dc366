"""The state that CUDA keeps for a process."""

import itertools
import threading
from dataclasses import dataclass, field
from typing import Any

from warplens.engine.memory import Allocation, Kind
from warplens.host.client import Client
from warplens.host.cuda.graphs.capture import Capture
from warplens.host.cuda.graphs.model import Edges, Graphs, Resource
from warplens.host.cuda.modules import Modules
from warplens.host.cuda.owners import Owner
from warplens.host.cuda.textures.model import Array, TextureObject
from warplens.host.operations import Operation, Queue
from warplens.host.tallies import Tally
from warplens.host.waits import MOST_REMEMBERED_QUEUES

_FIRST_HANDLE = 0x7A00_0000_0000_0000  # no pointer, so that a stray dereference crashes at once


@dataclass(slots=True, eq=False)
class Stream:
    queue: Queue
    flags: int = 0
    priority: int = 0
    owner: Owner | None = None
    attributes: dict[int, bytes] = field(default_factory=dict)
    capture: Capture | None = None
    branches: list["Stream"] = field(default_factory=list)
    """Those that run the parallel parts of graphs that are launched in it."""

    @property
    def blocking(self) -> bool:
        """Whether it takes turns with the legacy default stream."""
        return not self.flags & 1


@dataclass(slots=True, eq=False)
class Event:
    timed: bool
    marker: Operation | None = None
    captured: tuple[Capture, Edges] | None = None
    """If it was last recorded in a capture: that, and the nodes that it follows."""


@dataclass(slots=True, eq=False)
class Pool:
    """Only its settings and statistics are real: all memory comes from the device."""

    kind: Kind
    settings: dict[int, int] = field(default_factory=dict)
    used: int = 0
    most_used: int = 0


@dataclass(slots=True, eq=False)
class Buffer:
    """Memory that the program allocated or registered."""

    address: int
    size: int
    allocation: Allocation | None
    """None for registered memory that kernels cannot reach."""
    flags: int = 0
    owner: Owner | None = None
    pool: Pool | None = None
    is_synchronous: bool = False
    keeper: Resource | None = None
    """For a graph's memory, which has the same address each time that it is allocated."""


class Runtime:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.context = client.context
        self.modules = Modules(client)
        self.lock = threading.RLock()
        self.new_handle = itertools.count(_FIRST_HANDLE, 16).__next__
        self.primary = Owner(self.new_handle(), users=0)
        self.owners = {self.primary.handle: self.primary}
        self.linkers: dict[int, Any] = {}
        self.legacy = Stream(self.context.new_queue())
        self.streams: dict[int, Stream] = {}
        self.events: dict[int, Event] = {}
        self.graphs = Graphs(self.new_handle)
        self.tallies: dict[int, Tally] = {}
        self.captures: list[Capture] = []
        self.buffers: dict[int, Buffer] = {}
        self.registered: dict[int, Buffer] = {}
        self.arrays: dict[int, Array] = {}
        self.textures: dict[int, TextureObject] = {}
        self.exposed: set[Allocation] | None = set()
        """Those that the host may reach, or None once it may reach all."""
        self.hints: dict[Allocation, dict[int, int]] = {}
        pooled = Kind.DEVICE, Kind.PINNED, Kind.MANAGED
        self.default_pools = {kind: self.new_handle() for kind in pooled}
        self.current_pools = dict(self.default_pools)
        self.pools = {handle: Pool(kind) for kind, handle in self.default_pools.items()}
        self.settings: dict[str | int, int] = {}
        """Limits by number, and what else the program has set by name."""
        self.texts: dict[str, int] = {}
        """The addresses of strings that the program has been given."""
        self._ahead_of_legacy: dict[Stream, Operation] = {}

    def submit(self, stream: Stream, operation: Operation, *after: Operation) -> Operation:
        """Queue work under the rule that the legacy stream and blocking streams take turns."""
        earlier = list(after)
        self.context.scheduler.wait_for_room(stream.queue)
        with self.lock:
            if stream is self.legacy:
                earlier += self._ahead_of_legacy.values()
                self._ahead_of_legacy.clear()
            elif stream.blocking:
                if stream not in self._ahead_of_legacy:
                    earlier += filter(None, [self.legacy.queue.last])
                    self._forget_old_streams()
                self._ahead_of_legacy[stream] = operation
            self.context.scheduler.submit(stream.queue, operation, earlier)
            self.client.latest.note(stream.queue, operation)
        return operation

    def _forget_old_streams(self) -> None:
        """A program can make streams without end, and never use the legacy one."""
        if len(self._ahead_of_legacy) >= MOST_REMEMBERED_QUEUES:
            pairs = self._ahead_of_legacy.items()
            self._ahead_of_legacy = {stream: last for stream, last in pairs if not last.done}

    def held(self) -> list[Allocation]:
        """What the program has yet to free."""
        holders: list[Buffer | Array] = [*self.buffers.values(), *self.arrays.values()]
        return [each.allocation for each in holders if each.allocation]

    def is_idle(self, stream: Stream) -> bool:
        return all(operation.done for operation in self.last_operations(stream))

    def last_operations(self, stream: Stream) -> list[Operation]:
        """Those that a wait for the stream comes to."""
        with self.lock:
            others = list(self._ahead_of_legacy.values()) if stream is self.legacy else []
            return [*filter(None, [stream.queue.last]), *others]

    @property
    def has_work_ahead_of_legacy(self) -> bool:
        return bool(self._ahead_of_legacy)
