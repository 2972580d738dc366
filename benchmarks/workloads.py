"""Three larger jobs, timed by their programs, beside one CPU thread that does the same."""

import json
import sys
from collections import defaultdict

from benchmarks import harness, kernels, triton_interpreter
from benchmarks.kernels import FIRST_TIER, LAUNCHES, ONE_THREAD, Launch, Times

SORT, GATHER, MATMUL = "sort", "gather", "matmul"
PEER = "std::sort, a C++ loop, Triton's interpreter"
_NATIVE = "native-"


def measure(rounds: int) -> Times:
    program, launches = harness.nvcc("workloads.cu"), defaultdict(list)
    triton = sys.executable, triton_interpreter.PROGRAM, LAUNCHES, MATMUL
    for command in (program, LAUNCHES), triton:
        kernels.warm_up(*command)
    for _ in range(rounds):
        for way, tiers in (ONE_THREAD, "auto"), (FIRST_TIER, "off"):
            output = harness.profile(program, LAUNCHES, threads=1, WARPLENS_JIT=tiers).output
            for name, nanoseconds in kernels.launches_in(output)[2:]:
                launches[PEER if _NATIVE in name else way].append(
                    (name.removeprefix(_NATIVE), nanoseconds)
                )
            launches[way] += _products(harness.profile(*triton, threads=1, WARPLENS_JIT=tiers))
        launches[PEER] += _products(harness.run(*triton, **triton_interpreter.INTERPRETED))
    ways = ONE_THREAD, FIRST_TIER, PEER
    return {way: kernels.medians(launches[way], (SORT, GATHER, MATMUL)) for way in ways}


def _products(run: harness.Run) -> list[Launch]:
    return [(MATMUL, round(1e9 * seconds)) for seconds in json.loads(run.output)[MATMUL][1:]]
