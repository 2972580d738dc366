"""`warplens query`."""

import sys
from pathlib import Path

import click

from warplens.cli import arguments


@click.command(context_settings={"ignore_unknown_options": True})  # SQL may start with --
@arguments.trace
@click.argument("sql")
@click.option(
    "--format",
    type=click.Choice(["table", "csv", "json"], case_sensitive=False),
    default="table",
    help="`json` is a list of objects.",
)
def query(trace: Path, sql: str, format: str) -> None:
    """Query a trace with SQL, in DuckDB's dialect.

    The main views are launches, lines, instructions and findings. `SHOW TABLES` lists them all,
    and `DESCRIBE lines` a view's columns.
    """
    from warplens.analysis import open_trace
    from warplens.view import results

    with open_trace(trace) as opened:
        results.WRITERS[format](opened.stream(sql), sys.stdout)
