"""format1/ was written by the first release. It must never be written again."""

from pathlib import Path

from warplens.analysis import open_trace


def test_format_1_stays_readable():
    with open_trace(Path(__file__).with_name("format1")) as trace:
        for view in trace.query("SHOW TABLES"):
            trace.query(f"FROM {view['name']}")
        launches = trace.query("SELECT status, global_sectors FROM launches WHERE launch < 2")
        findings = trace.query("SELECT launch, kind, line FROM findings")
    assert [tuple(row.values()) for row in launches] == [("ok", 54), ("ok", None)]
    assert [tuple(row.values()) for row in findings] == [
        (0, "uncoalesced", 4),
        (2, "out_of_bounds", 4),
    ]
