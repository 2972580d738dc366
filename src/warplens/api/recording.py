"""Writing launches that were made from Python to a trace."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from warplens import architectures, engine
from warplens.host.recording import Recorder

_open_traces: dict[Recorder, Iterator[int]] = {}


@contextlib.contextmanager
def record(
    path: str | os.PathLike[str], *, arch: str = "sm_80", force: bool = False
) -> Iterator[None]:
    """Write a trace of the launches made within the `with` block.

    `arch` is the GPU for which registers and occupancy are reported. `force` replaces a trace.
    """
    recorder = Recorder(Path(path), sys.argv, architectures.lookup(arch).name, force)
    _open_traces[recorder] = itertools.count()
    try:
        yield
    finally:
        del _open_traces[recorder]
        recorder.close(None)


def announce() -> dict[Recorder, int]:
    """A launch's number in each trace that is open."""
    return {recorder: next(numbers) for recorder, numbers in list(_open_traces.items())}


def add(
    numbers: dict[Recorder, int],
    kernel: engine.Kernel,
    outcome: engine.Outcome,
    grid: engine.Dim3,
    block: engine.Dim3,
    shared_bytes: int,
) -> None:
    for recorder, number in numbers.items():
        recorder.launch(
            kernel,
            outcome,
            launch=number,
            process=os.getpid(),
            stream=0,
            grid=grid,
            block=block,
            shared_bytes=shared_bytes,
            profiled=True,
        )
