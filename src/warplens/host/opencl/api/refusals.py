"""The calls for what the device says that it lacks. Each fails as the specification has it."""

import re

from warplens.host.opencl.api.calls import Caller, InContext, Uint, api
from warplens.host.opencl.api.queries import uint
from warplens.host.opencl.api.status import Failure, Status, require

NO_IMAGES = "the device has no images. Profile a build that uses buffers"

_CAUSES = {
    "GL|D3D|DX9": "the device shares nothing with graphics APIs",
    "Image|Sampler": NO_IMAGES,
    "NativeKernel": "the device runs only OpenCL C",
    "SetCommandQueueProperty": "OpenCL 1.1 removed it. Create another queue",
    "": "it is not part of OpenCL 1.2",
}


@api("*")
def unknown(caller: Caller) -> None:
    cause = next(text for pattern, text in _CAUSES.items() if re.search(pattern, caller.name))
    caller.context.journal.warn(f"{caller.name} is not supported, so the call failed: {cause}.")
    raise Failure(Status.INVALID_OPERATION)


@api("clGetSupportedImageFormats")
def image_formats(
    caller: Caller, _: InContext, _flags: int, _type: Uint, room: Uint, formats: int, count: int
) -> None:
    require(room or not formats)
    caller.store(count, uint(0))


@api("clGetImageInfo")
def image_info(caller: Caller) -> None:
    raise Failure(Status.INVALID_MEM_OBJECT)


@api("clRetainSampler", "clReleaseSampler", "clGetSamplerInfo")
def use_sampler(caller: Caller) -> None:
    raise Failure(Status.INVALID_SAMPLER)
