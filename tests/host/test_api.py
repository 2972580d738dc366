"""Self-checking programs that use streams, events, callbacks and memory as CUDA documents them."""

import re
import signal

import pytest

from tests.host.conftest import PROGRAMS

SPECIAL = {
    "callback_hears_of_a_fault",
    "null_stream_is_the_threads_own",
    "printing",
    "touch_device_memory",
}


def scenarios(source):
    names = re.findall(r"^SCENARIO\((\w+)\)", (PROGRAMS / source).read_text(), re.MULTILINE)
    return [name for name in names if name not in SPECIAL]


@pytest.mark.parametrize("source", ["streams.cu", "memory.cu"])
def test_scenarios_pass(source, program, run):
    names = scenarios(source)
    script = 'for name; do echo "$name"; timeout 60 "$0" "$name"; done'
    done = run("sh", "-c", script, program(source), *names, timeout=500)
    assert done.stdout == "".join(f"{name}\npassed\n" for name in names), done.stderr
    assert done.returncode == 0, done.stderr


def test_callback_gets_the_status_of_a_fault(program, run):
    done = run(program("streams.cu"), "callback_hears_of_a_fault")
    assert (done.stdout, done.returncode) == ("passed\n", 1)


@pytest.mark.slow
def test_per_thread_default_stream(program, run):
    built = program("streams.cu", flags=["--default-stream", "per-thread"])
    done = run(built, "null_stream_is_the_threads_own")
    assert (done.stdout, done.returncode) == ("passed\n", 0), done.stderr


def test_kernel_output_appears_at_synchronisation(program, run):
    lines = run(program("streams.cu"), "printing").stdout.splitlines()
    assert lines == ["before", "launched", "kernel 1", "synchronized", "kernel 2", "passed"]


def test_host_cannot_touch_device_memory(program, run):
    assert run(program("memory.cu"), "touch_device_memory").returncode == 128 + signal.SIGSEGV


def test_launches_record_their_stream(program, run, rows):
    run(program("streams.cu"), "default_stream_takes_turns_with_blocking_streams")
    assert rows("SELECT stream FROM launches ORDER BY launch") == [(1,), (1,), (0,), (3,), (2,)]


def test_properties_follow_the_architecture(program, run):
    done = run(program("properties.cu"), "properties", options=["--arch", "sm_86"])
    assert done.stdout == "warplens CPU device (sm_86) 8.6 1536 101376\npassed\n"


def test_dependencies_pass_through_events(program, run, rows):
    run(program("streams.cu"), "event_orders_two_streams")
    assert rows(
        "SELECT a.launch AS earlier, b.launch AS later, d.kind FROM dependencies d "
        "JOIN activities a ON a.id = source JOIN activities b ON b.id = target ORDER BY 1"
    ) == [(0, 1, "stream"), (1, 2, "event")]
