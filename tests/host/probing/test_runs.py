"""Probes under `warplens run`."""

import json
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import warplens
from tests.conftest import WARPLENS

STORES = """\
from warplens import probe
stores = probe.Counter("stores", by="site")
@probe.before(kind="store", space="global")
def count(at):
    stores.add(1)
"""
SHAPES = [64, 64, 128, 64, 256, 128]  # the threads of each launch, which make one store each
BY_LAUNCH = (
    "SELECT launch, sum(value), bool_or(estimated) FROM probe_counters GROUP BY 1 ORDER BY 1"
)


@pytest.fixture
def scenes(compile_cuda):
    return compile_cuda(Path(__file__).with_name("scenes.cu"))


@pytest.fixture
def run(warplens_cli, scenes, tmp_path):
    """Runs a scene under stores.py, to which `more` is added."""

    def run(scene, *options, more="", **process):
        (tmp_path / "stores.py").write_text(STORES + textwrap.dedent(more))
        command = "run", "--force", "-o", "t", "--probe", "stores.py", *options
        return warplens_cli(*command, "--", scenes, scene, **process)

    return run


@pytest.fixture
def query(tmp_path):
    def query(sql, trace="t"):
        with warplens.open_trace(tmp_path / trace) as opened:
            return list(opened.stream(sql).rows)

    return query


def test_the_trace_is_otherwise_that_of_a_plain_run(run, query, warplens_cli, scenes, tmp_path):
    (tmp_path / "lynx.c").write_text("{ globalMem[globalThreadId()] = 7; }")
    done = run("shapes", "memory-trace", "none", "lynx.c", "--probe", "stores.py")
    warplens_cli("run", "-o", "plain", "--", scenes, "shapes")
    assert (done.returncode, done.stdout) == (0, "cudaSuccess\n")
    for sql in (
        "FROM instructions",
        "FROM findings",
        "SELECT * EXCLUDE (duration_ns, process, probed) FROM launches",
        "SELECT * EXCLUDE (allocation) FROM traffic",
        "SELECT text FROM stored.assembly",
    ):
        assert query(sql) == query(sql, "plain")
    expected = [(n, slot, 7) for n, threads in enumerate(SHAPES) for slot in range(threads)]
    assert query("FROM global_mem") == expected
    assert query("SELECT count(*) FROM probe_lanes") == [(sum(SHAPES),)]

    assert "probe stores" in done.stderr and "scenes.cu:7" in done.stderr
    report = json.loads(warplens_cli("report", "t", "--json").stdout)
    assert [probe["name"] for probe in report["probes"]] == ["stores", "memory-trace", "lynx"]
    (line,) = report["probes"][0]["kernels"][0]["outputs"][0]["lines"]
    assert (line["line"], line["value"]) == (7, sum(SHAPES))


def test_only_selected_launches_are_probed(run, query):
    run("shapes", "--launches", "2:4")
    assert query(BY_LAUNCH) == [(2, 128, False), (3, 64, False)]


@pytest.mark.parametrize(("sample", "measured"), [("shape", {0, 2, 4}), ("3", {0, 3})])
def test_sampling_estimates_the_other_launches(run, query, warplens_cli, sample, measured):
    done = run("shapes", "--sample", sample)
    assert query(BY_LAUNCH) == [(n, SHAPES[n], n not in measured) for n in range(6)]
    assert f"~{sum(SHAPES)}" in done.stderr
    assert f"from the {len(measured)} sampled" in warplens_cli("report", "t").stdout


def test_a_decision_at_one_end_holds_for_the_next_launch(run, query):
    more = """
        is_on = True
        @probe.on_load
        def load(kernel):
            print("load", kernel.name)
        @probe.on_launch_begin
        def begin(launch):
            launch.instrumented = is_on
        @probe.on_launch_end
        def end(launch):
            global is_on
            print("end", launch.number, launch.grid[0], launch.results(stores).total)
            is_on = launch.totals(stores).total < 200
        @probe.on_exit
        def leave():
            print("exit", probe.totals(stores).total)
    """
    done = run("shapes", "instructions", more=more)
    assert done.stdout == "cudaSuccess\n"
    ends = ["end 0 1 64", "end 1 1 64", "end 2 2 128", "end 3 1 0", "end 4 4 0", "end 5 2 0"]
    assert done.stderr.splitlines()[:8] == ["load touch(int*, int)", *ends, "exit 256"]
    sql = "SELECT probe, count(*) FROM probe_launches GROUP BY 1 ORDER BY 1"
    assert query(sql) == [("instructions", 6), ("stores", 3)]


def test_api_calls_and_a_reset(run, query):
    more = """
        @probe.on_api_call
        def call(call):
            print(call.name, call.status)
    """
    assert run("reset", more=more).stderr.splitlines()[:8] == [
        "cudaMalloc 0",
        "cudaMemset 0",
        "cudaLaunchKernel 0",
        "cudaDeviceReset 0",
        "cudaMalloc 0",
        "cudaLaunchKernel 0",
        "cudaFree 1",
        "cudaDeviceSynchronize 0",
    ]
    assert query(BY_LAUNCH) == [(0, 64, False), (1, 128, False)]


@pytest.mark.parametrize(
    ("more", "line", "cause", "probed"),
    [
        ("@probe.on_launch_begin\ndef f(l):\n    1 / (l.number - 1)", 8, "ZeroDivisionError", 5),
        ("@probe.on_launch_end\ndef f(l):\n    l.instrumented = 0", 8, "has ended", 6),
        ("@probe.on_load\ndef f(k):\n    raise SystemExit(3)", 8, "SystemExit", 0),
        ("@probe.on_exit\ndef f():\n    [][0]", 8, "IndexError", 6),
        (
            "@probe.kernel_entry\ndef f(at):\n    if 'touch' in at.kernel.name:\n"
            "        stores.add(1.5)",
            9,
            "integers",
            0,
        ),
    ],
)
def test_a_late_mistake_spares_the_program_and_other_probes(run, query, more, line, cause, probed):
    done = run("shapes", "instructions", more=more)
    assert (done.returncode, done.stdout) == (1, "cudaSuccess\n")
    assert f"stores.py:{line}: " in done.stderr and "Traceback" not in done.stderr
    ((kind, at, message),) = query("SELECT DISTINCT kind, line, message FROM findings")
    assert (kind, at) == ("not_profiled", line) and cause in message
    sql = "SELECT count(*) FILTER (probe = 'stores'), count(*) FROM probe_launches"
    assert query(sql) == [(probed, probed + 6)]


@pytest.mark.parametrize(
    ("options", "more", "cause"),
    [
        ([], "def (", "stores.py:6: "),
        (["instrucitons"], "", "instructions"),
        (["--sample", "0"], "", "neither `shape` nor"),
    ],
)
def test_an_early_mistake_starts_nothing(run, tmp_path, options, more, cause):
    done = run("shapes", *options, more=more)
    assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr
    assert not (tmp_path / "t").exists()


def test_a_program_keeps_its_own_arguments(warplens_cli):
    done = warplens_cli("run", "--probe", "blocks", "echo", "--probe", "a", "b", "--", "c")
    assert done.stdout == "--probe a b -- c\n"


def test_overlapping_launches_of_one_kernel_count_apart(run, query):
    assert run("overlap", "memory-trace").returncode == 0
    assert query(BY_LAUNCH) == [(0, 4, False), (1, 8, False)]
    sql = (
        "SELECT count(*) FROM probe_records WHERE opcode LIKE 'st%' GROUP BY launch ORDER BY launch"
    )
    assert query(sql) == [(4,), (8,)]


def test_a_stream_many_times_its_ring_loses_nothing(run, query):
    run("long", "memory-trace")
    assert query("SELECT count(DISTINCT record), max(record) FROM probe_records") == [
        (160_000, 159_999)
    ]
    sql = """SELECT DISTINCT count(*), count(DISTINCT value - 4 * (128 * block + thread))
        FROM probe_lanes GROUP BY block, thread"""
    assert query(sql) == [(5000, 1)]


def test_a_fault_keeps_the_records_before_it(run, query):
    done = run("crash", "memory-trace", "--threads", "2")
    assert done.returncode == 1 and "__warplens" not in done.stderr
    ((records, last),) = query("SELECT count(*), max(line) FROM probe_records")
    assert records > 30_000 and last == 12
    assert query("SELECT DISTINCT value FROM probe_lanes WHERE line = 12") == [(0,)]


def test_a_full_disk_does_not_hold_up_a_stream(run, tmp_path):
    more = """
        import os
        @probe.on_launch_begin
        def fill_the_disk(launch):
            for number in range(100):
                name = f"t/tables/probe_records-{number:06}.parquet"
                os.symlink("/dev/full", name)
    """
    done = run("long", "memory-trace", more=more)
    assert done.stdout == "cudaSuccess\n" and "No space left" in done.stderr


def test_an_interrupted_stream_ends(scenes, query, tmp_path):
    command = [WARPLENS, "run", "-o", "t", "--probe"]
    command += ["memory-trace", "--", scenes, "endless"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            while process.poll() is None and not any(tmp_path.glob("t/tables/probe_records*")):
                time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 128 + signal.SIGINT
        finally:
            process.kill()
    assert query("SELECT status FROM launches") == [("cancelled",)]
    assert query("SELECT count(*) > 0 FROM probe_records") == [(True,)]


def test_a_run_without_probes_does_not_import_them(scenes, tmp_path):
    code = f"""
        import sys
        from warplens.cli.run import profile
        profile([{str(scenes)!r}, "shapes"])
        print([name for name in sys.modules if "probing" in name or "warplens.probe" in name])
    """
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "cudaSuccess\n[]\n"
