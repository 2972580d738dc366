"""What the cycle model adds to a run."""

import shlex
import signal
from pathlib import Path

from warplens.cli.messages import say
from warplens.cli.run_options import Options
from warplens.errors import WarplensError
from warplens.host.recording.streams import Streams
from warplens.timing import gpu as gpus
from warplens.timing.detail import Detail


def prepare(options: Options) -> tuple[Streams, Detail]:
    """With no --simulate, the model gives a task graph its GPU times, from samples of blocks."""
    name, blocks = options.simulate, options.sample_blocks
    if name is None:
        name, blocks = gpus.nearest(options.architecture().name).name, blocks or 1
    gpu = gpus.load(name).changed(gpus.assignments(options.settings))
    return (
        Streams(gpu, blocks, options.stream_limit),
        Detail.parse(gpu, options.interval, options.window, options.cores),
    )


def replay(path: Path, streams: Streams, detail: Detail | None, status: int) -> bool:
    """Returns whether it failed."""
    if status - 128 in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        return False  # the user wants to stop, and the summary says how to go on
    try:
        from warplens import simulation

        if not streams.is_chosen:
            say(
                f"modelling kernels and copies on the {streams.gpu.name}, the nearest to --arch, "
                "from a sample of each large grid. Choose another GPU with --simulate."
            )
        detail = detail or Detail.parse(streams.gpu, None, None, None)
        return simulation.finish(path, streams.gpu, detail, say)
    except (WarplensError, OSError) as error:
        say(f"no cycles were modelled: {error}")
        return True
    except KeyboardInterrupt:
        trace = shlex.quote(str(path))
        say(f"interrupted. To finish the replay: warplens simulate {trace} -o {trace} --force")
        raise
