"""The command line. Commands import what they need when they run, so that each starts quickly."""

import io
import os
import signal
import sys

from warplens.errors import WarplensError


def main() -> None:
    _replace_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        try:
            _dispatch()
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        sys.exit(128 + signal.SIGPIPE)
    except (WarplensError, OSError) as error:
        from warplens.cli.messages import say

        say(str(error))
        sys.exit(1)
    finally:
        _drop_unwritable_output()


def _dispatch() -> None:
    from warplens.cli.app import COMPLETING, app

    if COMPLETING in os.environ:
        from warplens.cli import shells

        shells.register()
    app(prog_name="warplens", complete_var=COMPLETING)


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
