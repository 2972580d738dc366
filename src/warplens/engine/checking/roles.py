"""What each access of a kernel means to the checker, as in native/engine/check/roles.hpp."""

from __future__ import annotations

import enum
import re
from array import array
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from warplens import ptx
from warplens.engine._native import Direction, Exit, Space
from warplens.engine.checking import openmp
from warplens.engine.checking.uses import WIDEST_PADDING, Uses
from warplens.engine.lowering.access import SCOPES
from warplens.engine.lowering.emitter import flatten
from warplens.engine.lowering.polls import polls
from warplens.engine.lowering.unit import Site
from warplens.engine.steps import Segment

if TYPE_CHECKING:
    from warplens.engine.kernel import Kernel

_SHUFFLES = (None, "up", "down", "bfly", "idx")
_HANDS_OVER = re.compile(r"membar|fence|mbarrier|.*\.(release|acq_rel)\b").match


class _Part(enum.IntEnum):
    NONE = 0
    PLAIN = enum.auto()
    MATRIX = enum.auto()
    COPY = enum.auto()
    BULK_COPY = enum.auto()
    INIT = enum.auto()
    ARRIVE = enum.auto()
    WAIT = enum.auto()
    TRACK = enum.auto()
    TRACK_AND_ARRIVE = enum.auto()
    TRACK_BULK = enum.auto()


class _Strength(enum.IntEnum):
    """A kind of access is this, plus one if it writes."""

    WEAK = 0
    VOLATILE = 2
    ATOMIC = 4
    NARROW = 6


class _Acquiring(enum.IntEnum):
    NEVER = 0
    AT_FENCE = enum.auto()
    LOOSELY = enum.auto()
    AT_ONCE = enum.auto()


class _Role(NamedTuple):
    part: _Part = _Part.NONE
    kind: int = 0
    acquiring: _Acquiring = _Acquiring.NEVER
    releases: bool = False
    passes_cache: bool = False
    pattern: int = 0
    element_bytes: int = 0
    used: int = 0
    copied: int = 0
    around_begin: int = 0
    around_end: int = 0
    line: int = 0


class Roles:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._uses, self._authors = kernel.study.uses, kernel.study.authors
        by_function: dict[str, list[ptx.Instruction]] = {}
        for listed in kernel.listing:
            by_function.setdefault(listed.function, []).append(listed.instruction)
        self.hands_over = any(
            _HANDS_OVER(listed.instruction.opcode) for listed in kernel.listing
        ) or any(map(_is_partial_barrier, kernel.segments))
        """Whether it orders threads by more than whole barriers and collectives."""
        self._polls = {
            poll
            for name, instructions in by_function.items()
            for poll in polls(instructions)
            if not self._is_compared_as_data(poll, name)
        }
        self._lines: dict[object, int] = {}

        self._roles = [self._role(site) for site in kernel.unit.sites]
        self.of_sites = _packed(field for role in self._roles for field in role)
        self.of_segments = _packed(f for segment in kernel.segments for f in _exchange(segment))

    def is_atomic(self, site: int) -> bool:
        return self._roles[site].kind >= _Strength.ATOMIC

    def _is_compared_as_data(self, poll: ptx.Instruction, function: str) -> bool:
        """As in a warp's search for its maximum, which steers a branch but waits for nothing."""
        return (
            not self.hands_over
            and not poll.injected
            and poll.opcode.startswith("ld.volatile")
            and ".global" not in poll.opcode
            and self._uses(function).is_threads_element(poll.original or poll)
        )

    def _role(self, site: Site) -> _Role:
        if site.pc is None or site.space not in (Space.GLOBAL, Space.SHARED, Space.GENERIC):
            return _Role()
        instruction, function, *_ = self._kernel.listing[site.pc]
        words = instruction.opcode.split(".")
        if not (part := _part(words, site)):
            return _Role()
        writes = site.direction is not Direction.LOAD
        position = ptx.user_position(instruction.positions)
        line = self._lines.setdefault(position[:2] if position else instruction, len(self._lines))
        role = _Role(part, writes, passes_cache=writes, pattern=(1 << site.size) - 1, line=line)
        if site.direction is not Direction.STORE:
            role = self._reading(role, site, instruction, self._uses(function))
        if part in (_Part.INIT, _Part.COPY, _Part.BULK_COPY):
            return role
        if "mbarrier" in words or site.direction is Direction.UPDATE or part > _Part.INIT:
            role = role._replace(kind=writes + _atomic(site), passes_cache=True)
        if words[0] in ("ld", "st", "atom", "red"):
            role = self._synchronising(role, site, instruction, self._uses(function))
        return role

    def _reading(self, role: _Role, site: Site, instruction: ptx.Instruction, uses: Uses) -> _Role:
        """Which of the bytes that it reads have to have been written."""
        mnemonic = instruction.opcode.partition(".")[0]
        role = role._replace(element_bytes=site.size, around_end=site.size)
        if mnemonic in ("ld", "ldu"):
            names = [getattr(each, "name", "") for each in flatten(instruction.operands[0])]
            size = site.size // len(names)
            used, copied = (
                sum(1 << index for index, name in enumerate(names) if name in found)
                for found in (uses.used, uses.stored)
            )
            needed = (index for index in range(len(names)) if (used | copied) >> index & 1)
            pattern = sum(((1 << size) - 1) << index * size for index in needed)
            role = role._replace(element_bytes=size, used=used, copied=copied)
            role = role._replace(pattern=pattern or role.pattern)
            if copied & ~used and uses.is_bit_field(instruction):
                role = role._replace(copied=0)
            elif copied & ~used:
                begin, end = uses.surroundings(instruction, site.size)
                slack = WIDEST_PADDING * self._authors.in_algorithm(
                    instruction
                )  # they move them as words
                role = role._replace(around_begin=begin - slack, around_end=end + slack)
        elif role.part is not _Part.BULK_COPY and ".bulk" not in instruction.opcode:
            is_blind = ".exch" in instruction.opcode and not _is_read(instruction, uses)
            role = role._replace(used=not is_blind)
            if mnemonic in ("atom", "red") and ".add" in instruction.opcode:  # each byte counts
                role = role._replace(element_bytes=1, used=role.pattern)
        if site.space is Space.SHARED and self._authors.reads_whole_tiles(instruction):
            role = role._replace(used=0, copied=0)
        return role

    def _synchronising(
        self, role: _Role, site: Site, instruction: ptx.Instruction, uses: Uses
    ) -> _Role:
        words, writes = set(instruction.opcode.split(".")), site.direction is not Direction.LOAD
        is_volatile = bool(words & {"volatile", "mmio"})
        passes_cache = is_volatile or bool(words & {"cg", "cv", "wt"})
        is_read = site.direction is not Direction.STORE and _is_read(instruction, uses)
        acquiring, releases = _Acquiring.NEVER, bool(words & {"release", "acq_rel"})
        if words & {"relaxed", "acquire", "release", "acq_rel"}:
            strength = _atomic(site)
            if words & {"acquire", "acq_rel"}:
                acquiring = _Acquiring.AT_ONCE
            elif is_read:
                acquiring = _Acquiring.AT_FENCE
        elif site.direction is Direction.UPDATE or instruction in self._polls:
            strength = _atomic(site)
            acquiring = _Acquiring.LOOSELY if is_read else _Acquiring.NEVER
        elif writes:  # it can be a flag only if something waits for one
            assert site.pc is not None
            is_signal = passes_cache or openmp.in_runtime(self._kernel, site.pc)
            strength = _Strength.VOLATILE if is_signal and self._polls else _Strength.WEAK
        elif uses.compared.intersection(ptx.registers_written(instruction)):
            strength = _Strength.ATOMIC
        else:
            strength = _Strength.VOLATILE if is_volatile else _Strength.WEAK
        if strength >= _Strength.ATOMIC and site.size == 4 and uses.is_rounded_down(instruction):
            role = role._replace(pattern=0, used=0, copied=0)  # which of its bytes count is unknown
        return role._replace(
            kind=strength + writes,
            acquiring=acquiring,
            releases=releases,
            passes_cache=writes or passes_cache or strength >= _Strength.ATOMIC,
        )


def _part(words: list[str], site: Site) -> _Part:
    match words:
        case ["ld" | "ldu" | "st" | "atom" | "red", *_]:
            return _Part.PLAIN
        case ["ldmatrix" | "stmatrix" | "wmma", *_]:
            return _Part.MATRIX
        case ["mbarrier", "init", *_]:
            return _Part.INIT
        case ["mbarrier", "arrive" | "arrive_drop", *_]:
            return _Part.ARRIVE
        case ["mbarrier", action, *_]:
            return _Part.WAIT if action.endswith("_wait") else _Part.PLAIN
        case ["cp", _, "mbarrier", *_]:
            return _Part.TRACK_AND_ARRIVE if "noinc" in words else _Part.TRACK
        case ["cp", *_] if site.direction is Direction.UPDATE:
            return _Part.TRACK_BULK
        case ["cp", *_] if site.space is Space.SHARED:
            return _Part.BULK_COPY if "bulk" in words else _Part.COPY
        case ["cp", *_]:
            return _Part.PLAIN
    return _Part.NONE


def _atomic(site: Site) -> _Strength:
    return _Strength.NARROW if SCOPES[site.scope] in ("cta", "cluster") else _Strength.ATOMIC


def _is_read(instruction: ptx.Instruction, uses: Uses) -> bool:
    results = ptx.registers_written(instruction)
    return any(name in uses.used or name in uses.stored for name in results)


def _is_partial_barrier(segment: Segment) -> bool:
    return segment.exit is Exit.ARRIVE or (segment.exit is Exit.SYNC and segment.target is not None)


def _exchange(segment: Segment) -> tuple[int, int, int]:
    for step in segment.collective:
        if not isinstance(step.handler, str) and step.handler.opcode.startswith("shfl.sync."):
            _, lane, bounds, _ = step.reads
            return _SHUFFLES.index(step.handler.opcode.split(".")[2]), lane.offset, bounds.offset
    return 0, 0, 0


def _packed(numbers: Iterable[int]) -> bytes:
    return array("I", (number & 0xFFFFFFFF for number in numbers)).tobytes()
