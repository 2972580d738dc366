"""Which code of a kernel can follow which, and so whether a thread has skipped a meeting."""

from __future__ import annotations

import functools
import linecache
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from warplens.engine._native import Exit

if TYPE_CHECKING:
    from warplens.engine.kernel import Kernel

_COMMENT = re.compile(r"//.*|/\*.*?\*/|\s#\s.*")
# Plain statements may come between. A brace in the first column ends the function anyway.
_EARLY_RETURN = re.compile(r"(?:(?!\bif\b|\n\n)[^{}])*\breturn\b(?![^\n]*\n})")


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
                or not kernel.roles.uses(function).may_be_merged(instruction)
            )
        return self._place(later) > self._place(earlier) and not self._precedes_return(later)

    def _precedes_return(self, pc: int) -> bool:
        """Only the source tells that from a `break`, or from an `if` around the meeting.

        Its statement may stand twice, of which the compiler has kept the later.
        """
        instruction, function, *_ = self._kernel.listing[pc]
        file, line, _ = instruction.positions[-1]
        own = (each.instruction for each in self._kernel.listing if each.function == function)
        outermost = (position for each in own for position in each.positions[-1:])
        start = min(each.line for each in outermost if each.line and each.file == file)
        lines = [_COMMENT.sub("", text).rstrip() for text in linecache.getlines(file)]
        statement = "".join(lines[line - 1 : line]).strip()
        return bool(statement) and any(
            _EARLY_RETURN.match("\n".join(lines[at : at + 6]).partition(statement)[2])
            or (at == line - 1 and _EARLY_RETURN.search(statement))
            for at in range(start - 1, line)
            if statement in lines[at]
        )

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
