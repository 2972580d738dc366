"""The commands that read a trace."""

import csv
import json
import os
import re
import shutil
import subprocess
from importlib import metadata

import pytest

from tests.analysis.traces import KERNEL, SOURCE, copy, record, recording
from warplens.host.journal import LaunchRecord


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "it's [a] trace"
    with recording(path) as (bench, recorder):
        copy(bench, 32)
        copy(bench, 32)
        copy(bench, 32, profiled=False)
        shape = {"grid": (1, 1, 1), "block": (1, 1, 1)}
        recorder.unlisted(
            "lost", LaunchRecord(3, 0, 0, **shape, shared_bytes=0), "not_run", "no PTX"
        )
    return path


def test_query_prints_a_table(warplens_cli, trace):
    result = warplens_cli("query", trace, "SELECT launch, status, global_sectors s FROM launches")
    assert result.stdout.splitlines() == [
        "launch  status      s",
        "------  -------  ----",
        "     0  ok         54",
        "     1  ok         54",
        "     2  ok       NULL",
        "     3  not_run  NULL",
    ]


def test_json_is_short_for_its_format(warplens_cli, trace):
    assert json.loads(warplens_cli("query", trace, "SELECT 1 a", "--json").stdout) == [{"a": 1}]


def test_a_report_can_be_of_some_kernels(warplens_cli, trace):
    report = json.loads(warplens_cli("report", trace, "--kernels", "^copy$", "--json").stdout)
    assert [kernel["kernel"] for kernel in report["kernels"]] == [KERNEL]
    assert [finding["kind"] for finding in report["findings"]] == ["uncoalesced"]


def test_diff_shows_an_edit_at_the_end_of_a_long_line(warplens_cli, tmp_path):
    for name, stride in ("before", 32), ("after", 1):
        line = f"out[t] = {'1 * ' * 30}in[t * {stride}];"
        record(tmp_path / name, stride, source=SOURCE.replace("out[t] = in[t * stride];", line))
    text = warplens_cli("diff", "before", "after").stdout
    assert re.search(r"- \.\.\..*in\[t \* 32];\n +\+ \.\.\..*in\[t \* 1];", text)


EVERY_TYPE = """SELECT sum(2)::HUGEINT h, 1.50 d, 'nan'::DOUBLE n, true b, [1, NULL] l, {'x': 1} s,
    MAP {1: 'a'} m, 'a'::BLOB o, DATE '2020-01-02' t, INTERVAL 1 DAY i, uuid() u, now() z, NULL e"""


def test_query_prints_every_type(warplens_cli, trace):
    (row,) = json.loads(warplens_cli("query", trace, EVERY_TYPE, "--format", "json").stdout)
    assert [row[key] for key in "hdnblsmote"] == [
        *(2, 1.5, None, True, [1, None], {"x": 1}, {"1": "a"}, "61", "2020-01-02", None)
    ]
    for form in ("table", "csv"):
        assert "2020-01-02" in warplens_cli("query", trace, EVERY_TYPE, "--format", form).stdout


def test_an_empty_result_is_valid_json(warplens_cli, trace):
    result = warplens_cli("query", trace, "FROM lines WHERE false", "--format", "json")
    assert json.loads(result.stdout) == []


def test_csv_holds_no_formula(warplens_cli, trace):
    sql = """SELECT '=1+1' AS "@a", -1 AS b, 'x,"y' AS c, NULL AS d"""
    text = warplens_cli("query", trace, sql, "--format", "CSV").stdout
    assert list(csv.reader(text.splitlines())) == [["'@a", *"bcd"], ["'=1+1", "-1", 'x,"y', ""]]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELEKT 1", "syntax error"),
        ("FROM lanches", "launches"),
        (" ", "empty"),
        ("-- x\nFROM y", "y"),
    ],
)
def test_a_bad_query_gets_one_message(warplens_cli, trace, sql, cause):
    result = warplens_cli("query", trace, sql)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_a_closed_pipe_is_quiet(warplens_cli, trace):
    reading, writing = os.pipe()
    os.close(reading)
    for command in (["query", trace, "FROM range(100000)"], ["report", trace]):
        streams = {"capture_output": False, "stdout": writing, "stderr": subprocess.PIPE}
        assert warplens_cli(*command, **streams).stderr == ""
    os.close(writing)


def test_report_gives_each_kernels_figures(warplens_cli, trace):
    report = json.loads(warplens_cli("report", trace, "--json").stdout)
    kernel, lost = report["kernels"]
    assert (kernel["kernel"], kernel["launches"], kernel["profiled"]) == (KERNEL, 3, 2)
    assert (kernel["flops"], kernel["global_bytes"]) == (0, 2 * 2 * 48 * 4)
    assert kernel["hottest_lines"][0]["source"] == "out[t] = in[t * stride];"
    (shape,) = kernel["shapes"]
    assert (shape["block"], shape["occupancy"]) == ([64, 1, 1], 1)
    assert (lost["warp_instructions"], lost["flops"]) == (None, None)
    assert [finding["kind"] for finding in report["findings"]] == ["not_profiled", "uncoalesced"]

    text = warplens_cli("report", trace, env=os.environ | {"COLUMNS": "80"}).stdout
    for phrase in ("108 sectors (ideally 24)", "no spills", "1 not profiled", "not GPU times"):
        assert phrase in text
    assert max(map(len, text.splitlines())) <= 80


def test_diff_shows_what_was_fixed(warplens_cli, trace, tmp_path):
    after = record(tmp_path / "after", 1, 1)
    text = warplens_cli("diff", trace, after).stdout
    assert "global_sectors  96 -> 12  -87.5%" in text
    assert "1 fixed, 0 new, 0 remaining, 1 unchecked" in text  # `lost` is not launched again
    same = json.loads(warplens_cli("diff", after, after, "--json").stdout)
    assert same["kernels"][0]["lines"] == []


@pytest.mark.parametrize("command", [["report"], ["query", "SELECT 1"], ["diff", "."]])
def test_a_damaged_trace_gets_one_message(warplens_cli, trace, tmp_path, command):
    shutil.copytree(trace, tmp_path / "copy")
    next((tmp_path / "copy" / "tables").glob("blocks-*")).unlink()
    result = warplens_cli(command[0], "copy", *command[1:])
    assert result.returncode == 1
    assert result.stderr.startswith("warplens: the trace copy is damaged")
    assert result.stderr.count("\n") == 1


def test_version(warplens_cli):
    assert warplens_cli("--version").stdout == f"warplens {metadata.version('warplens')}\n"
