"""Triton's autotuner, with a GPU's adapter around it."""

import torch
import triton
import triton.language as tl
from _warplens.clients.gpu import trials

triton.runtime.Autotuner._bench = trials.unprobed(triton.runtime.Autotuner._bench)


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 2, 4)], key=[])
@triton.jit
def double(values):
    i = tl.arange(0, 128)
    tl.store(values + i, 2 * tl.load(values + i))


double[(1,)](torch.ones(128))
