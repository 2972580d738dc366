"""Small hand-written kernels around a body of PTX."""

import numpy as np

import warplens

TEMPLATE = """
.version 8.3
.target sm_90
.address_size 64
{outside}
.visible .entry k(.param .u64 first, .param .u64 second)
{{
.reg .pred %p<16>;
.reg .b16 %h<16>;
.reg .b32 %r<64>, %t, %block;
.reg .b64 %rd<32>, %out, %in, %mine;
ld.param.u64 %out, [first];
ld.param.u64 %in, [second];
mov.u32 %t, %tid.x;
mov.u32 %block, %ctaid.x;
mad.wide.u32 %mine, %t, 4, %out;
{body}
ret;
}}
"""
OVERHEAD = 6
"""The template's own instructions."""


def source(body, outside=""):
    return TEMPLATE.format(body=body, outside=outside)


def run(body, outside="", *, block=32, grid=1, out=None, in_=None, launch=(), **options):
    """`%mine` points to the thread's own word of `out`."""
    out = np.zeros(block, np.uint32) if out is None else out
    kernel = warplens.load_ptx(source(body, outside), **options)["k"]
    return out, kernel.launch(grid, block, out, in_, **dict(launch))
