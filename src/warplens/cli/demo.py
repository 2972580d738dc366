"""`warplens demo`."""

import contextlib
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="TRACE", help="Where to write the trace.")
    ] = Path("demo.warplens"),
    force: Annotated[bool, typer.Option("--force", help="Replace an existing trace.")] = False,
) -> None:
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
