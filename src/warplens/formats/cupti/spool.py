"""Reads what `native/gpu/activity_spool.h` writes, into the tables `entries` and `names`."""

import enum
from pathlib import Path

import numpy as np
import pyarrow as pa

from warplens.formats.timeline.store import Process, Store
from warplens.trace.schema import SHAPE

Kind = enum.IntEnum(
    "Kind",
    "OPENED STARTED ENDED DROPPED KERNEL COPY FILL CALL DISOWNED WAIT EVENT_RECORD RANGE_BEGIN "
    "RANGE_END",
    start=0,
)
_WIDE = ("begin_ns", "end_ns", "amount", "id")
_FIELDS = (
    *("kind", "name", *_WIDE, "correlation", "thread", "device", "context", "stream", *SHAPE),
    *("registers", "static_shared_bytes", "dynamic_shared_bytes", "copy_kind", "is_pageable"),
)
ENTRY = np.dtype([(name, "<i8" if name in _WIDE else "<u4") for name in _FIELDS])
_ENTRIES_AT_ONCE = 1 << 17


def load(paths: list[Path], store: Store) -> None:
    """A process in which CUPTI did not start has only ranges, and is left out."""
    database = store.database
    columns = ", ".join(f"{name} BIGINT" for name in ("process", *_FIELDS))
    database.execute(f"CREATE TABLE entries ({columns})")
    database.execute("CREATE TABLE names (process BIGINT, name BIGINT, text VARCHAR)")
    for key, path in enumerate(paths):
        count = path.stat().st_size // ENTRY.itemsize  # a crash may have cut the last one short
        for first in range(0, count, _ENTRIES_AT_ONCE):
            size = min(_ENTRIES_AT_ONCE, count - first)
            entries = np.fromfile(path, ENTRY, size, offset=first * ENTRY.itemsize)
            if Kind.STARTED in entries["kind"]:
                store.processes[key] = Process(int(path.name.partition("-")[0]))
            batch = {"process": np.full(size, key)} | {name: entries[name] for name in _FIELDS}
            database.from_arrow(pa.table(batch)).insert_into("entries")
        if key not in store.processes:
            database.execute("DELETE FROM entries WHERE process = ?", [key])
        elif (listing := path.with_suffix(".names")).exists():
            texts = listing.read_bytes().decode(errors="replace").split("\0")
            numbers = np.arange(1, len(texts) + 1)
            names = {"process": np.full(len(texts), key), "name": numbers, "text": texts}
            database.from_arrow(pa.table(names)).insert_into("names")
    database.execute("CREATE TABLE processes (process BIGINT, pid BIGINT)")
    for key, process in store.processes.items():
        database.execute("INSERT INTO processes VALUES (?, ?)", [key, process.number])
