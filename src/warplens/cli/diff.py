"""`warplens diff`."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from warplens.cli.arguments import AsJson


def diff(
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help="The earlier trace.")],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="The later trace.")],
    as_json: AsJson = False,
) -> None:
    """Compare two traces by kernel, by line and by finding."""
    from warplens.analysis import diff as analysis
    from warplens.analysis.trace import open_reader
    from warplens.view.diff import print_diff
    from warplens.view.text import Page

    with closing(open_reader(before)) as old, closing(open_reader(after)) as new:
        difference = analysis.diff(old, new)
    if as_json:
        print(json.dumps(difference, indent=2))
    else:
        print_diff(Page(), difference)
