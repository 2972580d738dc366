"""The command line. Commands import what they need when they run, so that each starts quickly."""

import io
import os
import signal
import sys

import click

from warplens.cli import demo, diff, doctor, instrument, probes, query, report, run
from warplens.errors import WarplensError
from warplens.view.text import printable


@click.group(
    "warplens",
    commands=[
        run.run,
        report.report,
        query.query,
        diff.diff,
        probes.probes,
        instrument.instrument,
        demo.demo,
        doctor.doctor,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="warplens", message="warplens %(version)s")
def app() -> None:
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
