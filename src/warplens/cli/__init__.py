"""The command line. Commands import what they need when they run, so that each starts quickly."""

import io
import os
import signal
import sys
from typing import Annotated

import typer

from warplens.cli import demo, diff, doctor, query, report, run
from warplens.errors import WarplensError
from warplens.view.text import printable

app = typer.Typer(
    name="warplens",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(context_settings={"allow_interspersed_args": False})(run.run)
app.command()(report.report)
app.command(context_settings={"ignore_unknown_options": True})(query.query)  # SQL may start with --
app.command()(diff.diff)
app.command()(demo.demo)
app.command()(doctor.doctor)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("warplens", version("warplens"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """See what a CUDA program does, by source line, with no change to it and no GPU.

    Start with `warplens demo`, or with `warplens run -- ./your_program`.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        try:
            app()
        finally:
            sys.stdout.flush()
    except WarplensError as error:
        sys.exit(f"warplens: {printable(str(error), lines=True)}")
    except OSError as error:
        # Python would try standard output again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        sys.exit(f"warplens: {printable(str(error))}")
