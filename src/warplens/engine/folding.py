"""States what a probed kernel did in the terms of the plain one."""

from dataclasses import replace

import numpy as np

from warplens.engine.kernel import Kernel
from warplens.engine.results import Outcome
from warplens.trace.schema import BLOCK_COUNTERS

_AT_THE_END = slice(BLOCK_COUNTERS.index("divergences"), None)


class Folding:
    """Probes cut segments into more pieces, but leave pcs and the rows of accesses as they are."""

    def __init__(self, probed: Kernel, plain: Kernel) -> None:
        first_pcs = {listed.block: pc for pc, listed in reversed(list(enumerate(plain.listing)))}
        endings = {segment.pc: segment.index for segment in probed.segments if segment.length}
        self._shape = len(plain.segments), len(BLOCK_COUNTERS)
        self._accesses = len(plain.unit.rows)
        self._blocks = list(first_pcs)
        self._firsts = [probed.listing[pc].block for pc in first_pcs.values()]
        ended = [s for s in plain.segments if s.length and s.pc is not None and s.pc in endings]
        self._ended, self._lasts = [s.index for s in ended], [endings[s.pc] for s in ended]

    def __call__(self, outcome: Outcome) -> Outcome:
        blocks = np.zeros(self._shape, np.uint64)
        blocks[self._blocks] = outcome.blocks[self._firsts]
        blocks[:, _AT_THE_END] = 0
        blocks[self._ended, _AT_THE_END] = outcome.blocks[self._lasts, _AT_THE_END]
        return replace(outcome, blocks=blocks, accesses=outcome.accesses[: self._accesses])
