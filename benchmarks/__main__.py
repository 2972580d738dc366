"""Measure warplens against its targets. The exit status is 1 if one is missed."""

import argparse
import sys
from collections.abc import Iterable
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
    sizes,
    tasks,
    triton_interpreter,
    viewer,
    workloads,
)
from benchmarks.harness import BenchmarkError, Figure
from benchmarks.tables import cycles_table, figures_table, number, table
from warplens.errors import WarplensError

console = Console()
Options, Figures = argparse.Namespace, Iterable[Figure]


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


def of_kernels(options: Options) -> Figures:
    times = kernels.measure(options.rounds, oclgrind=not options.no_oclgrind)
    console.print(times_table(times))
    return kernels.figures(times)


def of_workloads(options: Options) -> Figures:
    console.print(times_table(workloads.measure(options.rounds)))
    return ()


def of_probes(options: Options) -> Figures:
    console.print(times_table(times := probes.measure(options.rounds)))
    return *probes.counting(times), *probes.tracing(options.rounds)


def of_checker(options: Options) -> Figures:
    both = checking.measure(options.rounds, oclgrind=not options.no_oclgrind)
    console.print(*map(times_table, both))
    return *checking.speed(*both), *checking.memory()


def of_model(options: Options) -> Figures:
    console.print(cycles_table("H200", model.against_hopper()))
    if not model.REFERENCE.is_dir():
        console.print(f"Left out, for want of {model.REFERENCE}: GPGPU-Sim, and speed.")
        return ()
    console.print(cycles_table("GPGPU-Sim", comparison := model.against_gpgpu_sim()))
    return *model.errors(comparison), *model.speed(options.rounds), *model.growth(options.rounds)


def of_viewer(options: Options) -> Figures:
    console.print(views_table(results := viewer.measure(options.rounds)))
    return viewer.figures(results)


def of_clients(options: Options) -> Figures:
    for client in clients, triton_interpreter:
        console.print(times_table(times := client.measure(options.rounds)))
        yield from client.figures(times)


PARTS = {
    "kernels": of_kernels,
    "workloads": of_workloads,
    "overheads": lambda options: overheads.figures(options.rounds),
    "probes": of_probes,
    "check": of_checker,
    "model": of_model,
    "tasks": lambda options: tasks.figures(options.rounds),
    "viewer": of_viewer,
    "clients": of_clients,
    "sizes": lambda options: sizes.figures(options.rounds),
}


def parse_arguments() -> Options:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", help="measure just these parts")
    parser.add_argument("--rounds", type=int, default=5, help="runs for each median (default: 5)")
    parser.add_argument(
        "--no-oclgrind", action="store_true", help="leave out Oclgrind, which takes minutes"
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> int:
    options, figures = parse_arguments(), []
    for part in options.only or PARTS:
        console.print(f"Measuring {part}...", style="dim")
        figures += PARTS[part](options)
    console.print(figures_table(figures))
    return 0 if all(figure.met for figure in figures) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchmarkError, WarplensError) as error:
        sys.exit(str(error))
