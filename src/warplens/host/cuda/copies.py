"""The runtime's copies and fills. An asynchronous form has a stream as its last parameter."""

import ctypes
from ctypes import c_int, c_size_t

from warplens.host.cuda.calls import Caller, DeviceNumber, Int, Pointer, api
from warplens.host.cuda.memory import CudaExtent, PitchedPointer, symbol
from warplens.host.cuda.status import Failure, Status, require
from warplens.host.cuda.textures import arrays
from warplens.host.cuda.textures.model import Array
from warplens.host.cuda.transfers import Copy, Direction, fill_box, move, stream_of
from warplens.host.shapes import Extent, Pitched


class Parameters3D(ctypes.Structure):
    """`cudaMemcpy3DParms`."""

    _fields_ = (
        ("source_array", c_size_t),
        ("source_position", CudaExtent),
        ("source", PitchedPointer),
        ("to_array", c_size_t),
        ("to_position", CudaExtent),
        ("to", PitchedPointer),
        ("extent", CudaExtent),
        ("direction", c_int),
    )


@api("cudaMemcpy", "cudaMemcpyAsync")
def copy(caller: Caller, to: int, source: int, size: int, direction: Int, stream: int) -> None:
    move(caller, Pitched(to), Pitched(source), Extent(size), direction, stream_of(caller, stream))


@api("cudaMemcpyPeer", "cudaMemcpyPeerAsync")
def copy_peer(
    caller: Caller, to: int, _: DeviceNumber, source: int, __: DeviceNumber, size: int, stream: int
) -> None:
    copy(caller, to, source, size, Direction.DEVICE_TO_DEVICE, stream)


@api("cudaMemcpy2D", "cudaMemcpy2DAsync")
def copy_2d(
    caller: Caller,
    to: int,
    to_pitch: int,
    source: int,
    source_pitch: int,
    width: int,
    height: int,
    direction: Int,
    stream: int,
) -> None:
    if height and width > min(to_pitch, source_pitch):
        raise Failure(Status.INVALID_PITCH_VALUE if height > 1 else Status.INVALID_VALUE)
    places = Pitched(to, to_pitch), Pitched(source, source_pitch)
    move(caller, *places, Extent(width, height), direction, stream_of(caller, stream))


@api("cudaMemcpy3D", "cudaMemcpy3DAsync")
def copy_3d(caller: Caller, address: Pointer, stream: int) -> None:
    box = described(caller, caller.load(address, Parameters3D))
    move(caller, box.to, box.source, box.extent, box.direction, stream_of(caller, stream))


def described(caller: Caller, given: Parameters3D) -> Copy:
    """With an array, the width counts its elements, and the direction follows from the sides."""
    handles = given.to_array, given.source_array
    to_array, source_array = (arrays.find(caller, each) if each else None for each in handles)
    element = arrays.element_bytes(to_array, source_array)
    extent = Extent(given.extent.x * element, given.extent.y, given.extent.z)

    def place(array: Array | None, pointer: PitchedPointer, at: CudaExtent) -> Pitched:
        if not array:
            return _box(pointer, at, extent)
        require(not pointer.address)
        return arrays.box(array, (at.x * element, at.y, at.z), extent)

    to = place(to_array, given.to, given.to_position)
    source = place(source_array, given.source, given.source_position)
    is_corrected = (
        any(handles) and Direction.HOST_TO_HOST <= given.direction < Direction.DEVICE_TO_DEVICE
    )
    return Copy(to, source, extent, Direction.DEFAULT if is_corrected else given.direction, given)


def description(caller: Caller, copy: Copy) -> Parameters3D:
    if isinstance(copy.given, Parameters3D):
        return copy.given
    given = Parameters3D(extent=copy.extent, direction=copy.direction)
    for side, place in (given.to, copy.to), (given.source, copy.source):
        side.address, side.x = place.address, copy.extent.width
        side.pitch, side.y = place.layout(copy.extent)
    return given


def _box(pointer: PitchedPointer, at: CudaExtent, extent: Extent) -> Pitched:
    if extent.size:
        require(extent.width <= pointer.pitch or extent[1:] == (1, 1), Status.INVALID_PITCH_VALUE)
        require(extent.depth == 1 or at.y + extent.height <= pointer.y, Status.INVALID_PITCH_VALUE)
    slice_pitch = pointer.pitch * pointer.y
    offset = at.x + at.y * pointer.pitch + at.z * slice_pitch
    return Pitched(pointer.address + offset, pointer.pitch, slice_pitch)


@api("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync")
def copy_to_symbol(
    caller: Caller, to: int, source: int, size: int, offset: int, direction: Int, stream: int
) -> None:
    if size:
        to = within_symbol(caller, to, offset, size)
        require(
            direction not in (Direction.HOST_TO_HOST, Direction.DEVICE_TO_HOST),
            Status.INVALID_MEMCPY_DIRECTION,
        )
        copy(caller, to, source, size, direction, stream)


@api("cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync")
def copy_from_symbol(
    caller: Caller, to: int, source: int, size: int, offset: int, direction: Int, stream: int
) -> None:
    if size:
        source = within_symbol(caller, source, offset, size)
        require(
            direction not in (Direction.HOST_TO_HOST, Direction.HOST_TO_DEVICE),
            Status.INVALID_MEMCPY_DIRECTION,
        )
        copy(caller, to, source, size, direction, stream)


def within_symbol(caller: Caller, address: int, offset: int, size: int) -> int:
    variable = symbol(caller, address)
    require(offset + size <= variable.size)
    return variable.address + offset


@api("cudaMemset", "cudaMemsetAsync")
def fill(caller: Caller, to: int, value: Int, size: int, stream: int) -> None:
    fill_box(caller, Pitched(to), value, Extent(size), stream_of(caller, stream))


@api("cudaMemset2D", "cudaMemset2DAsync")
def fill_2d(
    caller: Caller, to: int, pitch: int, value: Int, width: int, height: int, stream: int
) -> None:
    require(height < 2 or width <= pitch)
    fill_box(caller, Pitched(to, pitch), value, Extent(width, height), stream_of(caller, stream))


@api("cudaMemset3D", "cudaMemset3DAsync")
def fill_3d(caller: Caller, pointer: Pointer, value: Int, size: Pointer, stream: int) -> None:
    given = caller.load(size, CudaExtent)
    extent = Extent(given.x, given.y, given.z)
    to = _box(caller.load(pointer, PitchedPointer), CudaExtent(), extent)
    fill_box(caller, to, value, extent, stream_of(caller, stream))
