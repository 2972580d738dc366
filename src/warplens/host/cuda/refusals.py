"""Calls that warplens cannot serve. Each fails, and the user is told why and what to do."""

import functools
import re
from pathlib import Path

from warplens.host import closed
from warplens.host.cuda.calls import Caller, api
from warplens.host.cuda.status import Failure, Status

_STRIPPED = (
    "{file} is stripped and has the CUDA runtime linked in statically, so warplens cannot find "
    "its calls. Do not strip it, or link it with `-cudart shared` "
    '(NVCC_APPEND_FLAGS="-cudart shared" needs no change to the build).'
)
_DRIVER = (
    "{file} called {function}, but the CUDA driver API is not supported, so the call failed. "
    "Use the runtime API (cudaMalloc, <<<>>>). Libraries built on the driver, such as cuBLAS, "
    "cannot run without a GPU."
)
_REMEDIES = {
    "ExportTable|DriverEntryPoint": (
        "It serves the driver API and closed libraries such as cuBLAS, which need a GPU."
    ),
    "Graphics|GL|VDPAU|External": "There is no display here; use memory from cudaMalloc.",
    "Graph|Capture|UserObject": "Launch the kernels into streams instead of through a CUDA graph.",
    "Texture|Surface|Array|ChannelDesc": "Use plain global memory instead of textures and arrays.",
    "Ipc|Shareable|Export|Import": "Each process has a device of its own; copy through the host.",
    "Cluster": "Launch the kernel without thread block clusters.",
    "": "Profile a build that does not call it; docs/cuda.md lists what is supported.",
}


@api("*", despite_fault=True)
def unknown(caller: Caller) -> None:
    remedy = next(text for pattern, text in _REMEDIES.items() if re.search(pattern, caller.name))
    raise caller.unsupported(caller.name.removesuffix("_v1"), remedy)


@api("driverCall", despite_fault=True)
def driver_call(caller: Caller, redirected: int) -> None:
    file = Path(caller.client.file_of(caller.channel, caller.site))
    template = _STRIPPED if not redirected and _holds_runtime(file) else _DRIVER
    message = template.format(file=file.name, function=caller.payload.decode())
    caller.context.journal.refuse(closed.complaint(file.name) or message)
    raise Failure(Status.NOT_SUPPORTED)


@functools.cache
def _holds_runtime(path: Path) -> bool:
    """Without symbols, the runtime still shows in the names of its errors."""
    try:
        return b"cudaErrorInsufficientDriver\0" in path.read_bytes()
    except OSError:
        return False
