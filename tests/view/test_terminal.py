import io
import os
import re

from tests.analysis.traces import PTX, SOURCE, copy, record, recording
from warplens.host.journal import LaunchRecord
from warplens.view.terminal import print_summary
from warplens.view.text import BOLD, Page


def summary_of(path):
    print_summary(path, stream := io.StringIO())
    return stream.getvalue()


def test_launches_of_one_kernel_share_a_finding(tmp_path):
    text = summary_of(record(tmp_path, 32, 32, 1))
    assert (
        "copy.cu:4  copy  uncoalesced access: 96 sectors where 12 would do (2 launches)\n"
        "    out[t] = in[t * stride];\n"
        "    Lanes are 128 bytes apart"
    ) in text
    assert re.search(r"^copy +3 +72 +120 +0$", text, re.MULTILINE)
    assert f"warplens report {tmp_path}" in text


def test_faults_come_before_waste(tmp_path):
    with recording(tmp_path) as (bench, _):
        copy(bench, 32)
        copy(bench, 32, items=64)
    assert re.search("out of bounds.*uncoalesced", summary_of(tmp_path), re.DOTALL)


def test_one_cause_is_given_once_for_all_kernels(tmp_path):
    with recording(tmp_path) as (_, recorder):
        for launch, name in enumerate("abc"):
            shape = {"grid": (1, 1, 1), "block": (1, 1, 1)}
            recorder.unlisted(
                name, LaunchRecord(launch, 0, 0, **shape, shared_bytes=0), "not_run", "no PTX"
            )
    assert re.findall(".*no PTX.*", summary_of(tmp_path)) == [
        "a and 2 more kernels  not profiled: no PTX (3 launches)"
    ]


def test_a_sound_kernel_and_an_idle_program_say_so(tmp_path):
    assert "No findings." in summary_of(record(tmp_path / "sound", 1))
    assert re.search("no kernel was launched\n.*--tasks", summary_of(record(tmp_path / "idle")))


def test_missing_line_info_gets_its_remedy(tmp_path):
    bare = re.sub(r"^ *\.(loc|file|section) .*\n", "", PTX, flags=re.MULTILINE)
    text = summary_of(record(tmp_path, 32, ptx=bare))
    assert "copy  uncoalesced access" in text
    assert "-lineinfo" in text


def test_users_text_stays_text(tmp_path):
    source = SOURCE.replace("out[t]", "[bold]\x1b[2J\u202eout[t]")
    text = summary_of(record(tmp_path, 32, file="[red]'a.cu", source=source))
    assert "[red]'a.cu:4" in text
    assert r"[bold]\x1b[2J\u202eout[t]" in text


def test_a_narrow_terminal_splits_no_path_or_number(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    file = "a-rather-long-name-for-a-file-with-one-kernel.cu"
    lines = summary_of(record(tmp_path, 32, file=file)).partition("More:")[0].splitlines()
    assert f"{file}:4  copy" in lines
    assert max(map(len, lines)) <= 60


def test_a_wide_first_cell_gets_a_line_of_its_own():
    Page(stream := io.StringIO()).table(["name", "n"], [["x" * 79, "1,000"]], align="<>")
    assert stream.getvalue().splitlines()[1:] == ["x" * 79, "1,000".rjust(80)]


def test_columns_without_room_follow_as_another_table(monkeypatch):
    def table():
        header, row = ["kernel", "a" * 20, "b" * 20], ["copy", "1", "2"]
        Page(stream := io.StringIO()).table(header, [row], align="<>>")
        return [line.split() for line in stream.getvalue().splitlines()]

    monkeypatch.setenv("COLUMNS", "49")
    assert table() == [["kernel", "a" * 20], ["copy", "1"], [], ["kernel", "b" * 20], ["copy", "2"]]
    monkeypatch.setenv("COLUMNS", "50")
    assert table() == [["kernel", "a" * 20, "b" * 20], ["copy", "1", "2"]]


def test_a_mistyped_kernel_gets_the_nearest_name(tmp_path):
    with recording(tmp_path) as (bench, _):
        copy(bench, 32, profiled=False)
    for pattern, is_mistyped in ("cpoy", True), ("cop", False):
        print_summary(tmp_path, stream := io.StringIO(), pattern=re.compile(pattern))
        assert ("Did you mean copy?" in stream.getvalue()) == is_mistyped


def test_only_a_terminal_gets_styles(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    reading, writing = os.openpty()
    with os.fdopen(reading, "rb", buffering=0) as screen, os.fdopen(writing, "w") as terminal:
        Page(terminal).line(("hot\x1b", BOLD))
        terminal.flush()
        assert screen.read(100).startswith(b"\x1b[1mhot\\x1b\x1b[0m")
