"""Child processes, and runs that end badly."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.conftest import WARPLENS

FINISHED = "SELECT count(*) FROM launches WHERE kernel LIKE 'count%' AND warp_instructions > 0"


def alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_forked_and_executed_children(program, run, rows):
    done = run(program("lifetime.cu"), "family")
    assert (done.stdout, done.returncode) == ("passed\npassed\n", 0), done.stderr
    counts = rows("SELECT count(*) FROM launches GROUP BY process ORDER BY 1")
    assert counts == [(1,), (2,), (2,), (3,)]
    assert rows("SELECT launch FROM launches ORDER BY 1") == [(n,) for n in range(8)]


def test_program_left_in_the_background(program, run, rows):
    done = run("sh", "-c", '(sleep 0.2; "$0" once) &', program("lifetime.cu"))
    assert (done.stdout, done.returncode) == ("passed\n", 0)
    assert rows(FINISHED) == [(1,)]


def test_process_that_stays_in_the_background_is_named(run):
    done = run("sh", "-c", "mkfifo end; cat end >/dev/null 2>&1 &")
    run("sh", "-c", ": >end", options=["--force"])
    assert done.returncode == 0 and "still running in the background" in done.stderr


@pytest.mark.parametrize(
    ("scenario", "output", "status"),
    [
        ("main_ends_first", "exited\n", 0),
        ("fault_in_repeated_launches", "passed\n", 1),
        ("many_managed_allocations", "passed\n", 0),
    ],
)
def test_scenario(scenario, output, status, program, run):
    done = run(program("lifetime.cu"), scenario)
    assert (done.stdout, done.returncode) == (output, status), done.stderr


@pytest.mark.parametrize(("hard_limit", "status"), [(256, 0), (64, 1)])
def test_more_threads_than_open_files(hard_limit, status, program, run):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard_limit))

    done = run(program("lifetime.cu"), "hundred_threads", preexec_fn=limit)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    assert ("ulimit -n" in done.stderr) == bool(status)


def test_interrupt_while_queued_work_is_finished(program, tmp_path):
    command = [WARPLENS, "run", program("lifetime.cu")]
    with subprocess.Popen(
        [*command, "leave_endless_work"], cwd=tmp_path, stderr=subprocess.PIPE
    ) as warplens:
        assert b"endless: 0 of 1 blocks" in warplens.stderr.readline()
        warplens.send_signal(signal.SIGINT)
        warplens.communicate(timeout=60)
    assert warplens.returncode == 130


def test_queued_work_is_finished(program, run, rows):
    assert run(program("lifetime.cu"), "leave_work").returncode == 0
    assert rows(FINISHED) == [(20,)]


def test_endless_work_is_cancelled(program, run, rows):
    done = run(program("lifetime.cu"), "leave_endless_work")
    assert done.returncode == 1 and "stopped before it finished" in done.stderr
    assert "launch 1, endless: 0 of 1 blocks" in done.stderr
    assert rows(FINISHED) == [(1,)]


def test_exit_in_the_middle_of_a_call(program, run):
    assert run(program("lifetime.cu"), "exit_from_a_signal_handler").returncode == 200


def test_crash(program, run, rows):
    done = run(program("lifetime.cu"), "crash")
    assert done.returncode == 128 + signal.SIGSEGV and "Segmentation fault" in done.stderr
    assert rows(FINISHED) == [(3,)]


@pytest.mark.parametrize(
    ("victim", "number", "status"),
    [
        ("group", signal.SIGINT, 130),
        ("warplens", signal.SIGTERM, 143),
        ("warplens", signal.SIGKILL, -9),
        ("program", signal.SIGKILL, 137),
    ],
)
def test_signal_during_an_endless_kernel(victim, number, status, program, rows, tmp_path):
    command = [WARPLENS, "run", "-o", "t", "--"]
    with subprocess.Popen(
        [*command, program("lifetime.cu"), "hang"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as warplens:
        try:
            grandchild, child = int(warplens.stdout.readline()), int(warplens.stdout.readline())
            while not list(tmp_path.glob("t/tables/launches-*.parquet")):
                time.sleep(0.1)
            os.kill(
                {"group": -warplens.pid, "warplens": warplens.pid, "program": child}[victim], number
            )
            _, errors = warplens.communicate(timeout=60)
        finally:
            warplens.kill()
    assert warplens.returncode == status and b"Traceback" not in errors
    deadline = time.monotonic() + 10
    while (alive(child) or alive(grandchild)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not alive(child) and not alive(grandchild)
    assert rows(FINISHED) == [(3,)]


def test_fault_is_told_and_ends_the_launch(program, run):
    done = run(program("lifetime.cu"), "fault")
    assert (done.stdout, done.returncode) == ("700\npassed\n", 1)
    first = done.stderr.splitlines()[0]
    assert "lifetime.cu:13: overrun(int*)" in first and "(31,0,0)" in first


def test_keep_going(program, run, rows):
    done = run(program("lifetime.cu"), "fault", options=["--keep-going"])
    assert (done.stdout, done.returncode) == ("0\npassed\n", 1)
    assert rows("SELECT kind, line FROM findings") == [("out_of_bounds", 13)]
