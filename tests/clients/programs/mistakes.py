"""A race and a read of unwritten memory, in the client that the argument names."""

import sys

import numpy as np


def numba():
    from numba import cuda

    @cuda.jit
    def total(out, x):
        value = x[cuda.grid(1)]  # numba reads
        out[0] += value + cuda.grid(1)  # numba races

    total[2, 64](cuda.to_device(np.zeros(1)), cuda.device_array(128))  # numba allocates
    cuda.synchronize()


def numba_reverse():
    from numba import cuda

    @cuda.jit
    def reverse(x):
        x[cuda.threadIdx.x] += x[63 - cuda.threadIdx.x] + 1

    reverse[1, 64](cuda.to_device(np.zeros(64)))


def cupy():
    import cupy as cp

    source = """extern "C" __global__ void total(double* out, const double* x) {
      double value = x[threadIdx.x];  // cupy reads
      *out += value + threadIdx.x;  // cupy races
    }"""
    x = cp.empty(128)  # cupy allocates
    cp.RawKernel(source, "total")((1,), (128,), (cp.zeros(1), x))
    cp.cuda.runtime.deviceSynchronize()


def cupy_sum():
    import cupy as cp

    cp.empty(1000).sum().get()  # cupy_sum allocates


def pyopencl():
    import pyopencl as cl
    from pyopencl import array

    source = """kernel void total(global float* out, global const float* x) {
      float value = x[get_global_id(0)];  // pyopencl reads
      *out += value + get_global_id(0);  // pyopencl races
    }"""
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    out = array.zeros(queue, 1, np.float32)
    x = array.empty(queue, 128, np.float32)  # pyopencl allocates
    cl.Program(queue.context, source).build().total(queue, (128,), (64,), out.data, x.data).wait()


def triton():
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def total(out, x):
        values = tl.load(x + tl.program_id(0) * 64 + tl.arange(0, 64))
        tl.store(out, tl.sum(values))  # triton races

    @triton.jit
    def shift(x):
        values = tl.load(x + tl.arange(0, 128) + 1)  # triton shifts
        tl.store(x + tl.arange(0, 128), values)

    @triton.jit
    def stamp(out, clock):
        now = tl.load(clock)  # triton reads late
        tl.store(clock, now + 1)
        tl.store(out + tl.arange(0, 128), now)

    total[(2,)](torch.zeros(1), torch.arange(128.0))
    shift[(1,)](torch.arange(129.0))
    stamp[(1,)](torch.zeros(128), torch.zeros(1))


def triton_tuned():
    """Only the configuration that loses, by its extra work, has a race."""
    import torch
    import triton
    import triton.language as tl

    @triton.autotune([triton.Config({"races": True}), triton.Config({"races": False})], key=[])
    @triton.jit
    def fill(out, races: tl.constexpr):
        if races:
            for step in range(50):
                tl.atomic_add(out + 2, step)
                tl.store(out, tl.program_id(0))
        tl.store(out + 3 + tl.program_id(0), 1)

    fill[(2,)](torch.zeros(8, dtype=torch.int32))
    print(fill.best_config.kwargs)


globals()[sys.argv[1]]()
