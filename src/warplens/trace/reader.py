"""Opens a trace as a DuckDB database, which reads the parts out of core."""

import contextlib
import functools
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from warplens.errors import WarplensError
from warplens.trace import manifest
from warplens.trace.schema import TABLES
from warplens.trace.views import ORDERS, SORTED_BY_SIZE_OF, VIEWS

Parameters = Sequence[Any] | Mapping[str, Any] | None
Row = dict[str, Any]
Definition = str | Callable[["Reader"], str]
"""A view's SQL, or a function that works it out when the view is first needed."""

_MOST_LOADED_ROWS = 5000
_MOST_SORTED_LAUNCHES = 1000
_MOST_SORTED_ROWS = 50_000
_BATCH_ROWS = 1 << 16
_LONG_TEXTS = ("assembly", "sources", "streams")
_NOT_OF_DATA = (
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.ConnectionException,
    duckdb.InterruptException,
    duckdb.ParserException,
)
_REFERENCE = re.compile(r"\b(?:stored|internal|main)\.\w+")


class QueryError(WarplensError):
    pass


class _Constant(str):
    """SQL that spells out its rows."""


class Computed(NamedTuple):
    """A view that SQL cannot work out. That is slow, so it stays empty until a query names it."""

    columns: Mapping[str, str]
    table: Callable[["Reader"], Any]  # gives an Arrow table with at least these columns


class Reader:
    """Views are made only when they are needed, as binding them all takes a while."""

    def __init__(
        self,
        path: Path,
        views: Mapping[str, Definition] | None = None,
        computed: Mapping[str, Computed] | None = None,
    ) -> None:
        self.path = path
        self.derived: dict[str, Any] = {}
        """What analyses have worked out, and keep for as long as the trace is open."""
        self._uncomputed = dict(computed or {})
        self.manifest = manifest.load(path)
        self._pending: dict[str, Definition] = {
            name if "." in name else f"main.{name}": definition
            for name, definition in {**VIEWS, **(views or {})}.items()
        }
        self._pending |= {
            f"main.{name}": functools.partial(_empty_table, name=name, columns=view.columns)
            for name, view in self._uncomputed.items()
        }
        self._stored = {f"stored.{table}": table for table in TABLES}
        with contextlib.ExitStack() as cleanup:
            descriptor = os.open(path, os.O_PATH | os.O_DIRECTORY)
            cleanup.callback(os.close, descriptor)
            # DuckDB reads meaning into `*`, `[`, `\` and `a=b` in a path, so it gets a plain one.
            self._parts = Path(f"/proc/self/fd/{descriptor}", manifest.PARTS)
            self._check_parts(thorough=False)
            self._database = cleanup.enter_context(_connect(cleanup))
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        self.derived.clear()
        self._cleanup.close()

    def rows(self, sql: str, parameters: Parameters = None) -> list[Row]:
        """Run a query of ours, which names each view with its schema."""
        with self._reporting():
            self._define(sql)
            result = self._database.execute(sql, parameters)
            names = [column[0] for column in result.description or ()]
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def batches(self, sql: str) -> Iterator[list[Any]]:
        """Like `rows`, for a large result with no nulls: a NumPy array for each column."""
        with self._reporting():
            self._define(sql)
            try:
                for batch in self._database.sql(sql).to_arrow_reader(_BATCH_ROWS):
                    yield [column.to_numpy(zero_copy_only=False) for column in batch.columns]
            except OSError as error:  # which is how Arrow hands on DuckDB's errors
                raise duckdb.Error(str(error)) from None

    def arrays(self, sql: str, parameters: Parameters = None) -> dict[str, Any]:
        """Like `rows`, as a NumPy array for each column. One with nulls is a masked array."""
        with self._reporting():
            self._define(sql)
            return dict(self._database.execute(sql, parameters).fetchnumpy())

    def attach(self, view: str, columns: Mapping[str, Any]) -> None:
        """Show a NumPy array for each column as a view in the schema `internal`, with no copy."""
        with self._reporting():
            self._database.register(f"arrays_{view}", dict(columns))
            self._database.execute(f"CREATE OR REPLACE VIEW internal.{view} AS FROM arrays_{view}")

    def confine(self, memory_mb: int) -> None:
        """Suit many quick queries: bound memory, and read no other file."""
        self._database.execute(
            f"SET memory_limit = '{memory_mb}MB';"
            f"SET allowed_directories = ['{self._parts}']; SET enable_external_access = false"
        )

    def interrupt(self) -> None:
        """End the query that another thread is running."""
        self._database.interrupt()

    def count(self, table: str) -> int:
        """How many rows a stored table has."""
        return sum(part.rows for part in self.manifest.tables.get(table, []))

    @contextlib.contextmanager
    def database(self, query: str = "") -> Iterator[duckdb.DuckDBPyConnection]:
        """The database with every view, for a user's query."""
        with self._reporting():
            self._define(" ".join([*self._stored, *self._pending]))
            for name in self._uncomputed.keys() & re.findall(r"\w+", query.lower()):
                self._compute(name)
            yield self._database

    def _compute(self, name: str) -> None:
        columns, table = self._uncomputed[name]
        rows = self._database.from_arrow(table(self)).select(", ".join(columns))
        rows.insert_into(f"internal.computed_{name}")
        del self._uncomputed[name]

    def _define(self, sql: str) -> None:
        for name in _REFERENCE.findall(sql):
            if table := self._stored.pop(name, None):
                # A small table is loaded, as each mention of a view opens its files again.
                small = self.count(table) <= _MOST_LOADED_ROWS and table not in _LONG_TEXTS
                kind = "TABLE" if small else "VIEW"
                self._database.execute(f"CREATE {kind} {name} AS {self._scan(table)}")
            elif definition := self._pending.pop(name, None):
                view = definition if isinstance(definition, str) else definition(self)
                if isinstance(view, _Constant):  # a view would be parsed again by each query
                    self._database.execute(f"CREATE TABLE {name} AS {view}")
                    continue
                self._define(view)
                if name in ORDERS and self._is_quick_to_sort(name):
                    view = f"FROM ({view}) ORDER BY {ORDERS[name]}"
                self._database.execute(f"CREATE VIEW {name} AS {view}")

    def _is_quick_to_sort(self, view: str) -> bool:
        table = SORTED_BY_SIZE_OF.get(view)
        is_small = table is None or self.count(table) <= _MOST_SORTED_ROWS
        return is_small and self.count("launches") <= _MOST_SORTED_LAUNCHES

    def _scan(self, table: str) -> str:
        """A table with the columns that we know, whichever of them its parts have."""
        columns = TABLES[table]
        paths = [str(self._parts / part.name) for part in self.manifest.tables.get(table, [])]
        if not paths:
            return constant_rows(columns, [])
        scan = f"FROM read_parquet({paths}, union_by_name = true)"
        relation = self._database.sql(scan)
        present = dict(zip(relation.columns, map(str, relation.types), strict=True))
        for name, kind in columns.items():
            if present.get(name, kind) != kind:
                raise self._failure(manifest.mistyped(table, name, present[name]))
        selected = (f"{n if n in present else 'NULL'}::{t} AS {n}" for n, t in columns.items())
        return f"SELECT {', '.join(selected)} {scan}"

    def _check_parts(self, *, thorough: bool) -> None:
        for table in TABLES:
            for part in self.manifest.tables.get(table, []):
                if problem := part.problem(self._parts, thorough=thorough):
                    raise self._failure(problem) from None

    def _failure(self, cause: str) -> WarplensError:
        if manifest.load(self.path) != self.manifest:
            return manifest.TraceError(
                f"{self.path} has changed since it was opened. Open it again."
            )
        return manifest.damaged(self.path, cause)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, UnicodeDecodeError) as error:  # a message may quote damaged bytes
            if not isinstance(error, _NOT_OF_DATA):
                self._check_parts(thorough=True)
            message = str(error).strip()
            if str(self._parts) not in message:
                raise QueryError(message) from None
            cause = message.splitlines()[0].replace(str(self._parts), manifest.PARTS)
            raise self._failure(cause) from None


def _empty_table(reader: Reader, name: str, columns: Mapping[str, str]) -> str:
    reader.rows(f"CREATE TABLE internal.computed_{name} AS {constant_rows(columns, [])}")
    return f"FROM internal.computed_{name}"


def constant_rows(columns: Mapping[str, str], rows: Sequence[Row]) -> str:
    """The SQL of a relation that holds these columns of `rows`.

    They go as one string, as DuckDB takes kilobytes to plan each cell of a `VALUES`.
    """
    if not rows:
        nulls = ", ".join(f"NULL::{kind} AS {name}" for name, kind in columns.items())
        return f"SELECT {nulls} WHERE false"
    cells = [[None if (v := row.get(name)) is None else str(v) for name in columns] for row in rows]
    text = json.dumps(cells).replace("'", "''")
    typed = (f"cells[{n}]::{kind} AS {name}" for n, (name, kind) in enumerate(columns.items(), 1))
    return _Constant(f"""
        SELECT {", ".join(typed)}
        FROM (SELECT unnest(from_json('{text}', '[["VARCHAR"]]')) AS cells)""")


def _connect(cleanup: contextlib.ExitStack) -> duckdb.DuckDBPyConnection:
    try:
        spill = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="warplens-"))
    except OSError:
        spill = ""  # a full disk must not keep a trace from opening
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": spill}
    )
    # Without the cache, each mention of a table in a query holds a copy of its parts' footers.
    database.execute("""
        SET enable_progress_bar = false; SET parquet_metadata_cache = true;
        CREATE SCHEMA stored; CREATE SCHEMA internal""")
    return database
