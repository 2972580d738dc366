"""What a user gets from `warplens run --check`."""

import json
import sys
from importlib import resources
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.host.checking.conftest import SCENES, line_of

WRITE, READ = line_of("racing write"), line_of("racing read")


def words(text):
    return " ".join(text.split())


def test_a_race_is_one_finding_however_often_it_happens(check, select, as_json):
    done = check("often 300 unwritten same", "--threads", 4)
    assert done.returncode == 1
    assert "--threads 4 has no effect" in done.stderr
    assert done.stderr.count("error: race") == 1
    summary = words(done.stderr.partition("counted on PTX")[2])
    assert "(19,200 times in 300 launches)" in summary  # 64 threads each
    assert f"scenes.cu:{READ} out[threadIdx.x] = tile[63 - threadIdx.x];" in summary
    assert f"scenes.cu:{WRITE} tile[threadIdx.x] = threadIdx.x;" in summary
    assert f"from cudaMalloc at scenes.cu:{line_of('origin')} " in summary
    assert summary.index("uninitialized:") < summary.index("Warnings") < summary.index("same value")
    assert "2 errors, 1 warning." in summary
    assert select("launch, kind, severity, line, other_line, count, launches") == [
        (0, "race", "error", READ, WRITE, 19_200, 300),
        (300, "uninitialized", "error", line_of("unwritten read"), None, 64, 1),
        (301, "same_value", "warning", line_of("same value"), line_of("same value"), 1, 1),
    ]
    race = as_json("report", "t")["findings"][0]
    assert (race["other_file"], race["other_line"]) == (str(SCENES), WRITE)


def test_a_clean_run_says_what_was_checked(check, as_json):
    done = check("mended static", "--shuffle", 7)
    assert done.returncode == 0
    assert (
        "Checked 1 launch for races, uninitialized reads, barriers and leaks: no errors."
        in done.stderr
    )
    report = as_json("report", "t")
    assert (report["shuffle"], report["check"]["launches"], report["findings"]) == (7, 1, [])


def test_only_selected_launches_are_reported(check, select):
    assert check("race mended", "--kernels", "mended").returncode == 0
    assert select("checked", "launches") == [(False,), (True,)]
    assert select("kind") == []


@pytest.mark.parametrize(
    "options", [[], ["--keep-going", "--probe", "memory-trace", "--simulate", "v100", "--tasks"]]
)
def test_a_kernel_that_faults_keeps_its_defects(check, select, options):
    assert check("fault", *options).returncode == 1
    assert sorted(select("kind, line")) == [
        ("out_of_bounds", line_of("the fault")),
        ("race", line_of("before the fault")),
    ]


def test_leaks_are_warnings_by_line(check, select):
    assert check("leak async graph static").returncode == 0
    leaks = select("line, count, split_part(message, ' ', 1)", "findings WHERE kind = 'leak'")
    assert set(leaks) == {
        (line_of("device leak"), 3, "3,000"),
        (line_of("managed leak"), 1, "500"),
        (line_of("pinned leak"), 1, "400"),
        (line_of("array leak"), 1, "2,048"),
        (line_of("heap leak"), 4, "96"),
        (line_of("async leak"), 1, "300"),
        (line_of("graph leak"), 1, "200"),
    }


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "origin"), [(["-g"], "at vector.cu:5"), ([], "in main")])
def test_a_leak_through_thrust_is_the_users(compile_cuda, warplens_cli, select, flags, origin):
    program = compile_cuda(Path(__file__).with_name("vector.cu"), flags=flags)
    warplens_cli("run", "--check", "-o", "t", "--", program)
    assert select("message") == [
        (f"200 bytes in 1 allocation from cudaMalloc {origin} were never freed",)
    ]


def test_a_destroyed_context_leaks_nothing(compile_cuda, warplens_cli, select):
    source = Path(__file__).with_name("contexts.cu")
    shim = resources.files("warplens.host") / "libwarplens-shim.so"
    warplens_cli("run", "--check", "-o", "t", "--", compile_cuda(source, flags=["-g", shim]))
    assert select("kind, line") == [("leak", line_of("leak", source))]


def test_neither_a_reset_nor_a_killed_child_leaks(scenes, warplens_cli, select):
    script = f"{scenes} leak reset; {scenes} leak killed; true"
    assert warplens_cli("run", "--check", "-o", "t", "sh", "-c", script).returncode == 0
    assert select("kind") == []
    assert select("count(*)", "stored.leak_checks") == [(1,)]


def test_a_library_function_is_charged_to_its_call(compile_cuda, warplens_cli, select):
    program = compile_cuda(Path(__file__).with_name("called.cu"))
    warplens_cli("run", "--check", "-o", "t", "--", program)
    (line, race), (_, leak) = select("line, message")
    assert (line, race.count("called.cu:7"), "library.h" in race) == (7, 2, False)
    assert "from cudaMalloc #1 in main " in race  # its host code has no debug info
    assert leak == "4 bytes in 1 allocation from cudaMalloc in main were never freed"


def test_printed_suppressions_make_the_run_pass(check, warplens_cli, select, as_json, tmp_path):
    assert check("race floats async", trace="first").returncode == 1
    entries = warplens_cli("report", "first", "--print-suppressions").stdout
    assert entries.splitlines() == [
        f"race kernel=reverse file=scenes.cu line={READ}",
        f"leak file=scenes.cu line={line_of('async leak')}",
    ]
    (tmp_path / "known").write_text(f"{entries}barrier\n")
    done = check("race floats async", "--suppressions", "known")
    assert (done.returncode, "error: race" in done.stderr) == (0, False)
    assert "no errors, 2 suppressed." in done.stderr
    assert "known:3: `barrier` suppressed nothing." in done.stderr
    assert select("kind") == []
    assert select("kind", "suppressed") == [("race",), ("race",), ("leak",)]
    findings = as_json("diff", "first", "t")["findings"]
    assert (len(findings["unchecked"]), findings["fixed"]) == (3, [])


def test_bad_options_stop_the_run_before_it_starts(warplens_cli, tmp_path):
    (tmp_path / "known").write_text("# ours\nraces kernel=a\n")
    for options, message in [
        (["--check", "--suppressions", "known"], "known:2: `races` is no kind"),
        (["--suppressions", "known"], "--suppressions is for the findings of --check"),
        (["--sarif", "known"], "known exists and is not a .sarif file"),
    ]:
        done = warplens_cli("run", *options, "--", "echo", "started")
        assert (done.stdout, message in done.stderr, bool(done.returncode)) == ("", True, True)


def test_the_gate_fails_on_new_errors_only(check, scenes, warplens_cli, as_json):
    check("race async", trace="racing")
    check("mended same", trace="warned")
    warplens_cli("run", "-o", "plain", "--", scenes, "race", "async")
    better = as_json("diff", "racing", "warned", "--fail-over", "1000")
    assert [row["kind"] for row in better["findings"]["fixed"]] == ["leak"]
    assert not [problem for problem in better["gate"]["problems"] if "new findings" in problem]
    worse = as_json("diff", "warned", "racing", "--fail-over", "1000")["gate"]
    assert "The run after has new findings of the kind race." in worse["problems"]
    unchecked = as_json("diff", "racing", "plain")["findings"]["unchecked"]
    assert [row["kind"] for row in unchecked] == ["race", "leak"]
    assert len(as_json("diff", "racing", "racing")["findings"]["remaining"]) == 2


def test_sarif(scenes, warplens_cli, tmp_path):
    (tmp_path / "known").write_text("same_value  # the flag is only ever set\n")
    options = "--check", "--suppressions", tmp_path / "known", "--sarif", tmp_path / "a.sarif"
    command = scenes, "race", "floats", "same", "fault"
    warplens_cli("run", "-o", tmp_path / "t", *options, "--", *command, cwd=ROOT)
    (run,) = json.loads((tmp_path / "a.sarif").read_text())["runs"]
    fault, race, _, same = run["results"]

    def place(location):
        physical = location["physicalLocation"]
        return physical["artifactLocation"]["uri"], physical["region"]["startLine"]

    uri = "tests/host/checking/scenes.cu"
    assert (fault["ruleId"], place(*fault["locations"])) == (
        "out_of_bounds",
        (uri, line_of("the fault")),
    )
    assert (place(*race["locations"]), place(*race["relatedLocations"])) == (
        (uri, READ),
        (uri, WRITE),
    )
    assert (race["level"], race["occurrenceCount"], race["suppressions"]) == ("error", 128, [])
    assert same["level"] == "warning"
    assert same["suppressions"][0]["justification"] == "the flag is only ever set"
    for result in run["results"]:
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
    warplens_cli("export", tmp_path / "t", "--to", "sarif", "-o", tmp_path / "b.sarif", cwd=ROOT)
    assert (tmp_path / "b.sarif").read_text() == (tmp_path / "a.sarif").read_text()


def test_a_seed_gives_another_order_that_repeats(scenes, warplens_cli):
    first, again, other = (
        warplens_cli("run", "--shuffle", seed, "--", scenes, "tickets").stdout.split()
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert sorted(map(int, first)) == sorted(map(int, other)) == list(range(16))


@pytest.mark.clients
@pytest.mark.parametrize("client", ["numba", "cupy", "pyopencl"])
def test_python_clients(client, warplens_cli, select):
    """A script that frees nothing has no leak, and `profile` has its race."""
    script = Path(__file__).with_name("racing.py")
    done = warplens_cli("run", "--check", "-o", "t", "--", sys.executable, script, client)
    assert (done.stdout, done.returncode) == ("[] [('race', 'error')] ['race']\n", 1), done.stderr
    assert select("kind, launches") == [("race", 2)]
