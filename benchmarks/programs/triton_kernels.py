"""Usage: triton_kernels.py LAUNCHES [KERNEL...]. Prints each launch's seconds, as JSON."""

# ruff: noqa: N803
import json
import sys
import time

import torch
import triton
import triton.language as tl
from torch.nn import functional


@triton.jit
def add(out, x, y, BLOCK: tl.constexpr):
    place = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + place, tl.load(x + place) + tl.load(y + place))


@triton.jit
def softmax(out, x, WIDTH: tl.constexpr):
    place = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + place)
    weights = tl.exp(row - tl.max(row))
    tl.store(out + place, weights / tl.sum(weights))


@triton.jit
def layer_norm(out, x, WIDTH: tl.constexpr):
    place = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + place)
    centred = row - tl.sum(row) / WIDTH
    tl.store(out + place, centred * tl.rsqrt(tl.sum(centred * centred) / WIDTH + 1e-5))


@triton.jit
def matmul(out, a, b, SIZE: tl.constexpr, TILE: tl.constexpr, STEP: tl.constexpr):
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, SIZE, STEP):
        step = start + tl.arange(0, STEP)
        left = tl.load(a + row * SIZE + step[None, :])
        total = tl.dot(left, tl.load(b + step[:, None] * SIZE + column), total)
    tl.store(out + row * SIZE + column, total)


@triton.jit
def attention(out, q, k, v, LENGTH: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    tile = (tl.program_id(1) * LENGTH + tl.arange(0, BLOCK)[:, None]) * WIDTH
    tile += tl.arange(0, WIDTH)[None, :]
    queries = tl.load(q + tile + tl.program_id(0) * BLOCK * WIDTH)
    peak = tl.full((BLOCK,), -float("inf"), tl.float32)
    mass = tl.zeros((BLOCK,), tl.float32)
    total = tl.zeros((BLOCK, WIDTH), tl.float32)
    for start in range(0, LENGTH * WIDTH, BLOCK * WIDTH):
        scores = tl.dot(queries, tl.trans(tl.load(k + tile + start))) * WIDTH**-0.5
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        total = tl.dot(weights.to(tl.float16), tl.load(v + tile + start), total * decay[:, None])
        peak, mass = higher, mass * decay + tl.sum(weights, 1)
    tl.store(out + tile + tl.program_id(0) * BLOCK * WIDTH, total / mass[:, None])


def main(launches, chosen):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    x, y = torch.randn(2, 512, 1024)
    a, b = torch.randn(2, 512, 512).half()
    q, k, v = torch.randn(3, 4, 512, 64).half()
    attended = functional.scaled_dot_product_attention(q.float(), k.float(), v.float())
    problems = {
        "add": (add[(512,)], [x, y, 1024], x + y),
        "softmax": (softmax[(512,)], [x, 1024], x.softmax(1)),
        "layer_norm": (layer_norm[(512,)], [x, 1024], functional.layer_norm(x, [1024])),
        "matmul": (matmul[8, 8], [a, b, 512, 64, 32], a.float() @ b.float()),
        "attention": (attention[8, 4], [q, k, v, 512, 64, 64], attended),
    }
    seconds = {name: [] for name in chosen or problems}
    for name in seconds:
        launch, arguments, expected = problems[name]
        out = torch.zeros_like(expected)
        for _ in range(launches):
            start = time.perf_counter()
            launch(out, *arguments)
            seconds[name].append(time.perf_counter() - start)
        torch.testing.assert_close(out, expected, atol=5e-4, rtol=1e-4, msg=name)
    print(json.dumps(seconds))


main(int(sys.argv[1]), sys.argv[2:])
