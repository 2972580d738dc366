"""The Parquet files that hold a table's rows."""

import io
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from warplens.trace import schema
from warplens.trace.columns import BYTES, FLAG, INTEGER, INTEGERS, REAL, TEXT, Blobs, Coded, length
from warplens.trace.manifest import Part

_TYPES = {
    INTEGER: pa.int64(),
    REAL: pa.float64(),
    TEXT: pa.string(),
    FLAG: pa.bool_(),
    BYTES: pa.binary(),
    INTEGERS: pa.list_(pa.int64()),
}
_CODED = pa.dictionary(pa.int32(), pa.string())
_MERGED_BATCH_ROWS = 8192
# These grow with every launch, and merging them in larger batches would raise a long run's peak.
_SMALLER_BATCH_ROWS = {"launches": 2048, "activities": 2048}
# A row group is read and written whole, and one row of a stream can hold megabytes.
_MOST_GROUP_BYTES = 16 << 20
_PIECES_AT_ONCE = 16
# Logs are in order of time, so a query about one cycle skips all groups but a few.
_LOG_GROUP_ROWS = 1 << 15
# With their bounds, a query about one moment or one node skips most parts.
_SOUGHT = {"strands": ("after", "begin_ns", "end_ns"), "dependencies": ("target",)}
# Arrow's own pool holds on to what it has freed, which looks like a leak over a long run.
_POOL = pa.system_memory_pool()


def write(path: Path, table: str, chunks: Sequence[Mapping[str, Any]]) -> Part:
    # Parquet takes coded text as it is. Spelling it out needs a slow import, and memory.
    layout = pa.schema(
        field.with_type(_CODED) if all(_is_coded(c.get(field.name)) for c in chunks) else field
        for field in layout_of(table)
    )
    batches = (_batch(layout, chunk) for chunk in chunks)
    if table == "streams":
        return _write(path, table, layout, _regrouped(batches, _MERGED_BATCH_ROWS))
    return _write(path, table, layout, [pa.Table.from_batches(list(batches))])


def merge(path: Path, table: str, pieces: Iterable[Path]) -> Part:
    rows = _SMALLER_BATCH_ROWS.get(table, _MERGED_BATCH_ROWS)
    batches = (
        batch
        for piece in pieces
        for batch in pq.ParquetFile(pa.BufferReader(piece.read_bytes())).iter_batches(
            _PIECES_AT_ONCE if table == "streams" else rows, use_threads=False
        )
    )
    part = _write(path, table, layout_of(table), _regrouped(batches, rows))
    for pool in (pa.default_memory_pool(), _POOL):
        pool.release_unused()
    return part


def _regrouped(batches: Iterable[pa.RecordBatch], rows: int) -> Iterable[pa.Table]:
    """Join small batches, each of which would otherwise stay a row group of its own."""
    held: list[pa.RecordBatch] = []
    count = size = 0
    for batch in batches:
        held.append(batch)
        count, size = count + len(batch), size + batch.nbytes
        if count >= rows or size >= _MOST_GROUP_BYTES:
            yield pa.Table.from_batches(held)
            held, count, size = [], 0, 0
    if held:
        yield pa.Table.from_batches(held)


def _write(path: Path, table: str, layout: pa.Schema, groups: Iterable[pa.Table]) -> Part:
    rows = 0
    options = {"compression": "zstd", "store_schema": False, "memory_pool": _POOL}
    if table in schema.BULKY:
        options |= _quick(table)
    elif table == "streams":
        options |= {"use_dictionary": False, "write_statistics": ["launch"]}
    with _Checksummed(path) as sink, pq.ParquetWriter(sink, layout, **options) as writer:
        for group in groups:
            writer.write_table(group, _LOG_GROUP_ROWS if table in schema.LOGS else None)
            rows += len(group)
    return Part(path.name, rows, sink.size, sink.crc32)


class _Checksummed(io.BufferedWriter):
    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path, "w"))
        self.size = self.crc32 = 0

    def write(self, content: Any) -> int:
        self.size, self.crc32 = self.size + len(content), zlib.crc32(content, self.crc32)
        return super().write(content)


def _quick(table: str) -> dict[str, Any]:
    """Differences between neighbours are small, and packing them is quicker than a dictionary."""
    integers = [name for name, kind in schema.TABLES[table].items() if kind == INTEGER]
    return {
        "use_dictionary": [name for name, kind in schema.TABLES[table].items() if kind == TEXT],
        "column_encoding": dict.fromkeys(integers, "DELTA_BINARY_PACKED"),
        "compression_level": -50,  # zstd's, which gives up quickly on what does not repeat
        "write_statistics": [integers[0], *_SOUGHT.get(table, ())],
    }


def layout_of(table: str) -> pa.Schema:
    return pa.schema({name: _TYPES[kind] for name, kind in schema.TABLES[table].items()})


def _batch(layout: pa.Schema, chunk: Mapping[str, Any]) -> pa.RecordBatch:
    """A column that the chunk lacks, but for the first, is null."""
    rows = length(chunk[layout[0].name])
    columns = [
        pa.nulls(rows, field.type) if values is None else _array(values, field.type)
        for field, values in zip(layout, map(chunk.get, layout.names), strict=True)
    ]
    return pa.record_batch(columns, schema=layout)


def _is_coded(values: Any) -> bool:
    return isinstance(values, Coded) and None not in values.names


def _array(values: Any, kind: pa.DataType) -> pa.Array:
    if isinstance(values, Blobs):
        return pa.Array.from_buffers(
            kind, len(values.offsets) - 1, [None, *map(pa.py_buffer, values)]
        )
    if isinstance(values, Coded):
        codes, names = _array(values.codes, pa.int32()), _array(values.names, pa.string())
        coded = pa.DictionaryArray.from_arrays(codes, names)
        return coded if kind == _CODED else coded.cast(kind)
    try:
        return pa.array(values, kind, memory_pool=_POOL)
    except UnicodeEncodeError:  # a file name that is not UTF-8
        return pa.array([text and text.encode(errors="replace") for text in values], kind)
