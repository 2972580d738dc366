"""What `--check` costs in time and memory, and how it compares with Oclgrind's race detector."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import geometric_mean

from benchmarks import harness, kernels
from benchmarks.harness import Figure

PLAIN, TWO_THREADS, CHECKED = "plain", "plain, two threads", "--check"
OPENCL, OCLGRIND = "--check, OpenCL", "oclgrind --data-races"
IRREGULAR = ("transpose", "gather", "product", "histogram", "append", "lock")

SMALL, LARGE, PASSES = 32, 320, 10  # megabytes in each of two buffers, and sweeps over them
MEMORY_NOISE = 1.1

_WAYS = {PLAIN: (1, False), TWO_THREADS: (2, False), CHECKED: (1, True)}


def measure(rounds: int, *, oclgrind: bool) -> tuple[kernels.Times, kernels.Times]:
    """Of the five regular kernels, and of the irregular ones. A finding fails the run."""
    regular, irregular = defaultdict(list), defaultdict(list)
    programs = [(harness.nvcc("kernels.cu"), regular), (harness.nvcc("irregular.cu"), irregular)]
    opencl = harness.compile_opencl_host("kernels.cpp")
    for program, _ in programs:
        kernels.warm_up(program, kernels.LAUNCHES)
        kernels.warm_up(program, kernels.LAUNCHES, check=True)
    kernels.warm_up(opencl, kernels.LAUNCHES, check=True, stdin=kernels.OPENCL_SOURCE)
    for _ in range(rounds):
        for program, launches in programs:
            for way, (threads, check) in _WAYS.items():
                launches[way] += kernels.warmed_up(
                    kernels.on_warplens(program, threads, check=check)
                )
        regular[OPENCL] += kernels.warmed_up(kernels.through_opencl(opencl, check=True))
    if oclgrind:
        regular[OCLGRIND] = kernels.on_oclgrind(opencl, "--data-races")
    return (
        {way: kernels.medians(launches) for way, launches in regular.items()},
        {way: kernels.medians(launches, IRREGULAR) for way, launches in irregular.items()},
    )


def speed(regular: kernels.Times, irregular: kernels.Times) -> Iterator[Figure]:
    def ratio(times: kernels.Times, slower: str, faster: str) -> float:
        return geometric_mean(times[slower].values()) / geometric_mean(times[faster].values())

    for name, times in ("", regular), (", irregular kernels", irregular):
        for plain in PLAIN, TWO_THREADS:
            yield Figure(f"`--check` against {plain}{name}", ratio(times, CHECKED, plain), "x", 10)
    both = {way: regular[way] | irregular[way] for way in (PLAIN, CHECKED)}
    cost, kernel = max(
        (time / both[PLAIN][kernel], kernel) for kernel, time in both[CHECKED].items()
    )
    yield Figure(f"`--check` against plain, at worst ({kernel})", cost, "x", 10)
    if OCLGRIND in regular:
        speedup = ratio(regular, OCLGRIND, OPENCL)
        yield Figure("Speed against Oclgrind's detector", speedup, "x", 50, higher_is_better=True)


def memory() -> Iterator[Figure]:
    program = harness.nvcc("sweeps.cu")
    kernels.warm_up(program, 1, SMALL)  # or LLVM's memory would count as the first run's

    def added_for_each_byte(megabytes: int, passes: int) -> float:
        plain, checked = (
            harness.profile(program, passes, megabytes, threads=1, check=check).peak_bytes
            for check in (False, True)
        )
        return (checked - plain) / (2 * megabytes << 20)

    small, large = added_for_each_byte(SMALL, 1), added_for_each_byte(LARGE, 1)
    name = f"Its memory for a byte touched, of {2 * LARGE} MB ({large:.2f}) against {2 * SMALL} MB"
    yield Figure(f"{name} ({small:.2f})", large / small, "x", MEMORY_NOISE)
    long, longer = (added_for_each_byte(SMALL, passes) for passes in (PASSES, 10 * PASSES))
    name = f"The same, of {10 * PASSES} passes ({longer:.2f}) against {PASSES} ({long:.2f})"
    yield Figure(name, longer / long, "x", MEMORY_NOISE)
