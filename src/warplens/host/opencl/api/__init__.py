"""The calls of OpenCL. Importing a module registers its own."""

from warplens.host.opencl.api import (  # noqa: F401
    buffers,
    builds,
    contexts,
    copies,
    device,
    events,
    kernels,
    launches,
    lifetimes,
    mapping,
    programs,
    queues,
    refusals,
)
from warplens.host.opencl.api.calls import serve
from warplens.host.opencl.api.runtime import Runtime

__all__ = ["Runtime", "serve"]
