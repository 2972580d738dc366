"""Allocating, registering and freeing memory, and asking what a pointer is."""

import ctypes
import mmap
from ctypes import c_int, c_size_t

from warplens.engine.memory import BASE, SIZE, Allocation, Kind
from warplens.host.cuda.calls import Caller, Flags, Pointer, api
from warplens.host.cuda.runtime import Buffer
from warplens.host.cuda.status import Failure, Status, require

_PITCH_ALIGNMENT = 512
_MAPPED = 2
_NO_DEVICE = -2
_TYPES = {Kind.PINNED: 1, Kind.HOST: 1, Kind.MANAGED: 3}
_DEVICE_TYPE = 2
# Each takes two of the 65,530 mappings that Linux allows a process by default.
_MOST_EXPOSED = 8192


class CudaExtent(ctypes.Structure):
    """Also a `cudaPos`."""

    _fields_ = (("x", c_size_t), ("y", c_size_t), ("z", c_size_t))


class PitchedPointer(ctypes.Structure):
    _fields_ = (("address", c_size_t), ("pitch", c_size_t), ("x", c_size_t), ("y", c_size_t))


class _PointerAttributes(ctypes.Structure):
    _fields_ = (("type", c_int), ("device", c_int), ("on_device", c_size_t), ("on_host", c_size_t))


def allocate(caller: Caller, result: int, size: int, kind: Kind, flags: int = 0) -> Buffer | None:
    """Store the address of new memory at `result`: null if `size` is 0, or if there is no room."""
    caller.store_word(result, 0)
    if not size:
        return None
    runtime = caller.runtime
    allocation = caller.context.allocate(size, kind, caller.client.new_origin(caller.public_name))
    caller.context.memory.note_undefined(allocation)
    caller.note_origin(allocation)
    try:
        expose(caller, allocation)
    except MemoryError:
        caller.context.free(allocation)
        raise
    buffer = runtime.buffers[allocation.address] = Buffer(
        allocation.address, size, allocation, flags, next(reversed(caller.owners), None)
    )
    caller.store_word(result, allocation.address)
    return buffer


def expose(caller: Caller, allocation: Allocation) -> None:
    """Let the program reach an allocation, if it is of a kind that the host may use."""
    if allocation.kind not in (Kind.PINNED, Kind.MANAGED):
        return
    runtime = caller.runtime
    with runtime.lock:
        if runtime.exposed is None:
            return
        alone = len(runtime.exposed) < _MOST_EXPOSED
        span = (allocation.address, allocation.size) if alone else (BASE, SIZE)
        if not caller.channel.protect(*span, mmap.PROT_READ | mmap.PROT_WRITE):
            raise MemoryError
        if alone:
            runtime.exposed.add(allocation)
        else:
            runtime.exposed = None


def release(caller: Caller, buffer: Buffer) -> None:
    """Free a buffer that is no longer in the runtime's table, and that no work uses."""
    assert buffer.allocation
    if buffer.keeper:
        caller.context.memory.suspend(buffer.allocation)
        buffer.keeper.release()
        return
    if buffer.allocation.kind is not Kind.DEVICE:
        with caller.runtime.lock:
            if caller.runtime.exposed:
                caller.runtime.exposed.discard(buffer.allocation)
                caller.channel.protect(buffer.address, buffer.size, 0)
    if buffer.pool:
        buffer.pool.used -= buffer.size
    caller.runtime.hints.pop(buffer.allocation, None)
    caller.context.free(buffer.allocation)


def take(caller: Caller, address: int, *kinds: Kind) -> Buffer:
    """Remove a buffer from the runtime's table."""
    with caller.runtime.lock:
        buffer = caller.runtime.buffers.get(address)
        require(buffer and buffer.allocation and buffer.allocation.kind in kinds)
        return caller.runtime.buffers.pop(address)


def host_buffer(caller: Caller, address: int) -> Buffer | None:
    """The pinned or registered buffer that holds `address`."""
    if allocation := caller.context.memory.find(address):
        table = (
            caller.runtime.buffers if allocation.kind is Kind.PINNED else caller.runtime.registered
        )
        return table.get(allocation.address)
    registered = list(caller.runtime.registered.values())
    return next((each for each in registered if 0 <= address - each.address < each.size), None)


@api("cudaMalloc")
def malloc(caller: Caller, result: Pointer, size: int) -> None:
    allocate(caller, result, size, Kind.DEVICE)


@api("cudaMallocPitch")
def malloc_pitch(caller: Caller, result: Pointer, pitch: Pointer, width: int, height: int) -> None:
    padded = -(-width // _PITCH_ALIGNMENT) * _PITCH_ALIGNMENT if height else 0
    allocate(caller, result, padded * height, Kind.DEVICE)
    caller.store_word(pitch, padded)


@api("cudaMalloc3D")
def malloc_3d(caller: Caller, result: Pointer, extent_address: Pointer) -> None:
    extent = caller.load(extent_address, CudaExtent)
    caller.store(result, PitchedPointer(0, 0, extent.x, extent.y))
    malloc_pitch(
        caller, result, result + PitchedPointer.pitch.offset, extent.x, extent.y * extent.z
    )


@api("cudaHostAlloc")
def host_alloc(caller: Caller, result: Pointer, size: int, flags: Flags) -> None:
    require(flags < 8)
    allocate(caller, result, size, Kind.PINNED, flags)


@api("cudaMallocHost")
def malloc_host(caller: Caller, result: Pointer, size: int) -> None:
    allocate(caller, result, size, Kind.PINNED)


@api("cudaMallocManaged")
def malloc_managed(caller: Caller, result: Pointer, size: int, flags: Flags) -> None:
    require(flags in (1, 2))
    allocate(caller, result, size, Kind.MANAGED)


@api("cudaFree")
def free(caller: Caller, address: int) -> None:
    _free(caller, address, Kind.DEVICE, Kind.MANAGED)


@api("cudaFreeHost")
def free_host(caller: Caller, address: int) -> None:
    _free(caller, address, Kind.PINNED)


def _free(caller: Caller, address: int, *kinds: Kind) -> None:
    if address:
        require(address in caller.runtime.buffers)
        caller.synchronize()
        release(caller, take(caller, address, *kinds))


@api("cudaHostRegister")
def register(caller: Caller, address: Pointer, size: int, flags: Flags) -> None:
    require(size and flags < 16)
    runtime, mirror = caller.runtime, caller.client.mirror
    with runtime.lock:
        for other in runtime.registered.values():
            apart = address + size <= other.address or other.address + other.size <= address
            require(apart, Status.HOST_MEMORY_ALREADY_REGISTERED)
        require(not caller.context.memory.find(address) and mirror.permissions(address, size))
        allocation = None
        if mirror.can_attach(address, size):
            allocation = mirror.attach(caller.channel, address, size, caller.public_name)
        runtime.registered[address] = Buffer(address, size, allocation, flags, caller.owner)


@api("cudaHostUnregister")
def unregister(caller: Caller, address: Pointer) -> None:
    if address not in caller.runtime.registered:
        require(not host_buffer(caller, address))
        raise Failure(Status.HOST_MEMORY_NOT_REGISTERED)
    caller.synchronize()
    detach(caller, caller.runtime.registered.pop(address))


def detach(caller: Caller, buffer: Buffer) -> None:
    if buffer.allocation:
        caller.client.mirror.detach(caller.channel, buffer.allocation)


@api("cudaHostGetDevicePointer")
def get_device_pointer(caller: Caller, result: Pointer, address: Pointer, flags: Flags) -> None:
    buffer, allocation = host_buffer(caller, address), caller.context.memory.find(address)
    require(flags == 0 and buffer)
    if not allocation:
        raise caller.unsupported(
            "a device pointer to registered memory that is read-only, or shared with a file or "
            "another process,",
            "Copy it to the device instead.",
        )
    caller.store_word(result, address)


@api("cudaHostGetFlags")
def get_host_flags(caller: Caller, result: Pointer, address: Pointer) -> None:
    if not (buffer := host_buffer(caller, address)):
        raise Failure(Status.INVALID_VALUE)
    caller.store_int(result, buffer.flags | _MAPPED)


@api("cudaPointerGetAttributes")
def get_pointer_attributes(caller: Caller, result: Pointer, address: int) -> None:
    attributes = _PointerAttributes(0, _NO_DEVICE, 0, address)
    if allocation := caller.context.memory.find(address):
        kind = _TYPES.get(allocation.kind, _DEVICE_TYPE)
        attributes = _PointerAttributes(kind, 0, address, 0 if kind == _DEVICE_TYPE else address)
    elif host_buffer(caller, address):
        attributes = _PointerAttributes(_TYPES[Kind.HOST], 0, 0, address)
    caller.store(result, attributes)


@api("cudaMemGetInfo")
def get_info(caller: Caller, unused: int, total: int) -> None:
    context = caller.context
    for result, size in (unused, context.capacity - context.used_bytes), (total, context.capacity):
        if result:
            caller.store_word(result, size)


def symbol(caller: Caller, address: int) -> Allocation:
    """The variable that the program knows by a host address."""
    if allocation := caller.runtime.modules.variable(caller.channel, address):
        return allocation
    # The host's name for a managed variable stands for the variable itself.
    allocation = caller.context.memory.find(address)
    if allocation and allocation.address == address and address not in caller.runtime.buffers:
        return allocation
    raise Failure(Status.INVALID_SYMBOL)


@api("cudaGetSymbolAddress")
def get_symbol_address(caller: Caller, result: Pointer, address: int) -> None:
    allocation = symbol(caller, address)
    expose(caller, allocation)
    caller.store_word(result, allocation.address)


@api("cudaGetSymbolSize")
def get_symbol_size(caller: Caller, result: Pointer, address: int) -> None:
    caller.store_word(result, symbol(caller, address).size)
