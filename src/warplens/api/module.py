"""PTX on a CPU device of its own."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from warplens import engine, ptx
from warplens.api.kernel import Kernel
from warplens.errors import WarplensError
from warplens.trace import demangle, shorten

if TYPE_CHECKING:
    from warplens.api.probing import Probing


class NoSuchName(WarplensError, KeyError):
    __str__ = WarplensError.__str__  # KeyError's would put it in quotes


class Module:
    """Made by `load_ptx`. `module["name"]` is a kernel, by its PTX name or its C++ one."""

    def __init__(self, loaded: engine.LoadedModule, probing: "Probing | None" = None) -> None:
        self._loaded, self._probing = loaded, probing

    @property
    def kernels(self) -> list[str]:
        """Their names in the PTX."""
        return list(self._loaded.module.kernels)

    def __getitem__(self, name: str) -> Kernel:
        kernel = self._loaded.kernel(self._resolve(name, self.kernels, "kernel"))
        return Kernel(kernel, self._probing)

    def variable(self, name: str, dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        """A `__device__` or `__constant__` variable, as an array to read or write."""
        name = self._resolve(name, list(self._loaded.module.variables), "variable")
        allocation = self._loaded.variable(name)
        storage = self._loaded.device.memory.view(allocation.address, allocation.size)
        assert storage is not None
        return np.frombuffer(storage, dtype)

    def _resolve(self, name: str, symbols: list[str], what: str) -> str:
        if name in symbols:
            return name
        spellings = {s: (demangle(s), shorten(demangle(s))) for s in symbols}
        found = [symbol for symbol in symbols if name in spellings[symbol]]
        if len(found) == 1:
            return found[0]
        module = self._loaded.module.name
        if found:
            choices = "; ".join(spellings[symbol][0] for symbol in found)
            raise NoSuchName(f"{module} has several {what}s called {name}. Choose one: {choices}")
        close = difflib.get_close_matches(
            name, [short for _, short in spellings.values()], cutoff=0
        )
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise NoSuchName(f"{module} has no {what} called {name}.{hint}")


def load_ptx(
    source: str | os.PathLike[str],
    *,
    threads: int | None = None,
    keep_going: bool = False,
    check: bool = False,
    shuffle: int | None = None,
    probes: Iterable[str | os.PathLike[str]] = (),
) -> Module:
    """Load PTX from its text or from a file. A string with `.version` in it is taken as text.

    Launches use `threads` CPU threads, by default one for each core. With `keep_going`, an invalid
    access is listed in `Launch.faults` instead of raising `KernelFault`. `probes` are what
    `warplens run --probe` takes, and go into every launch. With `check`, `Launch.defects` has what
    `warplens run --check` would find. `shuffle` is the seed of another order of warps and blocks.
    """
    if threads is not None and threads < 1:
        raise WarplensError(f"threads must be at least 1, not {threads}")
    if isinstance(source, str) and (".version" in source or "\n" in source):
        module = ptx.Module(source)
    else:
        try:
            module = ptx.Module(Path(source).read_text("utf-8", "replace"), os.fspath(source))
        except OSError as error:
            raise WarplensError(f"cannot read {source}: {error.strerror}") from None
    loaded = engine.Device(threads, keep_going, check, shuffle).load(module)
    if not probes:
        return Module(loaded)
    from warplens.api.probing import Probing

    return Module(loaded, Probing(loaded, [probes] if isinstance(probes, str | Path) else probes))
