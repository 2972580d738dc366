"""An export's tables. They exist only if they have rows, and their columns vary by version."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from warplens.formats.nsys import SQLITE
from warplens.formats.reading import FormatError, Malformed, blaming


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        listed = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self.tables = {name.upper() for (name,) in listed}

    def rows(self, table: str, needed: str, optional: str = "") -> Iterator[tuple[Any, ...]]:
        """The `needed` columns, then the `optional` ones, which are null if the table lacks them.

        A column written `@name` is an id in StringIds, and gives its text.
        """
        sql = self.select(table, needed, optional)
        return self.query(sql) if sql else iter(())

    def select(self, table: str, needed: str, optional: str = "") -> str | None:
        if table.upper() not in self.tables:
            return None
        described = self._connection.execute(f"PRAGMA table_info({table})")
        present = {name.lower() for _, name, *_ in described}

        def column(word: str) -> str:
            name = word.removeprefix("@")
            if name.lower() not in present:
                if word in needed.split():
                    raise Malformed(f"its table {table} has no column {name}. Export it again")
                return "NULL"
            own = f'own."{name}"'
            return own if word == name else f"(SELECT value FROM StringIds WHERE id = {own})"

        return f"SELECT {', '.join(map(column, f'{needed} {optional}'.split()))} FROM {table} own"

    def query(self, sql: str) -> Iterator[tuple[Any, ...]]:
        return iter(self._connection.execute(sql))


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Database]:
    with path.open("rb") as file:
        if file.read(len(SQLITE)) != SQLITE:
            raise FormatError(f"{path} is a compressed database. Decompress it first.")
    # As immutable, it gets no lock and no journal beside it, but a journal would go unread.
    immutable = not Path(f"{path}-wal").exists()
    address = f"{path.resolve().as_uri()}?mode=ro&immutable={immutable:d}"
    try:
        with blaming(path), contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
            connection.text_factory = lambda text: text.decode(errors="replace")
            yield Database(connection)
    except sqlite3.Error as error:
        raise FormatError(
            f"{path} is cut short or damaged ({error}). Copy or export it again."
        ) from None
    except (TypeError, ValueError) as error:
        raise FormatError(
            f"{path} has a missing or invalid value ({error}). Export it again."
        ) from None
