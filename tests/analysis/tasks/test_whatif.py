"""Predictions and rankings, against schedules worked out by hand."""

import pytest

from tests.analysis.tasks.graphs import MS, Program
from warplens import open_trace
from warplens.errors import WarplensError


def after(trace, **changes):
    figures = trace.whatif(**changes)["after"]
    return tuple(round(figures[key] / MS, 3) for key in ("work_ns", "span_ns", "time_ns"))


def test_cores_speedup_and_parallelize(traced):
    program = Program(cores=2)
    program.main.work(24, "load").fork("/src/a.cpp:7", *[10] * 6)
    trace = traced(program)
    assert after(trace) == (84, 34, 54)
    assert [after(trace, cores=n)[2] for n in (1, 4, 6)] == [84, 44, 34]
    assert after(trace, speedup={"load": 3, "a.cpp:7": 2}) == (38, 13, 23)
    assert after(trace, speedup={"load": 0.5}) == (108, 58, 78)
    assert after(trace, parallelize={"load": 3}) == (84, 18, 42)
    assert after(trace, parallelize={"load": 3}, cores=6) == (84, 18, 18)
    assert after(trace, parallelize={"load": 1.5}, cores=6) == (84, 26, 26)
    assert after(trace, speedup={"load": float("inf")}) == (60, 10, 30)


def test_parallelised_work_leaves_room_for_a_long_task(traced):
    program = Program()
    wide, long = program.main.spawn("a.cpp:1").work(60), program.main.work(1).spawn("a.cpp:2")
    program.main.wait(wide, long.work(59))
    assert after(traced(program), parallelize={"a.cpp:1": 100}, cores=2)[2] == pytest.approx(
        60, 0.02
    )


def streams():
    """The host launches `big` and then `last` in one stream, and `small` in another."""
    program = Program(cores=1)
    first = program.gpu("cudaLaunchKernel", 1, kind="call")
    second = program.gpu("cudaLaunchKernel", 1, first, kind="call")
    big = program.gpu("void ns::big<float>(float*)", 20, (first, 0.5))
    small = program.gpu("_Z5smallPi", 14, (second, 0.5))
    program.main.wait(program.gpu("last(int)", 4, big), small).work(2)
    return program


def test_gpu_work_needs_no_core_and_the_next_path_takes_over(traced):
    trace = traced(streams())
    assert after(trace) == (42, 27.5, 27.5)
    assert after(trace, speedup={"last": 2})[2] == 25.5
    assert after(trace, speedup={"small": 2})[2] == 27.5
    assert after(trace, speedup={"big": 2})[2] == 18.5  # not 17.5: `small` ends last now


def test_the_ranking_allows_for_the_next_path(traced):
    program = Program()
    main = program.main.work(30).fork("a.cpp:1", 1).work(50, "sort")
    main.wait(main.spawn("a.cpp:8").work(100), main.spawn("a.cpp:9").work(90))
    trace = traced(program)
    ranking = trace.whatif()["ranking"]
    assert [(row["target"], row["gain_ns"] / MS) for row in ranking[:4]] == [
        ("sort", 49.5),
        ("start..a.cpp:1", 29.7),
        ("a.cpp:8", 10),
        ("a.cpp:9", 89),
    ]
    followed = trace.whatif(parallelize={row["target"]: 100 for row in ranking})
    assert followed["after"] == ranking[-1]["after"]


def test_a_line_of_serial_code_leads_to_its_stretch(traced):
    program = Program()
    program.main.work(1).fork("a.cpp:10", 1).work(5).fork("a.cpp:20", 1).work(1)
    trace = traced(program)
    with pytest.raises(WarplensError, match=r"around it:\n  a.cpp:10..a.cpp:20  \(stretch\)$"):
        trace.whatif(parallelize={"a.cpp:14": 8})
    with pytest.raises(WarplensError, match="nearest"):
        trace.whatif(parallelize={"b.cpp:14": 8})


def test_the_ranking_leaves_out_trifles(traced):
    program = Program()
    program.main.work(1000, "solve").work(1, "greet")
    assert [row["target"] for row in traced(program).whatif()["ranking"]] == ["solve"]


def test_equal_paths_are_ranked_together_and_a_wrapper_is_not(traced):
    program = Program()
    main = program.main.enter("all")
    main.wait(main.spawn("a.cpp:1").work(9), main.spawn("a.cpp:2").work(9))
    ranking = traced(program).whatif()["ranking"]
    assert {row["target"] for row in ranking} == {"a.cpp:1", "a.cpp:2"}
    assert [row["gain_ns"] for row in ranking] == [0, 8.91 * MS]


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    program = streams()
    program.gpu("void ns::big<double>(double*)", 1)
    program.main.work(1, "last").work(1, "a=b c").fork("/src/x/main.cpp:4", 1).work(1)
    program.main.fork("/src/y/main.cpp:4", 1).fork("util.cpp:8", 1)
    with open_trace(program.save(tmp_path_factory.mktemp("named") / "t")) as trace:
        yield trace


@pytest.mark.parametrize(
    ("text", "kind", "name"),
    [
        ("x/main.cpp:4", "site", "/src/x/main.cpp:4"),
        (" /src/y/../y/main.cpp : 4 ", "site", "/src/y/main.cpp:4"),
        ("/home/me/util.cpp:8", "site", "util.cpp:8"),
        ("./util.cpp:8", "site", "util.cpp:8"),
        ("/src/x/main.cpp:4..y/main.cpp:4", "stretch", "x/main.cpp:4..y/main.cpp:4"),
        ("A=B c", "region", "a=b c"),
        ("region:last", "region", "last"),
        ("kernel:last", "kernel", "last(int)"),
        ("small(int*)", "kernel", "small(int*)"),
        ("_Z5smallPi", "kernel", "small(int*)"),
        ("ns::big<float>", "kernel", "void ns::big<float>(float*)"),
        ("big<float>", "kernel", "void ns::big<float>(float*)"),
        ("cudaLaunchKernel", "call", "cudaLaunchKernel"),
    ],
)
def test_names(named, text, kind, name):
    (change,) = named.whatif(speedup={text: 2})["changes"]
    assert (change["kind"], change["full_name"]) == (kind, name)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"speedup": {"main.cpp:4": 2}}, r"any of 2(.|\n)*x/main.cpp:4(.|\n)*y/main.cpp:4"),
        ({"speedup": {"big": 2}}, r"any of 2(.|\n)*big<double>"),
        ({"speedup": {"last": 2}}, r"kernel:last(.|\n)*region:last"),
        ({"speedup": {"smal": 2}}, r"nearest are:\n  small "),
        ({"speedup": {"util.cpp:9": 2}}, r"nearest are:\n  util.cpp:8 "),
        ({"speedup": {"ain.cpp:4": 2}}, "nearest"),
        ({"speedup": {"small": 0}}, "at least 0.001"),
        ({"speedup": {"small": float("nan")}}, "at least"),
        ({"parallelize": {"small": 0.5}}, "at least 1,"),
        ({"speedup": {"small": 2, "small(int*)": 2}}, "twice"),
        ({"cores": 0}, "from 1 to"),
    ],
)
def test_mistakes(named, changes, message):
    with pytest.raises(WarplensError, match=message):
        named.whatif(**changes)
