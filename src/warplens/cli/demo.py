"""`warplens demo`."""

import contextlib
import shlex
import sys
from pathlib import Path

import click

from warplens.cli import arguments


@click.command()
@click.option(
    "-o",
    "--output",
    type=arguments.PATH,
    default="demo.warplens",
    metavar="TRACE",
    help="Where to write the trace.",
    show_default=True,
)
@arguments.force
def demo(output: Path, force: bool) -> None:
    """Profile a bundled example. It needs no compiler and no GPU."""
    from warplens import demo as example
    from warplens.trace import TraceError, manifest
    from warplens.view.terminal import print_summary
    from warplens.view.text import BOLD, Page

    with contextlib.suppress(TraceError):
        force |= manifest.load(output).command == example.COMMAND  # it holds nothing to lose
    launches = example.record(output, force=force)

    page = Page()
    page.paragraph(
        f"Ran {launches} CUDA kernels on the CPU, and all their results are correct. Three make "
        "a common mistake; the other three are the same kernels, mended."
    )
    print_summary(output, sys.stdout)
    sql = "SELECT kernel, line, global_sectors FROM lines"
    page.line("     ", (f"warplens query {shlex.quote(str(output))} '{sql}'", BOLD))
    page.line("Next:", ("nvcc -lineinfo app.cu -o app && warplens run -- ./app", BOLD))
