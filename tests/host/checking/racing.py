"""Launches a kernel with one thread, and then twice with two that race."""

import sys

import numpy as np

import warplens


def with_numba():
    from numba import cuda

    @cuda.jit
    def store(out):
        out[0] = cuda.threadIdx.x

    out = cuda.device_array(1, np.int32)
    return lambda threads: store[1, threads](out)


def with_cupy():
    import cupy

    source = 'extern "C" __global__ void store(int* out) { *out = threadIdx.x; }'
    store, out = cupy.RawKernel(source, "store"), cupy.zeros(1, np.int32)
    return lambda threads: store((1,), (threads,), (out,))


def with_pyopencl():
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    source = "kernel void store(global int* out) { *out = get_local_id(0); }"
    store, queue = cl.Program(context, source).build().store, cl.CommandQueue(context)
    out = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
    return lambda threads: store(queue, (threads,), (threads,), out).wait()


launch = {"numba": with_numba, "cupy": with_cupy, "pyopencl": with_pyopencl}[sys.argv[1]]()
with warplens.profile() as alone:
    launch(1)
with warplens.profile() as racing:
    launch(2)
    launch(2)
kinds = [finding.kind for finding in racing.launches[1].findings]
print(alone.defects, [(defect.kind, defect.severity) for defect in racing.defects], kinds)
