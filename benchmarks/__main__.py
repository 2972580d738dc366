"""Measure warplens against its targets. The exit status is 1 if one is missed."""

import argparse
import sys
from statistics import geometric_mean

from rich.console import Console
from rich.table import Table

from benchmarks import (
    checking,
    clients,
    kernels,
    model,
    overheads,
    probes,
    tasks,
    triton_interpreter,
    viewer,
    workloads,
)
from benchmarks.harness import BenchmarkError
from benchmarks.tables import cycles_table, figures_table, number, table
from warplens.errors import WarplensError

PARTS = (
    "kernels",
    "workloads",
    "overheads",
    "probes",
    "check",
    "model",
    "tasks",
    "viewer",
    "clients",
)


def times_table(times: kernels.Times) -> Table:
    result = table("Kernel time, ms", *next(iter(times.values())), "mean")
    for device, by_kernel in times.items():
        row = [*by_kernel.values(), geometric_mean(by_kernel.values())]
        result.add_row(device, *map(number, row))
    return result


def views_table(results: dict[str, viewer.Result]) -> Table:
    ours = "First\npicture, s", "Whole\npage, s", "Move,\nmedian ms", "Move,\n95% ms", "Peak\nMB"
    result = table("View", *ours, "Reading\nall, s", "Reading\nall, MB")
    for view, measured in results.items():
        result.add_row(view, *map(number, measured))
    return result


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only",
        choices=PARTS,
        help="measure one part",
    )
    parser.add_argument("--rounds", type=int, default=5, help="runs for each median (default: 5)")
    parser.add_argument(
        "--no-oclgrind", action="store_true", help="leave out Oclgrind, which takes minutes"
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    console = Console()
    figures = []
    if arguments.only in (None, "kernels"):
        console.print("Timing kernels...", style="dim")
        times = kernels.measure(arguments.rounds, oclgrind=not arguments.no_oclgrind)
        console.print(times_table(times))
        figures += kernels.figures(times)
    if arguments.only in (None, "workloads"):
        console.print(
            "Timing a sort, a sparse gather and a product on tensor cores...", style="dim"
        )
        console.print(times_table(workloads.measure(arguments.rounds)))
    if arguments.only in (None, "overheads"):
        console.print("Measuring overheads...", style="dim")
        figures += overheads.figures(arguments.rounds)
    if arguments.only in (None, "probes"):
        console.print("Timing probes...", style="dim")
        times = probes.measure(arguments.rounds)
        console.print(times_table(times))
        figures += [*probes.counting(times), *probes.tracing(arguments.rounds)]
    if arguments.only in (None, "check"):
        console.print("Timing the checker...", style="dim")
        both = checking.measure(arguments.rounds, oclgrind=not arguments.no_oclgrind)
        console.print(*map(times_table, both))
        figures += [*checking.speed(*both), *checking.memory()]
    if arguments.only in (None, "model"):
        console.print("Replaying in the cycle model...", style="dim")
        console.print(cycles_table("H200", model.against_hopper()))
        if model.REFERENCE.is_dir():
            console.print(cycles_table("GPGPU-Sim", comparison := model.against_gpgpu_sim()))
            figures += [*model.errors(comparison), *model.speed(arguments.rounds)]
            figures += model.growth(arguments.rounds)
        else:
            console.print(f"Left out, for want of {model.REFERENCE}: GPGPU-Sim, and speed.")
    if arguments.only in (None, "tasks"):
        console.print("Recording tasks...", style="dim")
        figures += tasks.figures(arguments.rounds)
    if arguments.only in (None, "viewer"):
        console.print("Viewing ten million events...", style="dim")
        console.print(views_table(results := viewer.measure(arguments.rounds)))
        figures += viewer.figures(results)
    if arguments.only in (None, "clients"):
        console.print("Timing Numba's and Triton's kernels...", style="dim")
        for client in clients, triton_interpreter:
            console.print(times_table(times := client.measure(arguments.rounds)))
            figures += client.figures(times)
    console.print(figures_table(figures))
    return 0 if all(figure.met for figure in figures) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchmarkError, WarplensError) as error:
        sys.exit(str(error))
