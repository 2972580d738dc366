"""A softmax of widely spread rows, so that most of its results are next to nothing."""

import torch
import triton
import triton.language as tl

ROWS, COLUMNS = 64, 700


@triton.jit
def softmax(out, x, n, block: tl.constexpr):
    columns = tl.arange(0, block)
    places = tl.program_id(0) * n + columns
    row = tl.load(x + places, mask=columns < n, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + places, powers / tl.sum(powers, 0), mask=columns < n)


torch.manual_seed(0)
device = triton.runtime.driver.active.get_active_torch_device()
x = (torch.randn(ROWS, COLUMNS) * 40).to(device)
out = torch.empty_like(x)
softmax[(ROWS,)](out, x, COLUMNS, block=1024)
print(int((out < 1e-30).sum()), "results are under 1e-30")
