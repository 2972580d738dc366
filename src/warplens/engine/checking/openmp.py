"""GCC's offloaded OpenMP, where a thread is a whole warp whose lanes all do the same, in step."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from warplens.engine.kernel import Kernel
    from warplens.engine.results import Defect

_MARK = "__nvptx_uni"  # which tells each warp whether its lanes have parted for a `simd` loop
_RUNTIME_FUNCTION = re.compile(r"GOMP_|g?omp_").match


def in_runtime(kernel: Kernel, pc: int) -> bool:
    """There, an atomic load or store is a plain one beside a fence."""
    instruction, function, *_ = kernel.listing[pc]
    return _MARK in kernel.module.variables and (
        bool(_RUNTIME_FUNCTION(function))
        or any("/libgomp/" in position.file for position in instruction.positions)
    )


def is_by_design(kernel: Kernel, defect: Defect, within_warp: bool) -> bool:
    """Whether it lies between the lanes of one thread, or in the memory of the runtime."""
    if _MARK not in kernel.module.variables or defect.kind == "uninitialized":
        return False
    pcs = (pc for pc in (defect.pc, defect.other_pc) if pc is not None)
    return within_warp or any(in_runtime(kernel, pc) for pc in pcs)
