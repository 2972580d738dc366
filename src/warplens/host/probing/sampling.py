"""Which launches are instrumented, and which of those stands in for each of the others."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable
from typing import TYPE_CHECKING, Literal

from warplens.host.probing.outlet import Basis

if TYPE_CHECKING:
    from warplens.host.journal import LaunchRecord
    from warplens.probe.core import Probe

Sample = int | Literal["shape"]
"""Every so many launches of each kernel, or the first of each kernel and shape."""


class Sampler:
    """Not thread-safe. A kernel is anything that tells it from others."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._launches: Counter[Hashable] = Counter()
        self._latest: dict[Hashable, tuple[LaunchRecord, list[Probe]]] = {}
        self._alike: dict[Hashable, tuple[LaunchRecord, list[Probe]]] = {}

    def takes(self, kernel: Hashable, launch: LaunchRecord) -> bool:
        if self._sample == "shape":
            return _shape(kernel, launch) not in self._alike
        self._launches[kernel] += 1
        return (self._launches[kernel] - 1) % self._sample == 0

    def note(self, kernel: Hashable, launch: LaunchRecord, probes: list[Probe]) -> None:
        """A launch that it took, and the probes that were really in it."""
        if self._sample != 1:
            self._latest[kernel] = self._alike[_shape(kernel, launch)] = launch, probes

    def bases(self, kernel: Hashable, launch: LaunchRecord) -> dict[Probe, Basis]:
        """The latest sample of the same shape, or else the latest, scaled by threads."""
        latest = self._latest[kernel]
        sample, probes = self._alike.get(_shape(kernel, launch), latest)
        basis = Basis(sample.number, _threads(launch) / _threads(sample))
        still_on = probes if self._sample == "shape" else latest[1]
        return {probe: basis for probe in probes if probe in still_on}


def _shape(kernel: Hashable, launch: LaunchRecord) -> Hashable:
    return kernel, launch.grid, launch.block, launch.shared_bytes


def _threads(launch: LaunchRecord) -> int:
    return math.prod(launch.grid) * math.prod(launch.block)
