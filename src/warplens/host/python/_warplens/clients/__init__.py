"""The Python clients that need an adapter to hand over their kernels with line info.

Every Python program imports this, so it holds little more than the table.
"""

from __future__ import annotations

import os

from .. import imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ON_GPU = "WARPLENS_GPU_SOCKET" in os.environ and "WARPLENS_SOCKET" not in os.environ
"""With both set, the CPU device stands in for NVIDIA's driver, and needs its own adapters."""


class Client:
    def __init__(
        self, name: str, adapter: str, packages: str, tested: str, hooks: dict[str, str | None]
    ) -> None:
        self.name = name
        self.adapter = adapter
        """A module beside this one. Its `prepare()`, if any, runs before the client's code."""
        self.packages = packages.split()
        """The names under which the client may be installed."""
        self.tested = tested.split()
        """Versions, as MAJOR.MINOR."""
        self.hooks = hooks
        """Modules of the client, each with the adapter's function that gets it once it has run."""

    def load(self, module: Any, execute: imports.Execute) -> None:
        from . import adapting

        adapting.load(self, module, execute)


_FOR_BOTH = [
    Client(
        "numba-cuda",
        adapter="numba_cuda",
        packages="numba-cuda",
        tested="0.30",
        hooks={
            "numba.cuda.dispatcher": "adapt_dispatcher",
            "numba.cuda.debuginfo": "adapt_debuginfo",
            "numba.cuda.deviceufunc": "adapt_ufuncs",
            "numba.cuda.core.caching": "adapt_caching",
            "numba.cuda.cudadrv.driver": "adapt_driver",
        },
    ),
    Client(
        "cuda.core",
        adapter="cuda_core",
        packages="cuda-core",
        tested="1.3",
        hooks={
            "cuda.core._program": "adapt_program",
            "cuda.core.utils._program_cache._file_stream": "adapt_cache",
        },
    ),
]
_FOR_THE_CPU = [
    Client(
        "cuda.bindings",
        adapter="cuda_bindings",
        packages="cuda-bindings",
        tested="13.5",
        hooks={
            "cuda.bindings._internal.runtime": "adapt_runtime",
            "cuda.bindings.cydriver": "adapt_driver",
            "cuda.bindings.cynvrtc": "adapt_nvrtc",
            "cuda.bindings.cynvjitlink": "adapt_nvjitlink",
        },
    ),
    Client(
        "CuPy",
        adapter="cupy",
        packages="cupy-cuda13x cupy-cuda12x cupy",
        tested="14.2",
        hooks={
            "cupy": "adapt_options",
            "cupy.cuda": "adapt_cuda",
            "cupy.cuda.compiler": "adapt_compiler",
            "cupy_backends.cuda.libs": "adapt_libraries",
            "cupyx._runtime": "adapt_configuration",
            "cupyx.jit._compile": "adapt_jit",
            "cupyx.profiler._time": "adapt_timing",
        },
    ),
    Client(
        "Triton", adapter="triton", packages="triton", tested="3.8 3.9", hooks={"triton": "adapt"}
    ),
    Client(
        "PyTorch",
        adapter="pytorch",
        packages="torch",
        tested="2.13 2.14",
        hooks={"torch": "adapt", "torch.cuda": "adapt_cuda"},
    ),
    Client(
        "tinygrad",
        adapter="tinygrad",
        packages="tinygrad",
        tested="0.14",
        hooks={
            "tinygrad": None,
            "tinygrad.codegen.opt.search": "adapt_search",
            "tinygrad.runtime.ops_nv": "adapt_nv",
            "tinygrad.runtime.support.c": "adapt_loader",
            "tinygrad.runtime.support.compiler_cuda": "adapt_compilers",
        },
    ),
    Client(
        "PyOpenCL",
        adapter="pyopencl",
        packages="pyopencl",
        tested="2026.1",
        hooks={"pyopencl": "adapt", "pyopencl.array": "adapt_arrays"},
    ),
]
_FOR_A_GPU = [
    Client(
        "cuda.bindings",
        adapter="gpu.cuda_bindings",
        packages="cuda-bindings",
        tested="13.5",
        hooks={
            "cuda.bindings.cynvrtc": "adapt_nvrtc",
            "cuda.bindings.cynvjitlink": "adapt_nvjitlink",
        },
    ),
    Client(
        "CuPy",
        adapter="gpu.cupy",
        packages="cupy-cuda13x cupy-cuda12x cupy",
        tested="14.2",
        hooks={"cupy.cuda.compiler": "adapt_compiler", "cupyx.jit._compile": "adapt_jit"},
    ),
    Client(
        "Triton",
        adapter="gpu.triton",
        packages="triton",
        tested="3.6 3.9",
        hooks={"triton": "adapt"},
    ),
    Client(
        "PyTorch",
        adapter="gpu.pytorch",
        packages="torch",
        tested="2.13",
        hooks={"torch": None, "torch._inductor.runtime.benchmarking": "adapt_benchmarking"},
    ),
]
CLIENTS = _FOR_BOTH + (_FOR_A_GPU if ON_GPU else _FOR_THE_CPU)


def install() -> None:
    for client in CLIENTS:
        for name in client.hooks:
            imports.watch(name, client.load)
