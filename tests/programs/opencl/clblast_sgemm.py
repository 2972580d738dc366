"""CLBlast's SGEMM against NumPy, for each shape MxNxK of the arguments."""

import ctypes
import sys
from ctypes import byref, c_float, c_size_t, c_void_p

import numpy as np
import pyopencl as cl
from pyopencl import array

ROW_MAJOR, AS_IT_IS = 101, 111

sgemm = ctypes.CDLL("libclblast.so.1").CLBlastSgemm
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
random = np.random.default_rng(0)


def operand(matrix):
    return c_void_p(matrix.data.int_ptr), c_size_t(0), c_size_t(matrix.shape[1])


for shape in sys.argv[1:]:
    m, n, k = map(int, shape.split("x"))
    a, b, c = (random.integers(-4, 5, size).astype(np.float32) for size in [(m, k), (k, n), (m, n)])
    ours = [array.to_device(queue, matrix) for matrix in (a, b, c)]
    status = sgemm(
        *(ROW_MAJOR, AS_IT_IS, AS_IT_IS, *map(c_size_t, (m, n, k))),
        *(c_float(2), *operand(ours[0]), *operand(ours[1]), c_float(-1), *operand(ours[2])),
        *(byref(c_void_p(queue.int_ptr)), None),
    )
    assert status == 0, status
    np.testing.assert_array_equal(ours[2].get(), 2 * a @ b - c)
print("passed")
