"""A kernel that is ready to run."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from warplens.engine import _native
from warplens.engine.assembler import Watch, assemble
from warplens.engine.environment import PLAIN, Environment
from warplens.engine.jit import Tier
from warplens.engine.launch import Launch
from warplens.engine.outline import Outline
from warplens.engine.results import Dim3

if TYPE_CHECKING:
    from warplens.engine.capture import Capture
    from warplens.engine.checking.study import Study
    from warplens.engine.device import LoadedModule

# ptxas keeps in registers much that stays in our frames, such as arguments.
_STACK_ALLOWANCE = 8


class Kernel(Outline):
    def __init__(self, loaded: LoadedModule, name: str) -> None:
        super().__init__(loaded, name)
        self.loaded, self.device = loaded, loaded.device
        self.tier = Tier(self.unit, self.segments, self.device.jit)
        self._programs: dict[Watch, _native.Program] = {}
        self.program(Watch.NOTHING)

    def launch(
        self,
        grid: Dim3,
        block: Dim3,
        arguments: bytes,
        shared_bytes: int = 0,
        cooperative: bool = False,
        capture: Capture | None = None,
        environment: Environment = PLAIN,
    ) -> Launch:
        """A launch that has yet to run. Whether a GPU would accept it is for the caller to say."""
        return Launch(self, grid, block, arguments, shared_bytes, cooperative, capture, environment)

    def program(self, watch: Watch) -> _native.Program:
        if watch not in self._programs:
            fused = self.tier.table.ctypes.data
            self._programs[watch] = assemble(self.unit, self.segments, watch, fused)
        return self._programs[watch]

    @functools.cached_property
    def study(self) -> Study:
        from warplens.engine.checking.study import Study  # which only a checked run needs

        return Study(self)

    @functools.cached_property
    def runs(self) -> bytes:
        """Each segment's first pc and its number of the program's own instructions."""
        runs = np.zeros((len(self.segments), 2), np.uint32)
        for pc, listed in reversed(list(enumerate(self.listing))):
            runs[listed.block] = pc, self.segments[listed.block].length
        return runs.tobytes()

    @property
    def stack_bytes(self) -> int:
        return self._frames + self.is_stack_open * _STACK_ALLOWANCE * self.device.stack_bytes
