"""The platform and its one device."""

import enum
import functools
from importlib import metadata

from warplens import architectures
from warplens.architectures import LARGEST_BLOCK
from warplens.engine.memory import ALIGNMENT
from warplens.engine.services import MAX_OUTPUT
from warplens.host.opencl import builtins, compiler
from warplens.host.opencl.api.calls import Caller, InDevice, InPlatform, Uint, api
from warplens.host.opencl.api.objects import QueueProperty
from warplens.host.opencl.api.queries import InQuery, numbered, text, uint, words
from warplens.host.opencl.api.status import Failure, Status, require

# Libraries choose kernels and compiler options by the vendor, and NVIDIA's would not suit clang.
_VENDOR = "warplens"
_VERSION = "OpenCL 1.2 warplens"
_PROFILE = "FULL_PROFILE"
_READ_WRITE_CACHE, _DEDICATED_LOCAL_MEMORY, _RUNS_KERNELS = 2, 1, 1
_ALL_TYPES = 0xFFFFFFFF


class _Type(enum.IntFlag):
    DEFAULT = 1
    CPU = 2
    GPU = 4
    ACCELERATOR = 8
    CUSTOM = 16


class _Floats(enum.IntFlag):
    DENORM = 1
    INF_NAN = 2
    ROUND_TO_NEAREST = 4
    ROUND_TO_ZERO = 8
    ROUND_TO_INF = 16
    FMA = 32
    CORRECTLY_ROUNDED_DIVIDE_SQRT = 128
    IEEE = DENORM | INF_NAN | ROUND_TO_NEAREST | ROUND_TO_ZERO | ROUND_TO_INF | FMA


@api("clGetPlatformInfo")
def platform_info(caller: Caller, _: InPlatform, query: InQuery) -> None:
    query.answer(
        numbered(
            0x900,
            PROFILE=text(_PROFILE),
            VERSION=text(_VERSION),
            NAME=text("warplens"),
            VENDOR=text(_VENDOR),
            EXTENSIONS=text("cl_khr_icd"),
        )
        | numbered(0x920, ICD_SUFFIX_KHR=text("WARPLENS"))
    )


def require_type(caller: Caller, types: int) -> None:
    """That a request for devices of these types finds ours."""
    require(types == _ALL_TYPES or 0 < types < _Type.CUSTOM << 1, Status.INVALID_DEVICE_TYPE)
    if not types & (_Type.DEFAULT | _Type.GPU):
        caller.runtime.suspect(
            "the program asked for an OpenCL device that is not a GPU, and there is none. If it "
            "failed for that reason, have it ask for CL_DEVICE_TYPE_GPU or CL_DEVICE_TYPE_ALL."
        )
        raise Failure(Status.DEVICE_NOT_FOUND)


@api("clGetDeviceIDs")
def list_devices(
    caller: Caller, _: InPlatform, types: int, room: Uint, devices: int, count: int
) -> None:
    require(room if devices else count)
    caller.store(count, uint(0))
    require_type(caller, types)
    caller.store(count, uint(1))
    caller.store(devices, words(caller.runtime.device))


@api("clRetainDevice", "clReleaseDevice")
def keep_device(caller: Caller, _: InDevice) -> None:
    """Only sub-devices are counted."""


@api("clCreateSubDevices")
def partition(caller: Caller, _: InDevice) -> None:
    raise Failure(Status.INVALID_VALUE)  # the device lists no way to be partitioned


@api("clGetDeviceInfo")
def device_info(caller: Caller, _: InDevice, query: InQuery) -> None:
    context = caller.context
    query.answer(_describe(context.architecture, context.capacity, caller.runtime.platform))


@functools.lru_cache(maxsize=16)
def _describe(gpu: architectures.Architecture, capacity: int, platform: int) -> dict[int, bytes]:
    no, yes, zero = uint(False), uint(True), words(0)
    has_half, has_compiler = "cl_khr_fp16" in builtins.EXTENSIONS, compiler.is_available()
    widths = dict.fromkeys(("CHAR", "SHORT", "INT", "LONG", "FLOAT", "DOUBLE"), uint(1))
    return numbered(
        0x1000,
        TYPE=words(_Type.GPU),
        VENDOR_ID=uint(0),
        MAX_COMPUTE_UNITS=uint(gpu.multiprocessors),
        MAX_WORK_ITEM_DIMENSIONS=uint(len(LARGEST_BLOCK)),
        MAX_WORK_GROUP_SIZE=words(architectures.THREADS_PER_BLOCK),
        MAX_WORK_ITEM_SIZES=words(*LARGEST_BLOCK),
        **{f"PREFERRED_VECTOR_WIDTH_{type_}": width for type_, width in widths.items()},
        MAX_CLOCK_FREQUENCY=uint(gpu.clock_mhz),
        ADDRESS_BITS=uint(64),
        MAX_READ_IMAGE_ARGS=uint(0),
        MAX_WRITE_IMAGE_ARGS=uint(0),
        MAX_MEM_ALLOC_SIZE=words(largest_buffer(capacity)),
        IMAGE2D_MAX_WIDTH=zero,
        IMAGE2D_MAX_HEIGHT=zero,
        IMAGE3D_MAX_WIDTH=zero,
        IMAGE3D_MAX_HEIGHT=zero,
        IMAGE3D_MAX_DEPTH=zero,
        IMAGE_SUPPORT=no,
        MAX_PARAMETER_SIZE=words(4096),
        MAX_SAMPLERS=uint(0),
        MEM_BASE_ADDR_ALIGN=uint(8 * ALIGNMENT),
        MIN_DATA_TYPE_ALIGN_SIZE=uint(128),
        SINGLE_FP_CONFIG=words(_Floats.IEEE | _Floats.CORRECTLY_ROUNDED_DIVIDE_SQRT),
        GLOBAL_MEM_CACHE_TYPE=uint(_READ_WRITE_CACHE),
        GLOBAL_MEM_CACHELINE_SIZE=uint(128),
        GLOBAL_MEM_CACHE_SIZE=words(gpu.l2_kib << 10),
        GLOBAL_MEM_SIZE=words(capacity),
        MAX_CONSTANT_BUFFER_SIZE=words(64 << 10),
        MAX_CONSTANT_ARGS=uint(9),
        LOCAL_MEM_TYPE=uint(_DEDICATED_LOCAL_MEMORY),
        LOCAL_MEM_SIZE=words(architectures.SHARED_PER_BLOCK),
        ERROR_CORRECTION_SUPPORT=no,
        PROFILING_TIMER_RESOLUTION=words(1),
        ENDIAN_LITTLE=yes,
        AVAILABLE=yes,
        COMPILER_AVAILABLE=uint(has_compiler),
        EXECUTION_CAPABILITIES=words(_RUNS_KERNELS),
        QUEUE_PROPERTIES=words(QueueProperty.ALL),
        NAME=text(f"warplens {gpu.name}"),
        VENDOR=text(_VENDOR),
        DRIVER_VERSION=text(f"{metadata.version('warplens')}+{compiler.version()}"),
        PROFILE=text(_PROFILE),
        VERSION=text(_VERSION),
        EXTENSIONS=text(" ".join(("cl_khr_icd", *builtins.EXTENSIONS))),
        PLATFORM=words(platform),
        DOUBLE_FP_CONFIG=words(_Floats.IEEE),
        HALF_FP_CONFIG=words(_Floats.IEEE * has_half),
        PREFERRED_VECTOR_WIDTH_HALF=uint(has_half),
        HOST_UNIFIED_MEMORY=no,
        **{f"NATIVE_VECTOR_WIDTH_{type_}": width for type_, width in widths.items()},
        NATIVE_VECTOR_WIDTH_HALF=uint(has_half),
        OPENCL_C_VERSION=text("OpenCL C 1.2 "),
        LINKER_AVAILABLE=uint(has_compiler),
        BUILT_IN_KERNELS=text(""),
        IMAGE_MAX_BUFFER_SIZE=zero,
        IMAGE_MAX_ARRAY_SIZE=zero,
        PARENT_DEVICE=zero,
        PARTITION_MAX_SUB_DEVICES=uint(0),
        PARTITION_PROPERTIES=zero,
        PARTITION_AFFINITY_DOMAIN=zero,
        PARTITION_TYPE=b"",
        REFERENCE_COUNT=uint(1),
        PREFERRED_INTEROP_USER_SYNC=yes,
        PRINTF_BUFFER_SIZE=words(MAX_OUTPUT),
    )


def largest_buffer(capacity: int) -> int:
    """The specification's least, which is also what GPUs allow."""
    return capacity // 4
