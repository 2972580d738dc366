"""`warplens diff`."""

import json
import re
import sys
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import click

from warplens.cli import arguments
from warplens.cli.command import Command
from warplens.cli.messages import working


def _percentage(_: click.Context, __: click.Parameter, text: str | None) -> Fraction | None:
    if text is None:
        return None
    if not (number := re.fullmatch(r"([0-9]{1,9}(\.[0-9]{0,18})?|\.[0-9]{1,18})%?", text)):
        raise click.BadParameter(f"{text!r} is not a percentage of 0 or more, such as 5 or 0.5")
    return Fraction(number[1])


@click.command(
    cls=Command,
    examples={
        "warplens diff before after": "What a change fixed, and what it broke",
        "warplens diff main branch --fail-over 2": "In CI, fail if a kernel got 2% worse",
    },
)
@click.argument("before", type=arguments.Trace())
@click.argument("after", type=arguments.Trace())
@click.option(
    "--fail-over",
    "percent",
    metavar="PERCENT",
    callback=_percentage,
    help="Exit with 1 if a kernel's counters or modelled cycles grew by more, or if it faulted.",
)
@arguments.as_json
def diff(before: Path, after: Path, percent: Fraction | None, as_json: bool) -> None:
    """Compare two traces.

    It goes by kernel, by source line, by finding and by spawn site, and follows lines that an edit
    has moved.
    """
    from warplens.analysis import diff as analysis
    from warplens.analysis.gate import gate
    from warplens.analysis.trace import open_reader
    from warplens.view.diff import print_diff, print_gate
    from warplens.view.text import Page

    with (
        working(f"comparing {before} with {after}"),
        closing(open_reader(before)) as old,
        closing(open_reader(after)) as new,
    ):
        difference = analysis.diff(old, new)
        if percent is not None:
            difference["gate"] = gate(difference, old.manifest, new.manifest, percent)
    if as_json:
        print(json.dumps(difference, indent=2))
    else:
        print_diff(page := Page(), difference)
        if percent is not None:
            print_gate(page, difference["gate"])
    if percent is not None and not difference["gate"]["passed"]:
        sys.exit(1)
