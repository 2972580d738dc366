"""Ten times the usual sizes. CPU time and peak memory may grow no faster than the job.

`python -m benchmarks.sizes [JOB...]` prints these figures alone.
"""

import functools
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import harness
from benchmarks.harness import WARPLENS, Figure, Run

FACTOR = 10
MOST_MB = 2000

# CPU times differ by this much between identical runs, and caches favour the smaller.
NOISE = 1.25

FOLDER = harness.BUILD / "sizes"
READERS = {
    "report": ["report", "{trace}"],
    "query": ["query", "{trace}", "SELECT line, sum(global_sectors) FROM lines GROUP BY ALL"],
    "diff": ["diff", "{trace}", "{trace}"],
    "view": ["report", "{trace}", "--html", FOLDER / "page.html"],
    "export": ["export", "{trace}", "--to", "perfetto", "--force", "-o", FOLDER / "events.json"],
}


class Job(NamedTuple):
    unit: str
    usual: int
    record: Callable[[int, Path], list[object]]
    """The command that writes a trace of a size."""
    readers: Iterable[str] = ()


_compiled = functools.cache(harness.nvcc)


def _grids(trace: Path, launches: int, blocks: int, threads: int, *options: str) -> list[object]:
    program = [_compiled("grids.cu"), launches, blocks, threads]
    return [WARPLENS, "run", "--force", "-o", trace, *options, "--", *program]


def _generated(trace: Path, kernels: int, instructions: int) -> list[object]:
    script = harness.PROGRAMS / "generated_ptx.py"
    return [sys.executable, script, kernels, instructions // 10, trace]


JOBS = {
    "threads": Job("threads", 10**7, lambda n, trace: _grids(trace, 1, n // 1000, 1000)),
    "blocks": Job("blocks", 10**5, lambda n, trace: _grids(trace, 1, n, 32)),
    "checked": Job("checked blocks", 10**5, lambda n, trace: _grids(trace, 1, n, 32, "--check")),
    "simulated": Job(
        "simulated blocks", 10**4, lambda n, trace: _grids(trace, 1, n, 32, "--simulate", "a100")
    ),
    "launches": Job("unlike launches", 10**4, lambda n, trace: _grids(trace, n, 2, 128), READERS),
    "instructions": Job(
        "instructions in a kernel",
        20_000,
        lambda n, trace: _generated(trace, 1, n),
        ["report", "query", "diff", "view"],
    ),
    "kernels": Job(
        "kernels in a module",
        300,
        lambda n, trace: _generated(trace, n, 50),
        ["report", "query", "diff", "view"],
    ),
}


def _compared(name: str, usual: Run, large: Run) -> Iterator[Figure]:
    times = large.cpu_seconds, usual.cpu_seconds
    peaks = large.peak_bytes / 1e6, usual.peak_bytes / 1e6
    yield Figure(
        "{}: CPU time ({:.1f} s against {:.1f} s)".format(name, *times),
        times[0] / times[1],
        "x",
        FACTOR * NOISE,
    )
    yield Figure(
        "{}: peak memory ({:.0f} MB against {:.0f} MB)".format(name, *peaks),
        peaks[0] / peaks[1],
        "x",
        min(FACTOR, MOST_MB / peaks[1]),
    )


def measure(job: Job) -> Iterator[Figure]:
    FOLDER.mkdir(parents=True, exist_ok=True)
    traces = {job.usual: FOLDER / "usual", FACTOR * job.usual: FOLDER / "large"}
    name = f"{FACTOR * job.usual:,} {job.unit}"
    with tempfile.TemporaryDirectory() as cache:  # Or earlier runs would have paid for ptxas.
        run = functools.partial(harness.run, WARPLENS_CACHE=cache)
        run(*job.record(job.usual // FACTOR, traces[job.usual]))  # Compiles the handlers.
        yield from _compared(name, *(run(*job.record(*each)) for each in traces.items()))
        for reader in job.readers:
            words = READERS[reader]
            commands = ([t if w == "{trace}" else w for w in words] for t in traces.values())
            yield from _compared(f"{name}, {reader}", *(run(WARPLENS, *c) for c in commands))


def figures(rounds: int) -> Iterator[Figure]:
    """Each runs once, whatever `rounds` is: a faster growth would show through any noise."""
    for job in JOBS.values():
        yield from measure(job)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or JOBS:
        for figure in measure(JOBS[chosen]):
            print(
                f"{figure.name}: {figure.value:.2f}x{'' if figure.met else ', missed'}", flush=True
            )
