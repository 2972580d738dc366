"""`warplens probes`."""

import click


@click.command()
def probes() -> None:
    """List the bundled probes."""
    from warplens.probe import loading
    from warplens.view.text import Page

    bundled, page = loading.bundled(), Page()
    width = max(len(name) for name, _ in bundled) + 2
    for name, summary in bundled:
        page.labelled(name, summary, width=width)
