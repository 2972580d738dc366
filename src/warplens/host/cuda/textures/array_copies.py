"""The copies that are only for arrays. Offsets within a row, and widths, are in bytes."""

from warplens.host.cuda.calls import Caller, Int, api
from warplens.host.cuda.status import Status, require
from warplens.host.cuda.textures import arrays
from warplens.host.cuda.transfers import Direction, move, stream_of
from warplens.host.shapes import Extent, Pitched

_FROM_HOST, _TO_HOST = Direction.HOST_TO_DEVICE, Direction.DEVICE_TO_HOST
_ON_DEVICE = Direction.DEVICE_TO_DEVICE


def _rectangle(caller: Caller, handle: int, x: int, y: int, extent: Extent) -> Pitched:
    return arrays.box(arrays.find(caller, handle), (x, y, 0), extent)


def _run(caller: Caller, handle: int, x: int, y: int, size: int) -> Pitched:
    """Bytes that go on from each row into the next."""
    address, _, height, _, pitch = arrays.find(caller, handle).image.levels[0]
    require(not size or (x < pitch and x + y * pitch + size <= height * pitch))
    return Pitched(address + x + y * pitch)


def _linear(address: int, pitch: int, extent: Extent) -> Pitched:
    require(not extent.size or extent.width <= pitch, Status.INVALID_PITCH_VALUE)
    return Pitched(address, pitch)


def _way(direction: int, with_host: int | None = None) -> int:
    """No array is on the host."""
    require(
        direction in (with_host, _ON_DEVICE, Direction.DEFAULT), Status.INVALID_MEMCPY_DIRECTION
    )
    return direction


@api("cudaMemcpy2DToArray", "cudaMemcpy2DToArrayAsync")
def to_array_2d(
    caller: Caller,
    array: int,
    x: int,
    y: int,
    source: int,
    pitch: int,
    width: int,
    height: int,
    direction: Int,
    stream: int,
) -> None:
    extent = Extent(width, height)
    places = _rectangle(caller, array, x, y, extent), _linear(source, pitch, extent)
    move(caller, *places, extent, _way(direction, _FROM_HOST), stream_of(caller, stream))


@api("cudaMemcpy2DFromArray", "cudaMemcpy2DFromArrayAsync")
def from_array_2d(
    caller: Caller,
    to: int,
    pitch: int,
    array: int,
    x: int,
    y: int,
    width: int,
    height: int,
    direction: Int,
    stream: int,
) -> None:
    extent = Extent(width, height)
    places = _linear(to, pitch, extent), _rectangle(caller, array, x, y, extent)
    move(caller, *places, extent, _way(direction, _TO_HOST), stream_of(caller, stream))


@api("cudaMemcpy2DArrayToArray")
def between_arrays_2d(
    caller: Caller,
    to: int,
    to_x: int,
    to_y: int,
    source: int,
    x: int,
    y: int,
    width: int,
    height: int,
    direction: Int,
) -> None:
    extent = Extent(width, height)
    places = _rectangle(caller, to, to_x, to_y, extent), _rectangle(caller, source, x, y, extent)
    move(caller, *places, extent, _way(direction), None)


@api("cudaMemcpyToArray", "cudaMemcpyToArrayAsync")
def to_array(
    caller: Caller, array: int, x: int, y: int, source: int, size: int, direction: Int, stream: int
) -> None:
    places = _run(caller, array, x, y, size), Pitched(source)
    move(caller, *places, Extent(size), _way(direction, _FROM_HOST), stream_of(caller, stream))


@api("cudaMemcpyFromArray", "cudaMemcpyFromArrayAsync")
def from_array(
    caller: Caller, to: int, array: int, x: int, y: int, size: int, direction: Int, stream: int
) -> None:
    places = Pitched(to), _run(caller, array, x, y, size)
    move(caller, *places, Extent(size), _way(direction, _TO_HOST), stream_of(caller, stream))


@api("cudaMemcpyArrayToArray")
def between_arrays(
    caller: Caller,
    to: int,
    to_x: int,
    to_y: int,
    source: int,
    x: int,
    y: int,
    size: int,
    direction: Int,
) -> None:
    places = _run(caller, to, to_x, to_y, size), _run(caller, source, x, y, size)
    move(caller, *places, Extent(size), _way(direction), None)


@api("cuMemcpyHtoA_v2", "cuMemcpyHtoAAsync_v2", "cuMemcpyDtoA_v2")
def to_row(caller: Caller, array: int, x: int, source: int, size: int, stream: int) -> None:
    direction = _FROM_HOST if "HtoA" in caller.name else _ON_DEVICE
    to_array_2d(caller, array, x, 0, source, size, size, 1, direction, stream)


@api("cuMemcpyAtoH_v2", "cuMemcpyAtoHAsync_v2", "cuMemcpyAtoD_v2")
def from_row(caller: Caller, to: int, array: int, x: int, size: int, stream: int) -> None:
    direction = _TO_HOST if "AtoH" in caller.name else _ON_DEVICE
    from_array_2d(caller, to, size, array, x, 0, size, 1, direction, stream)


@api("cuMemcpyAtoA_v2")
def between_rows(caller: Caller, to: int, to_x: int, source: int, x: int, size: int) -> None:
    require(size % arrays.element_bytes(arrays.find(caller, to), arrays.find(caller, source)) == 0)
    between_arrays_2d(caller, to, to_x, 0, source, x, 0, size, 1, _ON_DEVICE)
