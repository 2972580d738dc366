"""What `--device gpu` adds to a run."""

import contextlib
import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path

from warplens.cli.messages import say, working
from warplens.errors import WarplensError
from warplens.host.gpu import machine
from warplens.host.gpu.passage import Passage
from warplens.host.session import Settings


def passage(level: str, probes: Sequence[str], cleanup: contextlib.ExitStack) -> Passage:
    found, counters = machine.find(), None
    if level == "sass":
        from warplens import sass

        sass.require_tools()
        say(sass.UNTRIED)
    if "none" not in map(str.lower, probes):
        from warplens.host.gpu.counters import Counters

        counters = Counters()
    scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="warplens-"))
    return Passage(found, level, counters, Path(scratch))


def add_times(path: Path, gpu: Passage, settings: Settings) -> None:
    from warplens.formats import cupti

    takes_kernel = functools.cache(settings.selection.takes_kernel)

    def selects(kernel: str, launch: int) -> bool:
        return takes_kernel(kernel) and settings.selection.takes_launch(launch)

    try:
        with working("adding the measured times"):
            cupti.add_times(path, gpu.scratch, selects if settings.probes else None, say)
    except (WarplensError, OSError) as error:  # the program's own status matters more
        say(f"no times were added to the trace: {error}")
