"""Records in the compact form that a trace stores.

In most records a field rises evenly from lane to lane, so two numbers stand for all 32.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warplens.host.probing.rings import Slots
from warplens.probe.core.layout import Layout, Row
from warplens.probe.core.warp import LANES

Integers = NDArray[np.int64]

_LANE_NUMBERS = np.arange(LANES)
_FULL = (1 << LANES) - 1
# Within these, SQL can work out any lane's value with no overflow.
_MOST_STRIDE, _MOST_BASE = 1 << 40, 1 << 62


class Field(NamedTuple):
    """Lane `i` of a record has `base + i * stride`, unless that record lists its values."""

    base: Integers
    stride: Integers
    offsets: NDArray[np.int32]
    """Where each record's values start in `listed`, and where the last one's end."""
    listed: Integers
    """Of active lanes only."""


class Packed(NamedTuple):
    rows: dict[Row, int]
    """How many records have each site and label."""
    row: Integers
    """For each record, an index among `rows`."""
    number: Integers
    block: Integers
    warp: Integers
    mask: Integers
    fields: list[Field]

    @property
    def size(self) -> int:
        """In bytes, roughly."""
        listed = sum(field.listed.nbytes for field in self.fields)
        return listed + 8 * self.number.nbytes * max(len(self.fields), 1)


def pack(layout: Layout, slots: Slots) -> Packed:
    labels = [None, *layout.labels]
    block, warp, mask, stamp, site = (
        slots[name].astype(np.int64) for name in ("block", "warp", "lanes", "stamp", "site")
    )
    codes, row, counts = np.unique(
        site * len(labels) + slots["label"], return_inverse=True, return_counts=True
    )
    rows = {
        Row(code // len(labels), labels[code % len(labels)]): count
        for code, count in zip(codes.tolist(), counts.tolist(), strict=True)
    }
    values = slots["values"]
    fields = [_field(values[:, index], mask) for index in range(values.shape[1])]
    return Packed(rows, row, stamp - 1, block, warp, mask, fields)


def _field(values: Integers, mask: Integers) -> Field:
    is_full = bool((mask == _FULL).all())
    base, stride = _line_through(values, mask, is_full)
    on_line = stride[:, None] * _LANE_NUMBERS
    on_line += base[:, None]
    astray = np.packbits((on_line != values).ravel(), bitorder="little").view(np.uint32)
    is_wild = (stride > _MOST_STRIDE) | (stride < -_MOST_STRIDE)
    is_wild |= (stride != 0) & ((base > _MOST_BASE) | (base < -_MOST_BASE))
    is_listed = is_wild | (astray & mask != 0)

    listed = values[is_listed]
    if not is_full:
        bits = np.unpackbits(mask[is_listed].astype("<u4").view(np.uint8), bitorder="little")
        listed = listed.ravel()[bits.view(np.bool_)]
    offsets = np.zeros(len(mask) + 1, np.int32)
    np.cumsum(np.bitwise_count(mask) * is_listed, dtype=np.int32, out=offsets[1:])
    return Field(base * ~is_listed, stride * ~is_listed, offsets, listed.ravel())


def _line_through(values: Integers, mask: Integers, is_full: bool) -> tuple[Integers, Integers]:
    """The base and the stride that the first two active lanes suggest."""
    if is_full:
        return values[:, 0].copy(), values[:, 1] - values[:, 0]
    first, rest = _lowest(mask), mask & (mask - 1)
    second = np.where(rest, _lowest(rest), first)
    records = np.arange(len(mask))
    start = values[records, first]
    stride = (values[records, second] - start) // np.maximum(second - first, 1)
    return start - stride * first, stride


def _lowest(mask: Integers) -> Integers:
    return np.bitwise_count((mask & -mask) - 1).astype(np.int64)
