"""Appends to a trace, so that it is whole and consistent at every moment."""

import contextlib
import dataclasses
import fcntl
import importlib
import itertools
import os
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from warplens.trace import manifest
from warplens.trace.manifest import Manifest, Part, TraceError
from warplens.trace.schema import TABLES

_MERGED_AT_ONCE = 8
# A merge holds up the next commit, so it must stay well under a second.
_MOST_MERGED_ROWS = 500_000
_MOST_MERGED_BYTES = 8 << 20
# A merged part's pieces are kept for a while, as a reader may have the older manifest.
_RETIRED_SECONDS = 10


class Writer:
    """Rows are held until `commit`, which publishes those of all tables at once.

    Not thread-safe. `commit` and `finish` raise OSError if the disk is full, and the trace then
    stays as the last commit left it.
    """

    def __init__(self, path: Path, about: Manifest, *, force: bool = False) -> None:
        self._folder = path.absolute()
        self._manifest = about
        self._rows: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self._columns: defaultdict[str, list[Mapping[str, Any]]] = defaultdict(list)
        self._numbers = itertools.count()
        self._generations: dict[Part, int] = {}
        self._retired: deque[tuple[float, Part]] = deque()
        with contextlib.ExitStack() as cleanup:
            try:
                _claim(path, force, cleanup)
                about.save(self._folder)
                (self._folder / manifest.PARTS).mkdir(exist_ok=True)
                self._remove_unlisted()
            except OSError as error:
                raise manifest.Unwritable(
                    f"cannot write the trace {path}: {error.strerror}. "
                    "Choose another place with -o."
                ) from None
            self._lock = cleanup.pop_all()

    def add(self, table: str, **values: Any) -> None:
        """Add a row. Columns that are left out are null."""
        row = tuple(values.pop(column, None) for column in TABLES[table])
        if values:
            raise KeyError(f"{table} has no column {', '.join(values)}")
        self._rows[table].append(row)

    def add_row(self, table: str, row: tuple[Any, ...]) -> None:
        """Add a row that has every column, in order. This is the quicker way."""
        self._rows[table].append(row)

    def add_columns(self, table: str, columns: Mapping[str, Any]) -> None:
        """Add many rows, given as a list or an array for each column."""
        self._columns[table].append(columns)

    def prepare(self) -> None:
        """Pay for slow imports now, so that the first commit does not."""
        importlib.import_module("warplens.trace.parts")

    def commit(self) -> None:
        from warplens.trace import parts

        rows, self._rows = self._rows, defaultdict(list)
        columns, self._columns = self._columns, defaultdict(list)
        for table, held in rows.items():
            columns[table].append(dict(zip(TABLES[table], zip(*held, strict=True), strict=True)))
        if not columns:
            return
        with self._publishing() as tables:
            for table, chunks in columns.items():
                part = parts.write(self._new_path(table), table, chunks)
                tables[table] = [*tables.get(table, []), part]
        for table in columns:
            self._merge(table)
        while self._retired and self._retired[0][0] < time.monotonic():
            self._path(self._retired.popleft()[1]).unlink(missing_ok=True)

    def finish(self, exit_status: int | None) -> None:
        self.commit()
        self._manifest.complete, self._manifest.exit_status = True, exit_status
        self._manifest.save(self._folder)

    def close(self) -> None:
        self._remove_unlisted()
        self._lock.close()

    @contextlib.contextmanager
    def _publishing(self) -> Iterator[dict[str, list[Part]]]:
        changed = dataclasses.replace(self._manifest, tables=dict(self._manifest.tables))
        yield changed.tables
        changed.save(self._folder)
        self._manifest = changed

    def _merge(self, table: str) -> None:
        """Replace each run of like parts by one, so that their number grows as a logarithm."""
        from warplens.trace import parts

        while self._can_merge(run := self._manifest.tables[table][-_MERGED_AT_ONCE:]):
            merged = parts.merge(self._new_path(table), table, map(self._path, run))
            with self._publishing() as tables:
                tables[table] = [*tables[table][:-_MERGED_AT_ONCE], merged]
            self._generations[merged] = 1 + max(self._generations.pop(part, 0) for part in run)
            self._retired.extend((time.monotonic() + _RETIRED_SECONDS, part) for part in run)

    def _can_merge(self, run: list[Part]) -> bool:
        return (
            len(run) == _MERGED_AT_ONCE
            and len({self._generations.get(part, 0) for part in run}) == 1
            and sum(part.rows for part in run) <= _MOST_MERGED_ROWS
            and sum(part.size for part in run) <= _MOST_MERGED_BYTES
        )

    def _path(self, part: Part) -> Path:
        return self._folder / manifest.PARTS / part.name

    def _new_path(self, table: str) -> Path:
        return self._folder / manifest.PARTS / f"{table}-{next(self._numbers):06}.parquet"

    def _remove_unlisted(self) -> None:
        """Remove our own leftovers, but nothing that the user has put in the folder."""
        listed = {part.name for parts in self._manifest.tables.values() for part in parts}
        with contextlib.suppress(OSError):
            (self._folder / manifest.DRAFT).unlink(missing_ok=True)
            for path in (self._folder / manifest.PARTS).iterdir():
                if manifest.PART_NAME.fullmatch(path.name) and path.name not in listed:
                    path.unlink()


def _claim(path: Path, force: bool, cleanup: contextlib.ExitStack) -> None:
    """Make sure that `path` is a folder that we may fill, and lock it until `cleanup` ends."""
    foreign = TraceError(
        f"{path} exists and is not a trace, so it is never replaced. Choose another name with -o."
    )
    if path.exists() and not path.is_dir():
        raise foreign
    path.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    cleanup.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise TraceError(
            f"another warplens is writing {path}. Wait for it, or choose another name with -o."
        ) from None
    except OSError:
        pass  # some network file systems have no locks
    if manifest.is_trace(path):
        if not force:
            raise TraceError(
                f"the trace {path} already exists. "
                "Pass --force to replace it, or choose another name with -o."
            )
    elif any(entry.name != manifest.DRAFT for entry in path.iterdir()):
        raise foreign
