"""`warplens include`."""

from pathlib import Path

import click

from warplens.cli.command import Command


@click.command(
    cls=Command,
    examples={
        'c++ -I"$(warplens include)" app.cpp': "Build a program that includes it",
    },
)
def include() -> None:
    """Print the folder of warplens.h.

    That header marks regions in C and C++, which `warplens whatif` can then name.
    """
    click.echo(Path(__file__).parents[1] / "include")
