"""What checking has found in a run: one record for each kernel, kind and pair of user's lines."""

from __future__ import annotations

import itertools
import re
import threading
import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING

from warplens import ptx
from warplens.host.recording.listing import Place, locate
from warplens.trace import demangle
from warplens.trace.schema import WARNINGS

if TYPE_CHECKING:
    from warplens.engine import Kernel
    from warplens.engine.results import Defect
    from warplens.suppressions import Suppression


@dataclass(frozen=True, slots=True, eq=False)
class Record:
    """It has the words of the first launch that showed it."""

    number: int
    kind: str
    kernel: str | None
    message: str
    place: Place
    other: Place
    pcs: tuple[int | None, int | None]
    suppression: int | None
    """The index of the entry that matches it."""

    @property
    def severity(self) -> str:
        return "warning" if self.kind in WARNINGS else "error"

    @property
    def identity(self) -> object:
        """The same for every kernel that has these lines."""
        return self.kind, frozenset([self.place, self.other]) if self.place.line else self.number


class Register:
    """Thread-safe. A repeat costs one look-up."""

    def __init__(self, suppressions: Sequence[Suppression] = ()) -> None:
        self.suppressions = suppressions
        self._numbers = itertools.count()
        self._records: dict[object, Record] = {}
        self._kernels: weakref.WeakKeyDictionary[Kernel, tuple[list[Place], dict[object, Record]]]
        self._kernels = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()

    def count(self, kernel: Kernel, defects: Sequence[Defect]) -> Counter[Record]:
        """How often one launch showed each."""
        counts: Counter[Record] = Counter()
        with self._lock:
            for defect in defects:
                if kernel not in self._kernels:
                    self._kernels[kernel] = locate(kernel), {}
                places, known = self._kernels[kernel]
                if (key := (defect.kind, defect.pc, defect.other_pc)) not in known:
                    known[key] = self._record(kernel, places, defect)
                counts[known[key]] += defect.count
        return counts

    def leak(self, place: Place, message: str) -> Record:
        entry = self._suppression("leak", None, [place])
        return Record(
            next(self._numbers), "leak", None, message, place, Place(), (None, None), entry
        )

    def _record(self, kernel: Kernel, places: list[Place], defect: Defect) -> Record:
        name, kind = demangle(kernel.name), defect.kind
        pcs = [pc for pc in (defect.pc, defect.other_pc) if pc is not None]
        key = name, kind, frozenset(places[pc] if places[pc].line else pc for pc in pcs)
        if key not in self._records:
            own = [places[pc] for pc in pcs]
            self._records[key] = Record(
                next(self._numbers),
                kind,
                name,
                _at_users_lines(defect.message, kernel, {pc: places[pc] for pc in pcs}),
                own[0],
                own[1] if own[1:] else Place(),
                (defect.pc, defect.other_pc),
                self._suppression(kind, name, own),
            )
        return self._records[key]

    def _suppression(self, kind: str, kernel: str | None, places: list[Place]) -> int | None:
        entries = enumerate(self.suppressions)
        return next((at for at, entry in entries if entry.matches(kind, kernel, places)), None)


def _at_users_lines(message: str, kernel: Kernel, places: dict[int, Place]) -> str:
    """The engine names a library's line where its function was called and not inlined."""
    for pc, (file, line) in places.items():
        named = ptx.user_position(kernel.listing[pc].instruction.positions)
        if named and file and line and (named.file, named.line) != (file, line):
            theirs = re.escape(f" {PurePath(named.file).name}:{named.line}")
            ours = f" {PurePath(file).name}:{line}"
            message = ours.join(re.split(rf"{theirs}\b", message, maxsplit=int(len(places) > 1)))
    return message
