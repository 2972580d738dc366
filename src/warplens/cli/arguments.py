"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

TracePath = Annotated[
    Path, typer.Argument(metavar="TRACE", help="A folder that `warplens run` wrote.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
