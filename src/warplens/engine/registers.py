"""Gives a function's slots their places, reusing those of dead ones to keep a warp in cache."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator

from warplens.engine import _native
from warplens.engine._native import Exit
from warplens.engine.semantics import meaning
from warplens.engine.steps import Location, Reach, Segment, Slot, Step

_CACHE_LINE = 64
_EXITS_THAT_READ_LATE = (Exit.SYNC, Exit.ARRIVE, Exit.MEET)  # after other paths have run


def allocate(segments: list[Segment]) -> int:
    """Place every slot, mark the steps that need no masking, and return the bytes used.

    While one path of a warp waits, another runs in the same registers. So slots that live across
    segments are written only in active lanes, and share places only with slots of their own width.
    A slot that stays within a segment may be written in all lanes, and shares only with its like.
    """
    ranges, crossing = _live_ranges(segments)
    size = _native.FIRST_REGISTER
    taken: defaultdict[tuple[int, bool], list[tuple[int, int]]] = defaultdict(list)
    next_predicate = 0
    for slot, (begin, end) in sorted(ranges.items(), key=lambda item: item[1][0]):
        places = taken[slot.bits, slot in crossing]
        if places and places[0][0] < begin:
            slot.offset = heapq.heappop(places)[1]
        elif slot.bits == 1:
            if next_predicate % _CACHE_LINE == 0:
                next_predicate, size = size, size + _CACHE_LINE
            slot.offset, next_predicate = next_predicate, next_predicate + 4
        else:
            slot.offset, size = size, size + max(slot.bits * 4, _CACHE_LINE)
        heapq.heappush(places, (end, slot.offset))

    local = ranges.keys() - crossing.keys()
    for slot in local:
        slot.is_local = True
    for segment in segments:
        for step in segment.steps:
            step.spare = local.issuperset(step.writes) and not step.guarded and _is_lanewise(step)
    return size


def _is_lanewise(step: Step) -> bool:
    handler = step.handler
    if isinstance(handler, str):
        return handler in ("thread_index", "lane")
    return handler.reach is Reach.WARP and meaning(handler.opcode, handler.shape).lanewise


def _live_ranges(segments: list[Segment]) -> tuple[dict[Slot, list[int]], dict[Slot, int]]:
    """The first and last moment of each slot, and a number for each that crosses segments."""
    ranges: dict[Slot, list[int]] = {}
    crossing: dict[Slot, int] = {}
    needs: list[int] = []
    writes: list[set[Slot]] = []
    bounds: list[tuple[int, int]] = []
    now = 0

    def touch(slot: Slot, moment: int) -> None:
        span = ranges.get(slot)
        if span is None:
            ranges[slot] = [moment, moment]
        elif moment > span[1]:
            span[1] = moment
        elif moment < span[0]:
            span[0] = moment

    for segment in segments:
        begin, needed = now, 0
        written: set[Slot] = set()
        exit_ = Step("exit", reads=tuple(segment.exit_reads()))
        for step in (*segment.steps, *segment.collective, exit_):
            # Under a guard, some lanes keep the old value.
            kept = [s for s in _unplaced(step.writes) if not s.scratch] if step.guarded else ()
            for slot in (*step.reads, *kept):
                if type(slot) is Slot and slot.offset < 0:
                    touch(slot, now)
                    if slot not in written:
                        needed |= 1 << crossing.setdefault(slot, len(crossing))
            for slot in step.writes:
                if type(slot) is Slot and slot.offset < 0:
                    touch(slot, now + 1)
                    written.add(slot)
            now += 2
        if segment.exit in _EXITS_THAT_READ_LATE:
            held = _unplaced(segment.exit_reads())
            held += [s for step in segment.collective for s in _unplaced(step.reads + step.writes)]
            for slot in held:
                crossing.setdefault(slot, len(crossing))
        needs.append(needed)
        writes.append(written)
        bounds.append((begin, now - 1))

    kills = [sum(1 << crossing[s] for s in written if s in crossing) for written in writes]
    live_in, live_out = _liveness(segments, needs, kills)
    slots = list(crossing)
    for order, side, live in ((1, 0, live_in), (-1, 1, live_out)):
        seen = 0
        for index in range(len(segments))[::order]:
            for number in _members(live[index] & ~seen):
                touch(slots[number], bounds[index][side])
            seen |= live[index]
    return ranges, crossing


def _unplaced(locations: Iterable[Location]) -> list[Slot]:
    return [slot for slot in locations if type(slot) is Slot and slot.offset < 0]


def _liveness(
    segments: list[Segment], needs: list[int], kills: list[int]
) -> tuple[list[int], list[int]]:
    """The sets of slots that are live into and out of each segment, as bits."""
    place = {segment: index for index, segment in enumerate(segments)}
    predecessors: list[list[int]] = [[] for _ in segments]
    for index, segment in enumerate(segments):
        for successor in segment.successors():
            predecessors[place[successor]].append(index)

    live_in, live_out = list(needs), [0] * len(segments)
    queued = set(range(len(segments)))
    pending = sorted(-index for index in queued)  # a heap that yields the last one first
    while pending:
        index = -heapq.heappop(pending)
        queued.remove(index)
        live_in[index] = needs[index] | live_out[index] & ~kills[index]
        for before in predecessors[index]:
            if live_in[index] & ~live_out[before]:
                live_out[before] |= live_in[index]
                if before not in queued:
                    queued.add(before)
                    heapq.heappush(pending, -before)
    return live_in, live_out


def _members(bits: int) -> Iterator[int]:
    while bits:
        number = bits.bit_length() - 1
        yield number
        bits ^= 1 << number
