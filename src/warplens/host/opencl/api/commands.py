"""Puts a command in its queue, after all that it must follow."""

from collections.abc import Callable, Iterable
from typing import Annotated, NamedTuple

from warplens.host.opencl.api.calls import Caller, Words, read_uint
from warplens.host.opencl.api.objects import (
    Command,
    CommandQueue,
    Event,
    Member,
    QueueProperty,
    Uses,
)
from warplens.host.opencl.api.queries import words
from warplens.host.opencl.api.status import Status, require
from warplens.host.operations import Operation, Queue

_MOST_LANES = 32  # as many as a GPU has hardware queues
_MOST_SOURCES = 2 * _MOST_LANES


class Ordering(NamedTuple):
    """The last three parameters of a `clEnqueue...`."""

    waits: tuple[Event, ...] = ()
    result: int = 0
    """Where to store the command's event, if anywhere."""


def _read(caller: Caller, given: Words) -> Ordering:
    invalid = Status.INVALID_EVENT_WAIT_LIST
    handles = caller.load_list(read_uint(caller, given), next(given), invalid)
    waits = tuple(caller.runtime.find(handle, Event, invalid) for handle in handles)
    return Ordering(waits, next(given))


InOrdering = Annotated[Ordering, _read]


def require_context(first: Member, *others: Member) -> None:
    require(all(other.context is first.context for other in others), Status.INVALID_CONTEXT)


def enqueue(
    caller: Caller,
    queue: CommandQueue,
    command: Command,
    ordering: Ordering,
    make: Callable[[Queue], Operation] = lambda _: Operation(),
    uses: Iterable[Uses] = (),
) -> Event:
    """`make` is given the command's lane. Without it, the command is only a point in time."""
    runtime, scheduler, waits = caller.runtime, caller.context.scheduler, ordering.waits
    require_context(queue, *waits)
    with runtime.lock:
        lane, earlier = queue.oldest_lane, [event.operation for event in waits]
        follows_all = command in (Command.MARKER, Command.BARRIER) and not waits
        if queue.properties & QueueProperty.OUT_OF_ORDER:
            earlier += queue.lasts if follows_all else filter(None, [queue.barrier])
            lane = _choose_lane(caller, queue, earlier)
            queue.lanes[lane] = None
            queue.lanes.move_to_end(lane)
        operation = make(lane)
        if operation.kind == "marker" and _count_sources(lane, earlier) > _MOST_SOURCES:
            # Or each marker in a row would hand on all the sources of those before it.
            operation = Operation("call", "marker", lambda: None)
        event = Event(queue.context, command, operation, queue)
        if queue.context.is_lost:
            event.error = Status.OUT_OF_RESOURCES
        elif any(other.error for other in waits):
            event.error = Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        elif runtime.user_events:
            for other in waits:
                if not other.operation.done:
                    other.dependents.append(event)
        operation.failed = bool(event.error)
        submit(caller, lane, operation, earlier)
        for use in uses:
            use.add(operation)
        if command is Command.BARRIER:
            queue.barrier = operation
            queue.settled = operation.id if follows_all else queue.settled
        while follows_all and len(queue.lanes) > _MOST_LANES:  # user events called for the rest
            queue.lanes.popitem(last=False)
    if ordering.result:
        caller.store(ordering.result, words(caller.add(event)))
    if not runtime.user_events:  # else the lane may be waiting for this very thread
        scheduler.wait_for_room(lane)
    return event


def submit(
    caller: Caller, lane: Queue, operation: Operation, earlier: Iterable[Operation] = ()
) -> None:
    caller.before_submitting(lane, operation)
    caller.context.scheduler.submit(lane, operation, earlier)
    caller.client.latest.note(lane, operation)
    caller.after_submitting(lane, operation)


def is_ready(queue: CommandQueue, lane: Queue, ordering: Ordering) -> bool:
    """Whether a new command would have nothing to wait for."""
    earlier = lane.last, queue.barrier, *(event.operation for event in ordering.waits)
    return all(operation.done for operation in earlier if operation)


def ends(caller: Caller, queue: CommandQueue) -> list[Operation]:
    """A few operations that together follow all of its commands, the latest first."""
    if len(queue.lanes) > _MOST_LANES:
        return [enqueue(caller, queue, Command.MARKER, Ordering()).operation]
    with caller.runtime.lock:
        return queue.lasts[::-1]


def finish(caller: Caller, event: Event, ordering: Ordering) -> None:
    """As a blocking command does."""
    caller.wait(event.operation)
    caller.client.deliver_output(caller.channel)
    failed = any(other.status < 0 for other in ordering.waits)
    require(not failed, Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    caller.check(event.context)


def _count_sources(lane: Queue, earlier: list[Operation]) -> int:
    return len({number for each in (lane.last, *earlier) if each for number in each.frontier})


def _choose_lane(caller: Caller, queue: CommandQueue, earlier: list[Operation]) -> Queue:
    """A lane orders its commands, so one is best whose last the command follows anyway."""
    for operation in earlier:
        if (lane := operation.queue) and lane.last is operation and lane in queue.lanes:
            return lane
    oldest = queue.oldest_lane
    if not oldest.last or oldest.last.id <= queue.settled:
        return oldest
    may_be_held = oldest.unfinished and caller.runtime.user_events
    is_full = len(queue.lanes) >= _MOST_LANES and not may_be_held
    return oldest if is_full else caller.context.new_queue()
