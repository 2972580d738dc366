"""Run every form on the GPU and save the results.

python -m tests.hardware.instructions.record [--cases N] [--output FILE]
"""

import argparse
import ctypes
import subprocess
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

from . import recording
from .forms import FORMS
from .inputs import inputs, zeros
from .kernels import BLOCK, MOST_CASES, module


class Gpu:
    """The first GPU, through the CUDA driver API. Raises OSError if there is none."""

    def __init__(self):
        self.driver = ctypes.CDLL("libcuda.so.1")
        context, self.arena = c_void_p(), c_uint64()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuMemAlloc_v2", byref(self.arena), c_size_t(16 * 16 * MOST_CASES))

    def call(self, name, *arguments):
        if status := getattr(self.driver, name)(*arguments):
            raise OSError(f"{name} failed with CUDA error {status}")

    def major_version(self):
        major, compute_capability_major = ctypes.c_int(), 75
        self.call("cuDeviceGetAttribute", byref(major), compute_capability_major, 0)
        return major.value

    def run(self, forms, cases):
        """From each form to its arrays of results."""
        handle, function, results = c_void_p(), c_void_p(), {}
        self.call("cuModuleLoadData", byref(handle), module(forms).encode())
        for n, form in enumerate(forms):
            self.call("cuModuleGetFunction", byref(function), handle, f"form_{n}".encode())
            results[form] = [zeros(kind, cases) for kind in form.results]
            self.launch(function, results[form] + inputs(form, cases))
        self.call("cuModuleUnload", handle)
        return results

    def launch(self, function, arrays):
        cases = len(arrays[0])
        copies = [
            (
                c_uint64(self.arena.value + 16 * cases * n),
                c_void_p(a.ctypes.data),
                c_size_t(a.nbytes),
            )
            for n, a in enumerate(arrays)
        ]
        for device, host, size in copies:
            self.call("cuMemcpyHtoD_v2", device, host, size)
        parameters = (c_void_p * len(arrays))(*(ctypes.addressof(copy[0]) for copy in copies))
        shape = (cases // BLOCK, 1, 1, BLOCK, 1, 1)
        self.call("cuLaunchKernel", function, *shape, 0, None, parameters, None)
        for device, host, size in copies:
            self.call("cuMemcpyDtoH_v2", host, device, size)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=recording.CASES)
    parser.add_argument("--output", type=Path, default=recording.PATH)
    options = parser.parse_args()
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader", "--id=0"]
    machine = subprocess.check_output(query, text=True).strip()
    recording.save(options.output, machine, options.cases, Gpu().run(FORMS, options.cases))
    print(f"{len(FORMS)} forms on {machine}: {options.output.stat().st_size} bytes")


if __name__ == "__main__":
    main()
