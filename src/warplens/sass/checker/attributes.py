"""What the driver is told about rewritten code has to be as true as it was."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping

from warplens.sass.checker.faults import Broken
from warplens.sass.checker.listing import Listing

_UNBOUNDED = 0xFFFFFFFF
_OFFSETS = ("EXIT_INSTR_OFFSETS", "COOP_GROUP_INSTR_OFFSETS", "INT_WARP_WIDE_INSTR_OFFSETS")
_MASKS, _BARRIERS = "COOP_GROUP_MASK_REGIDS", "NUM_BARRIERS"
_STACKS = ("MIN_STACK_SIZE", "MAX_STACK_SIZE")
_MOST_REGISTERS = 255
_UNNAMED_REGISTERS = 2  # that the count includes

Totals = Mapping[tuple[str, str], int]
"""By attribute and function."""


def check_lists(
    old: Listing, new: Listing, function: str, moved: Mapping[int, int], probes: Collection[int]
) -> None:
    """Each lists its instructions where they now are, and then any at the offsets `probes`."""
    before, after = _by_name(old, function), _by_name(new, function)
    places = {f"<{source}>": f"<{target}>" for source, target in moved.items()}
    for name in sorted(before.keys() | after.keys()):
        expected = [
            item if _is_destination(name, item, following) else places.get(item, item)
            for item, following in itertools.pairwise([*before[name], "<end>"])
        ]
        kept, added = after[name][: len(expected)], after[name][len(expected) :]
        if name == _BARRIERS and after[name] == ["0x02, 0x4c", "0x01", "1"] and not before[name]:
            continue
        if name in _OFFSETS:
            added = [item for item in added if item[0] == "<" and int(item[1:-1]) not in probes]
        if kept != expected or (added and name != _MASKS):
            raise Broken(None, f"its attribute {name} no longer says what it did")
    if len(after[_MASKS]) != len(after["COOP_GROUP_INSTR_OFFSETS"]):
        raise Broken(None, f"its attribute {_MASKS} does not have a mask for each collective")


def totals(listing: Listing) -> Totals:
    sized = ((name, items[1:]) for name, items in listing.attributes() if len(items) == 3)
    return {(name, owner[len("index@(") : -1]): int(size, 16) for name, (owner, size) in sized}


def check_registers(old: Totals, new: Totals, kernel: str, touched: Collection[str]) -> None:
    given = new.get(("REGCOUNT", kernel), 0)
    if given < old.get(("REGCOUNT", kernel), 0):
        raise Broken(None, f"its register count has fallen to {given}")
    require_registers(touched, given)


def require_registers(names: Collection[str], count: int) -> None:
    numbers = [int(name[1:]) for name in names if name[0] == "R"]
    if numbers and min(max(numbers) + 1 + _UNNAMED_REGISTERS, _MOST_REGISTERS) > count:
        raise Broken(None, f"probes use R{max(numbers)}, and its register count is {count}")


def check_stack(old: Totals, new: Totals, kernel: str, added: int) -> None:
    for name in (name for name in _STACKS if (name, kernel) in old or name == _STACKS[0]):
        needed = min(old.get((name, kernel), 0) + added, _UNBOUNDED)
        if (given := new.get((name, kernel), 0)) < needed:
            raise Broken(None, f"its stack size is {given} bytes, and it needs {needed}")


def _by_name(listing: Listing, function: str) -> dict[str, list[str]]:
    found = defaultdict[str, list[str]](list)
    for name, items in listing.attributes(function):
        found[name] += items
    return found


def _is_destination(name: str, item: str, following: str) -> bool:
    """A record has a branch, some numbers, and then where it goes: a jump is left at those."""
    return name == "INDIRECT_BRANCH_TARGETS" and item[0] == following[0] == "<"
