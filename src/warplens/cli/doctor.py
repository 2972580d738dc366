"""`warplens doctor`."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from warplens.cli.command import Command

_REINSTALL = "Install warplens again, with a C++17 compiler on PATH."
_GET_TOOLKIT = (
    "Put the CUDA toolkit's bin folder on PATH, or install warplens with its `{extra}` extra: "
    "pip install '.[{extra}]' in a clone."
)
_OPENCL_LOADER = "libOpenCL.so.1"
_GET_OPENCL_LOADER = (
    f"OpenCL programs link to {_OPENCL_LOADER}, unless they bring their own, as PyOpenCL does. "
    "On Debian or Ubuntu: apt install ocl-icd-libopencl1. CUDA programs do not need it."
)
_GET_CUPTI = (
    "With --device gpu, it measures times. For a driver of CUDA 13, install warplens with its "
    "`gpu` extra: pip install '.[gpu]' in a clone. For CUDA 12, install nvidia-cuda-cupti-cu12. Or "
    "set WARPLENS_CUPTI to the path of a libcupti.so."
)


class Check(NamedTuple):
    name: str
    found: str | None
    remedy: str = ""
    required: bool = False


@click.command(cls=Command)
def doctor() -> None:
    """Show what is installed, what is missing and how to get it.

    The exit status is 1 only if something is missing that every run needs.
    """
    from warplens.view.text import DIM, GREEN, RED, YELLOW, Page

    page = Page()
    checks = list(_checks())
    for name, found, remedy, required in checks:
        mark = ("ok     ", GREEN) if found else ("missing", RED if required else YELLOW)
        page.line(mark, f"{name:<16}", found or ("required" if required else "optional"))
        if not found:
            page.paragraph((remedy, DIM), indent=9)
    broken = any(check.required and not check.found for check in checks)
    page.line()
    page.line(
        "warplens cannot run yet." if broken else "Ready; no GPU is needed. Try: warplens demo"
    )
    sys.exit(int(broken))


def _checks() -> Iterator[Check]:
    from importlib import metadata, resources

    from warplens import cache

    yield Check("warplens", f"{metadata.version('warplens')} on Python {platform.python_version()}")
    cores = f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores"
    yield _importable("CPU device", "warplens.engine._native", cores)
    shim = resources.files("warplens") / "host" / "libwarplens-shim.so"
    yield Check("CUDA stand-in", shim.name if shim.is_file() else None, _REINSTALL, required=True)
    yield _importable("llvmlite", "llvmlite.binding")
    yield _importable("pyarrow", "pyarrow.parquet")
    yield _importable("duckdb", "duckdb")
    yield _importable("bokeh", "bokeh")
    yield _tool("nvcc", "It compiles .cu files; programs that are already built run without it.")
    yield _tool("ptxas", "Without it, reports have no registers or spills, and PTX shows no SASS.")
    yield _tool("nvdisasm", "Without it, machine code cannot be listed or probed.", "sass")
    yield _opencl_compiler()
    yield _opencl_loader()
    yield from _gpu()
    folder = cache.folder()
    existing = next(
        place for place in (folder, *folder.absolute().parents) if os.access(place, os.F_OK)
    )
    yield Check(
        "cache",
        str(folder) if existing.is_dir() and os.access(existing, os.W_OK) else None,
        f"{folder} is not writable, so every run compiles its instruction handlers again. "
        "Set WARPLENS_CACHE to a folder that is.",
    )


def _importable(name: str, module: str, found: str = "") -> Check:
    from importlib import import_module, metadata

    try:
        import_module(module)
    except (ImportError, OSError) as error:
        return Check(name, None, f"{error}. {_REINSTALL}", required=True)
    return Check(name, found or metadata.version(name), required=True)


def _tool(name: str, purpose: str, extra: str = "nvcc") -> Check:
    from warplens import toolkit

    path = toolkit.find(name)
    release = path and _release(path)
    broken = f"{path} does not run. " if path else ""
    remedy = f"{broken}{purpose} {_GET_TOOLKIT.format(extra=extra)}"
    return Check(name, f"{release}, {path}" if release else None, remedy)


def _opencl_compiler() -> Check:
    from warplens.host.opencl.compiler import NoCompiler, toolchain

    try:
        tools = toolchain.find()
    except NoCompiler as error:
        return Check("OpenCL compiler", None, f"{error} CUDA programs do not need it.")
    return Check("OpenCL compiler", f"{tools.clang}, {tools.libclc}")


def _opencl_loader() -> Check:
    import ctypes

    try:
        ctypes.CDLL(_OPENCL_LOADER)
    except OSError:
        return Check("OpenCL loader", None, _GET_OPENCL_LOADER)
    return Check("OpenCL loader", _OPENCL_LOADER)


def _gpu() -> Iterator[Check]:
    from warplens.errors import WarplensError
    from warplens.host.gpu import cupti, machine

    try:
        found = machine.find()
    except WarplensError as error:
        yield Check("GPU driver", None, str(error))
        paths = list(map(str, cupti.installed()))
    else:
        release = f"CUDA {found.version // 1000}.{found.version % 1000 // 10}"
        yield Check("GPU driver", f"{release}, {found.gpu}")
        paths = [path for path in found.cuptis if "/" in path]
    yield Check("CUPTI", next(iter(paths), None), _GET_CUPTI)


def _release(tool: Path) -> str | None:
    try:
        banner = subprocess.run([tool, "--version"], capture_output=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"release ([\d.]+)", banner)
    return f"CUDA {found[1].decode()}" if found else None
