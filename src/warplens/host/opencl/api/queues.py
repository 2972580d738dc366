"""Command queues, and the commands that only order others."""

from collections import OrderedDict

from warplens.host.opencl.api import events
from warplens.host.opencl.api.calls import Caller, InContext, InDevice, InQueue, Uint, api
from warplens.host.opencl.api.commands import InOrdering, Ordering, ends, enqueue
from warplens.host.opencl.api.objects import Command, CommandQueue, QueueProperty
from warplens.host.opencl.api.queries import InQuery, numbered, uint, words
from warplens.host.opencl.api.status import Status, require

_PROPERTIES = 0x1093
_ON_DEVICE = 0b1100


@api("clCreateCommandQueue")
def create(caller: Caller, context: InContext, _: InDevice, properties: int) -> int:
    require(properties <= QueueProperty.ALL)
    lanes = OrderedDict.fromkeys([caller.context.new_queue()])
    return caller.add(CommandQueue(context, properties, lanes))


@api("clCreateCommandQueueWithProperties")
def create_from_list(caller: Caller, context: InContext, device: InDevice, address: int) -> int:
    """It is OpenCL 2.0's, but programs call it without asking for the version."""
    pairs = caller.load_properties(address)
    properties = dict(pairs).get(_PROPERTIES, 0)
    require(not properties & _ON_DEVICE, Status.INVALID_QUEUE_PROPERTIES)
    require([name for name, _ in pairs] in ([], [_PROPERTIES]))
    return create(caller, context, device, properties)


@api("clGetCommandQueueInfo")
def info(caller: Caller, queue: InQueue, query: InQuery) -> None:
    query.answer(
        numbered(
            0x1090,
            CONTEXT=words(queue.context.handle),
            DEVICE=words(caller.runtime.device),
            REFERENCE_COUNT=uint(queue.references),
            PROPERTIES=words(queue.properties),
        )
    )


@api("clFlush")
def flush(caller: Caller, _: InQueue) -> None:
    caller.context.scheduler.start_now()


@api("clFinish")
def finish(caller: Caller, queue: InQueue) -> None:
    lasts = ends(caller, queue)
    for last in lasts:
        caller.wait(last)
    queue.settled = max([queue.settled, *(last.id for last in lasts)])
    events.await_callbacks(caller)
    caller.check(queue.context)


@api("clEnqueueMarkerWithWaitList")
def mark(caller: Caller, queue: InQueue, ordering: InOrdering) -> None:
    enqueue(caller, queue, Command.MARKER, ordering)


@api("clEnqueueBarrierWithWaitList")
def bar(caller: Caller, queue: InQueue, ordering: InOrdering) -> None:
    enqueue(caller, queue, Command.BARRIER, ordering)


@api("clEnqueueMarker")
def mark_all(caller: Caller, queue: InQueue, result: int) -> None:
    require(result)
    mark(caller, queue, Ordering(result=result))


@api("clEnqueueBarrier")
def bar_all(caller: Caller, queue: InQueue) -> None:
    bar(caller, queue, Ordering())


@api("clEnqueueWaitForEvents")
def bar_on_events(caller: Caller, queue: InQueue, count: Uint, handles: int) -> None:
    bar(caller, queue, Ordering(events.load(caller, count, handles)))
