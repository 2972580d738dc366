"""The driver's copies and fills. An asynchronous form has a stream as its last parameter."""

import ctypes
from ctypes import c_int, c_size_t

from warplens.engine.memory import Kind
from warplens.host.cuda import copies
from warplens.host.cuda.calls import Caller, Pointer, api
from warplens.host.cuda.status import require
from warplens.host.cuda.textures import arrays
from warplens.host.cuda.transfers import Copy, Direction, fill_box, move, stream_of
from warplens.host.shapes import Extent, Pitched

HOST, DEVICE, ARRAY, UNIFIED = range(1, 5)

# Any other pair of sides is told by its addresses.
_DIRECTIONS = {
    "HtoD": Direction.HOST_TO_DEVICE,
    "DtoH": Direction.DEVICE_TO_HOST,
    "DtoD": Direction.DEVICE_TO_DEVICE,
}
_PLACE = (("type", c_int), ("host", c_size_t), ("device", c_size_t), ("array", c_size_t))


class _Side2D(ctypes.Structure):
    _fields_ = (("x", c_size_t), ("y", c_size_t), *_PLACE, ("pitch", c_size_t))
    z = height = level = 0


class _Side3D(ctypes.Structure):
    _fields_ = (
        *((name, c_size_t) for name in ("x", "y", "z", "level")),
        *_PLACE,
        *((name, c_size_t) for name in ("context", "pitch", "height")),
    )


class Copy2D(ctypes.Structure):
    """`CUDA_MEMCPY2D`. Its `x` and `width` are in bytes."""

    _fields_ = (("source", _Side2D), ("to", _Side2D), ("width", c_size_t), ("height", c_size_t))
    depth = 1


class Copy3D(ctypes.Structure):
    """`CUDA_MEMCPY3D`, and `CUDA_MEMCPY3D_PEER`."""

    _fields_ = (
        ("source", _Side3D),
        ("to", _Side3D),
        *((name, c_size_t) for name in ("width", "height", "depth")),
    )


def place_of(caller: Caller, side: _Side2D | _Side3D, extent: Extent) -> Pitched:
    if side.type == ARRAY:
        require(not side.level)
        return arrays.box(arrays.find(caller, side.array), (side.x, side.y, side.z), extent)
    require(side.type in (HOST, DEVICE, UNIFIED))
    pitch, rows = side.pitch or extent.width, side.height or extent.height
    require(side.x + extent.width <= pitch or extent[1:] == (1, 1))
    require(extent.depth < 2 or side.y + extent.height <= rows)
    start = side.host if side.type == HOST else side.device
    return Pitched(start + side.x + (side.y + side.z * rows) * pitch, pitch, pitch * rows)


def described(caller: Caller, given: Copy2D | Copy3D) -> Copy:
    extent = Extent(given.width, given.height, given.depth)
    to, source = place_of(caller, given.to, extent), place_of(caller, given.source, extent)
    return Copy(to, source, extent, Direction.DEFAULT, given)


def description(caller: Caller, copy: Copy) -> Copy3D:
    if isinstance(copy.given, Copy3D):
        return copy.given
    given = Copy3D(**copy.extent._asdict())
    for side, place in (given.to, copy.to), (given.source, copy.source):
        side.pitch, side.height = place.layout(copy.extent)
        allocation = caller.context.memory.find(place.address)
        if allocation and allocation.kind not in (Kind.PINNED, Kind.HOST):
            side.type, side.device = DEVICE, place.address
        else:
            side.type, side.host = HOST, place.address
    return given


@api("cuMemcpy", "cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2", "cuMemcpyDtoD_v2")
@api("cuMemcpyAsync", "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2", "cuMemcpyDtoDAsync_v2")
def copy(caller: Caller, to: int, source: int, size: int, stream: int) -> None:
    direction = _DIRECTIONS.get(caller.name.removeprefix("cuMemcpy")[:4], Direction.DEFAULT)
    copies.copy(caller, to, source, size, direction, stream)


@api("cuMemcpyPeer", "cuMemcpyPeerAsync")
def copy_peer(
    caller: Caller, to: int, _: int, source: int, __: int, size: int, stream: int
) -> None:
    copies.copy(caller, to, source, size, Direction.DEVICE_TO_DEVICE, stream)


@api("cuMemcpy2D_v2", "cuMemcpy2DUnaligned_v2", "cuMemcpy2DAsync_v2")
@api("cuMemcpy3D_v2", "cuMemcpy3DAsync_v2", "cuMemcpy3DPeer", "cuMemcpy3DPeerAsync")
def copy_box(caller: Caller, address: Pointer, stream: int) -> None:
    given = caller.load(address, Copy2D) if "2D" in caller.name else caller.load(address, Copy3D)
    box = described(caller, given)
    move(caller, box.to, box.source, box.extent, Direction.DEFAULT, stream_of(caller, stream))


@api("cuMemsetD8_v2", "cuMemsetD16_v2", "cuMemsetD32_v2")
@api("cuMemsetD8Async", "cuMemsetD16Async", "cuMemsetD32Async")
def fill(caller: Caller, to: int, value: int, count: int, stream: int) -> None:
    fill_2d(caller, to, 0, value, count, 1, stream)


@api("cuMemsetD2D8_v2", "cuMemsetD2D16_v2", "cuMemsetD2D32_v2")
@api("cuMemsetD2D8Async", "cuMemsetD2D16Async", "cuMemsetD2D32Async")
def fill_2d(
    caller: Caller, to: int, pitch: int, value: int, count: int, height: int, stream: int
) -> None:
    size = 4 if "D32" in caller.name else 2 if "D16" in caller.name else 1
    require(to % size == 0 and (height < 2 or (count * size <= pitch and pitch % size == 0)))
    extent, stream_given = Extent(count * size, height), stream_of(caller, stream)
    fill_box(caller, Pitched(to, pitch), value, extent, stream_given, size)
