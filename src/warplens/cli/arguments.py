"""Arguments and options that several commands take."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)  # our own checks give better messages

trace = click.argument("trace", type=PATH)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
force = click.option("--force", is_flag=True, help="Replace an existing trace.")
