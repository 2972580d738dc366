"""`warplens demo`."""

import contextlib
import shlex
import sys
import tempfile
from pathlib import Path

import click

from warplens.cli import arguments
from warplens.cli.command import Command
from warplens.cli.messages import working


@click.command(cls=Command)
@arguments.output_trace("The trace to write [default: demo.warplens]")
@arguments.force
def demo(output: Path | None, force: bool) -> None:
    """Profile a bundled example, with no compiler and no GPU."""
    from warplens import demo as example
    from warplens.trace import TraceError, manifest
    from warplens.view.terminal import print_summary
    from warplens.view.text import BOLD, Page

    path = output or Path("demo.warplens")
    with contextlib.suppress(TraceError):
        force |= manifest.load(path).command == example.COMMAND  # it holds nothing to lose
    with working("running the example's kernels"):
        try:
            launches = example.record(path, force=force, simulate=True)
        except manifest.Unwritable:
            if output:
                raise
            path = tempfile.mkdtemp(prefix="warplens-") / path
            launches = example.record(path, force=False, simulate=True)

    page = Page()
    page.paragraph(
        f"Ran {launches} CUDA kernels on the CPU, and all their results are correct. Three make "
        "a common mistake; the other three are the same kernels, mended."
    )
    print_summary(path, sys.stdout, offer_page=False)
    sql = "SELECT kernel, line, global_sectors FROM lines"
    page.line("     ", (f"warplens query {shlex.quote(str(path))} '{sql}'", BOLD))
    page.line("Next:", ("warplens run app.cu", BOLD), "or", ("warplens run -- ./app", BOLD))
    page.line("     ", ("warplens run --simulate a100 app.cu", BOLD), "adds cycles, as here")
    page.line()
    page.line("See it in your browser:", (f"warplens view {shlex.quote(str(path))}", BOLD))
