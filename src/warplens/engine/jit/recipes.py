"""All that a segment's compiled code depends on. Equal recipes share code, across runs too."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from warplens.engine import handlers
from warplens.engine._native import Space
from warplens.engine.lowering.unit import Site
from warplens.engine.steps import Form, Location, Segment, Slot, Step

IN_LINE = ("guard", "unguard", "first_lane", "tally")
"""The steps that have no handler."""
_LARGEST_FOLDED = 1 << 32  # a larger constant may be an address, which differs from run to run


class Place(NamedTuple):
    offset: int
    bits: int
    """0 for a uniform."""
    is_local: bool = False
    """Whether it is dead between segments, and so may be written in all lanes."""
    constant: int | None = None


class Action(NamedTuple):
    """A step."""

    handler: Form | str
    writes: tuple[Place, ...]
    reads: tuple[Place, ...]
    literals: tuple[int, ...]
    guarded: bool
    spare: bool
    space: int | None = None
    """Of a load or a store."""


class Recipe(NamedTuple):
    actions: tuple[Action, ...]
    kept: tuple[int, ...]
    """The offsets of local slots that the segment's exit reads."""

    @property
    def handlers(self) -> list[Form | str]:
        """The code is given a table that has itself, and then these."""
        return list(dict.fromkeys(a.handler for a in self.actions if a.handler not in IN_LINE))

    @property
    def file(self) -> Path:
        return handlers.folder() / hashlib.sha256(repr(self).encode()).hexdigest()[:24]


def recipe_of(segment: Segment, sites: Sequence[Site], constants: Mapping[Location, int]) -> Recipe:
    def place(location: Location) -> Place:
        if isinstance(location, Slot):
            return Place(location.offset, location.bits, location.is_local)
        value = constants.get(location)
        is_folded = value is not None and abs(value) < _LARGEST_FOLDED
        return Place(location.offset, 0, constant=value if is_folded else None)

    def action(step: Step) -> Action:
        moves = isinstance(step.handler, str) and step.handler.startswith(("load.", "store."))
        space = int(Space(sites[step.literals[1]].space)) if moves else None
        writes, reads = tuple(map(place, step.writes)), tuple(map(place, step.reads))
        literals = tuple(map(int, step.literals))
        return Action(step.handler, writes, reads, literals, step.guarded, step.spare, space)

    late = [*segment.exit_reads(), *(each for step in segment.collective for each in step.reads)]
    kept = sorted({each.offset for each in late if isinstance(each, Slot)})
    return Recipe(tuple(map(action, segment.steps)), tuple(kept))
