"""Which code of a kernel can follow which, and so whether a thread has skipped a meeting."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from warplens import ptx
from warplens.engine._native import Exit
from warplens.engine.checking.returns import Returns

if TYPE_CHECKING:
    from warplens.engine.kernel import Kernel


class Reachability:
    """Of segments, by index, each within its function."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        following: dict[int, list[int]] = {}
        self._function: dict[int, str] = {}
        self._calls: defaultdict[str, list[int]] = defaultdict(list)
        for routine in kernel.unit.routines:
            for segment in routine.segments:
                self._function[segment.index] = routine.name
                following[segment.index] = [each.index for each in segment.successors()]
                for callee in routine.callees if segment.exit is Exit.CALL else ():
                    if segment.target in (None, callee.index):
                        self._calls[callee.name].append(segment.index)
        self._after = functools.cache(lambda start: _closure(start, following.__getitem__))
        self._returns = functools.cache(self._read_source)
        self._may_exit = any(each.instruction.opcode == "exit" for each in kernel.listing)

    def has_skipped(self, meeting: int, last_access: int) -> bool:
        """Both are pcs. A thread that only returns early does nothing that others have yet to."""
        listing = self._kernel.listing
        if listing[meeting].function == listing[last_access].function and self._runs_once(meeting):
            return self._is_beyond(last_access, meeting)
        return all(
            self._is_beyond(later, earlier)
            for later in self._in_kernel(last_access)
            for earlier in self._in_kernel(meeting)
        )

    def line_reached(self, meeting: int, may_be_end: bool) -> int | None:
        """A line of the kernel that a thread which has missed a meeting must have gone on to."""
        lines = []
        for pc in self._in_kernel(meeting):
            instruction, function, *_ = self._kernel.listing[pc]
            if self._may_exit or not instruction.positions:
                return None
            file, line, _ = instruction.positions[-1]
            returns = self._returns(function, file)
            reached = line and not ptx.is_library(file) and returns.surely_reached(line)
            if not reached or (returns.is_end(reached) and not may_be_end):
                return None
            lines.append(reached)
        return max(lines)

    def _callers(self, segment: int) -> list[int]:
        return self._calls[self._function[segment]]

    def _runs_once(self, pc: int) -> bool:
        """Whether a thread enters its function no more often."""
        calls = _closure(self._kernel.listing[pc].block, self._callers)
        functions = {self._function[call] for call in calls}
        return len(calls) == len(functions) and not any(c in self._after(c) for c in calls)

    def _in_kernel(self, pc: int) -> list[int]:
        """The calls in the kernel's own code that lead to an instruction, or else itself."""
        calls = _closure(self._kernel.listing[pc].block, self._callers)
        outermost = (self._kernel.segments[call].pc for call in calls if not self._callers(call))
        return [each for each in outermost if each is not None] or [pc]

    def _is_beyond(self, later: int, earlier: int) -> bool:
        kernel = self._kernel
        instruction, function, there, _ = kernel.listing[later]
        here = kernel.listing[earlier].block
        if there not in self._after(here) or here in self._after(there):
            return False
        # `out[i] = 0; return;` may have become a jump to the store with which the others end.
        if not self._place(earlier):
            return (
                here in self._after(here)
                or not instruction.opcode.startswith(("st", "red", "atom"))
                or not kernel.study.uses(function).may_be_merged(instruction)
            )
        if self._place(later) <= self._place(earlier):
            return False
        file, line, _ = instruction.positions[-1]
        return not self._returns(function, file).follows(line)

    def _read_source(self, function: str, file: str) -> Returns:
        listing = self._kernel.listing
        return Returns((each.instruction for each in listing if each.function == function), file)

    def _place(self, pc: int) -> list[tuple[int, int]]:
        """These sort in the order of the source."""
        positions = self._kernel.listing[pc].instruction.positions
        return [(position.line, position.column) for position in reversed(positions)]


def _closure(start: int, neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    """It holds `start` only if that is on a cycle."""
    found, pending = set(), list(neighbours(start))
    for index in pending:
        if index not in found:
            found.add(index)
            pending += neighbours(index)
    return found
