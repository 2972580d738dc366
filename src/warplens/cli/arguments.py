"""Arguments and options that several commands take."""

import itertools
import os
import re
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from warplens.cli import choices
from warplens.cli.command import Command
from warplens.errors import WarplensError
from warplens.view.text import printable

_MOST_NAMED = 8


class Trace(click.ParamType):  # type: ignore[type-arg]
    """A trace to read. Where the user seems to mean another, that is the error."""

    name = "trace"

    def __init__(self, *, or_file: bool = False) -> None:
        self._or_file = or_file

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(value)
        if choices.is_trace(path) or (self._or_file and os.path.lexists(path)):
            return path
        import difflib

        traces = choices.traces_in(path.parent)
        meant = [name for name in traces if name == f"{path.stem}.warplens"]
        if not (exists := os.path.lexists(path)):
            stems = {name.removesuffix(".warplens"): name for name in traces}
            close = difflib.get_close_matches(path.name.removesuffix(".warplens"), stems, 1)
            meant += map(stems.__getitem__, close)
        if meant:
            fault = "is not a trace" if exists else "does not exist"
            raise WarplensError(f"{path} {fault}. Did you mean {path.parent / meant[0]}?")
        return path

    def get_missing_message(self, param: click.Parameter, ctx: click.Context | None) -> str | None:
        if not (traces := choices.traces_in(Path())):
            return "`warplens run` and `warplens demo` write one."
        more = " ..." * (len(traces) > _MOST_NAMED)
        return f"Traces in this folder: {printable(shlex.join(traces[:_MOST_NAMED]))}{more}"

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return choices.traces(incomplete, "file" if self._or_file else "dir")


PATH = click.Path(path_type=Path, readable=False)  # our own checks give better messages

trace = click.argument("trace", type=Trace())
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
format = click.option(
    "--format",
    type=click.Choice(["table", "csv", "json"], case_sensitive=False),
    default="table",
    help="How to print the results [default: table]",
)
force = click.option("-f", "--force", is_flag=True, help="Replace an existing trace.")
probes = click.option(
    "--probe",
    "probes",
    multiple=True,
    metavar="NAME|FILE ...",
    shell_complete=choices.probes,
    help="A bundled probe (see `warplens probes`), a Python probe or a Lynx specification. Its "
    "options follow a colon, as in NAME:KEY=VALUE,KEY=VALUE.",
)
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    shell_complete=choices.settings,
    help="Change one of the GPU's settings (see `warplens gpus --keys`). It may be repeated.",
)
_DETAIL = (
    click.option(
        "--interval",
        type=int,
        metavar="N",
        help="Sample every launch every N cycles [default: the first launches, as suits each]",
    ),
    click.option(
        "--window",
        metavar="[LAUNCH:]BEGIN:END",
        help="Log the instructions and accesses of these cycles, in one launch or in each "
        "kernel's first [default: 0:2000]",
    ),
    click.option(
        "--cores", metavar="LIST", help="The GPU's cores to log, such as 0,4-7 [default: 0]"
    ),
)


def output_trace(help: str, *, required: bool = False) -> Callable[[Any], Any]:
    return click.option("-o", "--output", type=PATH, metavar="TRACE", required=required, help=help)


def detail(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_DETAIL):
        command = option(command)
    return command


def kernel_pattern(kernels: str | None) -> re.Pattern[str] | None:
    try:
        return None if kernels is None else re.compile(kernels)
    except re.error as error:
        raise WarplensError(
            f"--kernels {kernels} is not a regular expression: {error}. "
            r"Write .* for any text, and \( for a bracket."
        ) from None


class TakesProbes(Command):
    """Reads `--probe a b` as `--probe a --probe b`, wherever `b` cannot be anything else."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        valued = {
            name
            for option in self.params
            if isinstance(option, click.Option) and not option.is_flag
            for name in option.opts
        }
        end = args.index("--") if "--" in args else len(args) * ctx.allow_interspersed_args
        spread: list[str] = []
        option, words = None, iter(args[:end])
        for word in words:
            if word.startswith("-"):
                option = word.partition("=")[0]
                spread += [word, *itertools.islice(words, word in valued)]
            elif option == "--probe" and not _is_subject(word):
                spread += ["--probe", word]
            elif ctx.allow_interspersed_args:
                spread.append(word)
            else:  # the program, so all that follows is its own
                spread += [word, *words]
        return super().parse_args(ctx, spread + args[end:])


def _is_subject(word: str) -> bool:
    """Whether it is a kernel or a program to be probed. Any file can be marked as executable."""
    suffix = Path(word).suffix.lower()
    if suffix in (".ptx", ".cubin", ".cu"):
        return True
    if (path := shutil.which(word)) is None:
        return False
    with Path(path).open("rb") as file:
        return suffix != ".py" and file.read(4).startswith((b"\x7fELF", b"#!"))
