"""The command line. Commands import what they need when they run, so that each starts quickly."""

import contextlib
import io
import os
import signal
import sys
import time

import click

from warplens.cli import (
    demo,
    diff,
    doctor,
    export,
    gpus,
    import_,
    include,
    instrument,
    probes,
    query,
    report,
    run,
    sass,
    simulate,
    view,
    whatif,
)
from warplens.errors import WarplensError
from warplens.view.text import printable

_TIDYING_S = 3.0


class _Commands(click.Group):
    _interrupted_at: float | None = None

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
    cls=_Commands,
    commands=[
        run.run,
        view.view,
        report.report,
        query.query,
        diff.diff,
        whatif.whatif,
        simulate.simulate,
        gpus.gpus,
        import_.import_,
        export.export,
        probes.probes,
        instrument.instrument,
        sass.sass,
        include.include,
        demo.demo,
        doctor.doctor,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="warplens", message="warplens %(version)s")
def app() -> None:
    """See what a parallel program does and what is worth speeding up, with no GPU.

    Start with `warplens demo`, or with `warplens run -- ./your_program`.
    """


def main() -> None:
    _replace_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        try:
            app()
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        sys.exit(128 + signal.SIGPIPE)
    except (WarplensError, OSError) as error:
        with contextlib.suppress(OSError):
            print(f"warplens: {printable(str(error), lines=True)}", file=sys.stderr)
        sys.exit(1)
    finally:
        _drop_unwritable_output()


def _replace_closed_streams() -> None:
    """Otherwise the next file that we or the program open would be taken for one of them."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            lowest_free = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(lowest_free, True)
            setattr(sys, name, os.fdopen(lowest_free, mode, errors="replace"))


def _drop_unwritable_output() -> None:
    """Python would try it again as it exits, and replace the exit status with 120."""
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
