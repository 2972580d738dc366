"""Which code of a kernel can follow which."""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import TYPE_CHECKING

from warplens.engine._native import Exit

if TYPE_CHECKING:
    from warplens.engine.kernel import Kernel


class Reachability:
    """Of segments, by index. A function may return to any of its callers."""

    def __init__(self, kernel: Kernel) -> None:
        self._next: defaultdict[int, set[int]] = defaultdict(set)
        for routine in kernel.unit.routines:
            for segment in routine.segments:
                self._next[segment.index].update(each.index for each in segment.successors())
                for callee in routine.callees if segment.exit is Exit.CALL else ():
                    if callee.segments and segment.next and segment.target in (None, callee.index):
                        self._next[segment.index].add(callee.segments[0].index)
                        self._next[callee.segments[-1].index].add(segment.next.index)
        self._after = functools.cache(self._search)

    def is_beyond(self, later: int, earlier: int) -> bool:
        """Whether a thread can go from one to the other, and never back."""
        return later in self._after(earlier) and earlier not in self._after(later)

    def is_in_loop(self, segment: int) -> bool:
        return segment in self._after(segment)

    def _search(self, start: int) -> set[int]:
        found, pending = set(), list(self._next[start])
        for index in pending:
            if index not in found:
                found.add(index)
                pending += self._next[index]
        return found
