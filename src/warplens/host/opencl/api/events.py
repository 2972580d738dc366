"""Events: waiting, asking, user events and callbacks."""

import threading
import time

from warplens.host.opencl.api.calls import (
    Caller,
    InCallback,
    InContext,
    InEvent,
    Int,
    Uint,
    api,
    as_word,
)
from warplens.host.opencl.api.commands import require_context
from warplens.host.opencl.api.objects import Command, Event, Progress, QueueProperty
from warplens.host.opencl.api.queries import InQuery, numbered, uint, words
from warplens.host.opencl.api.status import Failure, Status, require
from warplens.host.operations import Operation

_CALLBACK_PATIENCE_S = 0.25
_EXECUTION_STATUS = 0x11D3


def load(caller: Caller, count: int, handles: int) -> tuple[Event, ...]:
    require(count)
    return tuple(caller.runtime.find(each, Event) for each in caller.load_words(handles, count))


@api("clWaitForEvents")
def wait(caller: Caller, count: Uint, handles: int) -> None:
    events = load(caller, count, handles)
    require_context(*events)
    for event in events:
        caller.wait(event.operation)
    await_callbacks(caller)
    caller.client.deliver_output(caller.channel)
    failed = any(event.status < 0 for event in events)
    require(not failed, Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    if any(event.operation.kind == "marker" for event in events):  # which meets no fault itself
        caller.check(events[0].context)


@api("clGetEventInfo")
def info(caller: Caller, event: InEvent, query: InQuery) -> None:
    status = event.status
    if query.name == _EXECUTION_STATUS:
        _note_poll(caller, event, status)
    query.answer(
        numbered(
            0x11D0,
            COMMAND_QUEUE=words(event.queue.handle if event.queue else 0),
            COMMAND_TYPE=uint(event.command),
            REFERENCE_COUNT=uint(event.references),
            COMMAND_EXECUTION_STATUS=uint(status),
            CONTEXT=words(event.context.handle),
        )
    )


def _note_poll(caller: Caller, event: Event, status: int) -> None:
    """A poll that finds the command done is as good as a wait."""
    if status == Progress.COMPLETE:
        caller.note_wait(event.operation)
        caller.client.deliver_output(caller.channel)
    elif status > 0 and caller.entry:
        caller.entry.was_not_ready = True


@api("clGetEventProfilingInfo")
def times(caller: Caller, event: InEvent, query: InQuery) -> None:
    is_timed = event.queue and event.queue.properties & QueueProperty.PROFILING
    require(is_timed and event.status == Progress.COMPLETE, Status.PROFILING_INFO_NOT_AVAILABLE)
    operation = event.operation
    query.answer(
        numbered(
            0x1280,
            QUEUED=words(event.queued_ns),
            SUBMIT=words(event.queued_ns),
            START=words(operation.begin_ns or operation.end_ns),
            END=words(operation.end_ns),
        )
    )


@api("clCreateUserEvent")
def create(caller: Caller, context: InContext) -> int:
    """It is a node of the task graph, between the thread that sets it and the work that waits."""
    operation = Operation("call", "user event", lambda: None, essential=True, blockers=1)
    event = Event(context, Command.USER, operation)
    handle = caller.add(event)
    with caller.runtime.lock:
        caller.context.scheduler.submit(caller.context.new_queue(), operation)
        caller.runtime.user_events.add(event)
    return handle


@api("clSetUserEventStatus")
def set_status(caller: Caller, event: InEvent, status: Int) -> None:
    runtime, operation = caller.runtime, event.operation
    require(event.command is Command.USER, Status.INVALID_EVENT)
    require(status <= Progress.COMPLETE)
    with runtime.lock:
        require(event in runtime.user_events, Status.INVALID_OPERATION)
        if status:
            runtime.fail(event, status)
        event.dependents.clear()
        assert operation.queue
        caller.before_submitting(operation.queue, operation)
        caller.context.scheduler.release(operation)
        caller.after_submitting(operation.queue, operation)
        runtime.user_events.remove(event)
    await_callbacks(caller)


@api("clSetEventCallback")
def set_callback(caller: Caller, event: InEvent, progress: Int, callback: InCallback) -> None:
    if not callback or not Progress.COMPLETE <= progress <= Progress.SUBMITTED:
        raise Failure(Status.INVALID_VALUE)
    runtime, client, returned = caller.runtime, caller.client, threading.Event()

    def call() -> None:
        status = event.status if event.status < 0 else progress
        arguments = event.handle, as_word(status), callback.data
        cause = event.operation if progress == Progress.COMPLETE else None
        try:
            client.call_back(callback.function, *arguments, cause=cause)
        finally:
            with runtime.lock:
                runtime.callbacks.pop(returned, None)
                event.holders -= 1
                runtime.collect(event)
            returned.set()

    client.expect_callbacks(caller.channel)
    is_due = event.status <= progress
    with runtime.lock:
        event.holders += 1
        runtime.callbacks[returned] = event.operation
    runtime.after([] if is_due else [event.operation], call)


def await_callbacks(caller: Caller) -> None:
    """Programs count on an event's callbacks having run once they have waited for it.

    They have no right to, and a callback may be waiting for this thread, so it is not for long.
    """
    runtime = caller.runtime
    with runtime.lock:
        due = [returned for returned, operation in runtime.callbacks.items() if operation.done]
        for returned in due:
            del runtime.callbacks[returned]
    if due:
        caller.context.scheduler.start_now()
    deadline = time.monotonic() + _CALLBACK_PATIENCE_S
    for returned in due:
        if returned.wait(deadline - time.monotonic()):
            deadline = time.monotonic() + _CALLBACK_PATIENCE_S
