"""`python -m benchmarks.gpu`: what each probe costs on a GPU, and the cycle model's error there.

With the argument `sass`, it measures what probes cost in machine code.
With WARPLENS_REHEARSE=1 the CPU device stands in, which tries this file and measures no GPU.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean, median

from rich.console import Console

from benchmarks import harness, kernels, model
from benchmarks.harness import BenchmarkError, Figure
from benchmarks.tables import cycles_table, figures_table, number, table
from tests.hardware.counters import record
from warplens.probe import loading

IS_REHEARSAL = bool(os.environ.get("WARPLENS_REHEARSE"))
RECORDINGS = Path(os.environ.get("WARPLENS_NSIGHT_RECORDINGS", record.HERE))
CLEAN, COUNTERS, BLOCKS = "no probe", "the default counters", "blocks"
PATIENCE_S = 20
TRACE = harness.BUILD / "gpu-trace"

# A record for each instruction of all five kernels would be billions, so these take one kernel.
TRACERS = {"instruction-trace", "memory-trace", "register-values"}
TRACED = "saxpy"
PROBES = {
    "ptx": [COUNTERS, *(name for name, _ in loading.bundled() if name != "inject-fault")],
    "sass": [COUNTERS, BLOCKS, "instructions", "sectors", "memory-trace", "instruction-trace"],
}


def times(program: Path, probe: str, level: str = "ptx") -> dict[str, float]:
    """Milliseconds by kernel, from CUPTI. Each kernel's first launch only warms up."""
    options = [] if IS_REHEARSAL else ["--device", "gpu", "--level", level]
    options += {CLEAN: ["--probe", "none"], COUNTERS: []}.get(probe, ["--probe", "none", probe])
    options += ["--kernels", TRACED] if probe in TRACERS else []
    command = harness.WARPLENS, "run", "--force", "-o", TRACE, *options
    harness.run("timeout", "--kill-after=5", PATIENCE_S, *command, "--", program, kernels.LAUNCHES)
    rows = harness.query("SELECT kernel, duration_ns, probed FROM launches ORDER BY launch", TRACE)
    names = [TRACED] if probe in TRACERS else kernels.KERNELS
    for row in rows:
        is_as_asked = IS_REHEARSAL or bool(row["probed"]) == (probe != CLEAN)
        if row["kernel"] in names and not (row["duration_ns"] and is_as_asked):
            raise BenchmarkError(f"{row['kernel']} has no time with {probe}.")
    launches = kernels.warmed_up([(row["kernel"], row["duration_ns"] or 0) for row in rows])
    return kernels.medians(launches, names)


def report_overheads(console: Console, program: Path, level: str) -> bool:
    """Returns whether all could be measured."""
    clean, means = times(program, CLEAN), {}
    result = table(f"Time against no probe, in {level.upper()}", *kernels.KERNELS, "mean")
    result.add_row("No probe, µs", *(number(1000 * each) for each in clean.values()))
    for probe in PROBES[level]:
        try:
            ratios = {k: ms / clean[k] for k, ms in times(program, probe, level).items()}
        except BenchmarkError as error:
            console.print(f"{probe} failed, or took over {PATIENCE_S} s: {error}", markup=False)
            continue
        except KeyboardInterrupt:  # time is up, and the figures so far are worth having
            break
        means[probe] = geometric_mean(ratios.values())
        cells = (number(ratios[kernel]) if kernel in ratios else "" for kernel in kernels.KERNELS)
        result.add_row(probe, *cells, number(means[probe]))
    console.print(result)
    if BLOCKS in means and level == "ptx":
        console.print(figures_table([Figure("Time with `blocks`", means[BLOCKS], "x", 1.1)]))
    return len(means) == len(PROBES[level])


def is_hopper(card: str) -> bool:
    return "H100" in card or "H200" in card


def main(level: str = "ptx") -> int:
    """A missed goal is a figure like any other. Only a failure to measure gives status 1."""
    console, card = Console(width=100), record.machine_of("benchmarks", RECORDINGS)
    program = harness.nvcc("kernels.cu", "-arch=sm_90" if IS_REHEARSAL else "-arch=native")
    program = program.rename(program.with_name("kernels_for_gpu"))  # the model builds its own
    if level == "sass":
        console.print(name := record.card())
        if not is_hopper(name):
            console.print("Only code for sm_90 is rewritten.")
            return 0
        return 0 if report_overheads(console, program, level) else 1
    with ThreadPoolExecutor(1) as beside:  # the model needs only the CPU
        cycles = beside.submit(model.against_hopper, RECORDINGS) if is_hopper(card) else None
        console.print("The CPU device stands in" if IS_REHEARSAL else record.card())
        try:
            is_whole = report_overheads(console, program, level)
        except BenchmarkError as failure:
            console.print(f"No overhead can be measured: {failure}", markup=False)
            is_whole = False
        console.print(f"Nsight Compute's cycles are from: {card}")
        if not cycles:
            console.print("The `h100` model does not describe that card.")
        else:
            console.print(cycles_table("The card", comparison := cycles.result()))
            error = median(abs(ours / theirs - 1) for _, ours, theirs in comparison)
            console.print(f"The `h100` model's median error is {error:.0%}.")
    return 0 if is_whole else 1


if __name__ == "__main__":
    try:
        sys.exit(main("sass" if sys.argv[1:] == ["sass"] else "ptx"))
    except BenchmarkError as error:
        sys.exit(str(error))
