"""The argument chooses a client. Each gathers 4,096 floats that lie 128 bytes apart."""

import sys

import numpy as np

VALUES = np.arange(32 * 4096, dtype=np.float32)
SOURCE = """
extern "C" __global__ void gather(float* out, const float* values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = values[32 * i];  // in cupy
}
"""


def with_cupy():
    import cupy

    out = cupy.empty(4096, np.float32)
    cupy.RawKernel(SOURCE, "gather")((16,), (256,), (out, cupy.asarray(VALUES)))
    return (out * 1).get()


def with_numba():
    from numba import cuda

    @cuda.jit
    def gather(out, values):
        i = cuda.grid(1)
        out[i] = values[32 * i]  # in numba

    out = np.empty(4096, np.float32)
    gather[16, 256](out, VALUES)
    return out


def with_triton():
    import torch
    import triton
    import triton.language

    globals()["tl"] = tl = triton.language

    @triton.autotune([triton.Config({}, num_warps=warps) for warps in (4, 8)], key=[])
    @triton.jit
    def gather(out, values):
        i = 256 * tl.program_id(0) + tl.arange(0, 256)
        tl.store(out + i, tl.load(values + 32 * i))  # in triton

    device = triton.runtime.driver.active.get_active_torch_device()
    out = torch.empty(4096, device=device)
    gather[(16,)](out, torch.from_numpy(VALUES).to(device))
    return out.cpu().numpy()


def with_compile():
    import torch

    gather = torch.compile(lambda values: (values[::32] + 1) - 1)
    return gather(torch.from_numpy(VALUES).cuda()).cpu().numpy()


def with_torch():
    import torch

    values = torch.from_numpy(VALUES).cuda().view(4096, 32)
    identity = torch.eye(32, dtype=torch.float64, device="cuda")
    return (values.double() @ identity)[:, 0].relu().cpu().numpy()


def with_cublas():
    import cupy

    return (cupy.asarray(VALUES.reshape(4096, 32), np.float64) @ cupy.eye(32))[:, 0].get()


np.testing.assert_array_equal(globals()[f"with_{sys.argv[1]}"](), VALUES[::32])
