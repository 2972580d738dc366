"""The device's figures, as `cudaDeviceProp` and as numbered attributes."""

import ctypes
import functools
from collections.abc import Iterator
from ctypes import c_int, c_size_t
from typing import NamedTuple

from warplens import architectures
from warplens.architectures import LARGEST_BLOCK, LARGEST_GRID, Architecture
from warplens.host.cuda.textures import limits

_BYTES_IN_CUDA = {12: 1032, 13: 1008}
_CAN_GATHER = 44  # an attribute with no field
_LAST_ATTRIBUTE = 147
_HOST_POOLS = 142, 144  # attributes that have no field


class _Field(NamedTuple):
    name: str
    values: dict[int, int]
    """Each element by its attribute's number, which is negative where there is none."""
    kind: type[c_int] | type[c_size_t] = c_int
    dropped: bool = False
    """Whether CUDA 13 has the attribute but no longer the field."""


def _absent(name: str, *attributes: int, dropped: bool = False) -> _Field:
    return _Field(name, dict.fromkeys(attributes, 0), dropped=dropped)


def _texture_fields() -> Iterator[_Field]:
    for name, first, sizes in (
        ("maxTexture1D", 21, limits.PLAIN_1D),
        ("maxTexture1DMipmap", 77, limits.MIPMAPPED_1D),
        ("maxTexture1DLinear", 69, limits.LINEAR),
        ("maxTexture2D", 22, limits.PLAIN_2D),
        ("maxTexture2DMipmap", 73, limits.MIPMAPPED_2D),
        ("maxTexture2DLinear", 70, limits.PITCHED),
        ("maxTexture2DGather", 45, limits.GATHER_2D),
        ("maxTexture3D", 24, limits.PLAIN_3D),
        ("maxTexture3DAlt", 47, limits.DEEP_3D),
        ("maxTextureCubemap", 52, limits.CUBE),
        ("maxTexture1DLayered", 42, limits.LAYERED_1D),
        ("maxTexture2DLayered", 27, limits.LAYERED_2D),
        ("maxTextureCubemapLayered", 53, limits.LAYERED_CUBE),
        ("maxSurface1D", 55, limits.SURFACE_1D),
        ("maxSurface2D and 3D", 56, limits.PLAIN_2D + limits.PLAIN_3D),
        ("maxSurface1DLayered and 2DLayered", 61, limits.LAYERED_1D + limits.LAYERED_2D),
        ("maxSurfaceCubemap and CubemapLayered", 66, limits.CUBE + limits.LAYERED_CUBE),
    ):
        yield _Field(name, dict(enumerate(sizes, first)), dropped=name == "maxTexture1DLinear")


def _fields(gpu: Architecture, memory_bytes: int) -> Iterator[_Field]:
    """In the structure's order, from `totalGlobalMem` on. What warplens lacks is reported as 0."""
    yield _Field("totalGlobalMem", {-1: memory_bytes}, c_size_t)
    yield _Field("sharedMemPerBlock", {8: architectures.SHARED_PER_BLOCK}, c_size_t)
    yield _Field("regsPerBlock", {12: architectures.REGISTERS})
    yield _Field("warpSize", {10: architectures.WARP_SIZE})
    yield _Field("memPitch", {11: 2**31 - 1}, c_size_t)
    yield _Field("maxThreadsPerBlock", {1: architectures.THREADS_PER_BLOCK})
    yield _Field("maxThreadsDim", dict(enumerate(LARGEST_BLOCK, 2)))
    yield _Field("maxGridSize", dict(enumerate(LARGEST_GRID, 5)))
    yield _Field("clockRate", {13: gpu.clock_mhz * 1000}, dropped=True)
    yield _Field("totalConstMem", {9: 65536}, c_size_t)
    yield _Field("major", {75: gpu.major})
    yield _Field("minor", {76: gpu.minor})
    yield _Field("textureAlignment", {14: limits.TEXTURE_ALIGNMENT}, c_size_t)
    yield _Field("texturePitchAlignment", {51: limits.PITCH_ALIGNMENT}, c_size_t)
    yield _Field("deviceOverlap", {15: 1}, dropped=True)
    yield _Field("multiProcessorCount", {16: gpu.multiprocessors})
    yield _absent("kernelExecTimeoutEnabled", 17, dropped=True)
    yield _absent("integrated", 18)
    yield _Field("canMapHostMemory", {19: 1})
    yield _absent("computeMode", 20, dropped=True)
    yield from _texture_fields()
    yield _Field("surfaceAlignment", {30: 512}, c_size_t)
    yield _Field("concurrentKernels", {31: 1})
    yield _absent("ECCEnabled to tccDriver", 32, 33, 34, 50, 35)
    yield _Field("asyncEngineCount", {40: 3})
    yield _Field("unifiedAddressing", {41: 1})
    yield _Field("memoryClockRate", {36: gpu.memory_clock_mhz * 1000}, dropped=True)
    yield _Field("memoryBusWidth", {37: gpu.memory_bus_bits})
    yield _Field("l2CacheSize", {38: gpu.l2_kib << 10})
    yield _absent("persistingL2CacheMaxSize", 108)
    yield _Field("maxThreadsPerMultiProcessor", {39: gpu.threads})
    yield _Field("streamPrioritiesSupported to localL1CacheSupported", {78: 1, 79: 1, 80: 1})
    yield _Field("sharedMemPerMultiprocessor", {81: gpu.shared_bytes}, c_size_t)
    yield _Field("regsPerMultiprocessor", {82: architectures.REGISTERS})
    yield _Field("managedMemory", {83: 1})
    yield _absent("isMultiGpuBoard to hostNativeAtomicSupported", 84, 85, 86)
    ratio = {70: 2, 75: 32, 80: 2, 90: 2, 100: 2}.get(gpu.number, 64)
    yield _Field("singleToDoublePrecisionPerfRatio", {87: ratio}, dropped=True)
    yield _absent("pageableMemoryAccess", 88)
    yield _Field("concurrentManagedAccess", {89: 1})
    yield _Field("computePreemptionSupported", {90: 1})
    yield _Field("canUseHostPointerForRegisteredMem", {91: 1})
    yield _Field("cooperativeLaunch", {95: 1})
    yield _absent("cooperativeMultiDeviceLaunch", 96, dropped=True)
    yield _Field("sharedMemPerBlockOptin", {97: gpu.optin_shared_bytes}, c_size_t)
    yield _absent("pageableMemoryAccessUsesHostPageTables", 100)
    yield _absent("directManagedMemAccessFromHost", 101)
    yield _Field("maxBlocksPerMultiProcessor", {106: gpu.blocks})
    yield _absent("accessPolicyMaxWindowSize", 109)
    yield _Field("reservedSharedMemPerBlock", {111: gpu.reserved_shared_bytes}, c_size_t)
    yield _Field("hostRegisterSupported", {99: 1})
    yield _absent("sparseCudaArraySupported to timelineSemaphoreInteropSupported", 112, 113, 114)
    yield _Field("memoryPoolsSupported", {115: 1})


def name(architecture: Architecture) -> bytes:
    return f"warplens CPU device ({architecture.name})".encode()


def uuid(architecture: Architecture) -> bytes:
    return f"warplens {architecture.name}".encode().ljust(16, b"\0")


@functools.cache
def attributes(architecture: Architecture) -> dict[int, int]:
    found = dict.fromkeys(range(1, _LAST_ATTRIBUTE + 1), 0) | dict.fromkeys(_HOST_POOLS, 1)
    found[_CAN_GATHER] = 1
    for field in _fields(architecture, 0):
        found |= {number: value for number, value in field.values.items() if number > 0}
    return found


@functools.cache
def structure(architecture: Architecture, memory_bytes: int, cuda: int) -> bytes:
    """`cudaDeviceProp` as that major version of CUDA lays it out."""
    data = name(architecture).ljust(256, b"\0") + uuid(architecture) + bytes(12)
    for field in _fields(architecture, memory_bytes):
        if cuda == 12 or not field.dropped:
            data += bytes(-len(data) % ctypes.sizeof(field.kind))
            data += b"".join(bytes(field.kind(value)) for value in field.values.values())
    return data.ljust(_BYTES_IN_CUDA[cuda], b"\0")
