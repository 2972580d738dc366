"""The time of five CUDA kernels on warplens, and of their OpenCL twins on it, PoCL and Oclgrind."""

import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks import harness
from benchmarks.harness import BenchmarkError, Figure
from warplens.engine.jit.workshop import OVERTIME_S

KERNELS = ("saxpy", "matmul", "reduce", "collatz", "stencil")
ONE_THREAD, TWO_THREADS = "warplens", "warplens, two threads"
FIRST_TIER = "warplens, first tier alone"
OPENCL, POCL, OCLGRIND = "warplens, OpenCL", "PoCL", "oclgrind --inst-counts"
POCL_DRIVER = Path("/etc/OpenCL/vendors/pocl.icd")
OPENCL_SOURCE = harness.PROGRAMS / "kernels.cl"

# The first launch of each kernel in a run only warms up.
LAUNCHES = 6
# Oclgrind's minute spans a machine's fast and slow spells, and so must the others' brief runs.
TURNS = 4

Launch = tuple[str, int]  # a kernel and its nanoseconds
Times = dict[str, dict[str, float]]  # milliseconds, by device and kernel


def warm_up(*program: object, **options: object) -> None:
    """Leaves the hot segments' code in the cache, as a user's first run does."""
    harness.profile(*program, threads=1, **options)
    time.sleep(OVERTIME_S)


def on_warplens(program: Path, threads: int, **options: object) -> list[Launch]:
    harness.profile(program, LAUNCHES, threads=threads, **options)
    rows = harness.query("SELECT kernel, duration_ns FROM launches ORDER BY launch")
    return [(row["kernel"], row["duration_ns"]) for row in rows]


def through_opencl(program: Path, check: bool = False) -> list[Launch]:
    """The device's compute units are the modelled GPU's, so `--threads` is the only limit."""
    run = harness.profile(program, LAUNCHES, threads=1, check=check, stdin=OPENCL_SOURCE)
    return launches_in(run.output)


def on_peer(*command: object, **environment: str) -> list[Launch]:
    output = harness.run(*command, stdin=OPENCL_SOURCE, **environment).output
    if "units 1" not in output.splitlines():
        raise BenchmarkError(f"{command[0]} ignored the limit of one thread")
    return launches_in(output)


def launches_in(output: str) -> list[Launch]:
    rows = [line.split() for line in output.splitlines() if line.startswith("launch ")]
    return [(kernel, int(nanoseconds)) for _, kernel, nanoseconds in rows]


def on_pocl(program: Path) -> list[Launch]:
    # PoCL 4 renamed the limit on threads.
    one_thread = {"POCL_MAX_PTHREAD_COUNT": "1", "POCL_CPU_MAX_CU_COUNT": "1"}
    return on_peer(program, LAUNCHES, OCL_ICD_VENDORS=str(POCL_DRIVER), **one_thread)


def on_oclgrind(program: Path, analysis: str) -> list[Launch]:
    return on_peer("oclgrind", analysis, "--num-threads", 1, program, 1)


def warmed_up(launches: list[Launch]) -> list[Launch]:
    return [launch for index, launch in enumerate(launches) if index % LAUNCHES]


def medians(launches: Iterable[Launch], names: Iterable[str] = KERNELS) -> dict[str, float]:
    milliseconds = defaultdict(list)
    for kernel, nanoseconds in launches:
        milliseconds[kernel].append(nanoseconds / 1e6)
    return {kernel: median(milliseconds[kernel]) for kernel in names}


def measure(rounds: int, *, oclgrind: bool) -> Times:
    """Devices take turns, so that a change in the machine's load falls on all alike."""
    if not POCL_DRIVER.exists() or (oclgrind and not shutil.which("oclgrind")):
        raise BenchmarkError(
            "A peer is missing: apt install oclgrind pocl-opencl-icd ocl-icd-opencl-dev"
        )
    cuda, opencl = harness.nvcc("kernels.cu"), harness.compile_opencl_host("kernels.cpp")
    warm_up(cuda, LAUNCHES)
    warm_up(opencl, LAUNCHES, stdin=OPENCL_SOURCE)
    launches = defaultdict(list)
    for turn in range(TURNS * rounds):
        launches[ONE_THREAD] += warmed_up(on_warplens(cuda, threads=1))
        launches[TWO_THREADS] += warmed_up(on_warplens(cuda, threads=2))
        launches[FIRST_TIER] += warmed_up(on_warplens(cuda, threads=1, WARPLENS_JIT="off"))
        launches[OPENCL] += warmed_up(through_opencl(opencl))
        launches[POCL] += warmed_up(on_pocl(opencl))
        if oclgrind and turn % TURNS == TURNS // 2 - 1:
            launches[OCLGRIND] += on_oclgrind(opencl, "--inst-counts")
    return {device: medians(its_launches) for device, its_launches in launches.items()}


def figures(times: Times) -> Iterator[Figure]:
    def ratio(slower: str, faster: str) -> float:
        return geometric_mean(times[slower].values()) / geometric_mean(times[faster].values())

    for ours, program in (ONE_THREAD, ""), (OPENCL, ", the same program"):
        if OCLGRIND in times:
            name = f"Speed against Oclgrind{program}"
            yield Figure(name, ratio(OCLGRIND, ours), "x", 1500, higher_is_better=True)
        yield Figure(f"Time against PoCL{program}", ratio(ours, POCL), "x", 1.5)
        worst, kernel = max((times[ours][each] / times[POCL][each], each) for each in KERNELS)
        yield Figure(f"The same, at worst ({kernel})", worst, "x", 5)
    scaling = ratio(ONE_THREAD, TWO_THREADS)
    yield Figure("Speed of two threads against one", scaling, "x", 1.6, higher_is_better=True)
