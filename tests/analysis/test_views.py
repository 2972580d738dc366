import pytest

from tests.analysis.traces import KERNEL, copy, record, recording
from warplens.analysis import findings, open_trace, summary
from warplens.analysis.trace import open_reader
from warplens.errors import WarplensError
from warplens.host.journal import LaunchRecord
from warplens.trace.views import COUNTERS


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("views")
    with recording(path) as (bench, recorder):
        for stride in (1, 32, 32, 64):
            copy(bench, stride)
        copy(bench, 32, profiled=False)
        shape = {"grid": (2, 3, 4), "block": (5, 6, 7)}
        recorder.unlisted(
            "_Z4lostv", LaunchRecord(5, 1, 2, **shape, shared_bytes=0), "not_run", "no PTX"
        )
    with open_trace(path) as opened:
        yield opened


def values(trace, sql, parameters=None):
    return [tuple(row.values()) for row in trace.query(sql, parameters)]


def test_launches_match_a_count_by_hand(trace):
    (row,) = trace.query("FROM launches WHERE launch = ?", [1])
    expected = {
        "kernel": KERNEL,
        "device": "cpu",
        "block_x": 64,
        "cycles": None,
        "warp_instructions": 2 * 12,
        "thread_instructions": 64 * 7 + 48 * 5,
        "branches": 2,
        "divergent_branches": 1,
        "idle_lanes": 16 * 5,
        "global_requests": 4,
        "global_sectors": 48 + 6,
        "ideal_sectors": 6 + 6,
        "shared_wavefronts": 0,
        "status": "ok",
    }
    assert {name: row[name] for name in expected} == expected


def test_lines_and_instructions_add_up_to_launches(trace):
    totals = f"SELECT launch, {', '.join(f'sum({name})' for name in COUNTERS)} FROM"
    launches = values(trace, f"{totals} launches WHERE launch < 4 GROUP BY 1 ORDER BY 1")
    for view in ("lines", "instructions"):
        assert values(trace, f"{totals} {view} GROUP BY 1 ORDER BY 1") == launches


def test_line_zero_is_null_and_library_code_is_charged_to_its_caller(trace):
    assert values(
        trace,
        "SELECT line, warp_instructions, global_sectors FROM lines WHERE launch = 0 ORDER BY 1",
    ) == [(1, 6, 0), (2, 2, 0), (3, 4, 0), (4, 8, 6), (5, 2, 0), (None, 2, 6)]
    assert values(
        trace, "SELECT level, opcode, file, line, inner_line FROM instructions WHERE pc = 9 LIMIT 1"
    ) == [("ptx", "ld.global.u32", "copy.cu", 4, 77)]


def test_what_was_not_collected_is_null(trace):
    unprofiled, unrunnable = trace.query("FROM launches WHERE launch >= 4")
    assert {row[name] for row in (unprofiled, unrunnable) for name in COUNTERS} == {None}
    assert unprofiled["duration_ns"] > 0
    assert (unrunnable["duration_ns"], unrunnable["status"]) == (None, "not_run")
    assert (unrunnable["kernel"], unrunnable["grid_z"], unrunnable["block_x"]) == ("lost()", 4, 5)


def test_each_launch_has_its_own_findings(trace):
    rows = values(
        trace,
        "SELECT launch, kind, line, regexp_extract(message, '\\d+ bytes|no PTX') FROM findings",
    )
    assert rows == [
        (1, "uncoalesced", 4, "128 bytes"),
        (2, "uncoalesced", 4, "128 bytes"),
        (3, "uncoalesced", 4, "256 bytes"),
        (5, "not_profiled", None, "no PTX"),
    ]


def test_traffic_and_the_task_graph(trace):
    assert values(
        trace,
        "SELECT name, bytes_read, bytes_written, sectors FROM traffic WHERE launch = 1 ORDER BY 1",
    ) == [("a", 192, 0, 48), ("b", 0, 192, 6)]
    assert values(trace, "SELECT DISTINCT name, origin FROM activities") == [(KERNEL, "emulated")]
    assert values(trace, "SELECT source, target, kind FROM dependencies WHERE target = 1") == [
        (0, 1, "stream")
    ]


def test_a_repeated_column_name_loses_nothing(trace):
    assert trace.query("SELECT 1 AS a, 2 AS a") == [{"a": 1, "a_1": 2}]


def test_a_query_can_run_while_another_streams(trace):
    _, rows = trace.stream("FROM range(5000)")
    assert next(rows) == (0,)
    assert values(trace, "SELECT 1") == [(1,)]
    assert len(list(rows)) == 4999


def test_a_bad_query_leaves_the_trace_usable(trace):
    with pytest.raises(WarplensError, match="colour"):
        trace.query("SELECT colour FROM lines")
    assert values(trace, "SELECT count(*) FROM launches") == [(6,)]


def test_a_summary_joins_launches_across_slices(tmp_path):
    with recording(tmp_path) as (bench, _):
        copy(bench, 32)
        for _ in range(findings._SLICE):  # each launch's new allocations use up an id
            copy(bench, 1, items=48)
        copy(bench, 4)
        copy(bench, 4)
    reader = open_reader(tmp_path)
    (finding,) = summary.findings(reader)
    reader.close()
    assert finding["launches"] == 3
    assert finding["headline"] == "uncoalesced access: 96 sectors where 18 would do"
    assert "128 bytes apart" in finding["advice"]


def test_a_trace_opens_while_it_is_empty(tmp_path):
    with open_trace(record(tmp_path)) as trace:
        views = [row["name"] for row in trace.query("SHOW TABLES")]
        assert {"launches", "lines", "instructions", "findings"} <= set(views)
        assert {view for view in views if trace.query(f"FROM {view}")} <= {"sources"}
        assert (trace.command, trace.complete, trace.exit_status) == (["./app"], True, 0)
