"""Reads why a global access is wasteful from the addresses of one warp."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from warplens.languages import CUDA, Language

SECTOR = 32
WORD = 4

LEAST_RATIO = 1.5

# A few long rows, as in a stencil, waste only what sticks out at their ends.
_FEW_ROWS = 4
_FEW_ROWS_RATIO = 4
_BROADCAST_ADDRESSES = 4
_LARGEST_RECORD = 256
_LONG_RUN = 8


class Explanation(NamedTuple):
    pattern: str
    advice: str
    least_ratio: float = LEAST_RATIO
    """How many times the ideal cost such a pattern must reach to be worth a finding."""


class Clues(NamedTuple):
    """What the code says about an access, beyond one warp's addresses."""

    atomic: str | None = None
    """`swap`, `update`, or an `increment` that the hardware counts by word."""
    members: bool = False
    """Its line names a member of an array's element."""
    rows: bool = False
    """Its line indexes an array of arrays."""
    factors: frozenset[int] = frozenset()
    """Small numbers by which its line multiplies an index."""
    in_pieces: bool = False
    """Other accesses reach the bytes between one lane's address and the next lane's."""
    other_strides: bool = False
    """Its line has accesses with several strides."""
    mean_ratio: float = math.inf
    """Its wavefronts over their ideal, in all its executions."""
    language: Language = CUDA


class Lanes(NamedTuple):
    addresses: list[int]
    """Of the lanes that took part, in order."""
    step: int
    """The commonest distance from a lane to the next."""
    runs: list[list[int]]
    """Stretches of lanes that are `step` apart."""

    @classmethod
    def of(cls, addresses: Sequence[int | None]) -> "Lanes":
        active = [address for address in addresses if address is not None]
        distinct = [address for address, _ in itertools.groupby(active)]
        gaps = Counter(after - before for before, after in itertools.pairwise(distinct))
        step = max(gaps, key=gaps.__getitem__, default=0)
        runs = [distinct[:1]]
        for before, after in itertools.pairwise(distinct):
            if after - before != step:
                runs.append([])
            runs[-1].append(after)
        return cls(active, abs(step), runs)

    @property
    def regular(self) -> bool:
        """A multiplicative hash makes runs too, but short ones of several lengths."""
        mean = sum(map(len, self.runs)) / len(self.runs)
        if mean < 2:
            return False
        on_one_grid = len({address % self.step for address in self.addresses}) == 1
        return mean >= _LONG_RUN or on_one_grid or len(set(map(len, self.runs[1:-1]))) <= 1


def explain_global(addresses: Sequence[int | None], size: int, clues: Clues) -> Explanation:
    lanes, language = Lanes.of(addresses), clues.language
    distinct = set(lanes.addresses)
    rows = _count_rows(addresses, size)
    # The compiler loads one byte of each word for `a[i] & 1`, so a word is the least element.
    is_meant = clues.members or clues.in_pieces or lanes.step // size in clues.factors
    element = size if is_meant and lanes.step > size else max(size, WORD)
    if (
        len(distinct) <= _BROADCAST_ADDRESSES
        or max(distinct) - min(distinct) < len(addresses) * element
        or rows <= 2
    ):
        return Explanation("coalesced", "", math.inf)
    if rows <= _FEW_ROWS or (lanes.step == size and lanes.regular):
        return _explain_rows(lanes, size, rows, language)
    if not lanes.regular:
        sectors = len({address // SECTOR for address in distinct})
        remedy = (
            f"If the targets are few, accumulate in {language.shared} memory and add each "
            f"{language.block}'s totals once. "
            "If they are many, as in a hash table, only grouping the items by target helps."
            if clues.atomic
            else "Sort or group the indices so that neighbouring lanes use neighbouring elements, "
            f"or keep a small table in {language.shared} memory."
        )
        return Explanation(
            "gather",
            f"Lanes use scattered addresses: one warp touched {sectors} sectors of {SECTOR} bytes "
            f"for {len(distinct) * size} bytes of data. {remedy}",
        )
    return _explain_stride(lanes.step, size, clues)


def _explain_stride(step: int, size: int, clues: Clues) -> Explanation:
    language = clues.language
    whole = f"move it whole, {language.whole.format(step)}" if step in (4, 8, 16) else ""
    fields = "each field in an array of its own (a structure of arrays)"
    if clues.members and not clues.factors and step <= _LARGEST_RECORD:
        return Explanation(
            "structure",
            f"Each lane uses {_bytes(size)} of its own {step}-byte structure. "
            f"Keep {fields}{whole and f', or {whole}'}.",
        )
    if clues.in_pieces and step <= _LARGEST_RECORD:
        return Explanation(
            "pieces",
            f"Each lane has a stretch of {step} bytes to itself, and moves {_bytes(size)} of it at "
            "a time. Give neighbouring lanes neighbouring elements at each step"
            f"{whole and f', or {whole}'}. If these are {step}-byte structures, keep {fields}.",
        )
    stride = f", a stride of {step // size:,} elements" if step % size == 0 else ""
    remedy = (
        f"Give neighbouring lanes neighbouring elements: in a matrix, let {language.index_x} run "
        f"along the contiguous dimension, or go through a tile in {language.shared} memory."
        if step >= 2 * SECTOR
        else "Give neighbouring lanes neighbouring elements, or store together those that this "
        "access uses."
    )
    return Explanation(
        "stride",
        f"Lanes are {step:,} bytes apart{stride}, so they use {size} of each "
        f"{min(step, SECTOR)} bytes moved. {remedy}",
    )


def _bytes(count: int) -> str:
    return "one byte" if count == 1 else f"{count} bytes"


def _count_rows(addresses: Sequence[int | None], size: int) -> int:
    """The stretches in which lanes use successive elements, up or down, idle lanes or not."""
    active = [(lane, at) for lane, at in enumerate(addresses) if at is not None]
    return min(len({at - lane * step for lane, at in active}) for step in (size, -size))


def _explain_rows(lanes: Lanes, size: int, count: int, language: Language) -> Explanation:
    length = max(map(len, lanes.runs))
    least_ratio = _FEW_ROWS_RATIO if count <= _FEW_ROWS else LEAST_RATIO
    rows = f"The warp covers {count} separate rows of {length * size} bytes"
    if length * size >= SECTOR and any(min(run) % SECTOR for run in lanes.runs):
        return Explanation(
            "misaligned",
            f"{rows}, which start in the middle of a {SECTOR}-byte sector. Pad rows to a "
            f"multiple of {SECTOR} bytes{language.pitched_rows}, and make {language.block_x} "
            "larger.",
            least_ratio,
        )
    return Explanation(
        "rows",
        f"{rows}, but memory moves in sectors of {SECTOR}. Make {language.block_x} larger, or let "
        "each lane use a wider element.",
        least_ratio,
    )
