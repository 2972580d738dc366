"""Kernels that are written in a Python file. An argument makes the last one overrun its input."""

import sys

import numpy as np
import pyopencl as cl
from pyopencl import array
from pyopencl.elementwise import ElementwiseKernel

STRIDE = 32
SOURCE = f"""
kernel void gather(global const float* in, global float* out) {{
  size_t i = get_global_id(0);
  out[i] = in[{STRIDE} * i];  // in a program
}}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
values = np.arange(4096 * STRIDE, dtype=np.float32)
ours = array.to_device(queue, values)  # the input
out = array.empty(queue, 4097, np.float32)

pick = ElementwiseKernel(
    context,
    "float *out, float *in",
    "out[i] = in[16 * i]",  # in an operation
    "pick",
)
pick(out, ours)
assert (out.get() == values[::16][:4097]).all()

program = cl.Program(context, SOURCE).build()
program.gather(queue, (4096 + len(sys.argv[1:]),), None, ours.data, out.data)
assert (out.get()[:4096] == values[::STRIDE]).all()
print("passed")
