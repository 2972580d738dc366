"""`warplens probes`."""

import sys

import click

from warplens.cli import choices
from warplens.cli.command import Command
from warplens.errors import WarplensError


@click.command(
    cls=Command,
    examples={
        "warplens run --probe sectors -- ./app": "Use one",
        "warplens probes sectors > mine.py": "Start a probe of your own, for --probe mine.py",
    },
)
@click.argument("name", required=False, shell_complete=choices.probe_names)
def probes(name: str | None) -> None:
    """List the bundled probes.

    Given one's NAME, this prints its source to copy and edit.
    """
    if name is None:
        _list()
    else:
        sys.stdout.write(_source(name))


def _list() -> None:
    from warplens.probe import loading
    from warplens.view.text import Page

    bundled, page = loading.bundled(), Page()
    width = max(len(name) for name, _ in bundled) + 2
    for name, summary in bundled:
        page.labelled(name, summary, width=width)


def _source(name: str) -> str:
    import difflib

    files = choices.bundled_probes()
    if path := files.get(name.lower().replace("_", "-")):
        return path.read_text(encoding="utf-8")
    close = difflib.get_close_matches(name.lower(), files, 1)
    advice = f"Did you mean {close[0]}?" if close else "`warplens probes` lists them."
    raise WarplensError(f"no bundled probe is called {name}. {advice}")
