"""The same Triton kernels in Triton's interpreter and under warplens."""

import json
import sys
from collections.abc import Iterator
from statistics import geometric_mean, median

from benchmarks import harness
from benchmarks.harness import Figure
from benchmarks.kernels import ONE_THREAD, Times

PROGRAM = harness.PROGRAMS / "triton_kernels.py"
INTERPRETER = "Triton's interpreter"
INTERPRETED = {"TRITON_INTERPRET": "1", "OPENBLAS_NUM_THREADS": "1"}


def measure(rounds: int) -> Times:
    """Milliseconds for the whole of a launch as the program sees it, copies of tensors included."""
    command = sys.executable, PROGRAM, 1 + rounds  # the first launch of each compiles
    runs = {
        INTERPRETER: harness.run(*command, **INTERPRETED),
        ONE_THREAD: harness.profile(*command, threads=1),
    }
    return {
        name: {kernel: 1e3 * median(s[1:]) for kernel, s in json.loads(run.output).items()}
        for name, run in runs.items()
    }


def figures(times: Times) -> Iterator[Figure]:
    ratios = [times[INTERPRETER][kernel] / ours for kernel, ours in times[ONE_THREAD].items()]
    for which, ratio in ("mean", geometric_mean(ratios)), ("least", min(ratios)):
        name = f"Speed against Triton's interpreter, {which}"
        yield Figure(name, ratio, "x", 1, higher_is_better=True)
