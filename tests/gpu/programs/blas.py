"""`python -m tests.gpu.programs.blas` calls cuBLAS, and checks the results, which are exact.

The kernels of `axpy` are plain machine code in the library. Which others it chooses, and whether
they can be rewritten, depends on its release.
"""

import ctypes
import sys
from ctypes import byref, c_float, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np

from tests.hardware.instructions.record import Gpu
from warplens import toolkit

SIDE = 128


def library():
    """A toolkit's, or that of NVIDIA's wheel."""
    homes = [*toolkit.homes(), *(h for entry in sys.path for h in Path(entry).glob("nvidia/cu*"))]
    return next((file for home in homes for file in home.glob("lib*/libcublas.so.*")), None)


def main():
    gpu, blas, handle = Gpu(), ctypes.CDLL(str(library())), c_void_p()

    def upload(array):
        address, size = c_uint64(), c_size_t(array.nbytes)
        gpu.call("cuMemAlloc_v2", byref(address), size)
        gpu.call("cuMemcpyHtoD_v2", address, c_void_p(array.ctypes.data), size)
        return address

    def check(address, expected):
        found = np.empty_like(expected)
        gpu.call("cuMemcpyDtoH_v2", c_void_p(found.ctypes.data), address, c_size_t(found.nbytes))
        np.testing.assert_array_equal(found, expected)

    def call(name, *arguments):
        status = getattr(blas, f"cublas{name}_v2")(*arguments)
        assert status == 0, f"cublas{name} failed with status {status}"

    # cuBLAS takes these as their transposes.
    a, b = np.random.default_rng(0).integers(-4, 5, (2, SIDE, SIDE)).astype(np.float32)
    left, right, out = upload(a), upload(b), upload(b)
    two, zero, plain = byref(c_float(2)), byref(c_float(0)), 0
    call("Create", byref(handle))
    call("Saxpy", handle, SIDE * SIDE, two, left, 1, out, 1)
    check(out, 2 * a + b)
    call("Sgemv", handle, plain, SIDE, SIDE, two, left, SIDE, right, 1, zero, out, 1)
    check(out, 2 * b[0] @ a)
    shape = plain, plain, SIDE, SIDE, SIDE
    call("Sgemm", handle, *shape, two, left, SIDE, right, SIDE, zero, out, SIDE)
    check(out, 2 * b @ a)


if __name__ == "__main__":
    main()
