"""Records in the compact form that a trace stores. native/records does the work."""

from __future__ import annotations

import ctypes
import functools
from typing import NamedTuple

import numpy as np

from warplens.host.installation import installed
from warplens.host.probing.rings import Slots
from warplens.host.probing.target import Integers
from warplens.probe.core.layout import Layout, Row
from warplens.trace.columns import Blobs

COLUMNS = ("record", "key", "block", "warp", "mask", "field", "base", "stride")


class Packed(NamedTuple):
    counts: dict[Row, int]
    """Of records, by site and label. The column `key` has indices into these."""
    columns: Integers
    listed: Blobs

    @property
    def size(self) -> int:
        return int(self.columns.nbytes + self.listed.content.nbytes)


def pack(layout: Layout, slots: Slots) -> Packed:
    labels, fields = [None, *layout.labels], slots.dtype["values"].shape[0]
    each = max(fields, 1)
    columns = np.empty((len(COLUMNS), len(slots) * each), np.int64)
    offsets, content = np.empty(len(slots) * each + 1, np.int32), np.empty(slots.nbytes, np.uint8)
    keys = np.empty((len(slots), 3), np.int64)
    outputs = (array.ctypes.data for array in (columns, offsets, content, keys))
    found = _library().pack(slots.ctypes.data, len(slots), fields, *outputs)
    counts = {Row(site, labels[label]): count for site, label, count in keys[:found].tolist()}
    return Packed(counts, columns, Blobs(offsets, content[: offsets[-1]].copy()))


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(installed("libwarplens-records.so", "warplens.host.probing")))
    pointer, count = ctypes.c_void_p, ctypes.c_uint64
    library.pack.argtypes = pointer, count, count, pointer, pointer, pointer, pointer
    library.pack.restype = count
    return library
