"""A bundled example that needs no compiler: three slow kernels, each beside its mended twin."""

import itertools
import struct
from importlib import resources
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from warplens import architectures, ptx
from warplens.engine import Device
from warplens.engine.results import Dim3
from warplens.errors import WarplensError
from warplens.host.recording import Recorder

COMMAND = ["warplens", "demo"]
SOURCE = "demo.cu"

_SIDE = 512
_ITEMS = _SIDE * _SIDE
_THREADS = 256


def record(path: Path, *, force: bool) -> int:
    """Run the kernels, check their results and write their trace. Returns how many ran."""
    files = resources.files(__name__)
    recorder = Recorder(path, COMMAND, architectures.DEFAULT, force)
    status = 1
    try:
        recorder.source(SOURCE, (files / SOURCE).read_text())
        bench = _Bench((files / "demo.ptx").read_text(), recorder)
        _move_particles(bench)
        _transpose(bench)
        _sum(bench)
        status = 0
    finally:
        recorder.close(status)
    return bench.launches
