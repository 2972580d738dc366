"""The counters of seven kernels against those of GPGPU-Sim."""

import csv

import numpy as np
import pytest

import warplens


def floats(count, modulus):
    return (np.arange(count) % modulus).astype(np.float32)


def vecadd(kernel):
    n = 1 << 18
    a, b, c = floats(n, 97), floats(n, 13), np.zeros(n, np.float32)
    return kernel.launch(n // 256, 256, a, b, c, n), c, a + b


def transpose(kernel):
    n = 512
    a, out = floats(n * n, 100003).reshape(n, n), np.zeros((n, n), np.float32)
    return kernel.launch((n // 32, n // 32), (32, 8), a, out, n), out, a.T


def matmul(kernel):
    n = 128
    a, b = floats(n * n, 7).reshape(n, n), floats(n * n, 5).reshape(n, n)
    c = np.zeros_like(a)
    return kernel.launch((n // 16, n // 16), (16, 16), a, b, c, n), c, a @ b


def reduce(kernel):
    a, out = floats(1 << 16, 11), np.zeros(256, np.float32)
    return kernel.launch(256, 256, a, out), out, a.reshape(256, 256).sum(axis=1)


def collatz(kernel):
    n = 1 << 14
    out, steps, values = np.zeros(n, np.int32), np.zeros(n), np.arange(1, n + 1)
    while (going := values != 1).any():
        values = np.where(going, np.where(values & 1, 3 * values + 1, values >> 1), 1)
        steps += going
    return kernel.launch(n // 256, 256, out, n), out, steps


CASES = {
    "vecadd": vecadd,
    "transpose_naive": transpose,
    "transpose_tiled": transpose,
    "transpose_padded": transpose,
    "matmul": matmul,
    "reduce": reduce,
    "collatz": collatz,
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", CASES)
def test_results_and_counters(shared_data, name, threads):
    folder = shared_data / "gpgpu-sim"
    rows = csv.DictReader((folder / "reference.csv").read_text().splitlines())
    reference = next(row for row in rows if row["kernel"] == name)

    kernel = warplens.load_ptx(folder / "kernels.sm_70.ptx", threads=threads)[name]
    launch, result, expected = CASES[name](kernel)

    np.testing.assert_array_equal(result, expected)
    counters = launch.counters
    for counter in "warp_instructions", "thread_instructions", "global_sectors":
        assert counters[counter] == int(reference[counter])
    extra = counters["shared_wavefronts"] - counters["ideal_wavefronts"]
    assert extra == int(reference["extra_shared_wavefronts"])
