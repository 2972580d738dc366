"""`--device gpu` with no GPU: an outer `warplens run` stands where NVIDIA's driver would."""

import sys
from importlib import resources
from pathlib import Path

import pytest

import warplens

PROGRAMS = Path(__file__).with_name("programs")
DRIVER = resources.files("warplens.host") / "libwarplens-shim.so"
"""Its soname is the real one's, so a program that is linked with it is as if linked with that."""


@pytest.fixture
def on_gpu(warplens_cli):
    """Records the trace `gpu`. The trace `driver` has what the driver was really given to run."""

    def on_gpu(*command, options=(), outer=(), between=(), **more):
        inner = Path(sys.executable).with_name("warplens"), "run", "--device", "gpu", "-o", "gpu"
        stand_in = "run", "--force", "-o", "driver", "--arch", "sm_90", *outer
        return warplens_cli(
            *stand_in, "--", *between, *inner, "--force", *options, "--", *command, **more
        )

    return on_gpu


@pytest.fixture
def rows(tmp_path):
    def rows(sql, trace="gpu"):
        with warplens.open_trace(tmp_path / trace) as opened:
            return [tuple(row.values()) for row in opened.query(sql)]

    return rows
