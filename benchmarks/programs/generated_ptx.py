"""generated_ptx.py KERNELS STEPS TRACE: makes a module, and records a launch of each kernel."""

import sys

import numpy as np

import warplens

# Ten instructions: a load, a branch that parts the lanes, and a store.
STEP = """
.loc 1 {n} 0
ld.global.u32 %a{n}, [%mine];
add.u32 %b{n}, %t, {n};
and.b32 %c{n}, %b{n}, 1;
setp.eq.u32 %p{n}, %c{n}, 0;
@%p{n} bra even{n};
add.u32 %a{n}, %a{n}, 2;
sub.u32 %a{n}, %a{n}, 2;
even{n}:
add.u32 %d{n}, %a{n}, 1;
xor.b32 %sum, %sum, %d{n};
st.global.u32 [%mine], %d{n};"""

KERNEL = """
.global .u32 last{kernel};
.visible .entry k{kernel}(.param .u64 out)
{{
.reg .b32 %t, %sum, %a<{end}>, %b<{end}>, %c<{end}>, %d<{end}>;
.reg .pred %p<{end}>;
.reg .b64 %out, %mine;
ld.param.u64 %out, [out];
mov.u32 %t, %tid.x;
mov.u32 %sum, 0;
mad.wide.u32 %mine, %t, 64, %out;
{steps}
st.global.u32 [last{kernel}], %sum;
ret;
}}"""


def module(kernels: int, steps: int) -> str:
    body = "".join(STEP.format(n=n) for n in range(1, steps + 1))
    head = '.version 8.0\n.target sm_80\n.address_size 64\n.file 1 "generated.cu"'
    return head + "".join(
        KERNEL.format(kernel=kernel, end=steps + 1, steps=body) for kernel in range(kernels)
    )


def main(kernels: int, steps: int, trace: str) -> None:
    loaded = warplens.load_ptx(module(kernels, steps), threads=1)
    out = np.zeros((256, 16), np.uint32)
    with warplens.record(trace, force=True):
        for name in loaded.kernels:
            loaded[name].launch(1, 256, out)
    if not (out[:, 0] == kernels * steps).all():
        sys.exit("wrong totals")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
