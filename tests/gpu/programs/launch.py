"""`python -m tests.gpu.programs.launch FATBIN NAME...` runs probed.cu's or patterns.cu's kernels.

It uses the driver API alone, so a rehearsal takes the same way through warplens as a GPU does.
Each kernel's output is saved as NAME.npy, and the two buffers' addresses are printed.
"""

import ctypes
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np

from tests.hardware.instructions.record import Gpu

WORDS = 1 << 14
SHAPES = {"k": (5, 4, 3, 16, 3, 1, 0), "delicate": (8, 1, 1, 128, 1, 1, 0)}
"""The grid, the block and the dynamic shared memory."""
PATTERN = (2, 1, 1, 64, 1, 1, 16384)


def main(fatbin, *names):
    gpu, module, function = Gpu(), c_void_p(), c_void_p()
    gpu.call("cuModuleLoad", byref(module), fatbin.encode())
    source, target, size = c_uint64(), c_uint64(), c_size_t(4 * WORDS)
    for buffer in source, target:
        gpu.call("cuMemAlloc_v2", byref(buffer), size)
    parameters = (c_void_p * 2)(ctypes.addressof(source), ctypes.addressof(target))
    for name in names:
        given, out = np.arange(WORDS, dtype=np.int32) * (name in SHAPES), np.zeros(WORDS, np.int32)
        for buffer, array in (source, given), (target, out):
            gpu.call("cuMemcpyHtoD_v2", buffer, c_void_p(array.ctypes.data), size)
        gpu.call("cuModuleGetFunction", byref(function), module, name.encode())
        gpu.call("cuLaunchKernel", function, *SHAPES.get(name, PATTERN), None, parameters, None)
        gpu.call("cuMemcpyDtoH_v2", c_void_p(out.ctypes.data), target, size)
        np.save(name, out)
    print(source.value, target.value)


if __name__ == "__main__":
    main(*sys.argv[1:])
