"""Small traces for the tests of what reads them."""

import contextlib

import numpy as np

from warplens.demo.bench import Bench
from warplens.host.recording import Recorder

SOURCE = """\
__global__ void copy(const float *in, float *out, int stride) {
  int t = threadIdx.x;
  if (t < 48)
    out[t] = in[t * stride];
}
"""

# Lines 1 to 5 of SOURCE. The store has no line.
PTX = """
.version 8.0
.target sm_80
.address_size 64
.file 1 "FILE"
.file 2 "/usr/local/cuda/include/sm_32_intrinsics.hpp"
.visible .entry _Z4copyPKfPfi(.param .u64 in, .param .u64 out, .param .u32 stride) {
  .reg .pred %p; .reg .b32 %t, %n, %v; .reg .b64 %a, %b;
  .loc 1 1 0
  ld.param.u64 %a, [in];
  ld.param.u64 %b, [out];
  ld.param.u32 %n, [stride];
  .loc 1 2 3
  mov.u32 %t, %tid.x;
  .loc 1 3 3
  setp.ge.u32 %p, %t, 48;
  @%p bra DONE;
  .loc 1 4 5
  mul.lo.u32 %n, %n, %t;
  mad.wide.u32 %a, %n, 4, %a;
  mad.wide.u32 %b, %t, 4, %b;
  .loc 2 77 1, function_name NAME, inlined_at 1 4 5
  ld.global.u32 %v, [%a];
  .loc 1 0 0
  st.global.u32 [%b], %v;
DONE:
  .loc 1 5 1
  ret;
}
.section .debug_str { NAME: .b8 0 }
"""
MANGLED, KERNEL = "_Z4copyPKfPfi", "copy(float const*, float*, int)"


@contextlib.contextmanager
def recording(path, ptx=PTX, file="copy.cu", source=SOURCE, gpu=None, **options):
    recorder = Recorder(path, ["./app"], "sm_80", force=False, gpu=gpu)
    if source:
        recorder.source(file, source)
    try:
        yield Bench(ptx.replace("FILE", file), recorder, **options), recorder
    finally:
        recorder.close(0)


def copy(bench, stride, items=4096, **options):
    """Launch one block of two warps, the second of which is half idle."""
    a, b = np.zeros(items, np.float32), np.zeros(48, np.float32)
    return bench.launch(MANGLED, (1, 1, 1), (64, 1, 1), a=a, b=b, n=np.int32(stride), **options)


def record(path, *strides, **options):
    with recording(path, **options) as (bench, _):
        for stride in strides:
            copy(bench, stride)
    return path
