"""`warplens whatif`."""

import contextlib
import json
from pathlib import Path

import click

from warplens.cli import arguments
from warplens.cli.command import Command
from warplens.cli.messages import working

_Changes = list[tuple[str, float]]


def _changes(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> _Changes:
    changes = []
    for text in texts:
        target, _, factor = text.rpartition("=")
        try:
            if not target.strip():
                raise ValueError
            changes.append((target, float(factor.strip().rstrip("xX"))))
        except ValueError:
            raise click.BadParameter(
                f"{text!r} is not TARGET=FACTOR, such as solve=2 or main.cpp:40=8."
            ) from None
    return changes


@click.command(
    cls=Command,
    examples={
        "warplens whatif app.warplens": "What to fix first, with the targets' names",
        "warplens whatif app.warplens --parallelize solve=8 --cores 16": (
            "If the region `solve` ran in 8 parts, on 16 cores"
        ),
        "warplens whatif app.warplens --speedup gemm=2": "If the kernel `gemm` were twice as fast",
    },
)
@arguments.trace
@click.option(
    "--speedup",
    multiple=True,
    metavar="TARGET=FACTOR",
    callback=_changes,
    help="Divide a target's work by FACTOR. It may be repeated.",
)
@click.option(
    "--parallelize",
    "--parallelise",
    multiple=True,
    metavar="TARGET=FACTOR",
    callback=_changes,
    help="Keep a target's work, and share it among FACTOR parallel parts. It may be repeated.",
)
@click.option(
    "--cores", type=int, metavar="N", help="Predict the time on N cores [default: the run's]"
)
@arguments.as_json
def whatif(
    trace: Path, speedup: _Changes, parallelize: _Changes, cores: int | None, as_json: bool
) -> None:
    """Rank what is worth fixing, or predict what a change would gain.

    TRACE comes from `warplens run --tasks`, from any CUDA run, or from an imported timeline. TARGET
    is a region's or a kernel's name, FILE:LINE of a spawn site, or any other name that the ranking
    gives.
    """
    from warplens.analysis.tasks import whatif as analysis
    from warplens.analysis.trace import open_reader
    from warplens.view.tasks_changes import print_whatif
    from warplens.view.text import Page

    with working(f"analysing {trace}"), contextlib.closing(open_reader(trace)) as reader:
        result = analysis.whatif(reader, speedup, parallelize, cores)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        print_whatif(Page(), result, str(trace))
