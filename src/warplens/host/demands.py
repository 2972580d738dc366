"""What a kernel would take of a GPU, and so how large its blocks may be."""

import functools
import math

from warplens import architectures, ptx, toolkit
from warplens.host.backend import Kernel

_ALWAYS_FITS = 256  # threads, at the 255 registers each that ptxas never exceeds
_SCRATCH_REGISTERS = 16  # what ptxas may need beyond those that the PTX names


class Demands:
    def __init__(self, kernel: Kernel, architecture: architectures.Architecture) -> None:
        self.kernel = kernel
        self.architecture = architecture
        directives = kernel.function.directives
        self.required_block = directives.get("reqntid")
        bounds = self.required_block or directives.get("maxntid")
        self.bound = math.prod(bounds) if bounds else None

    @functools.cached_property
    def resources(self) -> "toolkit.Resources | None":
        """What ptxas makes of it. Asking is slow."""
        text = ptx.extract(self.kernel.module, self.kernel.name)
        return toolkit.resources(text, self.kernel.name, self.architecture.name)

    @property
    def registers(self) -> int | None:
        return self.resources.registers if self.resources else None

    @property
    def most_threads(self) -> int:
        most = min(self.bound or architectures.THREADS_PER_BLOCK, architectures.THREADS_PER_BLOCK)
        return min(most, _threads_with(self.registers)) if self.registers else most

    def has_registers_for(self, threads: int) -> bool:
        """Asks ptxas only when it cannot be told otherwise."""
        return threads <= self._sure_threads or threads <= self.most_threads

    @functools.cached_property
    def _sure_threads(self) -> int:
        if self.bound:
            return self.bound  # ptxas keeps within it
        if any(entry.function != self.kernel.name for entry in self.kernel.listing):
            return _ALWAYS_FITS
        types = self.kernel.function.registers.values()
        named = sum(0 if kind == "pred" else 2 if kind.endswith("64") else 1 for kind in types)
        return _threads_with(min(named + _SCRATCH_REGISTERS, 255))


def _threads_with(registers: int) -> int:
    return architectures.warps_in_registers(registers) * architectures.WARP_SIZE
