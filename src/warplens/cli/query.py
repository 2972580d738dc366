"""`warplens query`."""

import sys
from pathlib import Path

import click

from warplens.cli import arguments
from warplens.cli.command import Command
from warplens.cli.messages import working


@click.command(
    context_settings={"ignore_unknown_options": True},  # SQL may start with --
    cls=Command,
    examples={
        'warplens query app.warplens "DESCRIBE lines"': "A view's columns",
        'warplens query app.warplens "SELECT line, sum(global_sectors) FROM lines GROUP BY 1"': (
            "Memory traffic by source line"
        ),
    },
)
@arguments.trace
@click.argument("sql")
@arguments.format
@arguments.as_json
def query(trace: Path, sql: str, format: str, as_json: bool) -> None:
    """Query a trace with SQL, in DuckDB's dialect.

    The main views are launches, lines, instructions, findings, probe_counters and sites. `SHOW
    TABLES` lists them all. JSON is a list of objects.
    """
    from warplens.analysis import open_trace
    from warplens.view import results

    with open_trace(trace) as opened:
        with working("running the query"):
            result = opened.stream(sql)
        results.WRITERS["json" if as_json else format](result, sys.stdout)
