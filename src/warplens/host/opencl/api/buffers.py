"""Buffers and sub-buffers. Their contents are always on the device, as with a discrete GPU."""

import enum
import functools

from warplens.engine.memory import ALIGNMENT, Allocation, Kind, OutOfMemory
from warplens.host.opencl.api import commands
from warplens.host.opencl.api.calls import Caller, InBuffer, InCallback, InContext, Uint, api
from warplens.host.opencl.api.device import largest_buffer
from warplens.host.opencl.api.objects import Buffer
from warplens.host.opencl.api.queries import InQuery, numbered, uint, words
from warplens.host.opencl.api.status import Failure, Status, require
from warplens.host.shapes import Extent, Pitched

_BUFFER_TYPE, _REGION = 0x10F0, 0x1220


class Flag(enum.IntEnum):
    READ_WRITE = 1
    WRITE_ONLY = 2
    READ_ONLY = 4
    USE_HOST_PTR = 8
    ALLOC_HOST_PTR = 16
    COPY_HOST_PTR = 32
    HOST_WRITE_ONLY = 128
    HOST_READ_ONLY = 256
    HOST_NO_ACCESS = 512


_KERNEL_ACCESS = Flag.READ_WRITE | Flag.WRITE_ONLY | Flag.READ_ONLY
_HOST_ACCESS = Flag.HOST_WRITE_ONLY | Flag.HOST_READ_ONLY | Flag.HOST_NO_ACCESS
_STORAGE = Flag.USE_HOST_PTR | Flag.ALLOC_HOST_PTR | Flag.COPY_HOST_PTR


def _check_flags(flags: int, allowed: int) -> None:
    require(not flags & ~allowed)
    require((flags & _KERNEL_ACCESS).bit_count() <= 1 and (flags & _HOST_ACCESS).bit_count() <= 1)
    require(not flags & Flag.USE_HOST_PTR or flags & _STORAGE == Flag.USE_HOST_PTR)


@api("clCreateBuffer")
def create(caller: Caller, context: InContext, flags: int, size: int, pointer: int) -> int:
    _check_flags(flags, _KERNEL_ACCESS | _HOST_ACCESS | _STORAGE)
    require(0 < size <= largest_buffer(caller.context.capacity), Status.INVALID_BUFFER_SIZE)
    has_contents = bool(flags & (Flag.USE_HOST_PTR | Flag.COPY_HOST_PTR))
    require(has_contents == bool(pointer), Status.INVALID_HOST_PTR)
    allocation = _allocate(caller, size)
    caller.context.memory.note_undefined(allocation)
    caller.note_origin(allocation)
    if pointer:
        shape = Pitched(allocation.address), Pitched(pointer), Extent(size)
        move = functools.partial(caller.channel.transfer, *shape)
        upload = caller.context.copy("host_to_device", *shape, move)
        commands.submit(caller, caller.own_queue, upload)
        caller.wait(upload)
    host_pointer = pointer if flags & Flag.USE_HOST_PTR else 0
    return caller.add(Buffer(context, flags or Flag.READ_WRITE, size, allocation, host_pointer))


def _allocate(caller: Caller, size: int) -> Allocation:
    """A program gets far ahead of a CPU's kernels, so what it has released may not be free yet."""
    runtime, origin = caller.runtime, caller.client.new_origin(caller.name)
    while True:
        with runtime.lock:
            freeing = next(iter(runtime.frees.values()), None)
        try:
            return caller.context.allocate(size, Kind.DEVICE, origin)
        except OutOfMemory:
            if not freeing or runtime.user_events:  # which only this thread may be able to set
                raise
        caller.context.scheduler.wait(freeing)


@api("clNameBufferWARPLENS")
def name(caller: Caller, buffer: InBuffer, size: int, text: int) -> None:
    """A Python client's adapter gives the place in the program that asked for it."""
    place = caller.load(text, size).decode(errors="replace")
    buffer.allocation.origin = caller.client.new_origin_at(place)


@api("clCreateSubBuffer")
def create_part(caller: Caller, parent: InBuffer, flags: int, type_: Uint, region: int) -> int:
    require(not parent.parent, Status.INVALID_MEM_OBJECT)
    _check_flags(flags, _KERNEL_ACCESS | _HOST_ACCESS)
    for group, narrowest in (_KERNEL_ACCESS, 0), (_HOST_ACCESS, Flag.HOST_NO_ACCESS):
        inherited = parent.flags & group
        require(inherited in (0, Flag.READ_WRITE) or flags & group in (0, inherited, narrowest))
        flags |= 0 if flags & group else inherited
    require(type_ == _REGION)
    offset, size = caller.load_words(region, 2)
    require(size, Status.INVALID_BUFFER_SIZE)
    require(offset + size <= parent.size)
    if offset % ALIGNMENT:
        cause = f"its origin, {offset:,}, is not a multiple of {ALIGNMENT} bytes"
        raise Failure(Status.MISALIGNED_SUB_BUFFER_OFFSET, cause)
    flags |= parent.flags & _STORAGE
    pointer = parent.host_pointer and parent.host_pointer + offset
    return caller.add(
        Buffer(parent.context, flags, size, parent.allocation, pointer, parent, offset, parent.uses)
    )


def require_host_access(buffer: Buffer, *, reads: bool = False, writes: bool = False) -> None:
    forbidding = Flag.HOST_NO_ACCESS | Flag.HOST_WRITE_ONLY * reads | Flag.HOST_READ_ONLY * writes
    if forbidden := buffer.flags & forbidding:
        cause = f"the buffer from {buffer.allocation.origin} has CL_MEM_{Flag(forbidden).name}"
        raise Failure(Status.INVALID_OPERATION, cause)


@api("clSetMemObjectDestructorCallback")
def set_destructor(caller: Caller, buffer: InBuffer, callback: InCallback) -> None:
    if not callback:
        raise Failure(Status.INVALID_VALUE)
    buffer.destructors.append(callback)


@api("clGetMemObjectInfo")
def info(caller: Caller, buffer: InBuffer, query: InQuery) -> None:
    query.answer(
        numbered(
            0x1100,
            TYPE=uint(_BUFFER_TYPE),
            FLAGS=words(buffer.flags),
            SIZE=words(buffer.size),
            HOST_PTR=words(buffer.host_pointer),
            MAP_COUNT=uint(len(buffer.mappings)),
            REFERENCE_COUNT=uint(buffer.references),
            CONTEXT=words(buffer.context.handle),
            ASSOCIATED_MEMOBJECT=words(buffer.parent.handle if buffer.parent else 0),
            OFFSET=words(buffer.offset),
        )
    )
