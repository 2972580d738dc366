"""PyOpenCL's arrays and algorithms against NumPy. The arguments name the parts to run."""

import sys

import numpy as np
import pyopencl as cl
from pyopencl import algorithm, array, bitonic_sort, clmath, clrandom, cltypes, scan, tools
from pyopencl.elementwise import ElementwiseKernel
from pyopencl.reduction import ReductionKernel

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
random = np.random.default_rng(0)
equal, close = np.testing.assert_array_equal, np.testing.assert_allclose


def pair(dtype, count=10_007):
    values = random.integers(1, 100, count).astype(dtype)
    return values, array.to_device(queue, values)


def basics():
    values, ours = pair(np.int32)
    equal((2 * ours).get(), 2 * values)
    equal(array.sum(ours).get(), values.sum())
    equal(array.cumsum(ours).get(), values.cumsum())


def arrays():
    for dtype in np.int8, np.int16, np.int64, np.float32, np.float64, np.complex64:
        (a, our_a), (b, our_b) = pair(dtype), pair(dtype)
        equal((our_a * our_b - our_a).get(), a * b - a)
    (a, our_a), (b, our_b) = pair(np.float32), pair(np.float32)
    close((our_a / our_b).get(), a / b, rtol=1e-6)
    close((our_a**1.5).get(), a**1.5, rtol=1e-5)
    equal(array.if_positive(our_a - our_b, our_a, our_b).get(), np.maximum(a, b))
    equal((our_a > our_b).get(), a > b)
    equal(our_a[3:900].astype(np.int16).get(), a[3:900])
    equal(array.concatenate([our_a, our_b[5:]]).get(), np.concatenate([a, b[5:]]))
    equal(array.arange(queue, 3, 999, 7, dtype=np.int32).get(), np.arange(3, 999, 7))
    equal(array.zeros(queue, (30, 7), np.float64).get(), np.zeros((30, 7)))
    indices, our_indices = pair(np.int32)
    equal(array.take(our_a, our_indices).get(), a[indices])
    vectors = array.empty(queue, 50, cltypes.float4)
    vectors.fill(cltypes.make_float4(1, 2, 3, 4))
    equal(vectors.get().view(np.float32), np.tile([1, 2, 3, 4], 50))
    pooled = array.to_device(queue, a, allocator=tools.MemoryPool(tools.ImmediateAllocator(queue)))
    equal((pooled + 1).map_to_host(), a + 1)


def elementwise():
    (a, our_a), (b, our_b) = pair(np.float32), pair(np.float32)
    blend = ElementwiseKernel(context, "float k, float *a, float *b", "a[i] = k * a[i] + b[i]")
    blend(3, our_a, our_b)
    equal(our_a.get(), 3 * a + b)


def reductions():
    for dtype in np.int32, np.float64:
        (a, our_a), (b, our_b) = pair(dtype, 300_001), pair(dtype, 300_001)
        equal(array.dot(our_a, our_b).get(), a @ b)
        equal([array.min(our_a).get(), array.max(our_a).get()], [a.min(), a.max()])
    count = ReductionKernel(context, np.int64, "0", "a + b", "x[i] > 50", "double *x")
    equal(count(our_a).get(), (a > 50).sum())


def scans():
    values, ours = pair(np.int32, 200_003)
    before = scan.ExclusiveScanKernel(context, np.int32, "a + b", "0")(ours.copy())
    equal(before.get(), values.cumsum() - values)
    kept, count, _ = algorithm.copy_if(ours, "ary[i] > 70")
    equal(kept.get()[: count.get()], values[values > 70])
    segmented = scan.GenericScanKernel(
        context,
        np.int32,
        "int *x, int *out",
        "x[i]",
        "across_seg_boundary ? b : a + b",
        "0",
        "out[i] = item",
        is_segment_start_expr="i % 1000 == 0",
    )
    segmented(ours[:50_000], out := array.empty(queue, 50_000, np.int32))
    equal(out.get(), values[:50_000].reshape(-1, 1000).cumsum(axis=1).ravel())


def sorts():
    values, ours = pair(np.int32, 4096)
    (by_radix,), _ = algorithm.RadixSort(context, "int *x", "x[i]", ["x"])(ours, key_bits=8)
    equal(by_radix.get(), np.sort(values))
    equal(bitonic_sort.BitonicSort(context)(ours)[0].get(), np.sort(values))


def random_numbers():
    for generator in clrandom.PhiloxGenerator, clrandom.ThreefryGenerator:
        for dtype in np.float32, np.float64:
            uniform = generator(context, seed=1).uniform(queue, 100_000, dtype).get()
            normal = generator(context, seed=1).normal(queue, 100_000, dtype).get()
            assert 0 <= uniform.min() <= uniform.max() <= 1
            close([uniform.mean(), uniform.var()], [1 / 2, 1 / 12], atol=0.005)
            close([normal.mean(), normal.var()], [0, 1], atol=0.02)


def mathematics():
    names = {"asin": "arcsin", "atan": "arctan", "acos": "arccos"}
    for dtype, tolerance in (np.float32, 2e-6), (np.float64, 1e-14):
        values = np.linspace(0.01, 0.99, 1000, dtype=dtype)
        ours = array.to_device(queue, values)
        for name in ["exp", "log", "sqrt", "sin", "cos", "tan", "tanh", "cbrt", "floor", *names]:
            expected = getattr(np, names.get(name, name))(values)
            close(getattr(clmath, name)(ours).get(), expected, rtol=tolerance, err_msg=name)
        for our_part, part in zip(clmath.frexp(ours), np.frexp(values), strict=True):
            equal(our_part.get(), part)


for part in sys.argv[1:]:
    globals()[part]()
print("passed")
