"""`--device gpu` with no GPU: an outer `warplens run` stands where NVIDIA's driver would."""

import subprocess
from importlib import resources
from pathlib import Path

import pytest

import warplens
from tests.conftest import WARPLENS

PROGRAMS = Path(__file__).with_name("programs")
DRIVER = resources.files("warplens.host") / "libwarplens-shim.so"
"""Its soname is the real one's, so a program that is linked with it is as if linked with that."""


@pytest.fixture
def on_gpu(warplens_cli):
    """Records the trace `gpu`. The trace `driver` has what the driver was really given to run."""

    def on_gpu(*command, options=(), outer=(), between=(), **more):
        inner = WARPLENS, "run", "--device", "gpu", "-o", "gpu"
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


@pytest.fixture(scope="session")
def kernels(compile_cuda):
    def kernels(*flags):
        return compile_cuda(PROGRAMS / "scene_kernels.cu", flags=flags or ["-ptx", "-arch=sm_90"])

    return kernels


@pytest.fixture
def scene(compile_cuda, kernels, on_gpu):
    def scene(name, options=("--probe", "none", "blocks"), image=(), status=0, **more):
        program = compile_cuda(PROGRAMS / "scenes.cpp", flags=[DRIVER, "-cudart=none"])
        done = on_gpu(program, name, kernels(*image), options=options, timeout=100, **more)
        assert done.returncode == status, done.stdout + done.stderr
        assert status or done.stdout.endswith("passed\n")
        return done

    return scene


@pytest.fixture(scope="session")
def quirky(tmp_path_factory, kernels):
    """The start of a command that puts another driver in the place of the CPU device's."""
    folder = tmp_path_factory.mktemp("quirks")
    link = "c++", "-shared", "-fPIC", "-Wl,--no-as-needed"
    # It must depend on that driver by its path, since the two have one soname.
    subprocess.run([*link, f"-Wl,-soname,{DRIVER}", "-o", folder / "path.so", "-xc", "-"], input="")
    sources = PROGRAMS / "quirks.cpp", folder / "path.so", f'-DDRIVER="{DRIVER}"'
    subprocess.run([*link, "-Wl,-soname,libcuda.so.1", *sources, "-o", folder / "q.so"], check=True)
    preload = f"LD_PRELOAD={folder}/q.so:{DRIVER}"
    return lambda quirk: ("env", preload, f"QUIRK={quirk}", f"INSTEAD={kernels()}")
