"""Copies and fills as work for a stream or a graph, whichever call asked for them."""

import ctypes
import enum
import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from warplens.engine import memory as address_space
from warplens.engine.memory import Allocation, Kind
from warplens.host.cuda.calls import Caller
from warplens.host.cuda.graphs.model import NodeType, Work
from warplens.host.cuda.runtime import Stream
from warplens.host.cuda.status import Failure, Status, require
from warplens.host.operations import Operation
from warplens.host.shapes import Extent, Pitched

_MOST_STAGED_BYTES = 64 << 10

_Box = NDArray[np.uint8]


class Direction(enum.IntEnum):
    """`cudaMemcpyKind`."""

    HOST_TO_HOST = 0
    HOST_TO_DEVICE = 1
    DEVICE_TO_HOST = 2
    DEVICE_TO_DEVICE = 3
    DEFAULT = 4
    """It follows from the addresses."""


_DIRECTIONS = frozenset(Direction)
_TO_DEVICE = Direction.HOST_TO_DEVICE, Direction.DEVICE_TO_DEVICE
_FROM_DEVICE = Direction.DEVICE_TO_HOST, Direction.DEVICE_TO_DEVICE


def stream_of(caller: Caller, handle: int) -> Stream | None:
    """The stream of an asynchronous call. In the other form, `handle` is no parameter at all."""
    return caller.stream(handle) if "Async" in caller.name else None


def _reach(caller: Caller, place: Pitched, extent: Extent) -> tuple[_Box | None, bool]:
    """A box's bytes, or None if only the program can reach them; and whether it is host memory."""
    require(place.address)
    allocation = caller.context.memory.find(place.address)
    if not allocation:
        require(not 0 <= place.address - address_space.BASE < address_space.SIZE)
        return None, True
    is_host = allocation.kind in (Kind.PINNED, Kind.HOST)
    return _whole_box(caller, allocation, place, extent), is_host


def _whole_box(caller: Caller, allocation: Allocation, place: Pitched, extent: Extent) -> _Box:
    if (box := caller.context.box(place, extent)) is not None:
        return box
    caller.context.journal.tell(
        f"CUDA refuses a {caller.public_name}: {place.span(extent):,} bytes at offset "
        f"{place.address - allocation.address:,} overrun the {allocation.size:,} bytes of "
        f"{allocation.name or allocation.origin}",
        topic=caller.site,
    )
    raise Failure(Status.INVALID_VALUE)


@dataclass(frozen=True, slots=True)
class Copy(Work):
    type = NodeType.MEMCPY
    to: Pitched
    source: Pitched
    extent: Extent
    direction: int = Direction.DEFAULT
    given: ctypes.Structure | None = None
    """The program's own description of a node."""

    def reach(self, caller: Caller) -> tuple[_Box | None, _Box | None, str]:
        """Check both sides. Returns their bytes, as `_reach` does, and the way that it goes."""
        direction = self.direction
        require(direction in _DIRECTIONS, Status.INVALID_MEMCPY_DIRECTION)
        target, to_host = _reach(caller, self.to, self.extent)
        data, from_host = _reach(caller, self.source, self.extent)
        require(target is not None or direction not in _TO_DEVICE)
        require(data is not None or direction not in _FROM_DEVICE)
        way = f"{'host' if from_host else 'device'}_to_{'host' if to_host else 'device'}"
        return target, data, way

    def submit(self, caller: Caller, stream: Stream, *after: Operation) -> Operation:
        """In a graph, pageable memory too is read and written only when the node's turn comes."""
        target, data, way = self.reach(caller)
        shape = self.to, self.source, self.extent

        def move() -> None:
            if target is not None and data is not None:
                np.copyto(target, data)
                return
            with caller.client.callback_thread() as channel:
                if channel:
                    channel.transfer(*shape)

        if target is None or data is None:
            caller.client.expect_callbacks(caller.channel)
        return caller.submit(stream, caller.context.copy(way, *shape, move), *after)


@dataclass(frozen=True, slots=True)
class Fill(Work):
    type = NodeType.MEMSET
    to: Pitched
    value: int
    extent: Extent
    element_bytes: int = 1

    def reach(self, caller: Caller) -> tuple[NDArray[np.unsignedinteger], Kind]:
        """Check it. Returns the elements, and the kind of their memory."""
        size = self.element_bytes
        require(
            not self.to.address % size and not (self.extent.height > 1 and self.to.pitch % size)
        )
        if not (allocation := caller.context.memory.find(self.to.address)):
            raise Failure(Status.INVALID_VALUE)
        box = _whole_box(caller, allocation, self.to, self.extent)
        return box.view(f"u{size}"), allocation.kind

    def submit(self, caller: Caller, stream: Stream, *after: Operation) -> Operation:
        elements, _ = self.reach(caller)
        fill = functools.partial(elements.fill, self.value % (1 << 8 * self.element_bytes))
        operation = caller.context.copy("fill", self.to, Pitched(0), self.extent, fill)
        return caller.submit(stream, operation, *after)


def move(
    caller: Caller,
    to: Pitched,
    source: Pitched,
    extent: Extent,
    direction: int,
    stream: Stream | None,
) -> None:
    require(direction in _DIRECTIONS, Status.INVALID_MEMCPY_DIRECTION)
    if not extent.size:
        return
    copy = Copy(to, source, extent, direction)
    target, data, way = copy.reach(caller)
    if stream and stream.capture:
        caller.enqueue(stream, copy)
        return
    waits = "host" in way if stream is None else way == "host_to_host"
    stream = stream or caller.stream()

    span = source.span(extent)
    if data is None and not waits and span <= _MOST_STAGED_BYTES:
        # As CUDA does with a little pageable memory: take it now, and let the program go on.
        staged = caller.channel.load(source.address, span)
        data = np.ndarray(extent[::-1], np.uint8, staged, 0, (source.slice_pitch, source.pitch, 1))
    if target is not None and data is not None:
        operation = caller.context.copy(way, to, source, extent, lambda: np.copyto(target, data))
        caller.submit(stream, operation)
        if waits:
            caller.synchronize(operation)
        return

    # The thread waits meanwhile, so its channel is free for any worker to use.
    transfer = functools.partial(caller.channel.transfer, to, source, extent)
    operation = caller.context.copy(way, to, source, extent, transfer)
    caller.synchronize(caller.submit(stream, operation))


def fill_box(
    caller: Caller,
    to: Pitched,
    value: int,
    extent: Extent,
    stream: Stream | None,
    element_bytes: int = 1,
) -> None:
    if not extent.size:
        return
    fill = Fill(to, value, extent, element_bytes)
    _, kind = fill.reach(caller)
    if stream:
        caller.enqueue(stream, fill)
        return
    operation = fill.submit(caller, caller.stream())
    if kind in (Kind.PINNED, Kind.HOST, Kind.MANAGED):
        caller.synchronize(operation)
