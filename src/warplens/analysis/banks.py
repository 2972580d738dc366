"""Reads why an access conflicts on the banks of shared memory from the addresses of one warp."""

import math
from collections import Counter
from collections.abc import Sequence

from warplens.analysis.patterns import WORD, Clues, Explanation, Lanes

BANKS = 32
ROW = BANKS * WORD

_NEARLY_ALL_BANKS = 24  # `tile[16][17]` misses one, and no padding suits both its directions
_CHANCE_RATIO = 4  # 32 random words put 3.5 in the fullest bank
_SHORTEST_ROW = 16
_HARMLESS = Explanation("spread", "", math.inf)
_SKIP = f"skip one word after every {BANKS}"


def explain_shared(addresses: Sequence[int | None], size: int, clues: Clues) -> Explanation:
    lanes = Lanes.of(addresses)
    words = Counter(address // WORD for address in lanes.addresses)
    on_one_word = max(words.values(), default=0)
    in_one_bank = _fullest_bank(set(words))
    if clues.atomic and on_one_word > 1:
        if clues.atomic == "increment":
            return _HARMLESS
        if on_one_word >= in_one_bank:
            return _explain_contention(on_one_word, clues, by_chance=len(words) > BANKS // 2)
    if _is_spread(addresses, size):
        return _HARMLESS
    # Lanes that take turns between two stretches are simpler to describe in the addresses' order.
    ordered = Lanes.of(sorted(set(lanes.addresses)))
    is_even = ordered.regular and len(set(map(len, ordered.runs))) == 1
    if is_even and (not lanes.regular or len(ordered.runs) < len(lanes.runs)):
        lanes = ordered
    if not lanes.regular:
        return _explain_scatter(in_one_bank, clues)
    if lanes.step <= max(size, WORD) and len(lanes.runs) > 1:
        return _explain_stretches(lanes, size, clues)

    banks = _banks(_words(lanes.addresses, size))
    if banks * WORD <= max(size, WORD):
        effect = "all use one bank" if size <= WORD else "all use the same banks"
    else:
        effect = f"they crowd into {banks} of the {BANKS} banks"
    # A tree's stride changes from turn to turn, or from one unrolled copy to the next.
    varies = clues.other_strides or (size <= WORD and clues.mean_ratio < in_one_bank / 2)
    structure = clues.members and not clues.factors and lanes.step < ROW
    padding = None if varies else _padding(addresses, size, lanes.step)
    neighbours = "give neighbouring lanes neighbouring elements"
    if varies:
        remedy = f"{neighbours.capitalize()} (in a reduction, add s[t + d] to s[t]), or {_SKIP}."
    elif structure:
        remedy = "Keep each field in an array of its own"
        remedy += f", or make the structure {lanes.step + padding} bytes long." if padding else "."
    elif padding and clues.rows and lanes.step >= (ROW // 2 if clues.factors else _SHORTEST_ROW):
        remedy = f"Pad each row by {_elements(padding, size)}."
    elif padding and lanes.step >= ROW // 2 and not clues.in_pieces:
        remedy = (
            f"If these are rows, pad each by {_elements(padding, size)}; otherwise {neighbours}."
        )
    else:
        remedy = f"{neighbours.capitalize()}{f', or {_SKIP}' * (size <= WORD)}."
    return Explanation(
        "structure" if structure else "stride",
        f"Lanes are {lanes.step:,} bytes apart{' at one step' * varies}, so {effect}. {remedy}",
    )


def _explain_contention(lanes: int, clues: Clues, *, by_chance: bool) -> Explanation:
    first = (
        "Let one lane act for its warp" if clues.atomic == "swap" else clues.language.combine_values
    )
    return Explanation(
        "contention",
        f"As many as {lanes} lanes update the same word, and atomics on one word take turns. "
        f"{first}, or spread the updates over several copies.",
        *[_CHANCE_RATIO] * by_chance,
    )


def _explain_scatter(in_one_bank: int, clues: Clues) -> Explanation:
    """Atomics that collide by chance, as a histogram's do, have nowhere better to go."""
    return Explanation(
        "gather",
        f"Lanes use scattered addresses, and {in_one_bank} different words of one warp's fell in "
        "one bank. If the indices come from data and the table is small, keep a copy for each "
        f"lane (table[index][lane]); if they are computed, {_SKIP}.",
        *[_CHANCE_RATIO] * bool(clues.atomic),
    )


def _explain_stretches(lanes: Lanes, size: int, clues: Clues) -> Explanation:
    pitch = abs(lanes.runs[-1][-1] - lanes.runs[-2][-1])
    length = max(len(run) for run in lanes.runs) * max(size, lanes.step)
    padding = (length - pitch) % ROW
    return Explanation(
        "rows",
        f"The warp covers {len(lanes.runs)} stretches of {length} bytes that are {pitch:,} bytes "
        "apart, and they overlap in the banks. Give a warp 32 neighbouring elements (in a tile, "
        f"make {clues.language.block_x} 32)"
        + (f", or pad so that they are {pitch + padding:,} bytes apart." if padding else "."),
    )


def _padding(addresses: Sequence[int | None], size: int, pitch: int) -> int | None:
    """The fewest bytes after every `pitch` that leave this warp with no finding."""
    start = min((at for at in addresses if at is not None), default=0)
    for padding in range(size, ROW, size) if pitch else ():
        moved = [None if at is None else at + (at - start) // pitch * padding for at in addresses]
        if _is_spread(moved, size):
            return padding
    return None


def _is_spread(addresses: Sequence[int | None], size: int) -> bool:
    """Whether lanes that are served together have no conflict, or only a few in pairs."""
    together = ROW // max(size, WORD)
    for first in range(0, len(addresses), together):
        words = _words(addresses[first : first + together], size)
        fullest = _fullest_bank(words)
        if fullest > 2 or (fullest == 2 and _banks(words) < _NEARLY_ALL_BANKS):
            return False
    return True


def _words(addresses: Sequence[int | None], size: int) -> set[int]:
    return {(at + by) // WORD for at in addresses if at is not None for by in range(0, size, WORD)}


def _banks(words: set[int]) -> int:
    return len({word % BANKS for word in words})


def _fullest_bank(words: set[int]) -> int:
    return max(Counter(word % BANKS for word in words).values(), default=0)


def _elements(padding: int, size: int) -> str:
    """A wide access may be several of the array's elements, so its padding is in bytes."""
    if size > WORD:
        return f"{padding} bytes"
    return "one element" if padding == size else f"{padding // size} elements"
