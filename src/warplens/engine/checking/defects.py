"""A launch's defects: one for each kind and pair of lines."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING

from warplens.engine._native import (
    Hazard,
    Report,
)
from warplens.engine.checking import openmp
from warplens.engine.checking.meetings import Meetings
from warplens.engine.checking.races import Races, UnwrittenReads
from warplens.engine.checking.reports import Distance, distance
from warplens.engine.faults import FaultWriter
from warplens.engine.results import Defect

if TYPE_CHECKING:
    from warplens.engine.kernel import Kernel

_OF_MEETINGS = (Hazard.ABSENT, Hazard.ELSEWHERE, Hazard.ABSENT_SOURCE, Hazard.NO_MEMBER)

_ByLines = dict[tuple[str, frozenset[str]], Defect]


def among(reports: Iterable[Report], kernel: Kernel, faults: FaultWriter) -> list[Defect]:
    """Each is in the words of its farthest pair of threads."""
    merged: _ByLines = {}
    for report in sorted(reports, key=distance, reverse=True):
        defect = _interpreter(report.hazard)(kernel, faults).describe(report)
        if defect and not openmp.is_by_design(kernel, defect, distance(report) is Distance.WARP):
            pcs = (pc for pc in (defect.pc, defect.other_pc) if pc is not None)
            key = defect.kind, frozenset(map(faults.source_line, pcs))
            if known := merged.get(key):
                defect = dataclasses.replace(known, count=known.count + defect.count)
            merged[key] = defect
    _drop_later_barriers(merged)
    reads = {faults.source_line(each.pc) for each in merged.values() if each.kind == "race"}
    return [
        dataclasses.replace(defect, count=defect.count or 1)  # a harmless report took its count
        for (kind, lines), defect in merged.items()
        if not (kind == "same_value" and ("race", lines) in merged)
        if not (kind == "uninitialized" and lines <= reads)  # it only came before the write
    ]


def _interpreter(hazard: Hazard) -> type[Races | UnwrittenReads | Meetings]:
    if hazard is Hazard.UNWRITTEN:
        return UnwrittenReads
    return Meetings if hazard in _OF_MEETINGS else Races


def _drop_later_barriers(merged: _ByLines) -> None:
    """Threads that have parted at one barrier are out of step at all that follow."""
    parted: set[str] = set()
    for kind, lines in sorted(merged, key=lambda key: (-len(key[1]), merged[key].pc)):
        if kind == "barrier":
            if parted & lines:
                del merged[kind, lines]
            parted |= lines
