"""`warplens query`."""

import enum
import sys
from typing import Annotated

import typer

from warplens.cli.arguments import TracePath


class Format(enum.StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def query(
    trace: TracePath,
    sql: Annotated[str, typer.Argument(metavar="SQL", help="A query in DuckDB's dialect.")],
    format: Annotated[
        Format, typer.Option(case_sensitive=False, help="`json` is a list of objects.")
    ] = Format.TABLE,
) -> None:
    """Query a trace with SQL.

    The main views are launches, lines, instructions and findings. `SHOW TABLES` lists them all,
    and `DESCRIBE lines` a view's columns.
    """
    from warplens.analysis import open_trace
    from warplens.view import results

    with open_trace(trace) as opened:
        results.WRITERS[format](opened.stream(sql), sys.stdout)
