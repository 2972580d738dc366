"""Reads stored tables in the order in which they were written, without starting a database."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from warplens.trace import manifest
from warplens.trace.manifest import Manifest
from warplens.trace.parts import layout_of
from warplens.trace.schema import TABLES

_BATCH_ROWS = 8192


def paths(folder: Path, about: Manifest, table: str) -> list[Path]:
    """A table's parts, once each is found to be whole."""
    home, parts = folder / manifest.PARTS, about.tables.get(table, [])
    for part in parts:
        if problem := part.problem(home, thorough=True) or _misfit(home / part.name, table):
            raise manifest.damaged(folder, problem)
    return [home / part.name for part in parts]


def _misfit(path: Path, table: str) -> str | None:
    try:
        with path.open("rb") as source:
            found = {field.name: field.type for field in pq.read_schema(source)}
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        return f"{manifest.PARTS}/{path.name} is no Parquet file ({error})"
    wrong = (f.name for f in layout_of(table) if found.get(f.name, f.type) != f.type)
    return next((manifest.mistyped(table, name, found[name]) for name in wrong), None)


def rows(
    folder: Path, about: Manifest, table: str, columns: Sequence[str] = ()
) -> Iterator[dict[str, Any]]:
    """With these columns, or all. One that the trace lacks is null."""
    names = columns or list(TABLES[table])
    for path in paths(folder, about, table):
        for values in read(path, names):
            yield dict(zip(names, values, strict=True))


def read(
    part: Path | bytes, columns: Sequence[str], at_once: int = _BATCH_ROWS
) -> Iterator[tuple[Any, ...]]:
    """The rows of one part, given as its path or its content."""
    try:
        with pa.BufferReader(part) if isinstance(part, bytes) else part.open("rb") as source:
            file = pq.ParquetFile(source, pre_buffer=False)
            present = [name for name in columns if name in file.schema_arrow.names]
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(at_once, [group], present, use_threads=False):
                    found, nulls = batch.to_pydict(), [None] * len(batch)
                    yield from zip(*(found.get(name, nulls) for name in columns), strict=True)
    except (pa.ArrowException, OSError) as error:
        name = "a part of the trace" if isinstance(part, bytes) else part
        raise manifest.TraceError(
            f"{name} is damaged or gone ({error}). Copy or record the trace again."
        ) from None


def unpacked_bytes(path: Path) -> int:
    with path.open("rb") as source:
        about = pq.read_metadata(source)
    return sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
