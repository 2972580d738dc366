"""`warplens simulate`."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from warplens.cli import arguments, choices
from warplens.cli.command import Command
from warplens.cli.messages import say
from warplens.collector import collector_paused
from warplens.errors import WarplensError

if TYPE_CHECKING:
    from warplens.simulation import Simulation
    from warplens.timing.gpu import Gpu
    from warplens.timing.sweep import Point, Runner, Sweep


@click.command(
    sections={"--output": "Storing the results, with detail for the viewer"},
    instead={"--simulate": "Choose the GPU with --gpu."},
    cls=Command,
    examples={
        "warplens simulate app.warplens --gpu h100": "The same launches on another GPU",
        "warplens simulate app.warplens --sweep l2.sets=16,64,256": "What a larger cache would do",
    },
)
@arguments.trace
@click.option(
    "--gpu",
    metavar="GPU",
    shell_complete=choices.gpus,
    help="A bundled GPU (see `warplens gpus`) or a TOML file [default: the trace's own]",
)
@arguments.settings
@click.option(
    "--sweep",
    "swept",
    multiple=True,
    metavar="KEY=A,B,...",
    shell_complete=choices.settings,
    help="Replay with each of these values. Several give every combination.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the sweep on this Dask cluster.")
@arguments.format
@arguments.as_json
@arguments.output_trace("Write a copy of the trace with the new results.")
@arguments.force
@arguments.detail
def simulate(
    trace: Path,
    gpu: str | None,
    settings: Sequence[str],
    swept: Sequence[str],
    scheduler: str | None,
    output: Path | None,
    force: bool,
    interval: int | None,
    window: str | None,
    cores: str | None,
    format: str,
    as_json: bool,
) -> None:
    """Replay a trace on another GPU, or with other settings.

    The program does not run again. TRACE comes from `warplens run --simulate`, or is an imported
    Accel-Sim trace.
    """
    # Arrow imports NumPy, whose BLAS would start a spinning thread for each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    with collector_paused():
        from warplens import simulation as simulations
        from warplens.timing import gpu as gpus
        from warplens.timing.detail import Detail
        from warplens.trace.writer import check_place
        from warplens.view.simulation import print_comparison
    gc.freeze()

    format = "json" if as_json else format
    base = simulations.own_gpu(trace) if gpu is None else gpus.load(gpu)
    chosen = base.changed(gpus.assignments(settings))
    detail = Detail.parse(chosen, interval, window, cores)
    if detail != Detail() and not output:
        raise WarplensError("--interval, --window and --cores choose what is stored, so add -o.")
    if scheduler is not None and not swept:
        raise WarplensError("--scheduler runs the points of a sweep, so add a --sweep.")
    points = _grid(chosen, swept)
    simulation = simulations.Simulation.of(trace, chosen, say)
    earlier = simulation.stored_results()
    if output:
        check_place(output, force=force)

    sweep = _sweep(simulation, points, scheduler, format) if points else None
    if output:
        with simulation.writing(output, force=force) as writer:
            launches = simulation.record(writer, detail)
            simulations.store_points(writer, points)
    else:
        launches = [] if sweep else simulation.replay()
    failed = simulation.complain(launches)
    if sweep:
        sweep.forget()
        failed |= any(kernel["problem"] for point in points for kernel in point.kernels or ())
    else:
        print_comparison(simulations.comparison(chosen, launches, *earlier), format)
    sys.exit(int(failed))


def _grid(gpu: Gpu, swept: Sequence[str]) -> list[Point]:
    if not swept:
        return []
    from warplens.timing import sweep

    return sweep.grid(gpu, swept)


def _runner(scheduler: str | None) -> contextlib.AbstractContextManager[Runner]:
    from warplens.timing import cluster, sweep

    if scheduler is None:
        return contextlib.nullcontext(sweep.on_local_cores)
    return cluster.connected(scheduler)


def _sweep(
    simulation: Simulation, points: list[Point], scheduler: str | None, format: str
) -> Sweep:
    """Prints the points that have finished, however it ends."""
    from warplens.simulation import point_results
    from warplens.timing.sweep import Sweep
    from warplens.view.simulation import print_sweep

    sweep = Sweep(simulation.workload, points, simulation.registers)
    try:
        with _runner(scheduler) as runner:
            sweep.run(runner, say)
    except KeyboardInterrupt:
        say(f"interrupted with {sweep.progress()}. The same command goes on from here.")
        raise
    finally:
        if results := point_results(points):
            print_sweep(simulation.gpu.name, results, format)
    return sweep
