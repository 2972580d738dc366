"""Queued work, and the order in which it runs."""

from __future__ import annotations

import bisect
import itertools
import operator
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from warplens.host.backend import Launch

QUEUE_DEPTH = 1024
"""As with a GPU, a thread that gets this far ahead of a queue has to wait."""

_TICK_S = 0.002
_MOST_RUNNING = 128
# How long an operation may run before later ones stop waiting for their turn.
_PATIENCE_WHEN_STALLED_NS = 2_000_000
_PATIENCE_NS = 20_000_000
_PATIENCE_AMONG_KERNELS_NS = 1_000_000_000  # two at once would distort each other's durations

_ids = itertools.count()
_by_id = operator.attrgetter("id")


class Origin(NamedTuple):
    """Who asked for an operation."""

    thread: int
    call_site: str
    """A return address as `FILE+0xOFFSET`, which `addr2line` can resolve."""


@dataclass(slots=True, eq=False)
class Queue:
    """Its operations run one after another."""

    number: int
    last: Operation | None = None
    unfinished: int = 0


@dataclass(slots=True, eq=False)
class Operation:
    """A kernel, a copy or a call into the program; or, with no `work`, a point in time."""

    kind: str = "marker"
    name: str = ""
    work: Callable[[], None] | None = None
    origin: Origin | None = None
    essential: bool = False
    """Whether it runs even after a fault."""
    launch: Launch | None = None
    launch_number: int | None = None
    blocks: int = 0
    moved: tuple[int | None, str | None] = None, None
    """A copy's bytes and direction."""

    id: int = -1
    queue: Queue | None = None
    sources: dict[int, int] = field(default_factory=dict)
    """By queue number, the id of the last piece of work there that this one waited for."""
    synced: tuple[int, ...] = ()
    """The ids of work that its thread had waited for."""
    begin_ns: int = 0
    end_ns: int = 0
    own_ns: int | None = None
    """How long a call into the program took there, without the way to it and back."""
    done: bool = False
    failed: bool = False
    """Whether it met a fault or was skipped. Setting this before its turn skips it."""
    awaited: bool = False
    blockers: int = 0
    dependents: list[Operation] = field(default_factory=list)

    @property
    def frontier(self) -> dict[int, int]:
        """By queue number, the last piece of work that has ended once this has."""
        if self.kind != "marker" and self.queue:
            return {self.queue.number: self.id}
        return self.sources


class Scheduler:
    """Runs ready operations in the order of their submission, one at a time.

    One that takes long, or spins on memory, is overtaken by those that do not depend on it.
    Submitting wakes nobody: a thread that waits for work runs that work itself, which saves two
    thread switches a launch, and a watcher starts whatever is still lying there a tick later.
    """

    def __init__(self, perform: Callable[[Operation], None]) -> None:
        """`perform` does an operation's work, and never raises."""
        self._perform = perform
        self._lock = threading.Lock()
        self._progressed = threading.Condition(self._lock)
        self._submitted = threading.Condition(self._lock)
        self._ready: list[Operation] = []
        self._running: list[Operation] = []
        self._busy: set[Queue] = set()
        self._submissions = 0
        self._watcher_sleeps = self._dispatched = self._closed = False
        self._workers = ThreadPoolExecutor(_MOST_RUNNING, "warplens-queue")
        threading.Thread(target=self._watch, name="warplens-watcher", daemon=True).start()

    def wait_for_room(self, queue: Queue) -> None:
        if queue.unfinished >= QUEUE_DEPTH:
            with self._lock:
                while queue.unfinished > QUEUE_DEPTH // 2:
                    self._progressed.wait()

    def submit(self, queue: Queue, operation: Operation, after: Iterable[Operation] = ()) -> None:
        with self._lock:
            earlier = (queue.last, *after) if queue.last else after
            operation.queue, queue.last = queue, operation
            queue.unfinished += 1
            self._busy.add(queue)
            self._admit(operation, earlier)
            self._submissions += 1
            if self._watcher_sleeps:
                self._submitted.notify()

    def release(self, held: Operation) -> None:
        """Run at once an operation that was submitted with one blocker, and with no other."""
        with self._lock:
            held.blockers = 0
            self._ready.append(held)
            self._run(held)
            self._dispatch()

    def wait(self, operation: Operation) -> None:
        with self._lock:
            self._wait(operation)

    def wait_for_all(self) -> None:
        """Wait for all that has been submitted so far."""
        with self._lock:
            lasts = [queue.last for queue in self._busy if queue.last]
            if len(lasts) > 1:
                self._admit(end := Operation(), lasts)
                self._wait(end)
            elif lasts:
                self._wait(lasts[0])

    def start_now(self) -> None:
        """Start ready work without waiting for the next tick."""
        with self._lock:
            self._dispatch()

    def running(self) -> list[Operation]:
        with self._lock:
            return self._running.copy()

    @property
    def idle(self) -> bool:
        return not self._busy

    def close(self) -> None:
        """Stop the threads. Nothing may be left to do."""
        with self._lock:
            self._closed = True
            self._submitted.notify()
        self._workers.shutdown()

    def _admit(self, operation: Operation, earlier: Iterable[Operation]) -> None:
        operation.id = next(_ids)
        sources = operation.sources
        for other in earlier:
            for number, source in other.frontier.items():
                sources[number] = max(source, sources.get(number, 0))
            if not other.done:
                operation.blockers += 1
                other.dependents.append(operation)
        if not operation.blockers:
            if operation.work:
                self._ready.append(operation)
            else:
                self._complete(operation)

    def _wait(self, goal: Operation) -> None:
        while not goal.done:
            first = self._startable()
            # Work that the goal does not need might be waiting for this very thread.
            if first and first.id <= goal.id and goal.queue in (first.queue, None):
                self._run(first)
            else:
                goal.awaited = True
                self._dispatch()
                self._progressed.wait()
        if self._ready:
            self._progressed.notify_all()

    def _startable(self) -> Operation | None:
        if not self._running:
            return self._ready[0] if self._ready else None
        now = time.monotonic_ns()
        for ready in self._ready:
            if all(now - other.begin_ns > _patience(other, ready) for other in self._running):
                return ready
        return None

    def _run(self, operation: Operation) -> None:
        self._ready.remove(operation)
        self._running.append(operation)
        operation.begin_ns = time.monotonic_ns()
        self._lock.release()
        try:
            self._perform(operation)
        finally:
            self._lock.acquire()
            self._running.remove(operation)
            self._complete(operation)

    def _complete(self, operation: Operation) -> None:
        finished = [operation]
        now = time.monotonic_ns()
        for each in finished:  # grows: a marker is finished as soon as nothing blocks it
            each.done, each.end_ns, each.work, each.launch = True, now, None, None
            if queue := each.queue:
                queue.unfinished -= 1
                if not queue.unfinished:
                    self._busy.remove(queue)
            if each.awaited or (queue and queue.unfinished == QUEUE_DEPTH // 2):
                self._progressed.notify_all()
            for dependent in each.dependents:
                dependent.blockers -= 1
                if dependent.blockers:
                    continue
                if dependent.work:
                    bisect.insort(self._ready, dependent, key=_by_id)
                else:
                    finished.append(dependent)
            each.dependents.clear()

    def _dispatch(self) -> None:
        if not self._dispatched and not self._closed and self._startable():
            self._dispatched = True
            self._workers.submit(self._drain)

    def _drain(self) -> None:
        with self._lock:
            self._dispatched = False
            while operation := self._startable():
                self._run(operation)

    def _watch(self) -> None:
        with self._lock:
            while not self._closed:
                seen, lying = self._submissions, self._ready[:1]
                self._submitted.wait(_TICK_S)
                if self._running or self._ready[:1] == lying:
                    self._dispatch()
                if seen == self._submissions and not self._closed and self._all_running():
                    self._watcher_sleeps = True
                    self._submitted.wait()
                    self._watcher_sleeps = False

    def _all_running(self) -> bool:
        running = len(self._running)
        return len(self._busy) <= running and sum(q.unfinished for q in self._busy) == running


def _patience(running: Operation, ready: Operation) -> int:
    if running.launch and running.launch.waiting:
        return _PATIENCE_WHEN_STALLED_NS
    return _PATIENCE_AMONG_KERNELS_NS if running.launch and ready.launch else _PATIENCE_NS
