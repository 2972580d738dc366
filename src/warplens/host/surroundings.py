"""The environment that gets warplens loaded into a program and all that it starts."""

from __future__ import annotations

import contextlib
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from warplens import cache
from warplens.host import keeper
from warplens.host.installation import installed

if TYPE_CHECKING:
    from warplens.host.tasks.capture import Capture


@dataclass(frozen=True)
class Surroundings:
    address: str
    """Of warplens's socket."""
    resources: contextlib.ExitStack
    """Lasts as long as the program."""

    def listable(self, path: str) -> str:
        if " " not in path and ":" not in path:  # LD_PRELOAD would split the path there
            return path
        file = os.open(path, os.O_RDONLY)
        self.resources.callback(os.close, file)
        return f"/proc/{os.getpid()}/fd/{file}"

    def environment(
        self, libraries: str | None, first: Sequence[str] = (), last: Sequence[str] = ()
    ) -> dict[str, str]:
        """`first` and `last` are preloaded before and after what the user preloads."""
        given = keeper.given_environment()
        hooks = self.listable(str(Path(__file__).with_name("python")))
        preload = *map(self.listable, first), given.get("LD_PRELOAD"), *map(self.listable, last)
        return {
            **given,
            "PYTHONPATH": _joined(hooks, given.get("PYTHONPATH")),
            "WARPLENS_PYTHON_HOOKS": hooks,
            "WARPLENS_CLIENT_CACHE": str(cache.folder("clients").absolute()),
            "LD_LIBRARY_PATH": _joined(libraries, given.get("LD_LIBRARY_PATH")),
            "LD_PRELOAD": _joined(*preload),
            # AddressSanitizer wants to be loaded first, in case others replace malloc. We do not.
            "ASAN_OPTIONS": _joined("verify_asan_link_order=0", given.get("ASAN_OPTIONS")),
        }


def with_cpu_device(tasks: Capture | None, around: Surroundings) -> dict[str, str]:
    shim, opencl = (str(installed(f"libwarplens-{name}.so")) for name in ("shim", "opencl"))
    folder = _folder_of_drivers(shim, opencl)
    drivers = folder and around.listable(folder)
    common = around.environment(drivers, last=[shim, *(tasks.preload if tasks else ())])
    common.pop("OCL_ICD_FILENAMES", None)
    return {
        **common,
        **(tasks.environment() if tasks else {}),
        "WARPLENS_SOCKET": around.address,
        # Ours is the only platform, or the program might choose one that records nothing.
        "OCL_ICD_VENDORS": f"{drivers}/" if drivers else opencl,
    }


def _folder_of_drivers(shim: str, opencl: str) -> str | None:
    """The shim's soname is `libcuda.so.1`, but programs also open it as `libcuda.so`."""
    folder = cache.folder("drivers", f"{zlib.crc32(os.fsencode(shim)):08x}").absolute()
    if not os.access(listing := folder / "warplens.icd", os.R_OK):
        cache.store(listing, os.fsencode(f"{opencl}\n"))
    with contextlib.suppress(OSError):  # it is there already, or the cache is read-only
        (folder / "libcuda.so").symlink_to(shim)
    return str(folder) if os.access(listing, os.R_OK) else None


def _joined(*parts: str | None) -> str:
    return ":".join(filter(None, parts))
