"""`warplens view`."""

import contextlib
import os
import sys
from pathlib import Path

import click

from warplens.cli import arguments
from warplens.cli.command import Command

_MOST_TRACES = 16


@click.command(
    cls=Command,
    examples={
        "warplens view before after": "Two traces, to compare",
        "warplens view app.warplens --no-browser --port 8642": (
            "On a server, behind ssh -L 8642:127.0.0.1:8642"
        ),
    },
)
@click.argument(
    "traces", metavar="TRACE...", nargs=-1, required=True, type=arguments.Trace(or_file=True)
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Where to listen, on this machine only [default: 8642, or any if that is taken]",
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def view(traces: tuple[Path, ...], port: int | None, no_browser: bool) -> None:
    """Explore traces in a browser, until Ctrl-C.

    Several traces can be compared. A file that `warplens import` reads will do for a trace.
    """
    if len(traces) > _MOST_TRACES:
        raise click.UsageError(f"one page shows at most {_MOST_TRACES} traces.")
    import asyncio
    import threading
    import webbrowser
    from urllib.parse import urlsplit

    from warplens.view.web.server import Server
    from warplens.viewing import subject

    with contextlib.ExitStack() as cleanup:
        subjects = [subject(path, cleanup) for path in traces]
        server = cleanup.enter_context(contextlib.closing(Server(subjects, port)))
        print(server.url, flush=True)
        print("The viewer is at that address. Ctrl-C stops it.", file=sys.stderr)
        # With no display, Python would start a text browser, which cannot show the page.
        if not no_browser and any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
            # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        elif os.environ.get("SSH_CONNECTION"):
            port = urlsplit(server.url).port
            print(f"To reach it, connect with: ssh -L {port}:127.0.0.1:{port}", file=sys.stderr)
        asyncio.run(server.serve())
