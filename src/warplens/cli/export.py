"""`warplens export`."""

import importlib
from pathlib import Path

import click

from warplens.cli import arguments
from warplens.cli.command import Command
from warplens.cli.messages import working

_EXPORTERS = {
    "perfetto": "warplens.formats.perfetto",
    "taskprof": "warplens.formats.taskprof",
    "accelsim": "warplens.formats.accelsim.export",
    "sarif": "warplens.formats.sarif",
}


@click.command(
    cls=Command,
    instead={"--format": "Choose the format with --to."},
    examples={
        "warplens export app.warplens --to perfetto -o app.json.gz": "A timeline for Perfetto",
        "warplens export app.warplens --to sarif -o check.sarif": "Races, for code review",
    },
)
@arguments.trace
@click.option(
    "--to",
    required=True,
    metavar="FORMAT",
    type=click.Choice(list(_EXPORTERS), case_sensitive=False),
    help="`perfetto` is a JSON timeline, in gzip if PATH ends in .gz. `taskprof` is a folder of "
    "CSV files. `accelsim` is a folder with kernelslist.g and a .traceg for each launch. "
    "`sarif` has faults and what --check found, for code review.",
)
@click.option(
    "-o",
    "--output",
    metavar="PATH",
    required=True,
    type=arguments.PATH,
    help="The file or folder to write.",
)
@click.option("-f", "--force", is_flag=True, help="Replace an earlier export.")
def export(trace: Path, to: str, output: Path, force: bool) -> None:
    """Write a trace in another tool's format."""
    from warplens.view.text import Page

    with working(f"writing {output}"):
        notes = importlib.import_module(_EXPORTERS[to]).export(trace, output, force)
    page = Page()
    page.line(f"warplens: wrote {output}")
    for note in notes:
        page.paragraph(note)
