"""Calls that warplens cannot serve. Each fails, and the user is told why and what to do."""

import os
import re
from pathlib import Path

from warplens.host.cuda.calls import Caller, api
from warplens.host.cuda.status import Failure, Status

_CLOSED = (
    "{library} cannot run without a GPU: it is a closed library, whose kernels are machine code, "
    "not PTX. Its calls will fail. Profile a build that leaves them out, or that uses source code "
    "in their place, such as CUB or CUTLASS."
)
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


@api("closedLibrary", despite_fault=True)
def closed_library(caller: Caller) -> None:
    path = os.fsdecode(caller.payload)
    caller.runtime.closed_libraries.add(path)
    caller.context.journal.warn(_closed(path))


@api("driverCall", despite_fault=True)
def driver_call(caller: Caller) -> None:
    file = caller.client.file_of(caller.channel, caller.site)
    function = caller.payload.decode()
    if file in caller.runtime.closed_libraries:
        message = _closed(file)
    elif _has_hidden_runtime(Path(file)):
        message = _STRIPPED.format(file=Path(file).name)
    else:
        message = _DRIVER.format(file=Path(file).name, function=function)
    caller.context.journal.refuse(message)
    raise Failure(Status.NOT_SUPPORTED)


def _closed(path: str) -> str:
    name = Path(path).name
    if family := re.match("libcu(blas|dnn|fft|rand|solver|sparse|tensor)", name):
        return _CLOSED.format(library=f"cu{family[1].upper()} ({name})")
    return _CLOSED.format(library=name)


def _has_hidden_runtime(path: Path) -> bool:
    """Whether a file holds the runtime's code, with its errors' names, but not its symbols."""
    try:
        content = path.read_bytes()
    except OSError:
        return False
    return (
        b"cudaErrorInsufficientDriver\0" in content and b"__cudaRegisterFatBinary\0" not in content
    )
