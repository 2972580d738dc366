"""Reads why an access is wasteful from the addresses of one warp."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

SECTOR = 32
BANKS = 32
WORD = 4
ROW = BANKS * WORD

LEAST_RATIO = 1.5

# A few long rows, as in a stencil, waste only what sticks out at their ends.
_FEW_ROWS = 4
_FEW_ROWS_RATIO = 4
_BROADCAST_ADDRESSES = 4
_LARGEST_RECORD = 256


class Explanation(NamedTuple):
    pattern: str
    advice: str
    least_ratio: float = LEAST_RATIO
    """How many times the ideal cost such a pattern must reach to be worth a finding."""


class _Lanes(NamedTuple):
    addresses: list[int]
    """Of the lanes that took part, in order."""
    step: int
    """The commonest distance from a lane to the next."""
    runs: list[list[int]]
    """Stretches of lanes that are `step` apart."""

    @classmethod
    def of(cls, addresses: Sequence[int | None]) -> "_Lanes":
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
        return sum(map(len, self.runs)) >= 2 * len(self.runs)


def explain_global(
    addresses: Sequence[int | None], size: int, *, atomic: bool = False, fields: bool = False
) -> Explanation:
    """`fields`: the code suggests that each lane reads or writes a structure."""
    lanes = _Lanes.of(addresses)
    distinct = set(lanes.addresses)
    rows = _count_rows(addresses, size)
    # The compiler loads one byte of each word for `a[i] & 1`, so a word is the least element.
    element = size if fields else max(size, WORD)
    if (
        len(distinct) <= _BROADCAST_ADDRESSES
        or max(distinct) - min(distinct) < len(addresses) * element
        or rows <= 2
    ):
        return Explanation("coalesced", "", math.inf)
    if rows <= _FEW_ROWS or (lanes.step == size and lanes.regular):
        return _explain_rows(lanes, size, rows)
    if not lanes.regular:
        sectors = len({address // SECTOR for address in distinct})
        remedy = (
            "If the targets are few, accumulate in shared memory and add each block's totals once."
            if atomic
            else "Sort or group the indices so that neighbouring lanes use neighbouring elements, "
            "or keep a small table in shared memory."
        )
        return Explanation(
            "gather",
            f"Lanes use scattered addresses: one warp touched {sectors} sectors of {SECTOR} bytes "
            f"for {len(distinct) * size} bytes of data. {remedy}",
        )
    if fields and lanes.step <= _LARGEST_RECORD:
        return Explanation(
            "structure",
            f"Each lane uses {size} bytes of its own {lanes.step}-byte structure. Keep each field "
            "in an array of its own (a structure of arrays)"
            + (
                f", or move it whole, as a vector or with alignas({lanes.step})."
                if lanes.step in (4, 8, 16)
                else "."
            ),
        )
    stride = f", a stride of {lanes.step // size:,} elements" if lanes.step % size == 0 else ""
    remedy = (
        "Let threadIdx.x run along the contiguous dimension, or go through a tile in shared memory."
        if lanes.step >= 2 * SECTOR
        else "Give neighbouring lanes neighbouring elements, or store the ones in use together."
    )
    return Explanation(
        "stride",
        f"Lanes are {lanes.step:,} bytes apart{stride}, so they use {size} of each "
        f"{min(lanes.step, SECTOR)} bytes moved. {remedy}",
    )


def _count_rows(addresses: Sequence[int | None], size: int) -> int:
    """The stretches in which lanes use successive elements, up or down, idle lanes or not."""
    active = [(lane, at) for lane, at in enumerate(addresses) if at is not None]
    return min(len({at - lane * step for lane, at in active}) for step in (size, -size))


def _explain_rows(lanes: _Lanes, size: int, count: int) -> Explanation:
    length = max(map(len, lanes.runs))
    least_ratio = _FEW_ROWS_RATIO if count <= _FEW_ROWS else LEAST_RATIO
    rows = f"The warp covers {count} separate rows of {length * size} bytes"
    if length * size >= SECTOR and any(min(run) % SECTOR for run in lanes.runs):
        return Explanation(
            "misaligned",
            f"{rows}, which start in the middle of a {SECTOR}-byte sector. Pad rows to a "
            f"multiple of {SECTOR} bytes (cudaMallocPitch does), and make blockDim.x larger.",
            least_ratio,
        )
    return Explanation(
        "rows",
        f"{rows}, but memory moves in sectors of {SECTOR}. Make blockDim.x larger, or let each "
        "lane use a wider element.",
        least_ratio,
    )


def explain_shared(
    addresses: Sequence[int | None],
    size: int,
    *,
    atomic: bool = False,
    fields: bool = False,
    mean_ratio: float = BANKS,
) -> Explanation:
    """`mean_ratio` is the access's cost over its ideal, in all its executions."""
    lanes = _Lanes.of(addresses)
    words = Counter(address // WORD for address in lanes.addresses)
    on_one_word = max(words.values(), default=0)
    in_one_bank = max(Counter(word % BANKS for word in words).values(), default=0)
    if atomic and on_one_word > 1 and on_one_word >= in_one_bank:
        return Explanation(
            "contention",
            f"As many as {on_one_word} lanes update the same word, and atomics on one word take "
            "turns. Combine the warp's values first (__reduce_add_sync or shuffles), or spread "
            "the updates over several copies.",
        )
    if not lanes.regular:
        return Explanation(
            "gather",
            f"Lanes use scattered addresses, and {in_one_bank} of one warp's fell in one bank. "
            "If the indices come from data, keep a copy of the table for each bank or lane.",
        )
    if lanes.step <= max(size, WORD):
        pitch = abs(lanes.runs[-1][0] - lanes.runs[0][0]) // max(len(lanes.runs) - 1, 1)
        return Explanation(
            "rows",
            f"The warp covers {len(lanes.runs)} rows that are {pitch:,} bytes apart, and they "
            "overlap in the banks. Make blockDim.x 32, or pad rows so that each starts in the "
            "bank after the last one that the row before uses.",
        )
    banks = len({(word + part) % BANKS for word in words for part in range(-(-size // WORD))})
    if lanes.step % ROW == 0:
        effect = "all use one bank" if size <= WORD else "all use the same banks"
    else:
        effect = f"they crowd into {banks} of the {BANKS} banks"
    varies = size <= WORD and mean_ratio < in_one_bank / 2  # as a reduction's stride does
    if fields and lanes.step < ROW:
        remedy = "Keep each field in an array of its own, or pad each lane's part by one element."
    elif lanes.step >= ROW // 2 and not varies:
        remedy = "Pad each row by one element."
    else:
        remedy = (
            "Give neighbouring lanes neighbouring elements (in a reduction, add s[t + d] to "
            f"s[t]), or skip one word after every {BANKS}."
        )
    return Explanation(
        "structure" if fields and lanes.step < ROW else "stride",
        f"Lanes are {'up to ' * varies}{lanes.step:,} bytes apart, so {effect}. {remedy}",
    )
