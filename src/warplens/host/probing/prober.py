"""What one device keeps for probes from launch to launch."""

from __future__ import annotations

import re
import weakref
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from warplens.host.probing.outlet import Problem
from warplens.host.probing.probes import Probes, blame
from warplens.host.probing.rings import Drainer, Ring
from warplens.host.probing.target import Busy, Loaded, Target, Unprobeable
from warplens.host.probing.variants import Variant
from warplens.probe import core
from warplens.probe.core.ir import PREFIX
from warplens.trace import demangle

Plain = TypeVar("Plain")
Probed = TypeVar("Probed", bound=Loaded)

_LIBRARY_PREFIX = re.compile(rf"{PREFIX}library\d+_")


@dataclass
class Known(Generic[Probed]):
    """A kernel that has been used."""

    code: core.Kernel
    broken: dict[core.Probe, Problem] = field(default_factory=dict)
    """The probes that cannot go into it."""
    refusals: dict[tuple[core.Probe, ...], str] = field(default_factory=dict)
    """Why the device would not take it with these."""
    idle: defaultdict[tuple[core.Probe, ...], list[Variant[Probed]]] = field(
        default_factory=lambda: defaultdict(list)
    )


class Prober(Generic[Plain, Probed]):
    """Its methods need the lock of `probes`."""

    def __init__(self, probes: Probes, target: Target[Plain, Probed]) -> None:
        self.probes = probes
        self.target = target
        self.drainer = Drainer()
        self.idle_rings: defaultdict[core.Stream, list[Ring]] = defaultdict(list)
        self._known: weakref.WeakKeyDictionary[Plain, Known[Probed]] = weakref.WeakKeyDictionary()

    def known(self, kernel: Plain) -> Known[Probed]:
        if kernel not in self._known:
            self._known[kernel] = known = Known[Probed](self.target.inspect(kernel))
            for probe in self.probes.all:
                if problem := self.probes.call(probe, probe.callbacks.load, known.code):
                    known.broken[probe] = problem
        return self._known[kernel]

    def variant(self, kernel: Plain, probes: tuple[core.Probe, ...]) -> Variant[Probed] | None:
        """One that is not in use, or None if some of the probes turn out to be broken."""
        known = self._known[kernel]
        if known.idle[probes]:
            return known.idle[probes].pop()
        if probes in known.refusals:
            raise Unprobeable(known.refusals[probes])
        try:
            return Variant(self.target.load(kernel, known.code, probes), probes)
        except (Busy, ConnectionError):
            raise
        except Unprobeable as refusal:
            known.refusals[probes] = str(refusal)
            raise
        except (Exception, SystemExit) as error:
            if len(probes) == 1 or all(self._fits(kernel, probe) for probe in probes):
                known.broken |= {probe: blame(probe, error) for probe in probes}
            return None

    def variable(self, probe: core.Probe, name: str) -> memoryview:
        for library in probe.libraries:
            for symbol, variable in library.variables.items():
                own = demangle(_LIBRARY_PREFIX.sub("", symbol))
                if variable.space in ("global", "const") and f"::{own}".endswith(f"::{name}"):
                    return self.target.variable(library, symbol)
        raise core.Mistake(f"no CUDA file of this probe has a __device__ variable called {name}")

    def _fits(self, kernel: Plain, probe: core.Probe) -> bool:
        """Whether it can go into the kernel alone."""
        if alone := self.variant(kernel, (probe,)):
            self._known[kernel].idle[probe,].append(alone)
        return alone is not None
