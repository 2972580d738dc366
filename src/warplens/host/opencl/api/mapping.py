"""Mapping and unmapping. They are recorded as the copies that a discrete GPU would make.

Only a buffer with a host pointer is really copied. Any other's pages are opened to the program.
"""

import mmap

from warplens.host.opencl.api import commands
from warplens.host.opencl.api.buffers import require_host_access
from warplens.host.opencl.api.calls import Caller, InBuffer, InQueue, Uint, api
from warplens.host.opencl.api.commands import InOrdering, Ordering, enqueue, require_context
from warplens.host.opencl.api.copies import Transfer, transfer, within
from warplens.host.opencl.api.objects import Buffer, Command, CommandQueue, Mapping
from warplens.host.opencl.api.status import Failure, Status, require
from warplens.host.operations import Operation
from warplens.host.shapes import Extent, Pitched

_READ, _WRITE, _INVALIDATE = 1, 2, 4


@api("clEnqueueMapBuffer")
def map_(
    caller: Caller,
    queue: InQueue,
    buffer: InBuffer,
    blocking: Uint,
    flags: int,
    offset: int,
    size: int,
    ordering: InOrdering,
) -> int:
    require_context(queue, buffer)
    require(flags <= _INVALIDATE)
    address = within(buffer, Pitched(offset), Extent(size)).address
    require_host_access(buffer, reads=bool(flags & _READ), writes=flags > _READ)
    if not buffer.host_pointer:
        _expose(caller, buffer)
    pointer = buffer.host_pointer + offset if buffer.host_pointer else address
    mapping = Mapping(pointer, offset, size, is_written=flags != _READ)
    if mapping.is_written:  # by the program, at any time from now on
        caller.context.memory.note_copy(address, 0, size)
    is_needed = flags != _INVALIDATE
    _move(caller, queue, buffer, mapping, Command.MAP_BUFFER, ordering, blocking, is_needed)
    buffer.mappings.append(mapping)
    return pointer


@api("clEnqueueUnmapMemObject")
def unmap(
    caller: Caller, queue: InQueue, buffer: InBuffer, pointer: int, ordering: InOrdering
) -> None:
    require_context(queue, buffer, *ordering.waits)
    with caller.runtime.lock:
        mapping = next((m for m in reversed(buffer.mappings) if m.pointer == pointer), None)
        if not mapping:
            cause = f"{pointer:#x} is not a mapping of the buffer from {buffer.allocation.origin}"
            raise Failure(Status.INVALID_VALUE, cause)
        buffer.mappings.remove(mapping)
    command = Command.UNMAP_MEM_OBJECT
    _move(caller, queue, buffer, mapping, command, ordering, False, mapping.is_written)


def _expose(caller: Caller, buffer: Buffer) -> None:
    """Until it is released, as programs go on using pinned memory that they have unmapped."""
    whole, exposed = buffer.allocation, caller.runtime.exposed
    if whole not in exposed:
        protection = mmap.PROT_READ | mmap.PROT_WRITE
        require(caller.channel.protect(whole.address, whole.size, protection), Status.MAP_FAILURE)
        exposed.add(whole)


def _move(
    caller: Caller,
    queue: CommandQueue,
    buffer: Buffer,
    mapping: Mapping,
    command: Command,
    ordering: Ordering,
    blocking: int,
    is_needed: bool,
) -> None:
    to_host, extent = command is Command.MAP_BUFFER, Extent(mapping.size)
    device, host = Pitched(buffer.address + mapping.offset), Pitched(mapping.pointer)
    if is_needed and buffer.host_pointer:
        what = Transfer(buffer, device, host, extent, to_host)
        transfer(caller, queue, command, ordering, what, blocking)
        return
    operation = Operation()
    if is_needed:
        way = "device_to_host" if to_host else "host_to_device"
        operation = caller.context.copy(way, device, device, extent, lambda: None)
    event = enqueue(caller, queue, command, ordering, lambda _: operation, [buffer.uses])
    if blocking:
        commands.finish(caller, event, ordering)
