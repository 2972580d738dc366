"""The timeline in a browser. Times are written by hand or imported, and never measured."""

import json
import subprocess
import sys

import pytest

from tests.analysis.tasks.graphs import MS, Program, save
from tests.conftest import WARPLENS
from tests.view.web.timelines import EPOCH, HOSTILE, many_threads, pipeline
from warplens import open_trace
from warplens.view.web import markup

_IN_WINDOW = """
    SELECT id, track, begin_ns - first AS begin, end_ns - first AS "end"
    FROM activities, (SELECT min(begin_ns) AS first FROM activities)
    WHERE track IS NOT NULL AND end_ns - first >= ? AND begin_ns - first <= ?"""


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return save(tmp_path_factory.mktemp("timeline") / "app.warplens", pipeline())


def query(path, sql, parameters=None):
    with open_trace(path) as trace:
        return trace.query(sql, parameters)


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def bars(tab):
    return {bar["id"]: bar for bar in rows_of(tab.data("tracks", "bars"))}


def middle(bar):
    return (bar["left"] + bar["right"]) / 2, (bar["top"] + bar["bottom"]) / 2


def titles(tab):
    return list(tab.model("tracks", "titles", "major_label_overrides").values())


def stat(tab, name):
    return tab.text(f"[data-stat={name}] b")


def predicted(tab):
    """Before and after, from the exact figures in the cells' titles."""
    return [
        {
            key: int(cell.get_attribute("title").removesuffix(" ns").replace(",", ""))
            for key in ("work_ns", "span_ns", "time_ns")
            for cell in [tab.page.locator(f"[data-figure={key}] td[title]").nth(side)]
        }
        for side in (0, 1)
    ]


def whatif(*arguments):
    command = [WARPLENS, "whatif", "--json", *arguments]
    result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return [
        {key: value for key, value in result[side].items() if key != "parallelism"}
        for side in ("before", "after")
    ]


def check_against_sql(tab, path):
    """The whole run's counts and figures, and then each activity in a narrow window."""
    everything = query(path, _IN_WINDOW, [0, 2**62])
    assert len(bars(tab)) + sum(tab.data("tracks", "crowds")["count"]) == len(everything)
    length = max(row["end"] for row in everything)
    assert tab.model("tracks", "x", "end") == length
    (program,) = query(path, "FROM sites WHERE line = 0")
    assert stat(tab, "work").rstrip("?") == markup.duration(program["work_ns"])
    assert stat(tab, "span").rstrip("?") == markup.duration(program["span_ns"])

    begins = sorted(row["begin"] for row in everything)
    begin = min(begins[len(begins) // 2], length - 1000)
    tab.go(begin=begin, end=begin + 1000)
    within = {row["id"]: row for row in query(path, _IN_WINDOW, [begin, begin + 1000])}
    shown = bars(tab)
    assert len(shown) + sum(tab.data("tracks", "crowds")["count"]) == len(within)
    for id_, bar in shown.items():
        assert bar["track"] == within[id_]["track"]
        assert bar["left"] == max(within[id_]["begin"], begin - 1000)
        assert bar["duration"] == markup.duration(within[id_]["end"] - within[id_]["begin"])


@pytest.mark.slow
def test_tracks_hold_each_activity_with_the_busy_counts_and_the_critical_path(viewer, trace):
    tab = viewer(trace, view="timeline")
    shown = bars(tab)
    assert titles(tab) == ["main thread", "thread 9", "thread 10", "stream 7"]
    assert {id_: (bar["track"], bar["left"], bar["right"]) for id_, bar in shown.items()} == {
        row["id"]: (row["track"], row["begin_ns"] - EPOCH, row["end_ns"] - EPOCH)
        for row in query(trace, "FROM activities")
    }
    assert shown[8]["top"] < shown[9]["top"]  # the inner range is below the outer
    assert {"app.cpp:2", "scale<float>", "outer"} < set(tab.data("tracks", "texts")["text"])
    tooltip = tab.hover("tracks", *middle(shown[6]))
    assert "void scale<float>(float*)" in tooltip
    assert "30.00 ms" in tooltip
    assert tab.page.locator(".origins .badge").all_inner_texts() == [
        "Host: measured",
        "GPU: measured",
    ]

    busy = tab.data("busy", "busy")

    def at(ms):
        column = sum(x <= ms * MS for x in busy["x"]) - 1
        return busy["threads"][column], busy["streams"][column]

    assert [at(ms) for ms in (5, 20, 40, 55, 70, 97)] == [
        (1, 0), (2, 0), (1, 0), (1, 0), (0, 1), (1, 0)
    ]  # fmt: skip

    on_it = [row["id"] for row in query(trace, "FROM critical_path WHERE id >= 0 ORDER BY step")]
    assert on_it == [0, 2, 3, 5, 6, 4]
    assert rows_of(tab.data("tracks", "path")) == [
        {"x0": shown[id_]["left"], "x1": shown[id_]["right"], "y": shown[id_]["bottom"] - 1}
        for id_ in on_it
    ]
    hops = tab.data("tracks", "hops")
    assert [(x0 / MS, x1 / MS) for x0, x1 in zip(hops["x0"], hops["x1"], strict=True)] == [
        (10, 10), (50, 50), (60, 65), (95, 95)
    ]  # fmt: skip


@pytest.mark.slow
def test_a_tap_selects_an_activity_and_its_links_lead_on(viewer, trace):
    tab = viewer(trace, view="timeline")
    tab.tap("tracks", *middle(bars(tab)[3]))
    assert tab.state["activity"] == "3"
    assert tab.text("[data-fact=begin]") == "50.000000 ms"
    assert tab.text("[data-fact=duration]") == "8.00 ms measured"
    assert tab.table("[data-links=before] tr") == [
        ["app.cpp:2", "thread 10", "join"],
        ["app.cpp:2", "thread 9", "join"],
        ["host code", "main thread", "program"],
    ]
    assert tab.data("tracks", "outline")["left"] == [50 * MS]
    assert sorted(tab.data("tracks", "edges")["x0"]) == [
        10 * MS,
        30 * MS,
        50 * MS,
        58 * MS,
        58 * MS,
    ]

    tab.click("[data-links=before] a")
    assert "group.run(solve);" in tab.text(".activity")
    tab.press("f")
    assert (tab.state["begin"], tab.state["end"]) == (str(6 * MS), str(54 * MS))
    assert tab.model("busy", "x", "start") == tab.model("tracks", "x", "start") == 6 * MS
    tab.press("Escape")
    assert not tab.page.locator(".activity").count()
    assert tab.data("tracks", "outline")["left"] == []


@pytest.mark.slow
def test_the_profile_has_the_figures_of_the_views(viewer, trace):
    tab = viewer(trace, view="timeline")
    assert [stat(tab, name) for name in ("elapsed", "work", "span", "parallelism")] == [
        "100.00 ms", "117.00 ms", "100.00 ms?", "1.17?"
    ]  # fmt: skip
    assert "is 5.00 ms or 5.0% of the critical path" in tab.text(".latency")
    assert "a lock was held" in tab.text(".caveats")
    for view in "sites", "regions", "operations":
        tab.go(profile=view)
        shown = [[cell.rstrip("?") for cell in row[-4:]] for row in tab.table(".profile tr")[1:]]
        assert shown == [
            [
                *map(markup.duration, (row["work_ns"], row["span_ns"])),
                f"{row['parallelism']:.2f}",
                f"{row['critical_share']:.1%}",
            ]
            for row in query(trace, f"FROM {view} WHERE work_ns > 0")
        ]

    tab.click(".profile tr[data-go]")
    fills = {id_: bar["fill"] >> 8 for id_, bar in bars(tab).items()}
    assert fills.pop(6) not in fills.values()
    assert len(set(fills.values())) == 1


@pytest.mark.slow
def test_sliders_predict_what_the_command_does(viewer, trace):
    tab = viewer(trace, view="timeline")
    tab.page.locator("input[name='parallelize.app.cpp:2']").fill("3")
    tab.settle().page.locator("input[name='speedup.scale<float>']").press("End")
    tab.settle().page.locator("input[name=cores]").fill("5")
    assert tab.settle().state == {
        "view": "timeline",
        "parallelize.app.cpp:2": "4",
        "speedup.scale<float>": "inf",
        "cores": "8",
    }
    changes = ["--speedup", "scale<float>=inf", "--parallelize", "app.cpp:2=4"]
    assert predicted(tab) == whatif(trace, *changes, "--cores", "8")
    assert tab.text(".command").endswith("=inf' --parallelize app.cpp:2=4 --cores 8")
    assert predicted(tab)[1] == {"work_ns": 87 * MS, "span_ns": 40 * MS, "time_ns": 40 * MS}

    with open_trace(trace) as opened:
        for point in rows_of(tab.data("scaling", "after")):
            expected = opened.whatif(
                speedup={"scale": float("inf")}, parallelize={"app.cpp:2": 4}, cores=point["cores"]
            )
            assert point["y"] == expected["after"]["time_ns"]
    assert tab.go(curve="speedup").data("scaling", "before")["y"][:2] == [1, 1.2]

    tab.page.reload()
    assert tab.settle().page.locator("input[name=cores] + output").inner_text() == "8"
    tab.click(".whatif .button:text('Reset')")
    assert tab.state == {"view": "timeline", "curve": "speedup"}
    assert predicted(tab)[0] == predicted(tab)[1]


@pytest.mark.slow
def test_a_slider_keeps_the_focus_and_every_arrow_key(viewer, trace):
    tab = viewer(trace, view="timeline")
    slider = tab.page.locator("input[name^='speedup.']").first
    slider.focus()
    tab.press("ArrowRight")  # which enables Reset, before the slider
    for _ in range(5):
        tab.page.keyboard.press("ArrowRight", delay=15)
    assert tab.settle().state[slider.get_attribute("name")] == "4"


@pytest.mark.slow
def test_an_address_with_mistakes_keeps_what_is_right(viewer, trace):
    mistakes = {"speedup.nothing": 2, "parallelize.outer": 0.5, "speedup.app.cpp:2": "fast"}
    mistakes |= {"cores": 0, "activity": 99, "target": "nobody", "density": "thick"}
    tab = viewer(trace, view="timeline", sheet=7, **mistakes, **{"speedup.inner": 2.5})
    notices = tab.text("#notices")
    assert [key for key, value in mistakes.items() if f"{key}={value} was" not in notices] == []
    assert len(bars(tab)) == 10
    assert predicted(tab)[1]["work_ns"] == (117 - 8 + 8 / 2.5) * MS
    assert tab.page.locator("input[name='speedup.inner'] + output").inner_text() == "2.5\u00d7"


@pytest.mark.slow
def test_hundreds_of_tracks_are_compact_paged_and_filtered(viewer, tmp_path):
    tab = viewer(save(tmp_path / "wide.warplens", many_threads(300)), view="timeline")
    assert len({bar["top"] for bar in bars(tab).values()}) == 300
    tab.click("a:text('Full')")
    first = titles(tab)
    tab.press("]")
    assert first + titles(tab) == [f"thread {n}" for n in range(len(first + titles(tab)))]
    assert {bar["track"] for bar in bars(tab).values()} == set(titles(tab))
    tab.page.locator("input[name=tracks]").fill("thread 299, THREAD 150")
    assert titles(tab.press("Enter")) == ["thread 150", "thread 299"]
    assert max(tab.data("busy", "busy")["threads"]) == 300
    assert "No track has “gpu”" in tab.go(tracks="gpu").text()


def test_names_stay_text(viewer, tmp_path):
    tab = viewer(save(tmp_path / "x.warplens", pipeline(HOSTILE)), view="timeline", colour="name")
    assert HOSTILE in tab.hover("tracks", *middle(bars(tab)[6]))
    assert HOSTILE in tab.go(activity=6, profile="operations").text(".activity h2")
    assert HOSTILE in tab.go(activity=1, find=HOSTILE, target=f"region:{HOSTILE}").text(".activity")
    tab.go({f"speedup.region:{HOSTILE}": 2})
    assert predicted(tab)[1]["work_ns"] < predicted(tab)[0]["work_ns"]
    assert not tab.page.locator("main img, mjx-container").count()


@pytest.mark.slow
def test_a_graph_without_times_has_a_profile_and_a_cycle_has_tracks(viewer, tmp_path):
    program = Program(cores=2)
    program.main.work(10).fork("a.cpp:1", 20, 30)
    tab = viewer(program.save(tmp_path / "untimed.warplens"), view="timeline")
    assert (tab.plots, stat(tab, "span")) == (["scaling"], "40.00 ms")

    tables = pipeline()
    tables["dependencies"].append({"source": 4, "target": 0, "kind": "join"})
    tab = viewer(save(tmp_path / "cycle.warplens", tables), view="timeline")
    assert len(bars(tab)) == 10
    assert "has a cycle" in tab.text(".timeline-graph")


def test_an_empty_trace_says_what_records_a_timeline(viewer, tmp_path):
    assert "--tasks" in viewer(save(tmp_path / "empty.warplens", {}), view="timeline").text()


@pytest.mark.parametrize("name", ["kineto/two_ranks", "nsight-systems/h100_2gpu_1s.sqlite"])
def test_imports_show_what_sql_does(viewer, imported, name):
    tab = viewer(imported(name), view="timeline")
    assert "Measured by" in tab.text(".origins")
    assert len(tab.data("tracks", "headings")["text"]) == 2
    check_against_sql(tab, imported(name))


@pytest.mark.parametrize(("name", "origin"), [("counted", "emulated"), ("simulated", "modelled")])
@pytest.mark.slow
def test_a_cuda_run_names_its_clock_and_links_to_the_source(viewer, request, name, origin):
    path = request.getfixturevalue(name)
    tab = viewer(path, view="timeline")
    assert origin in tab.text(".origins")
    check_against_sql(tab, path)
    (last,) = query(path, "FROM activities WHERE kind = 'kernel' ORDER BY launch DESC LIMIT 1")
    assert origin in tab.go(activity=last["id"]).text("[data-fact=duration]")
    link = tab.page.locator(".activity a:text('Source')").get_attribute("href")
    assert f"view=source&launch={last['launch']}&" in link


@pytest.mark.slow
def test_a_recording_of_tasks_shows_what_its_sql_does(viewer, tmp_path):
    script = (
        "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        "with Pool(3) as pool: list(pool.map(sum, [range(50_000)] * 12))\n"
    )
    (tmp_path / "pool.py").write_text(script)
    path = tmp_path / "pool.warplens"
    command = [WARPLENS, "run", "--tasks", "-o", path, "--", sys.executable, tmp_path / "pool.py"]
    subprocess.run(command, check=True, capture_output=True)
    tab = viewer(path, view="timeline")
    assert "pool.py:2" in tab.text(".profile")
    check_against_sql(tab, path)


@pytest.mark.slow
def test_a_report_offers_its_best_changes(viewer, trace, tmp_path):
    report = tmp_path / "report.html"
    subprocess.run([WARPLENS, "report", trace, "--html", report], check=True, capture_output=True)
    tab = viewer(trace)
    tab.url = report.as_uri()
    tab.open("#view=timeline")
    assert len(bars(tab)) == 10
    assert len(tab.data("tracks", "path")["y"]) == 6
    tab.click(".targets .button:text('2\u00d7 faster')")
    assert predicted(tab)[1] == {"work_ns": 102 * MS, "span_ns": 85 * MS, "time_ns": 85 * MS}
    assert tab.text("#notices") == ""
