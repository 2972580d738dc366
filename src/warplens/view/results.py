"""A query's result as a table, CSV or JSON. All three stream, whatever its size."""

import csv
import decimal
import itertools
import json
import math
from collections.abc import Callable
from typing import Any, TextIO

from warplens.analysis import Result
from warplens.view.text import columns_of, pad, printable

_MEASURED_ROWS = 10_000  # the widths of a table's columns come from these
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_table(result: Result, stream: TextIO) -> None:
    if not result.columns:
        return
    first = list(itertools.islice(result.rows, _MEASURED_ROWS))
    names = list(map(printable, result.columns))
    widths = [
        max([columns_of(name), *(columns_of(_cell(row[index])) for row in first)])
        for index, name in enumerate(names)
    ]
    numeric = [any(_is_number(row[index]) for row in first) for index in range(len(names))]
    body = (map(_cell, row) for row in itertools.chain(first, result.rows))
    for cells in itertools.chain([names, ["-" * width for width in widths]], body):
        padded = (pad(c, w, right=r) for c, w, r in zip(cells, widths, numeric, strict=True))
        stream.write("  ".join(padded).rstrip() + "\n")


def write_csv(result: Result, stream: TextIO) -> None:
    if result.columns:
        rows = itertools.chain([result.columns], result.rows)
        csv.writer(stream, lineterminator="\n").writerows(map(_field, row) for row in rows)


def write_json(result: Result, stream: TextIO) -> None:
    separator = "\n"
    stream.write("[")
    for row in result.rows:
        entry = dict(zip(result.columns, map(_plain, row), strict=True))
        stream.write(separator + json.dumps(entry))
        separator = ",\n"
    stream.write("\n]\n")


WRITERS: dict[str, Callable[[Result, TextIO], None]] = {
    "table": write_table,
    "csv": write_csv,
    "json": write_json,
}


def _plain(value: Any) -> Any:
    """`value` in the types that JSON has."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else None
        case decimal.Decimal():
            return int(value) if value == int(value) else float(value)
        case list() | tuple():
            return list(map(_plain, value))
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case bytes():
            return value.hex()
    return str(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | decimal.Decimal) and not isinstance(value, bool)


def _text(value: Any) -> str:
    if _is_number(value):
        return str(value)
    plain = _plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _cell(value: Any) -> str:
    return "NULL" if value is None else printable(_text(value))


def _field(value: Any) -> Any:
    """A spreadsheet shows text that starts with an apostrophe, and never evaluates it."""
    if value is None or _is_number(value):
        return value
    text = _text(value)
    return "'" * text.startswith(_FORMULA_STARTS) + printable(text, lines=True)
