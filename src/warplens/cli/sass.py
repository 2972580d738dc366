"""`warplens sass`."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from warplens.cli import arguments, choices
from warplens.cli.command import Command
from warplens.cli.messages import say
from warplens.errors import WarplensError

if TYPE_CHECKING:
    from warplens.view.machine_code import Listing


@click.command(
    cls=Command,
    examples={
        "warplens sass ./app --kernels gemm": "One kernel of a program",
        "warplens sass app.warplens --arch sm_90": "What a trace's PTX would become on an H100",
    },
)
@click.argument("file", type=arguments.PATH)
@click.option("--kernels", metavar="REGEX", help="List only kernels whose name has a match.")
@click.option(
    "--arch",
    metavar="sm_XX",
    shell_complete=choices.architectures,
    help="List the code that this GPU would run [default: all in a binary; PTX's or a trace's own]",
)
@arguments.as_json
def sass(file: Path, kernels: str | None, arch: str | None, as_json: bool) -> None:
    """List machine code, with live registers and source lines.

    FILE is a cubin, a fat binary, a program, a library, a PTX file or a trace. Where there is only
    PTX, this machine's ptxas compiles it. No GPU is needed.
    """
    from warplens.cli.sass_sources import Choice, parts
    from warplens.host.journal import Selection

    if arch and not re.fullmatch(r"sm_\d{2,3}[af]?", arch):
        raise WarplensError(f"--arch {arch} is not an architecture. Write it like sm_90.")
    choice = Choice(Selection(arguments.kernel_pattern(kernels)).takes_kernel, arch)
    failures: list[str] = []

    def listings() -> Iterator[Listing]:
        for part in parts(file, choice):
            try:
                yield from part()
            except WarplensError as error:
                if str(error) not in failures:
                    failures.append(str(error))
                    say(str(error))

    is_listed = (_print_json if as_json else _print_text)(listings())
    if failures:
        sys.exit(1)
    if not is_listed:
        which = f"kernel that matches --kernels {kernels}" if kernels else "kernel's code"
        raise WarplensError(f"{file} has no {which}.")


def _print_json(kernels: Iterator[Listing]) -> bool:
    """A kernel at a time, as a library has thousands. Returns whether there was any."""
    count = 0
    for count, kernel in enumerate(kernels, 1):
        sys.stdout.write(("[" if count == 1 else ",\n") + json.dumps(kernel))
    sys.stdout.write("]\n" * bool(count))
    return bool(count)


def _print_text(kernels: Iterator[Listing]) -> bool:
    from warplens.view import machine_code
    from warplens.view.text import Page

    page, count, is_explained = Page(), 0, False
    for count, kernel in enumerate(kernels, 1):
        if count > 1:
            page.line()
        if kernel["compiled_here"] and not is_explained:
            page.paragraph(machine_code.COMPILED)
            page.line()
            is_explained = True
        machine_code.write(page, kernel)
    return bool(count)
