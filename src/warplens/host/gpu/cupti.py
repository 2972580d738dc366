"""Where CUPTI is, the library that measures times."""

import ctypes
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from warplens import toolkit
from warplens.errors import WarplensError

_MAJORS = (13, 12)
_IN_A_TOOLKIT = ("extras/CUPTI/lib64", "lib64", "lib")
_IN_WHEELS = ("nvidia/cu13/lib", "nvidia/cuda_cupti/lib")
_OF_THE_SYSTEM = ("/usr/lib/x86_64-linux-gnu", "/usr/lib64")


def candidates(driver_version: int) -> list[str]:
    """What a process is to try, in turn. A bare name counts only if it has loaded that itself.

    One that it has comes first, since a second CUPTI could not keep out the first one's clients.
    """
    if chosen := os.environ.get("WARPLENS_CUPTI"):
        if chosen.lower() == "none":
            return []
        if not Path(chosen).is_file():
            raise WarplensError(
                f"WARPLENS_CUPTI is {chosen}, which is not a file. Set it to the path of a "
                "libcupti.so, or to `none`, or unset it."
            )
        return [str(Path(chosen).absolute())]
    if hasattr(ctypes.CDLL(None), "warplens_stand_in"):  # CUPTI needs the driver's private tables
        return []
    return [*_names(driver_version), *map(str, installed(driver_version))]


def installed(driver_version: int = 1000 * max(_MAJORS)) -> list[Path]:
    """Those that a driver supports, the newest major version first."""
    folders = list(_folders())
    paths = (folder / name for name in _names(driver_version) for folder in folders)
    return list(dict.fromkeys(path.resolve() for path in paths if os.access(path, os.R_OK)))


def _names(driver_version: int) -> list[str]:
    return [f"libcupti.so.{major}" for major in _MAJORS if major <= driver_version // 1000]


def _folders() -> Iterator[Path]:
    """Wheels come first, as a PyTorch that is imported later gets ours, and expects its own."""
    yield from (Path(entry, folder) for entry in filter(None, sys.path) for folder in _IN_WHEELS)
    yield from map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
    yield from (home / folder for home in toolkit.homes() for folder in _IN_A_TOOLKIT)
    yield from map(Path, _OF_THE_SYSTEM)
