"""What one device keeps for probes from launch to launch."""

from __future__ import annotations

import re
import weakref
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from warplens.host.probing.buffers import Buffers
from warplens.host.probing.outlet import Problem
from warplens.host.probing.probes import Probes, blame
from warplens.host.probing.rings import Drainer, Ring
from warplens.host.probing.variants import Variant
from warplens.probe import core
from warplens.probe.core.ir import PREFIX
from warplens.trace import demangle

if TYPE_CHECKING:
    from warplens import ptx
    from warplens.host.backend import Backend, Kernel, LoadedModule

_LIBRARY_PREFIX = re.compile(rf"{PREFIX}library\d+_")


@dataclass
class Known:
    """A kernel that has been used."""

    code: core.Kernel
    broken: dict[core.Probe, Problem] = field(default_factory=dict)
    """The probes that cannot go into it."""
    idle: defaultdict[tuple[core.Probe, ...], list[Variant]] = field(
        default_factory=lambda: defaultdict(list)
    )


class Prober:
    """Its methods need the lock of `probes`."""

    def __init__(self, probes: Probes, backend: Backend) -> None:
        self.probes = probes
        self.buffers = Buffers(backend.memory)
        self.drainer = Drainer()
        self.idle_rings: defaultdict[core.Stream, list[Ring]] = defaultdict(list)
        self._backend = backend
        self._known: weakref.WeakKeyDictionary[Kernel, Known] = weakref.WeakKeyDictionary()
        self._libraries: dict[ptx.Module, LoadedModule] = {}

    def known(self, kernel: Kernel) -> Known:
        if kernel not in self._known:
            self._known[kernel] = known = Known(core.Kernel(kernel.module, kernel.name))
            for probe in self.probes.all:
                if problem := self.probes.call(probe, probe.callbacks.load, known.code):
                    known.broken[probe] = problem
        return self._known[kernel]

    def variant(
        self, module: LoadedModule, kernel: Kernel, probes: tuple[core.Probe, ...]
    ) -> Variant | None:
        """One that is not in use, or None if some of the probes turn out to be broken."""
        known = self._known[kernel]
        if known.idle[probes]:
            return known.idle[probes].pop()
        libraries = [self._library(library) for probe in probes for library in probe.libraries]
        try:
            return Variant(self._backend, module, kernel, known.code, probes, libraries)
        except (Exception, SystemExit) as error:
            if len(probes) == 1 or all(self._fits(module, kernel, probe) for probe in probes):
                known.broken |= {probe: blame(probe, error) for probe in probes}
            return None

    def variable(self, probe: core.Probe, name: str) -> memoryview:
        for library in probe.libraries:
            for symbol, variable in library.variables.items():
                own = demangle(_LIBRARY_PREFIX.sub("", symbol))
                if variable.space in ("global", "const") and f"::{own}".endswith(f"::{name}"):
                    place = self._library(library).variable(symbol)
                    storage = self._backend.memory.view(place.address, place.size)
                    assert storage is not None
                    return storage
        raise core.Mistake(f"no CUDA file of this probe has a __device__ variable called {name}")

    def _fits(self, module: LoadedModule, kernel: Kernel, probe: core.Probe) -> bool:
        """Whether it can go into the kernel alone."""
        if alone := self.variant(module, kernel, (probe,)):
            self._known[kernel].idle[probe,].append(alone)
        return alone is not None

    def _library(self, library: ptx.Module) -> LoadedModule:
        if library not in self._libraries:
            self._libraries[library] = self._backend.load(library)
        return self._libraries[library]
