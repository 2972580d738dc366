"""torch.compile, whose kernels go through the adapter of Triton."""

from __future__ import annotations

import os
from typing import Any

from ..adapting import kernel_cache
from . import trials, triton


def prepare() -> None:
    """Its real cache has cubins that it loads without Triton, and whose PTX we never saw."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = kernel_cache("inductor")
    triton.prepare()


def adapt_benchmarking(benchmarking: Any) -> None:
    for each in vars(benchmarking).values():
        if isinstance(each, type) and "benchmark_gpu" in vars(each):
            tuner: Any = each
            tuner.benchmark_gpu = trials.unprobed(tuner.benchmark_gpu)
