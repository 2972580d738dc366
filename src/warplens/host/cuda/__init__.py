"""The CUDA runtime API, as a layer over the core. Importing a module registers its calls."""

from warplens.host.cuda import (  # noqa: F401
    copies,
    device,
    events,
    functions,
    launches,
    managed,
    memory,
    pools,
    refusals,
    streams,
)
from warplens.host.cuda.calls import serve
from warplens.host.cuda.runtime import Runtime

__all__ = ["Runtime", "serve"]
