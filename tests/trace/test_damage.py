"""Every command that reads a trace says in one message what is wrong with it."""

import json
import os
import re
import shutil

import numpy as np
import pytest

from tests.fuzz import commands, traces
from warplens.trace import Manifest, TraceError, Writer, manifest, stored
from warplens.trace.reader import Reader

READERS = commands.ALL.keys()


def part(trace, table="launches"):
    return min(trace.glob(f"tables/{table}-*"))


def swap(trace):
    first, second = part(trace), part(trace, "kernels")
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])


def pipe(trace):
    (path := part(trace)).unlink()
    os.mkfifo(path)


def edited(change, *, sealed=True):
    def harm(trace):
        content = json.loads((trace / "manifest.json").read_text())
        change(content)
        if not sealed:
            del content["tables_crc32"]
        (trace / "manifest.json").write_text(json.dumps(content))

    return harm


def with_launches(parts):
    return edited(lambda m: m["tables"].update(launches=parts(m["tables"])), sealed=False)


HARMS = {
    "part missing": (lambda t: part(t).unlink(), r"launches-\d+.parquet cannot be read"),
    "parts missing": (lambda t: shutil.rmtree(t / "tables"), "parquet cannot be read"),
    "part cut": (lambda t: os.truncate(part(t), 99), r"launches-\d+.parquet was cut short"),
    "parts swapped": (swap, "was cut short or changed"),
    "another's part": (
        lambda t: shutil.copy(part(traces.original("timeline")), part(t)),
        "was cut short or changed",
    ),
    "part is a pipe": (pipe, "was cut short or changed"),
    "manifest missing": (lambda t: (t / "manifest.json").unlink(), "has lost its manifest.json"),
    "manifest cut": (lambda t: os.truncate(t / "manifest.json", 99), "is not valid JSON"),
    "later format": (edited(lambda m: m.update(format=2, tables=7)), "format 2.*Upgrade"),
    "table unlisted": (edited(lambda m: m["tables"].pop("blocks")), "list of its parts"),
    "entry mistyped": (edited(lambda m: m.update(exit_status=1e999)), r"entry \(exit_status\)"),
    "entry missing": (edited(lambda m: m.pop("command")), r"entry \(command\)"),
    "part listed twice": (with_launches(lambda t: t["launches"] * 2), "the part 'launches-"),
    "part of another table": (with_launches(lambda t: t["kernels"]), "the part 'kernels-"),
}


@pytest.fixture
def trace(tmp_path):
    return shutil.copytree(traces.original("simulated"), tmp_path / "app.warplens")


def assert_all_refuse(path, cause, names=READERS):
    refusals = commands.run(names, path)
    assert list(refusals) == list(names)
    for message in refusals.values():
        assert re.search(cause, message)
        assert str(path) in message
        assert "\n" not in message


@pytest.mark.parametrize("name", HARMS)
def test_a_damaged_trace(trace, name):
    harm, cause = HARMS[name]
    harm(trace)
    names = [n for n in READERS if n != "html" or name != "manifest missing"]  # it tries to import
    assert_all_refuse(trace, cause, names)


def test_a_column_of_another_type(trace):
    traces.edit(trace, "launches", "kernel_id", 0, "0")
    cause = "column kernel_id of its table launches holds (VARCHAR|string), not BIGINT"
    assert_all_refuse(trace, cause, ["report", "query", "diff", "simulate", "accelsim", "html"])


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("absent", "does not exist|No such file"),
        ("notes.txt", "but a file.*warplens import|is in no known format"),
        ("empty", "holds no manifest.json|no log or trace here"),
        ("web", "its manifest.json is not warplens's"),
        ("app.warplens/manifest.json", r"Give the folder \S*app.warplens\.|JSON|no known format"),
        ("app.warplens/tables", r"Give the folder \S*app.warplens\.|no log or trace here"),
    ],
)
def test_what_is_no_trace(trace, tmp_path, path, cause):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "empty").mkdir()
    (tmp_path / "web").mkdir()
    (tmp_path / "web" / "manifest.json").write_text('{"name": "a web app"}')
    takes_files = (tmp_path / path).is_file()
    assert_all_refuse(
        tmp_path / path, cause, [n for n in READERS if n != "sass" or not takes_files]
    )


def test_a_manifest_may_be_reformatted_and_its_command_hidden(trace):
    content = json.loads((trace / "manifest.json").read_text()) | {"command": ["secret"]}
    (trace / "manifest.json").write_text(json.dumps(content, indent=2, sort_keys=True))
    assert manifest.load(trace).command == ["secret"]


def test_damage_deep_in_a_large_part_is_named_when_it_is_met(tmp_path, monkeypatch):
    monkeypatch.setattr(manifest, "_LARGEST_CHECKED_PART", 0)
    writer = Writer(tmp_path, Manifest())
    writer.add_columns("activities", {"id": np.arange(100_000)})
    writer.finish(0)
    writer.close()
    content = bytearray((path := part(tmp_path, "activities")).read_bytes())
    content[4:200] = bytes(range(196))
    path.write_bytes(content)

    reader = Reader(tmp_path)
    for read in (
        lambda: reader.rows("SELECT sum(id) FROM stored.activities"),
        lambda: list(reader.batches("SELECT id FROM stored.activities")),
        lambda: list(stored.rows(tmp_path, reader.manifest, "activities")),
    ):
        with pytest.raises(TraceError, match=f"{path.name} was cut short or changed"):
            read()
    reader.close()
