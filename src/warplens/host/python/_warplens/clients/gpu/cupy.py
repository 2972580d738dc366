"""CuPy, with the lines that it has on the CPU device."""

from __future__ import annotations

import contextlib
import inspect
import os
from typing import Any

from .. import cupy as for_the_cpu
from ..adapting import Function, kernel_cache, replaces
from . import offers

adapt_jit = for_the_cpu.adapt_jit


def prepare() -> None:
    os.environ["CUPY_CACHE_DIR"] = kernel_cache("cupy")
    offers.publish()


def adapt_compiler(compiler: Any) -> None:
    for_the_cpu.add_lines(compiler)

    @replaces(compiler._NVRTCProgram, "compile")
    def with_nvrtc(original: Function, program: Any, *args: Any, **kwargs: Any) -> Any:
        compiled = original(program, *args, **kwargs)
        if program.method == "cubin":
            with contextlib.suppress(compiler.nvrtc.NVRTCError):
                offers.make(compiled[0], compiler.nvrtc.getPTX(program.ptr))
        return compiled

    @replaces(compiler, "compile_using_nvcc")
    def with_nvcc(original: Function, *args: Any, **kwargs: Any) -> Any:
        compiled = original(*args, **kwargs)
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        if given.get("code_type") != "ptx" and not given.get("separate_compilation"):
            offers.make(compiled, original(**{**given, "code_type": "ptx", "log_stream": None}))
        return compiled
