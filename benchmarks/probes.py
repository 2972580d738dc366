"""What probes cost: counting by basic block, and storing a trace of memory accesses."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import geometric_mean, median

from benchmarks import harness, kernels
from benchmarks.harness import BenchmarkError, Figure

PLAIN = "no probe"
COUNTING = ("blocks", "instructions")

SHORT, LONG = 4, 16  # rounds of gather.cu
WARPS, LOADS = 1024, 1000

# The target is no growth at all, but how full the queues are at their fullest differs.
MEMORY_NOISE = 1.1


def measure(rounds: int) -> kernels.Times:
    program = harness.nvcc("kernels.cu")
    for probe in None, *COUNTING:
        kernels.warm_up(program, kernels.LAUNCHES, probe=probe)
    launches = defaultdict(list)
    for _ in range(rounds):
        for probe in PLAIN, *COUNTING:
            timed = kernels.on_warplens(program, threads=1, probe=probe if probe != PLAIN else None)
            launches[probe] += kernels.warmed_up(timed)
    return {probe: kernels.medians(its_launches) for probe, its_launches in launches.items()}


def counting(times: kernels.Times) -> Iterator[Figure]:
    for probe in COUNTING:
        ratio = geometric_mean(times[probe].values()) / geometric_mean(times[PLAIN].values())
        yield Figure(f"Time with `{probe}` against none", ratio, "x", 2)


def tracing(rounds: int) -> Iterator[Figure]:
    """Whole runs are timed, so starting up, writing the trace and the summary count too."""
    program = harness.nvcc("gather.cu")

    def trace(length: int, *mode: str) -> tuple[float, float]:
        """Millions of records a second, and the peak memory in MB."""
        runs = [
            harness.profile(program, length, *mode, probe="memory-trace") for _ in range(rounds)
        ]
        records = WARPS * (length * LOADS + 1)
        if harness.query("SELECT count(*) AS stored FROM probe_records") != [{"stored": records}]:
            raise BenchmarkError(f"The trace does not hold all {records:,} records.")
        rate = records / median(run.seconds for run in runs)
        return rate / 1e6, median(run.peak_bytes for run in runs) / 1e6

    for pattern, mode in ("consecutive", []), ("random", ["random"]):
        (_, few), (rate, many) = trace(SHORT, *mode), trace(LONG, *mode)
        name = f"`memory-trace`, {pattern} addresses"
        yield Figure(name, rate, "M records/s", 1, higher_is_better=True)
        name = f"Its peak memory, {LONG}M records ({many:.0f} MB) against {SHORT}M ({few:.0f} MB)"
        yield Figure(name, many / few, "x", MEMORY_NOISE)
