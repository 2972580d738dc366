"""`warplens` itself, which loads only the command that is asked for."""

import importlib
import keyword
import os
import shlex
import signal
import sys
import time
from collections.abc import Iterator

import click

from warplens.cli.command import Command

COMPLETING = "_WARPLENS_COMPLETE"
"""The variable through which a shell asks for completions."""

_SECTIONS = {
    "Record": ("run", "import", "demo"),
    "Read a trace": ("report", "view", "diff", "query", "export"),
    "Predict": ("whatif", "simulate", "gpus"),
    "Probes and machine code": ("probes", "instrument", "sass"),
    "Set up": ("doctor", "completion", "include"),
}
_NAMES = [name for names in _SECTIONS.values() for name in names]
_OTHER_TOOLS = {"profile": "run", "record": "run", "compare": "diff", "check": "run --check"}
_TIDYING_S = 3.0


class _App(Command, click.Group):
    _interrupted_at: float | None = None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _NAMES

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _NAMES else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        match args:
            case ["help", name, *_]:
                args = [name, "--help"]
            case ["help"] | ["version"]:
                self.parse_args(ctx, [f"--{args[0]}"])
        if args[0] not in _NAMES and not ctx.resilient_parsing:
            ctx.fail(" ".join([f"No such command {args[0]!r}.", *_guesses(args)]))
        return super().resolve_command(ctx, args)

    def sections_of_help(self, ctx: click.Context) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        for title, names in _SECTIONS.items():
            yield title, [(name, _load(name).get_short_help_str(sys.maxsize)) for name in names]
        yield from super().sections_of_help(ctx)

    def invoke(self, ctx: click.Context) -> object:
        """Exit as a shell expects after Ctrl-C or a closed pipe. Click would make both a 1."""
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._interrupt)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            sys.exit(128 + signal.SIGPIPE)
        finally:
            if self._interrupted_at is not None:  # DuckDB turns the interrupt into other errors
                sys.exit(128 + signal.SIGINT)

    def _interrupt(self, *_: object) -> None:
        """Signals often come in pairs, and the second must not cut the tidying up short."""
        if self._interrupted_at is None or time.monotonic() > self._interrupted_at + _TIDYING_S:
            self._interrupted_at = time.monotonic()
            raise KeyboardInterrupt


@click.group(
    "warplens",
    cls=_App,
    examples={
        "warplens demo": "A first look, with nothing to compile",
        "warplens run -- ./app": "Profile a CUDA or OpenCL program",
        "warplens run --tasks -- ./app": "Why a TBB or OpenMP program does not scale",
        "warplens help run": "A command's options, and more examples",
    },
)
@click.version_option(package_name="warplens", message="warplens %(version)s")
def app() -> None:
    """See what a parallel program does and what is worth speeding up, with no GPU."""


def _load(name: str) -> click.Command:
    """A command has the name of its module."""
    name += "_" * keyword.iskeyword(name)
    command: click.Command = getattr(importlib.import_module(f"warplens.cli.{name}"), name)
    return command


def _guesses(args: list[str]) -> Iterator[str]:
    import difflib
    import shutil
    from pathlib import Path

    from warplens.cli.choices import is_trace

    word = args[0]
    close = difflib.get_close_matches(word.lower(), _NAMES, 1, cutoff=0.7)
    if meant := _OTHER_TOOLS.get(word) or next(iter(close), None):
        yield f"Did you mean `warplens {meant}`?"
    elif is_trace(Path(word)):
        yield f"To read that trace: warplens report {shlex.quote(word)}"
    elif os.path.isfile(word) or shutil.which(word):  # noqa: PTH113, as Path raises for a long name
        yield f"To profile it: warplens run -- {shlex.join(args)}"
