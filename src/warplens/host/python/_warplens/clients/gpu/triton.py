"""Triton, which has line info and keeps the PTX of its own accord."""

from __future__ import annotations

import os
from importlib import import_module
from typing import Any

from .. import triton as for_the_cpu
from ..adapting import Function, kernel_cache, replaces
from . import offers, trials


def prepare() -> None:
    for_the_cpu.prepare()
    os.environ["TRITON_CACHE_DIR"] = kernel_cache("triton")  # torch.compile reads this too
    os.environ.pop("TRITON_CACHE_MANAGER", None)
    offers.publish()


def adapt(triton: Any) -> None:
    @replaces(import_module("triton.compiler.compiler").CompiledKernel, "__init__")
    def offer(original: Function, kernel: Any, *args: Any, **kwargs: Any) -> None:
        original(kernel, *args, **kwargs)
        offers.make(kernel.asm.get("cubin", b""), kernel.asm.get("ptx", "").encode())

    tuner = triton.runtime.Autotuner
    tuner._bench = trials.unprobed(tuner._bench)
    for_the_cpu.key_by_file()
