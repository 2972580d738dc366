"""Arguments and options that several commands take."""

import itertools
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import click

from warplens.errors import WarplensError

PATH = click.Path(path_type=Path, readable=False)  # our own checks give better messages

trace = click.argument("trace", type=PATH)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
force = click.option("--force", is_flag=True, help="Replace an existing trace.")
probes = click.option(
    "--probe",
    "probes",
    multiple=True,
    metavar="NAME|FILE ...",
    help="A bundled probe (see `warplens probes`), a Python probe or a Lynx specification.",
)
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change one of the GPU's settings (see `warplens gpus --keys`).",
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
    click.option("--cores", metavar="LIST", help="The cores to log, such as 0,4-7 [default: 0]"),
)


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


class TakesProbes(click.Command):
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
