"""CUDA's two APIs, as a layer over the core. Importing a module registers its calls."""

from warplens.host.cuda import (  # noqa: F401
    adapters,
    copies,
    device,
    driver,
    events,
    functions,
    launches,
    managed,
    memory,
    pools,
    profiles,
    refusals,
    streams,
)
from warplens.host.cuda.calls import serve
from warplens.host.cuda.graphs import (  # noqa: F401
    capture_calls,
    nodes,
    running,
    structure,
    user_objects,
)
from warplens.host.cuda.runtime import Runtime
from warplens.host.cuda.textures import array_copies, arrays, objects  # noqa: F401

__all__ = ["Runtime", "serve"]
