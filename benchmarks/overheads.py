"""What warplens costs beside running kernels: preparation, start-up, launches and memory."""

import re
import sys
from collections.abc import Iterator
from statistics import median

from benchmarks import harness
from benchmarks.harness import BenchmarkError, Figure, Run

# An optional guard and an opcode. Directives begin with a dot, and labels with a dollar.
INSTRUCTION = re.compile(r"^[\s{]*(@\S+\s+)?[a-z][^;\n]*;", re.MULTILINE)

FEW, MANY = 10_000, 100_000

# The target is no growth at all, but identical runs differ a little.
MEMORY_NOISE = 1.02


def preparation(rounds: int) -> Figure:
    ptx = harness.nvcc("mixed.cu", "-ptx")
    instructions = len(INSTRUCTION.findall(ptx.read_text()))

    def seconds() -> float:
        return float(harness.run(sys.executable, "-m", "benchmarks.prepare", ptx, "mixed").output)

    seconds()  # Fills the caches on disk.
    each = median(seconds() for _ in range(rounds)) / instructions
    return Figure(f"Preparing 1,000 instructions (of {instructions:,})", 1e6 * each, "ms", 50)


def launches(rounds: int) -> Iterator[Figure]:
    """Whole runs are timed, so writing the trace and printing the summary count too."""
    program = harness.nvcc("launches.cu")

    def repeat(count: int, *mode: str, times: int = rounds) -> list[Run]:
        runs = [harness.profile(program, count, *mode) for _ in range(times)]
        if harness.query("SELECT count(*) AS recorded FROM launches") != [{"recorded": count}]:
            raise BenchmarkError(f"The trace does not hold all {count} launches.")
        return runs

    repeat(1, times=1)  # Fills the caches on disk.
    tiny = median(run.seconds for run in repeat(1))
    yield Figure("A tiny program, in all", tiny, "s", 1)

    queued, awaited = repeat(FEW), repeat(FEW, "sync")
    for name, runs in ("A launch, back to back", queued), ("A launch and a sync", awaited):
        each = (median(run.seconds for run in runs) - tiny) / (FEW - 1)
        yield Figure(name, 1e6 * each, "µs", 200)

    few = median(run.peak_bytes for run in queued) / 1e6
    many = repeat(MANY, times=1)[0].peak_bytes / 1e6
    name = f"Peak memory, {MANY:,} launches ({many:.0f} MB) against {FEW:,} ({few:.0f} MB)"
    yield Figure(name, many / few, "x", MEMORY_NOISE)


def figures(rounds: int) -> Iterator[Figure]:
    yield preparation(rounds)
    yield from launches(rounds)
