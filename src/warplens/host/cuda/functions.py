"""Kernels' attributes and occupancy."""

import bisect
import ctypes
from collections.abc import Callable
from ctypes import c_int, c_size_t

from warplens import architectures
from warplens.engine.memory import Kind
from warplens.host.cuda import memory
from warplens.host.cuda.calls import Caller, Flags, InFunction, Int, Pointer, api
from warplens.host.cuda.modules import Function
from warplens.host.cuda.status import require

_MOST_DYNAMIC_BYTES, _CARVEOUT = 8, 9
CLUSTER_ATTRIBUTES = range(10, 16)

# In the order of `CUfunction_attribute`. Each is read alone, as registers take a run of ptxas.
ATTRIBUTES: dict[str, Callable[[Function], int]] = {
    "most_threads": lambda function: function.most_threads,
    "shared_bytes": lambda function: function.kernel.shared_bytes,
    "constant_bytes": lambda function: sum(
        each.size for each in function.kernel.module.variables.values() if each.space == "const"
    ),
    "local_bytes": lambda function: function.kernel.local_bytes,
    "registers": lambda function: function.registers or 0,
    # CUB chooses its tuning by this, and must get what the PTX was compiled for.
    "ptx_version": lambda function: function.target,
    "binary_version": lambda function: function.architecture.number,
    "cache_mode": lambda _: 0,
    "most_dynamic_bytes": lambda function: function.most_dynamic_bytes,
    "carveout": lambda function: function.carveout,
}


class _Attributes(ctypes.Structure):
    """The start of `cudaFuncAttributes`; its size is the same in CUDA 12 and 13."""

    _fields_ = (
        ("shared_bytes", c_size_t),
        ("constant_bytes", c_size_t),
        ("local_bytes", c_size_t),
        ("most_threads", c_int),
        ("registers", c_int),
        ("ptx_version", c_int),
        ("binary_version", c_int),
        ("cache_mode", c_int),
        ("most_dynamic_bytes", c_int),
        ("carveout", c_int),
        ("rest", c_int * 22),
    )


@api("unregisterBinary", despite_fault=True)
def unregister_binary(caller: Caller, wrapper: int) -> None:
    """Comes when a library is unloaded, and as the program exits."""
    caller.client.deliver_output(caller.channel)
    caller.runtime.modules.forget(wrapper)
    caller.channel.doubt_launches()


@api("cudaFuncGetAttributes")
def get_attributes(caller: Caller, result: Pointer, function: InFunction) -> None:
    caller.store(result, _Attributes(**{name: read(function) for name, read in ATTRIBUTES.items()}))


@api("cudaFuncSetAttribute", "cudaKernelSetAttributeForDevice")
def set_attribute(caller: Caller, function: InFunction, attribute: Int, value: Int) -> None:
    if attribute in CLUSTER_ATTRIBUTES:
        raise caller.unsupported("a kernel's cluster attribute", "Launch it without clusters.")
    if attribute == _MOST_DYNAMIC_BYTES:
        room = caller.context.architecture.optin_shared_bytes - function.kernel.shared_bytes
        require(0 <= value <= room)
        if value < function.most_dynamic_bytes:
            caller.channel.doubt_launches()
        function.most_dynamic_bytes = value
    else:
        require(attribute == _CARVEOUT and -1 <= value <= 100)
        function.carveout = value


@api("cudaFuncSetCacheConfig", "cudaFuncSetSharedMemConfig")
def set_preference(caller: Caller, function: InFunction, preference: Flags) -> None:
    """CUDA is free to ignore these, and so are we."""
    require(preference <= 3)


@api("cudaFuncGetName")
def get_name(caller: Caller, result: Pointer, function: InFunction) -> None:
    name, texts = function.kernel.name, caller.runtime.texts
    if name not in texts:
        text = name.encode() + b"\0"
        allocation = caller.context.allocate(len(text), Kind.PINNED, caller.name)
        memory.expose(caller, allocation)
        caller.store(allocation.address, text)
        caller.channel.load(allocation.address, 1)  # it must be there before other threads are told
        texts[name] = allocation.address
    caller.store_word(result, texts[name])


@api("cudaFuncGetParamCount")
def get_parameter_count(caller: Caller, function: InFunction, result: Pointer) -> None:
    caller.store_word(result, len(function.kernel.parameters))


@api("cudaFuncGetParamInfo")
def get_parameter(
    caller: Caller, function: InFunction, index: int, offset: Pointer, size: int
) -> None:
    require(index < len(function.kernel.parameters))
    caller.store_word(offset, function.kernel.parameters[index][0])
    if size:
        caller.store_word(size, function.kernel.parameters[index][1])


@api(
    "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
    "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
)
def active_blocks(
    caller: Caller, result: Pointer, function: InFunction, threads: Int, dynamic_bytes: int
) -> None:
    require(threads > 0)
    caller.store_int(result, resident(caller, function, threads, dynamic_bytes))


@api("cudaOccupancyAvailableDynamicSMemPerBlock")
def available_shared_bytes(
    caller: Caller, result: Pointer, function: InFunction, blocks: Int, threads: Int
) -> None:
    require(blocks > 0 and threads > 0 and resident(caller, function, threads, 0) >= blocks)
    too_much = bisect.bisect_left(
        range(function.most_dynamic_bytes + 1),
        True,
        key=lambda size: resident(caller, function, threads, size) < blocks,
    )
    caller.store_word(result, too_much - 1)


def resident(caller: Caller, function: Function, threads: int, dynamic_bytes: int) -> int:
    if dynamic_bytes > function.most_dynamic_bytes:
        return 0
    shared_bytes = function.kernel.shared_bytes + dynamic_bytes
    architecture = caller.context.architecture
    return architectures.occupancy(architecture, threads, function.registers, shared_bytes).blocks
