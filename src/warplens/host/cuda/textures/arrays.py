"""Creating, freeing and describing arrays, mipmapped or not."""

import ctypes
import dataclasses
import itertools
from ctypes import c_size_t, c_uint

from warplens.engine.layout import align
from warplens.engine.memory import Kind
from warplens.engine.textures import Format, Image, Level
from warplens.host.cuda.calls import Caller, DeviceNumber, Flags, Int, Pointer, api
from warplens.host.cuda.memory import CudaExtent
from warplens.host.cuda.status import Failure, Status, require
from warplens.host.cuda.textures import limits
from warplens.host.cuda.textures.formats import DriverFormat, RuntimeFormat
from warplens.host.cuda.textures.model import Array
from warplens.host.shapes import Extent, Pitched

_FACES = 6
_LAYERED, _SURFACE, _CUBE, _GATHER, _DEPTH, _COLOUR, _SPARSE, _DEFERRED, _VIDEO = (
    1 << bit for bit in range(9)
)
_LACKING = {_DEPTH: "depth", _SPARSE: "sparse", _DEFERRED: "deferred", _VIDEO: "video"}

_Shape = tuple[int, int, int]


class _Descriptor2D(ctypes.Structure):
    _fields_ = (("width", c_size_t), ("height", c_size_t), ("format", DriverFormat))


class _Descriptor3D(ctypes.Structure):
    _fields_ = (("shape", c_size_t * 3), ("format", DriverFormat), ("flags", c_uint))


def find(
    caller: Caller, handle: int, otherwise: Status = Status.INVALID_VALUE, mipmapped: bool = False
) -> Array:
    array = caller.runtime.arrays.get(handle)
    if not array or array.image.is_mipmapped != mipmapped:
        raise Failure(otherwise)
    return array


def box(array: Array, at: tuple[int, int, int], extent: Extent) -> Pitched:
    """The place of a box within an array. Its x and its width are in bytes."""
    address, _, height, slices, pitch = array.image.levels[0]
    ends = zip(at, extent, (pitch, height, slices), strict=True)
    require(not extent.size or all(start + length <= end for start, length, end in ends))
    x, y, z = at
    return Pitched(address + x + (y + z * height) * pitch, pitch, pitch * height)


def element_bytes(*arrays: Array | None) -> int:
    """That of the arrays in a copy, which must agree; 1 if there are none."""
    sizes = {array.image.format.size for array in arrays if array}
    require(len(sizes) < 2)
    return min(sizes, default=1)


def _fits(shape: _Shape, flags: int, is_mipmapped: bool) -> bool:
    width, height, depth = shape

    def within(limit: tuple[int, ...], *sizes: int) -> bool:
        return all(0 < size <= most for size, most in zip(sizes, limit, strict=True))

    if flags & _GATHER:
        is_plain = not depth and not flags & (_LAYERED | _CUBE)
        return is_plain and within(limits.GATHER_2D, width, height)
    if flags & _CUBE:
        cubes, rest = divmod(depth, _FACES)
        is_whole = width == height and not rest and (cubes == 1 or bool(flags & _LAYERED))
        return is_whole and within(limits.LAYERED_CUBE, width, cubes)
    if flags & _LAYERED:
        return within(limits.LAYERED_2D, width, height or 1, depth)
    if depth:
        is_deep = not flags & _SURFACE and within(limits.DEEP_3D, *shape)
        return is_deep or within(limits.PLAIN_3D, *shape)
    if height:
        return within(limits.MIPMAPPED_2D if is_mipmapped else limits.PLAIN_2D, width, height)
    return within(
        limits.MIPMAPPED_1D if is_mipmapped or flags & _SURFACE else limits.PLAIN_1D, width
    )


def _level_shapes(shape: _Shape, flags: int, wanted: int) -> list[_Shape]:
    """Layers and faces stay as many at every level."""
    width, height, depth = shape
    shrinks = not flags & (_LAYERED | _CUBE)
    count = min(max(wanted, 1), max(width, height, depth * shrinks).bit_length())

    def halved(size: int, times: int) -> int:
        return size and max(size >> times, 1)

    return [(halved(width, n), halved(height, n), halved(depth, n * shrinks)) for n in range(count)]


def _create(
    caller: Caller, result: int, format_: Format, shape: _Shape, flags: int, levels: int | None
) -> None:
    """With a number of `levels`, the array is mipmapped."""
    owner, runtime, is_mipmapped = caller.owner, caller.runtime, levels is not None
    if lacking := [name for flag, name in _LACKING.items() if flags & flag]:
        what = f"a {lacking[0]} array (in {caller.public_name})"
        raise caller.unsupported(what, "Create it without that flag.")
    require(flags < _SPARSE and _fits(shape, flags, is_mipmapped))

    shapes = _level_shapes(shape, flags, levels or 1)
    boxes = [(width, height or 1, depth or 1) for width, height, depth in shapes]
    sizes = [align(format_.size * Extent(*each).size, limits.TEXTURE_ALIGNMENT) for each in boxes]
    allocation = caller.context.allocate(
        sum(sizes), Kind.DEVICE, caller.client.new_origin(caller.public_name)
    )
    caller.note_origin(allocation)
    starts = itertools.accumulate(sizes, initial=allocation.address)
    placed = tuple(
        Level(start, *each, each[0] * format_.size)
        for start, each in zip(starts, boxes, strict=False)
    )
    layers = shape[2] // (_FACES if flags & _CUBE else 1) if flags & _LAYERED else 0
    image = Image(format_, placed, layers, bool(flags & _CUBE), is_mipmapped)

    def enter(array: Array) -> int:
        runtime.arrays[handle := runtime.new_handle()] = array
        return handle

    whole = Array(image, shape, flags, owner, allocation)
    if is_mipmapped:
        for level, level_shape in zip(placed, shapes, strict=True):
            part = dataclasses.replace(image, levels=(level,), is_mipmapped=False)
            whole.levels.append(enter(Array(part, level_shape, flags, owner, None)))
    caller.store_word(result, enter(whole))


def release(caller: Caller, handle: int) -> None:
    """Free an array that no work uses. A level goes only with its mipmapped array."""
    arrays = caller.runtime.arrays
    with caller.runtime.lock:
        if (array := arrays.get(handle)) and array.allocation:
            for each in handle, *array.levels:
                del arrays[each]
            caller.context.free(array.allocation)


def _runtime_format(caller: Caller, address: int) -> Format:
    return caller.load(address, RuntimeFormat).meaning(caller)


def _runtime_shape(caller: Caller, address: int) -> _Shape:
    extent = caller.load(address, CudaExtent)
    return extent.x, extent.y, extent.z


@api("cudaMallocArray")
def malloc(
    caller: Caller, result: Pointer, format_: Pointer, width: int, height: int, flags: Flags
) -> None:
    _create(caller, result, _runtime_format(caller, format_), (width, height, 0), flags, None)


@api("cudaMalloc3DArray")
def malloc_3d(caller: Caller, result: Pointer, format_: Pointer, extent: int, flags: Flags) -> None:
    shape = _runtime_shape(caller, extent)
    _create(caller, result, _runtime_format(caller, format_), shape, flags, None)


@api("cudaMallocMipmappedArray")
def malloc_mipmapped(
    caller: Caller, result: Pointer, format_: Pointer, extent: int, levels: Flags, flags: Flags
) -> None:
    shape = _runtime_shape(caller, extent)
    _create(caller, result, _runtime_format(caller, format_), shape, flags, levels)


@api("cuArrayCreate_v2")
def create(caller: Caller, result: Pointer, address: Pointer) -> None:
    given = caller.load(address, _Descriptor2D)
    _create(caller, result, given.format.meaning(caller), (given.width, given.height, 0), 0, None)


@api("cuArray3DCreate_v2", "cuMipmappedArrayCreate")
def create_3d(caller: Caller, result: Pointer, address: Pointer, levels: Flags) -> None:
    given = caller.load(address, _Descriptor3D)
    wanted = levels if "Mipmapped" in caller.name else None
    _create(caller, result, given.format.meaning(caller), tuple(given.shape), given.flags, wanted)


@api("cudaFreeArray", "cudaFreeMipmappedArray", "cuArrayDestroy", "cuMipmappedArrayDestroy")
def free(caller: Caller, handle: int) -> None:
    if handle or caller.is_driver:
        unknown = Status.INVALID_RESOURCE_HANDLE if caller.is_driver else Status.INVALID_VALUE
        require(find(caller, handle, unknown, "Mipmapped" in caller.name).allocation)
        caller.synchronize()
        release(caller, handle)


@api("cudaGetMipmappedArrayLevel", "cuMipmappedArrayGetLevel")
def get_level(caller: Caller, result: Pointer, handle: int, level: Flags) -> None:
    levels = find(caller, handle, Status.INVALID_RESOURCE_HANDLE, mipmapped=True).levels
    require(level < len(levels))
    caller.store_word(result, levels[level])


@api("cudaArrayGetInfo")
def get_info(caller: Caller, format_: int, extent: int, flags: int, handle: int) -> None:
    array = find(caller, handle)
    if format_:
        caller.store(format_, RuntimeFormat.of(array.image.format))
    if extent:
        caller.store(extent, CudaExtent(*array.shape))
    if flags:
        caller.store_int(flags, array.flags)


@api("cudaGetChannelDesc")
def get_format(caller: Caller, result: Pointer, handle: int) -> None:
    get_info(caller, result, 0, 0, handle)


@api("cuArrayGetDescriptor_v2", "cuArray3DGetDescriptor_v2")
def get_descriptor(caller: Caller, result: Pointer, handle: int) -> None:
    array = find(caller, handle, Status.INVALID_RESOURCE_HANDLE)
    format_ = DriverFormat.of(array.image.format)
    if "3D" in caller.name:
        caller.store(result, _Descriptor3D(array.shape, format_, array.flags))
    else:
        caller.store(result, _Descriptor2D(*array.shape[:2], format_))


@api("cudaDeviceGetTexture1DLinearMaxWidth")
def get_widest_linear(caller: Caller, result: Pointer, format_: Pointer, _: DeviceNumber) -> None:
    _runtime_format(caller, format_)
    caller.store_word(result, *limits.LINEAR)


@api("cuDeviceGetTexture1DLinearMaxWidth")
def get_widest_linear_for_driver(
    caller: Caller, result: Pointer, code: Int, channels: Flags, _: DeviceNumber
) -> None:
    DriverFormat(code, channels).meaning(caller)
    caller.store_word(result, *limits.LINEAR)
