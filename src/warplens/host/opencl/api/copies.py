"""Reads, writes, copies and fills, of ranges and of rectangles."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warplens.host.opencl.api import commands
from warplens.host.opencl.api.buffers import require_host_access
from warplens.host.opencl.api.calls import Caller, InBuffer, InQueue, Uint, api
from warplens.host.opencl.api.commands import InOrdering, Ordering, enqueue, require_context
from warplens.host.opencl.api.objects import Buffer, Command, CommandQueue
from warplens.host.opencl.api.status import Failure, Status, require
from warplens.host.operations import Operation, Queue
from warplens.host.shapes import Extent, Pitched

_PATTERN_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)
_MIGRATION_FLAGS = 0b11


class Transfer(NamedTuple):
    """Between a buffer and the program's memory."""

    buffer: Buffer
    device: Pitched
    host: Pitched
    extent: Extent
    to_host: bool


def within(buffer: Buffer, place: Pitched, extent: Extent) -> Pitched:
    """The address of a box, from its offset in a buffer."""
    require(extent.size)
    if place.address + place.span(extent) > buffer.size:
        whole = f"{'a part of ' * bool(buffer.parent)}{buffer.allocation.origin}"
        raise Failure(
            Status.INVALID_VALUE,
            f"{place.span(extent):,} bytes at offset {place.address:,} overrun the "
            f"{buffer.size:,} bytes of {whole}",
        )
    return place._replace(address=buffer.address + place.address)


def transfer(
    caller: Caller,
    queue: CommandQueue,
    command: Command,
    ordering: Ordering,
    what: Transfer,
    blocking: int,
) -> None:
    buffer, device, host, extent, to_host = what
    shape = (host, device, extent) if to_host else (device, host, extent)
    waits = bool(blocking)

    def move() -> None:
        if waits:
            caller.channel.transfer(*shape)
            return
        with caller.client.callback_thread() as channel:
            if channel:
                channel.transfer(*shape)

    def make(lane: Queue) -> Operation:
        # While the thread waits, its channel is free, and it spares the program another thread.
        nonlocal waits
        if not (waits := waits or commands.is_ready(queue, lane, ordering)):
            caller.client.expect_callbacks(caller.channel)
        return caller.context.copy("device_to_host" if to_host else "host_to_device", *shape, move)

    event = enqueue(caller, queue, command, ordering, make, [buffer.uses])
    if blocking:
        commands.finish(caller, event, ordering)
    elif waits:
        caller.context.scheduler.wait(event.operation)


@api("clEnqueueReadBuffer", "clEnqueueWriteBuffer")
def read_or_write(
    caller: Caller,
    queue: InQueue,
    buffer: InBuffer,
    blocking: Uint,
    offset: int,
    size: int,
    pointer: int,
    ordering: InOrdering,
) -> None:
    reads, extent = "Read" in caller.name, Extent(size)
    require_context(queue, buffer)
    require(pointer)
    device = within(buffer, Pitched(offset), extent)
    require_host_access(buffer, reads=reads, writes=not reads)
    what = Transfer(buffer, device, Pitched(pointer), extent, reads)
    command = Command.READ_BUFFER if reads else Command.WRITE_BUFFER
    transfer(caller, queue, command, ordering, what, blocking)


@api("clEnqueueReadBufferRect", "clEnqueueWriteBufferRect")
def read_or_write_rectangle(
    caller: Caller,
    queue: InQueue,
    buffer: InBuffer,
    blocking: Uint,
    origin: int,
    host_origin: int,
    region: int,
    pitch: int,
    slice_pitch: int,
    host_pitch: int,
    host_slice_pitch: int,
    pointer: int,
    ordering: InOrdering,
) -> None:
    reads, extent = "Read" in caller.name, Extent(*caller.load_words(region, 3))
    require_context(queue, buffer)
    require(pointer)
    device = within(buffer, _rectangle(caller, origin, extent, pitch, slice_pitch), extent)
    host = _rectangle(caller, host_origin, extent, host_pitch, host_slice_pitch)
    host = host._replace(address=pointer + host.address)
    require(host.address + host.span(extent) < 1 << 64)
    require_host_access(buffer, reads=reads, writes=not reads)
    command = Command.READ_BUFFER_RECT if reads else Command.WRITE_BUFFER_RECT
    transfer(
        caller, queue, command, ordering, Transfer(buffer, device, host, extent, reads), blocking
    )


def _rectangle(
    caller: Caller, origin: int, extent: Extent, pitch: int, slice_pitch: int
) -> Pitched:
    """Its address is an offset."""
    require(extent.size)
    pitch = pitch or extent.width
    slice_pitch = slice_pitch or extent.height * pitch
    require(pitch >= extent.width and slice_pitch >= extent.height * pitch)
    require(not slice_pitch % pitch and slice_pitch < 1 << 63)
    x, y, z = caller.load_words(origin, 3)
    return Pitched(x + y * pitch + z * slice_pitch, pitch, slice_pitch)


@api("clEnqueueCopyBuffer")
def copy_range(
    caller: Caller,
    queue: InQueue,
    source: InBuffer,
    target: InBuffer,
    source_offset: int,
    target_offset: int,
    size: int,
    ordering: InOrdering,
) -> None:
    sides = (target, Pitched(target_offset)), (source, Pitched(source_offset))
    _copy(caller, queue, Command.COPY_BUFFER, ordering, Extent(size), *sides)


@api("clEnqueueCopyBufferRect")
def copy_rectangle(
    caller: Caller,
    queue: InQueue,
    source: InBuffer,
    target: InBuffer,
    source_origin: int,
    target_origin: int,
    region: int,
    source_pitch: int,
    source_slice_pitch: int,
    target_pitch: int,
    target_slice_pitch: int,
    ordering: InOrdering,
) -> None:
    extent = Extent(*caller.load_words(region, 3))
    to = _rectangle(caller, target_origin, extent, target_pitch, target_slice_pitch)
    from_ = _rectangle(caller, source_origin, extent, source_pitch, source_slice_pitch)
    require(source is not target or to.pitch == from_.pitch or to.slice_pitch == from_.slice_pitch)
    _copy(caller, queue, Command.COPY_BUFFER_RECT, ordering, extent, (target, to), (source, from_))


def _copy(
    caller: Caller,
    queue: CommandQueue,
    command: Command,
    ordering: Ordering,
    extent: Extent,
    *sides: tuple[Buffer, Pitched],
) -> None:
    """`sides` are the target and the source."""
    buffers = [buffer for buffer, _ in sides]
    require_context(queue, *buffers)
    to, source = (within(buffer, place, extent) for buffer, place in sides)
    target, data = _box(caller, to, extent), _box(caller, source, extent)
    if np.shares_memory(target, data):
        raise Failure(Status.MEM_COPY_OVERLAP, "its source and its target have bytes in common")
    move = functools.partial(np.copyto, target, data)
    copy = caller.context.copy("device_to_device", to, source, extent, move)
    enqueue(caller, queue, command, ordering, lambda _: copy, [each.uses for each in buffers])


def _box(caller: Caller, place: Pitched, extent: Extent) -> NDArray[np.uint8]:
    box = caller.context.box(place, extent)
    assert box is not None
    return box


@api("clEnqueueFillBuffer")
def fill(
    caller: Caller,
    queue: InQueue,
    buffer: InBuffer,
    pattern: int,
    pattern_size: int,
    offset: int,
    size: int,
    ordering: InOrdering,
) -> None:
    require_context(queue, buffer)
    require(
        pattern_size in _PATTERN_SIZES and not offset % pattern_size and not size % pattern_size
    )
    element = f"u{min(pattern_size, 8)}"
    value = np.frombuffer(caller.load(pattern, pattern_size), element)
    if not size:
        require(offset <= buffer.size)
        enqueue(caller, queue, Command.FILL_BUFFER, ordering)
        return
    to = within(buffer, Pitched(offset), extent := Extent(size))
    rows = _box(caller, to, extent).view(element).reshape(-1, len(value))
    move = functools.partial(np.copyto, rows, value)
    filling = caller.context.copy("fill", to, Pitched(0), extent, move)
    enqueue(caller, queue, Command.FILL_BUFFER, ordering, lambda _: filling, [buffer.uses])


@api("clEnqueueMigrateMemObjects")
def migrate(
    caller: Caller, queue: InQueue, count: Uint, handles: int, flags: int, ordering: InOrdering
) -> None:
    """There is one device, and buffers never leave it."""
    require(count and not flags & ~_MIGRATION_FLAGS)
    buffers = [caller.runtime.find(each, Buffer) for each in caller.load_words(handles, count)]
    require_context(queue, *buffers)
    enqueue(caller, queue, Command.MIGRATE_MEM_OBJECTS, ordering)
