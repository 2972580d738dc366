import contextlib
import json
import random
import shutil
import subprocess
import sys
import time
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from warplens.trace import Manifest, TraceError, Writer
from warplens.trace.reader import Reader, constant_rows


def write(path, commits=1, **options):
    writer = Writer(path, Manifest(command=["./app"]), **options)
    for number in range(commits):
        writer.add("dependencies", source=number, target=number + 1, kind="stream")
        writer.commit()
    writer.finish(0)
    writer.close()
    return path


def rows(path, sql="SELECT source, target, kind FROM main.dependencies"):
    with contextlib.closing(Reader(path)) as reader:
        return reader.rows(sql)


@contextlib.contextmanager
def editing_manifest(trace):
    content = json.loads((trace / "manifest.json").read_text())
    del content["tables_crc32"]  # as in the first release's
    yield content
    (trace / "manifest.json").write_text(json.dumps(content))


@pytest.mark.parametrize(
    "name", ['it\'s "here"', "a[0]*?{x}", "back\\slash", "kind=x/t", "日本", "not-utf8-\udcff"]
)
def test_any_path_works(tmp_path, name):
    write(tmp_path / "a0xy{x}", commits=2)
    assert rows(write(tmp_path / name)) == [{"source": 0, "target": 1, "kind": "stream"}]


def test_a_moved_trace_opens(tmp_path):
    shutil.move(write(tmp_path / "here"), tmp_path / "there")
    assert len(rows(tmp_path / "there")) == 1


def test_long_runs_leave_few_files(tmp_path):
    trace = write(tmp_path / "t", commits=300)
    assert [row["source"] for row in rows(trace)] == list(range(300))
    assert len(list((trace / "tables").iterdir())) == sum(map(int, f"{300:o}"))


def test_a_trace_is_replaced_only_with_force(tmp_path):
    trace = write(tmp_path / "t", commits=3)
    (trace / "notes.txt").write_text("mine")
    with pytest.raises(TraceError, match="--force"):
        write(trace)
    assert len(rows(trace)) == 3
    assert len(rows(write(trace, force=True))) == 1
    assert (trace / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json"])
def test_other_folders_and_files_are_never_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"format": 1}')
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(TraceError, match="not a trace"):
            write(path, force=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"format": 1}']


def test_a_trace_being_written_is_not_replaced(tmp_path):
    with (
        contextlib.closing(Writer(tmp_path, Manifest())),
        pytest.raises(TraceError, match="another warplens"),
    ):
        write(tmp_path, force=True)


def test_a_full_disk_keeps_the_last_commit(tmp_path):
    writer = Writer(tmp_path, Manifest())
    writer.add("dependencies", source=0)
    writer.commit()
    writer.add("dependencies", source=1)
    writer.add("activities", id=1)
    (tmp_path / "tables" / "activities-000002.parquet").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        writer.commit()
    writer.close()
    assert [row["source"] for row in rows(tmp_path)] == [0]
    assert len(list((tmp_path / "tables").iterdir())) == 1


ENDLESS_WRITER = """
import itertools, pathlib, sys
from warplens.trace import Manifest, Writer
writer = Writer(pathlib.Path(sys.argv[1]), Manifest())
for number in itertools.count():
    writer.add("activities", id=number)
    writer.add("dependencies", target=number)
    writer.commit()
    if number == 5:
        print(flush=True)
"""


@pytest.mark.parametrize("seed", range(4))
def test_tables_agree_after_a_kill(tmp_path, seed):
    command = [sys.executable, "-c", ENDLESS_WRITER, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(random.Random(seed).uniform(0, 0.2))
        process.kill()
    ids = [row["id"] for row in rows(tmp_path, "FROM main.activities")]
    assert ids == [row["target"] for row in rows(tmp_path)] == list(range(max(len(ids), 6)))


def test_unknown_tables_and_columns_are_ignored_and_absent_ones_are_null(tmp_path):
    trace = write(tmp_path / "t")
    part = trace / "tables" / "dependencies-9.parquet"
    pq.write_table(pa.table({"source": [7], "colour": ["red"]}), part)
    content = part.read_bytes()
    entry = {"name": part.name, "rows": 1, "size": len(content), "crc32": zlib.crc32(content)}
    with editing_manifest(trace) as manifest:
        manifest["tables"] = {
            "dependencies": [entry],
            "future": [entry | {"name": "future-1.parquet"}],
        }
        manifest["novelty"] = 1
    assert rows(trace) == [{"source": 7, "target": None, "kind": None}]
    assert rows(trace, "FROM main.launches") == []


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with editing_manifest(write(tmp_path)) as manifest:
        manifest["format"] = 2
    with pytest.raises(TraceError, match=r"format 2.*Upgrade"):
        Reader(tmp_path)


def test_parts_lie_inside_the_trace(tmp_path):
    with editing_manifest(write(tmp_path)) as manifest:
        manifest["tables"]["dependencies"][0]["name"] = "../../other-1.parquet"
    with pytest.raises(TraceError, match="damaged"):
        Reader(tmp_path)


@pytest.mark.parametrize("victim", ["manifest.json", "tables/*"])
@pytest.mark.parametrize(
    "harm", [lambda data: data[:20], lambda data: b"", lambda data: data[:9] + b"\0\0" + data[11:]]
)
def test_damage_is_named(tmp_path, victim, harm):
    (path,) = write(tmp_path).glob(victim)
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(TraceError, match=f"damaged.*{path.name}"):
        Reader(tmp_path)


def test_what_is_not_a_trace_is_named(tmp_path):
    with pytest.raises(TraceError, match="does not exist"):
        Reader(tmp_path / "absent")
    with pytest.raises(TraceError, match="not a trace"):
        Reader(tmp_path)


def test_rows_that_an_analysis_works_out_come_back_as_they_were(tmp_path):
    columns = {"text": "VARCHAR", "number": "BIGINT", "ratio": "DOUBLE", "flag": "BOOLEAN"}
    given = [
        {"text": "it's \"\\ 日本\n stored.x", "number": -(2**63), "ratio": 1e999, "flag": True},
        {"text": "null", "number": None, "ratio": 0.1, "flag": False},
        dict.fromkeys(columns),
    ]
    views = {
        "internal.some": lambda _: constant_rows(columns, given),
        "internal.none": lambda _: constant_rows(columns, []),
    }
    with contextlib.closing(Reader(write(tmp_path), views)) as reader:
        assert reader.rows("FROM internal.some UNION ALL FROM internal.none") == given
