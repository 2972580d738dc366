"""Correct Triton kernels in many shapes, whose shared memory the compiler manages."""

# ruff: noqa: N803
import itertools

import torch
import triton
import triton.language as tl
import triton_kernels as kernels
from torch.testing import assert_close


@triton.jit
def tile(ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


@triton.jit
def summarise(
    rows, columns, best, across, down, turned, total, x, R: tl.constexpr, C: tl.constexpr
):
    values = tl.load(x + tile(R, C))
    tl.store(rows + tl.arange(0, R), tl.sum(values, 1))
    tl.store(columns + tl.arange(0, C), tl.max(values, 0))
    tl.store(best + tl.arange(0, R), tl.argmax(values, 1))
    tl.store(across + tile(R, C), tl.cumsum(values, 1))
    tl.store(down + tile(R, C), tl.cumsum(values, 0, reverse=True))
    tl.store(turned + tile(C, R), tl.trans(values))
    tl.store(total, tl.sum(values))


@triton.jit
def rearrange(ordered, counts, picked, tickets, counter, x, size, SIZE: tl.constexpr):
    index = tl.arange(0, SIZE)
    values = tl.load(x + index, index < size, SIZE - 1)
    tl.store(ordered + index, tl.sort(values), index < size)
    tl.store(counts + index, tl.histogram(values, SIZE, index < size), index < size)
    tl.store(picked + index, tl.gather(values, values, 0), index < size)
    tl.store(tickets + index, tl.atomic_add(counter + index * 0, 1, index < size), index < size)


@triton.jit
def double_in_place(x, SIZE: tl.constexpr):
    """With fewer elements than threads, several threads load each, and one of them stores it."""
    index = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    tl.store(x + index, 2 * tl.load(x + index))


@triton.jit
def count_calls(calls):
    tl.store(calls + tl.program_id(0), tl.load(calls + tl.program_id(0)) + 1)


@triton.jit
def normalise_in_place(x, SIZE: tl.constexpr):
    index = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    values = tl.load(x + index)
    tl.store(x + index, values - tl.max(values))


@triton.jit
def add_under_lock(total, lock, x, SIZE: tl.constexpr):
    index = tl.arange(0, SIZE)
    values = tl.load(x + tl.program_id(0) * SIZE + index)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    if tl.load(lock + 1) == 0:  # the first to come has nothing to add to
        tl.atomic_xchg(lock + 1, 1)
    else:
        values += tl.load(total + index)
    tl.store(total + index, values)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


torch.manual_seed(0)
for (r, c), warps, dtype in zip(
    [(2, 4), (4, 128), (64, 8), (32, 64), (1, 512), (16, 16)],
    [4, 8, 2, 4, 4, 1],
    itertools.cycle([torch.float32, torch.int64, torch.float16]),
):
    x = torch.randint(-9, 9, (r, c)).to(dtype)
    expected = [x.sum(1), x.amax(0), x.argmax(1), x.cumsum(1), x.flip(0).cumsum(0).flip(0)]
    expected += [x.T.contiguous(), x.sum()]
    results = [torch.empty_like(each) for each in expected]
    summarise[(1,)](*results, x, r, c, num_warps=warps)
    assert_close(results, expected)

for size, warps in (13, 4), (200, 2), (500, 8):
    x = torch.randint(0, size, (size,), dtype=torch.int32)
    ordered, counts, picked, tickets = torch.empty(4, size, dtype=torch.int32)
    counter, padded = torch.zeros(1, dtype=torch.int32), triton.next_power_of_2(size)
    rearrange[(1,)](ordered, counts, picked, tickets, counter, x, size, padded, num_warps=warps)
    assert ordered.equal(x.sort().values) and counts.equal(x.bincount(minlength=size).int())
    assert picked.equal(x[x]) and tickets.sort().values.tolist() == list(range(size))

for size in 8, 64, 1024:
    x, total = torch.randint(0, 9, (5, size)).float(), torch.zeros(size)
    double_in_place[(5,)](doubled := x.clone(), size)
    normalise_in_place[(5,)](normalised := x.clone(), size)
    add_under_lock[(5,)](total, torch.zeros(2, dtype=torch.int32), x, size)
    assert_close((doubled, normalised, total), (2 * x, x - x.amax(1, True), x.sum(0)))
count_calls[(3,)](calls := torch.zeros(3))
assert calls.eq(1).all()

for stages, warps, size, dtype in [
    (1, 4, 32, torch.float16),
    (2, 2, 64, torch.float32),
    (3, 8, 16, torch.float16),
    (5, 4, 64, torch.bfloat16),
]:
    a, b = torch.randint(-1, 2, (2, 80, 80)).to(dtype)
    options = {"TILE": size, "STEP": 16, "num_stages": stages, "num_warps": warps}
    assert kernels.matmul(a, b, kernels.multiply_tiles, **options).equal(a @ b)
