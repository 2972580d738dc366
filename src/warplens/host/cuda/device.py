"""The one device: its properties, limits and settings, synchronising it and resetting it."""

from collections.abc import Mapping

from warplens.host.cuda import memory, properties
from warplens.host.cuda.calls import Caller, DeviceNumber, Flags, Int, Pointer, api
from warplens.host.cuda.modules import Library
from warplens.host.cuda.owners import Owner
from warplens.host.cuda.runtime import Buffer, Stream
from warplens.host.cuda.status import Failure, Status, require
from warplens.host.cuda.textures import objects

_DRIVER_VERSION = 13000
_BUS_ID = b"0000:00:00.0"
_MAP_HOST = 8

_STACK, _HEAP, _SYNC_DEPTH = 0, 2, 3
_LARGEST_STACK = 512 << 10
# The printf buffer, pending child launches, L2's fetch size and its persisting part: kept, unused.
_OTHER_LIMITS = {1: 8650752, 4: 2048, 5: 64, 6: 0}


@api("cudaGetDeviceProperties", "cudaGetDeviceProperties_v2", despite_fault=True)
def get_properties(caller: Caller, result: Pointer, device: DeviceNumber) -> None:
    context = caller.context
    cuda = 12 if caller.name.endswith("_v2") else 13
    caller.store(result, properties.structure(context.architecture, context.capacity, cuda))


@api("cudaDeviceGetAttribute", despite_fault=True)
def get_attribute(caller: Caller, result: Pointer, attribute: Int, device: DeviceNumber) -> None:
    attributes = properties.attributes(caller.context.architecture)
    require(attribute in attributes)
    caller.store_int(result, attributes[attribute])


@api("cudaDriverGetVersion", despite_fault=True)
def get_driver_version(caller: Caller, result: Pointer) -> None:
    caller.store_int(result, _DRIVER_VERSION)


@api("cudaSetDevice", "cudaInitDevice", despite_fault=True)
def set_device(caller: Caller, device: DeviceNumber) -> None:
    if caller.name == "cudaSetDevice":
        caller.owners[-1:] = [caller.runtime.primary]


@api("cudaChooseDevice", "cudaDeviceGetByPCIBusId")
def choose_device(caller: Caller, result: Pointer, wanted: Pointer) -> None:
    caller.store_int(result, 0)


@api("cudaSetValidDevices")
def set_valid_devices(caller: Caller, devices: int, count: Int) -> None:
    require(count == 0 or (count == 1 and devices))
    require(not count or caller.channel.load(devices, 4) == bytes(4), Status.INVALID_DEVICE)


@api("cudaDeviceGetPCIBusId")
def get_bus_id(caller: Caller, result: Pointer, size: Int, device: DeviceNumber) -> None:
    require(size > 0)
    caller.store(result, _BUS_ID[: size - 1] + b"\0")


@api("cudaDeviceCanAccessPeer")
def can_access_peer(caller: Caller, result: Pointer, _: DeviceNumber, __: DeviceNumber) -> None:
    caller.store_int(result, 0)


@api("cudaDeviceEnablePeerAccess")
def enable_peer_access(caller: Caller, peer: DeviceNumber) -> None:
    raise Failure(Status.PEER_ACCESS_UNSUPPORTED)


@api("cudaDeviceDisablePeerAccess", "cudaDeviceGetP2PAttribute")
def no_peers(caller: Caller) -> None:
    raise Failure(Status.INVALID_DEVICE)


@api("cudaProfilerStart", "cudaProfilerStop", "cudaCtxResetPersistingL2Cache")
def without_effect(caller: Caller) -> None:
    """As under Nsight by default, the whole run is recorded; and no cache line persists."""


def checked_flags(flags: int) -> int:
    require(flags <= 0xFF and flags & 7 in (0, 1, 2, 4))
    return flags


@api("cudaSetDeviceFlags")
def set_flags(caller: Caller, flags: Flags) -> None:
    caller.runtime.primary.flags = checked_flags(flags)


@api("cudaGetDeviceFlags")
def get_flags(caller: Caller, result: Pointer) -> None:
    caller.store_int(result, caller.owner.flags | _MAP_HOST)


@api("cudaDeviceSetCacheConfig", "cudaThreadSetCacheConfig")
def set_cache_preference(caller: Caller, preference: Flags) -> None:
    require(preference <= 3)
    caller.runtime.settings["cache"] = preference


@api("cudaDeviceGetCacheConfig", "cudaThreadGetCacheConfig")
def get_cache_preference(caller: Caller, result: Pointer) -> None:
    caller.store_int(result, caller.runtime.settings.get("cache", 0))


@api("cudaDeviceSetSharedMemConfig")
def set_bank_size(caller: Caller, size: Flags) -> None:
    require(size <= 2)


@api("cudaDeviceGetSharedMemConfig")
def get_bank_size(caller: Caller, result: Pointer) -> None:
    caller.store_int(result, 1)  # four bytes, whatever was asked for


def _require_limit(limit: int) -> None:
    require(limit != _SYNC_DEPTH, Status.UNSUPPORTED_LIMIT)
    require(limit in (_STACK, _HEAP, *_OTHER_LIMITS))


@api("cudaDeviceGetLimit", "cudaThreadGetLimit")
def get_limit(caller: Caller, result: Pointer, limit: Int) -> None:
    backend = caller.context.backend
    limits = {_STACK: backend.stack_bytes, _HEAP: backend.heap_bytes, **_OTHER_LIMITS}
    _require_limit(limit)
    caller.store_word(result, caller.runtime.settings.get(limit, limits[limit]))


@api("cudaDeviceSetLimit", "cudaThreadSetLimit")
def set_limit(caller: Caller, limit: Int, value: int) -> None:
    caller.synchronize()
    if limit == _STACK:
        require(value <= _LARGEST_STACK)
        caller.context.backend.stack_bytes = -(-value // 16) * 16
    elif limit == _HEAP:
        require(value <= caller.context.capacity, Status.MEMORY_ALLOCATION)
        caller.context.backend.heap_bytes = value
    else:
        _require_limit(limit)
        caller.runtime.settings[limit] = value


@api("cudaDeviceSynchronize", "cudaThreadSynchronize")
def synchronize(caller: Caller) -> None:
    caller.synchronize()


@api("cudaDeviceReset", despite_fault=True)
def reset(caller: Caller) -> None:
    primary = caller.runtime.primary
    primary.flags, primary.is_used_by_runtime = 0, False
    clear(caller, primary)


def clear(caller: Caller, owner: Owner) -> None:
    """Free all that a context owns, and forget any fault."""
    runtime = caller.runtime
    caller.wait()
    caller.client.deliver_output(caller.channel)

    def owned(table: Mapping[int, Buffer | Stream | Library]) -> list[int]:
        return [key for key, each in table.items() if each.owner is owner]

    with runtime.lock:
        for address in owned(runtime.buffers):
            if not runtime.buffers[address].pool:
                memory.release(caller, runtime.buffers.pop(address))
        for address in owned(runtime.registered):
            memory.detach(caller, runtime.registered.pop(address))
        objects.release_all(caller, owner)
        for capture in runtime.captures.copy():
            if (capture.origin.owner or runtime.primary) is owner:
                capture.abandon(caller)
        for handle in owned(runtime.streams):
            del runtime.streams[handle]
        for handle in owned(runtime.modules.libraries):
            runtime.modules.unload(handle)
        if owner is runtime.primary:
            runtime.modules.reset()
        if not any(other.is_alive for other in runtime.owners.values() if other is not owner):
            runtime.events.clear()
            while runtime.graphs.executables:  # their kernels' modules are gone
                runtime.graphs.executables.popitem()[1].let_go()
            runtime.settings.clear()
            for block in caller.context.heap_blocks():
                block.site = None  # the heap goes with the context
        caller.context.fault = None
    caller.channel.doubt_launches()
