"""Writes the PTX of matrix products that Triton builds. Arguments: a folder, and 90 or 100."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def by_pointers(a, b, c, n, split: tl.constexpr):
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    columns = tl.program_id(1) * 128 + tl.arange(0, 128)[None, :]
    total = tl.zeros((128, 128), tl.float32)
    for start in range(0, n, 64):
        inner = start + tl.arange(0, 64)
        left = tl.load(a + rows * n + inner[None, :], mask=inner[None, :] < n, other=0)
        right = tl.load(b + inner[:, None] * n + columns, mask=inner[:, None] < n, other=0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total.to(tl.float16), mask=(rows < n) & (columns < n))


@triton.jit
def by_descriptors(a, b, c, n, split: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [n, n], [n, 1], [128, 64])
    right = tl.make_tensor_descriptor(b, [n, n], [n, 1], [64, 128])
    result = tl.make_tensor_descriptor(c, [n, n], [n, 1], [128, 128])
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 128
    total = tl.zeros((128, 128), tl.float32)
    for start in tl.range(0, n, 64, warp_specialize=split):
        total = tl.dot(left.load([row, start]), right.load([start, column]), total)
    result.store([row, column], total.to(tl.float16))


SIGNATURE = {"a": "*fp16", "b": "*fp16", "c": "*fp16", "n": "i32", "split": "constexpr"}
ALIGNED = {(index,): [["tt.divisibility", 16]] for index in range(4)}

for kernel, specialise in (by_pointers, False), (by_descriptors, False), (by_descriptors, True):
    source = ASTSource(kernel, SIGNATURE, {"split": specialise}, ALIGNED)
    built = triton.compile(source, GPUTarget("cuda", int(sys.argv[2]), 32), {"num_warps": 4})
    Path(sys.argv[1], f"{kernel.__name__}_{specialise}.ptx").write_text(built.asm["ptx"])
