"""oneTBB programs, unmodified, against work and spans that were worked out by hand."""

import sys

import pytest

from tests.conftest import reads_clocks

pytestmark = reads_clocks

SOURCE = "tbb_shapes.cpp"
EXACT = """group tree growing_group two_groups shared_context handles invoke loop nested_loops
feeder list skewed_reduce reduce stl_sort stl_loop sort arenas exception cancellation
""".split()  # noqa: SIM905
SITES = {
    "run": "tbb::task_group",
    "invoke": "tbb::parallel_invoke",
    "for": "tbb::parallel_for",
    "reduce": "tbb::parallel_deterministic_reduce",
    "stl": "std::execution::par",
}


@pytest.fixture(scope="module")
def optimised(build):
    return build("g++", SOURCE, "-O2", "-gdwarf-5", "-ltbb")


@pytest.fixture(scope="module")
def library(build):
    return build("clang++-19", SOURCE, "-O0", "-gdwarf-4", "-shared", "-fPIC", "-ltbb")


def check_lines(run, marked_line):
    for mark, construct in SITES.items():
        assert marked_line(SOURCE, mark) in run.lines_of(construct, SOURCE)
    files = run.rows("SELECT DISTINCT file FROM stored.spawn_sites WHERE construct <> 'process'")
    assert [row["file"].rpartition("/")[2] for row in files] == [SOURCE]


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_work_span_and_lines(profile_shapes, optimised, marked_line, threads):
    run = profile_shapes([optimised, threads], EXACT)
    assert run.doubts == {}
    check_lines(run, marked_line)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_lone_thread_is_told_that_locks_cannot_be_seen(profile, optimised, threads):
    run = profile(optimised, threads, "group", "tree")
    assert ("unseen_locks" in {row["kind"] for row in run.caveats}) == (threads == 1)
    assert run.doubts == {}


def test_an_arena_that_its_caller_enters_is_no_task(profile, optimised):
    run = profile(optimised, 1, "group")
    assert run.rows("FROM stored.tasks ANTI JOIN stored.strands USING (task)") == []
    assert run.lines_of("tbb::task_arena::execute", SOURCE) == set()


def test_a_library_that_is_loaded_late(profile_shapes, library, marked_line):
    load = (
        "import ctypes, sys; words = [word.encode() for word in sys.argv[1:]];"
        "ctypes.CDLL(sys.argv[1]).run(len(words), (ctypes.c_char_p * len(words))(*words))"
    )
    shapes = ["group", "invoke", "loop", "skewed_reduce", "stl_loop", "exception"]
    check_lines(profile_shapes([sys.executable, "-c", load, library, 2], shapes), marked_line)


def test_loops_can_be_split_for_more_cores(profile, profile_shapes, optimised):
    run = profile(optimised, 1, "automatic_loop")
    assert run.measure("automatic_loop")[1] > 17  # eight pieces
    assert any("--split-for" in row["message"] for row in run.caveats)
    run = profile_shapes([optimised, 1], ["automatic_loop"], options=["--split-for", "32"])
    assert [row["message"] for row in run.caveats if row["kind"] == "partitioner"] == [
        "TBB split this loop for the 32 cores of --split-for, so its parallelism is what it would "
        "have on those."
    ]


def test_joins_that_cannot_be_seen_put_the_span_in_doubt(profile_shapes, optimised):
    shapes = ["flow_graph", "pipeline", "enqueue", "lock", "scan", "suspend"]
    run = profile_shapes([optimised, 2], shapes)
    for kind in "flow_graph", "pipeline", "enqueue", "lock", "scan", "suspension":
        assert "span" in run.doubts[kind]
    assert all(row["file"].endswith(SOURCE) for row in run.caveats if row["kind"] == "lock")


def test_with_no_debug_info_sites_are_functions(profile, optimised, tmp_path, objcopy):
    objcopy("--strip-debug", optimised, tmp_path / "bare")
    run = profile(tmp_path / "bare", 2, "group")
    sites = run.rows("FROM stored.spawn_sites WHERE construct = 'tbb::task_group'")
    assert {site["function"].partition("+0x")[0] for site in sites} == {"group"}
    assert len({site["function"] for site in sites}) == 4
    assert run.doubts == {"no_debug_info": "lines"}
    assert any("-g" in row["message"] for row in run.caveats)


def test_debug_info_in_a_file_of_its_own(profile, optimised, tmp_path, objcopy, marked_line):
    objcopy("--only-keep-debug", "--compress-debug-sections", optimised, tmp_path / "app.debug")
    objcopy("--strip-all", f"--add-gnu-debuglink={tmp_path}/app.debug", optimised, tmp_path / "app")
    run = profile(tmp_path / "app", 2, "group")
    assert marked_line(SOURCE, "run") in run.lines_of("tbb::task_group", SOURCE)


def test_static_tbb_is_named(profile, optimised, tmp_path, objcopy):
    """Debian has no static libtbb, so this program holds the shared one's constants instead."""
    constants = tmp_path / "constants"
    objcopy("-Obinary", "-j.rodata", "/usr/lib/x86_64-linux-gnu/libtbb.so.12", constants)
    objcopy(f"--add-section=.tbb={constants}", optimised, tmp_path / "app")
    assert profile(tmp_path / "app", 1).doubts["static_tbb"] == "work,span"
