"""Runs a program on the CPU device with a GPU's counters in its kernels, and keeps both counts.

`python -m tests.passthrough.twins FOLDER PROGRAM` writes the traces `engine` and `probes` there.
"""

import sys
from pathlib import Path
from unittest import mock

from warplens import architectures
from warplens.host import session
from warplens.host.gpu.counters import Counters
from warplens.host.probing.cpu import CpuLaunch
from warplens.host.probing.probes import Probes
from warplens.host.recording import Recorder


def record(folder, command):
    counters, counted = Counters(), {}
    engine, probes = (Recorder(folder / n, command, "sm_80", False) for n in ("engine", "probes"))
    run_once, record_once = CpuLaunch.run, engine.launch

    def run(launch):
        outcome = run_once(launch)
        assert not launch.excuse, launch.excuse
        counted[launch._record.number] = counters.of(launch.plain, launch.harvest)
        return outcome

    def record_both(kernel, outcome, **about):
        probes.launch(kernel, counted.pop(about["launch"]), **about)
        return record_once(kernel, outcome, **about)

    engine.launch = record_both
    # With one thread, both take the same warp as the example among those that waste as much.
    settings = session.Settings(
        architectures.lookup("sm_80"), threads=1, probes=Probes([], own=counters.probes)
    )
    with mock.patch.object(CpuLaunch, "run", run):
        status = session.record(command, engine, settings, lambda m: print(m, file=sys.stderr))
    probes.close(status)
    return status


if __name__ == "__main__":
    sys.exit(record(Path(sys.argv[1]), sys.argv[2:]))
