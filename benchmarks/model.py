"""The cycle model's speed, and its error against GPGPU-Sim and an H200."""

import csv
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

import numpy as np

import warplens
from benchmarks import harness
from benchmarks.harness import Figure
from tests.engine.test_reference import CASES
from tests.hardware.counters import record as nsight
from warplens.timing import gpu
from warplens.timing.model import Job, Model
from warplens.timing.workload import Workload

REFERENCE = Path(__file__).parents[2] / "shared" / "data" / "gpgpu-sim"

# Where that card's L2 and DRAM are not an H100's.
H200 = {"l2.sets": 384, "dram.channels": 94, "dram.clock_mhz": 3201}
FLUSHED = {"l2.keep_between_launches": "false"}  # as Nsight Compute does before each launch

Comparison = list[tuple[str, int, int]]
"""For each launch: its kernel, our cycles and the reference's."""


def record(launch) -> None:
    module = warplens.load_ptx(REFERENCE / "kernels.sm_70.ptx")
    harness.BUILD.mkdir(parents=True, exist_ok=True)
    with warplens.record(harness.TRACE, simulate="v100", force=True):
        launch(module)


def the_seven(module) -> None:
    for name, case in CASES.items():
        case(module[name])


def recorded_jobs(launch) -> list[Job]:
    record(launch)
    workload = Workload.load(harness.TRACE)
    return list(workload.jobs(dict.fromkeys(workload.kernels)))


def seconds_to_replay(jobs: list[Job]) -> float:
    """Of CPU time, building the model included."""
    values, start = gpu.load("v100").values, time.process_time()
    model = Model(values)
    for job in jobs:
        model.replay(job)
    return time.process_time() - start


def speed(rounds: int) -> Iterator[Figure]:
    jobs = recorded_jobs(the_seven)
    rows = reference_rows()
    work = sum(int(row["warp_instructions"]) for row in rows) / 1e6
    rate = work / median(seconds_to_replay(jobs) for _ in range(rounds))
    yield Figure("The model, on GPGPU-Sim's seven kernels", rate, "M/s", 1, higher_is_better=True)
    theirs = work / sum(float(row["cpu_seconds"]) for row in rows)
    yield Figure("Against its recorded speed", rate / theirs, "x", 100, higher_is_better=True)
    runs = [harness.run(harness.WARPLENS, "simulate", harness.TRACE) for _ in range(rounds)]
    rate = work / median(run.cpu_seconds for run in runs)
    yield Figure("The whole of `warplens simulate`", rate, "M/s", 1, higher_is_better=True)


def growth(rounds: int) -> Iterator[Figure]:
    def vecadd(times):
        arrays = [np.zeros(times << 18, np.float32) for _ in range(3)]
        return lambda module: module["vecadd"].launch(times << 10, 256, *arrays, times << 18)

    def reduce(times):
        arrays = np.zeros(times << 18, np.float32), np.zeros(times << 10, np.float32)
        return lambda module: module["reduce"].launch(times << 10, 256, *arrays)

    for kernel in vecadd, reduce:
        small, large = recorded_jobs(kernel(1)), recorded_jobs(kernel(10))
        # Ten small replays against a large one, in turns, so that both meet the same noise.
        ratios = [
            seconds_to_replay(large) / mean(seconds_to_replay(small) for _ in range(10))
            for _ in range(rounds)
        ]
        yield Figure(f"Ten times the work of {kernel.__name__}", median(ratios), "x", 12)


def reference_rows() -> list[dict[str, str]]:
    return list(csv.DictReader((REFERENCE / "reference.csv").read_text().splitlines()))


def against_gpgpu_sim() -> Comparison:
    record(the_seven)
    ours = {row["kernel"]: row["cycles"] for row in harness.query("FROM launches")}
    return [(row["kernel"], ours[row["kernel"]], int(row["cycles"])) for row in reference_rows()]


def against_hopper(recordings: Path = nsight.HERE) -> Comparison:
    """The recordings are an H100's or, as those that are kept, an H200's."""
    settings = FLUSHED | (H200 if "H200" in nsight.machine_of("workloads", recordings) else {})
    comparison = []
    options = ["--simulate", "h100", "--sample-blocks", 8000]
    options += [f"--set={key}={value}" for key, value in settings.items()]
    for name in "workloads", "benchmarks":
        program = harness.nvcc(nsight.PROGRAMS[name], "-arch=sm_90")
        harness.run(harness.WARPLENS, "run", "--force", "-o", harness.TRACE, *options, program)
        launches = harness.query("SELECT cycles FROM launches")
        for ours, row in zip(launches, nsight.read(name, recordings), strict=True):
            comparison.append((row["kernel"], ours["cycles"], int(row["active_cycles"])))
    return comparison


def errors(comparison: Comparison) -> Iterator[Figure]:
    percents = [100 * abs(ours / theirs - 1) for _, ours, theirs in comparison]
    yield Figure("Mean error against GPGPU-Sim", mean(percents), "%", 20)
    yield Figure("The worst", max(percents), "%", 40)
