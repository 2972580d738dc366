"""Traces of format 1, which must never be written again.

format1/ lacks tables and columns that came later. format1_full/ has rows in every table: it is a
checked, probed and simulated run with tasks, joined with an import of each simulator's format.
Its `gpu_launches` and `unreplayed` were made up. format1_views.json lists what its views offered.
"""

import contextlib
import json
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from warplens.analysis import open_trace
from warplens.trace.reader import Reader

HERE = Path(__file__).parent
FULL = HERE / "format1_full"


def values(trace, sql):
    return [tuple(row.values()) for row in trace.query(sql)]


def test_what_a_trace_lacks_reads_as_empty():
    with open_trace(HERE / "format1") as trace:
        for view in trace.query("SHOW TABLES"):
            trace.query(f"FROM {view['name']}")
        launches = values(trace, "SELECT status, global_sectors FROM launches WHERE launch < 2")
        findings = values(trace, "SELECT launch, kind, line FROM findings")
    assert launches == [("ok", 54), ("ok", None)]
    assert findings == [(0, "uncoalesced", 4), (2, "out_of_bounds", 4)]


def test_every_stored_value_is_read():
    tables = json.loads((FULL / "manifest.json").read_text())["tables"]
    assert len(tables) == 73
    with contextlib.closing(Reader(FULL)) as reader:
        for table, (part,) in tables.items():
            stored = pq.read_table(FULL / "tables" / part["name"])
            columns = ", ".join(f'"{name}"' for name in stored.column_names)
            read = reader.rows(f"SELECT {columns} FROM stored.{table}")
            assert read, table
            assert Counter(map(repr, read)) == Counter(map(repr, stored.to_pylist())), table


def test_every_view_keeps_its_rows_and_columns():
    with open_trace(FULL) as trace:
        for view, offered in json.loads((HERE / "format1_views.json").read_text()).items():
            columns = ", ".join(f'"{name}"' for name in offered["columns"].split())
            assert len(trace.query(f"SELECT {columns} FROM {view}")) == offered["rows"], view
        # Two warps read 32 sectors and write 4 each, and meet two 16-way conflicts.
        counted = "SELECT global_sectors, shared_wavefronts FROM launches WHERE launch = 0"
        assert values(trace, counted) == [(72, 64)]
        assert values(trace, "SELECT line FROM findings WHERE kind = 'out_of_bounds'") == [(8,)]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("report", "16-way bank conflict"),
        ("whatif", "step"),
        ("simulate -o again", "4 launches, modelled on a100"),
    ],
)
def test_commands_work_on_it(warplens_cli, command, expected):
    result = warplens_cli(*command.split(), FULL)
    assert result.returncode == 0, result.stderr
    assert expected in result.stdout
