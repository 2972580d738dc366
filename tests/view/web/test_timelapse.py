import numpy as np
import pytest
from pytest import approx

import warplens
from tests.formats import examples
from tests.view.web.test_timelapse_reduction import LAUNCHES, SERIES, write_trace
from warplens.formats.importing import import_files

FRAME = """(name) => {
    const {view} = warplens.plots.get(name), left = view.el.getBoundingClientRect().left
    return [left + view.frame.bbox.left, left + view.frame.bbox.right]
}"""


def query(path, sql, *parameters):
    with warplens.open_trace(path) as trace:
        return [tuple(row.values()) for row in trace.query(sql, list(parameters))]


def titles(page):
    return [text.split()[0] for text in page.page.locator(".lapse-heading h2").all_inner_texts()]


def choose(page, selector, text):
    menu = page.page.locator(f"{selector} select").first
    menu.select_option(menu.locator("option", has_text=text).first.get_attribute("value"))
    return page.settle()


def row_totals(page, plot):
    """The area under each row of a heat map of rates."""
    cells, labels = page.data(plot, "cells"), page.data(plot, "row texts")["label"]
    image = np.array(cells["image"][0], float).reshape(len(labels), -1)
    areas = np.nansum(image, axis=1) * cells["dw"][0] / image.shape[1]
    return dict(zip(labels, areas, strict=True))


def part_totals(page, plot):
    bars, totals = page.data(plot, "bars"), {}
    for label, total in zip(bars["label"], bars["total"], strict=True):
        totals[label] = totals.get(label, 0) + total
    return totals


def import_texts(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    import_files([folder / name for name in files], folder / "imported.warplens")
    return folder / "imported.warplens"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return write_trace(tmp_path_factory.mktemp("lapse") / "small.warplens", LAUNCHES, SERIES)


def test_the_model_s_plots_agree_with_sql_and_lead_to_the_other_views(viewer, simulated):
    page = viewer(simulated, view="timelapse")
    assert titles(page) == [
        "ipc",
        "slots",
        "lines",
        "l2_utilization",
        "dram_utilization",
        "occupancy",
    ]
    assert "Modelled on v100" in page.text()
    assert len({tuple(page.page.evaluate(FRAME, plot)) for plot in page.plots}) == 1

    launches = query(simulated, "SELECT kernel, cycles, slots, issued_slots FROM launches")
    kernels, cycles, slots, issued = zip(*launches, strict=True)
    bars = page.data("launches", "launches")
    assert (tuple(bars["kernel"]), tuple(bars["cycles"])) == (kernels, cycles)
    ipc = page.data("plot 0", "points")
    assert np.dot(ipc["mean"], ipc["cycles"]) == approx(sum(issued))
    parts = part_totals(page, "plot 1")
    assert sum(parts.values()) == sum(slots)
    sql = "SELECT sum(cycles) FROM stalls WHERE reason = 'global_memory'"
    assert [(parts["global memory"],)] == query(simulated, sql)

    page.tap("launches", cycles[0] / 2, 0)
    assert (page.state["from"], page.state["to"]) == ("0", str(cycles[0]))
    assert {page.model(plot, "x", "end") for plot in page.plots} == {cycles[0]}
    sql = """
        SELECT 'matvec.cu:' || line, sum(value) FROM samples
        JOIN (SELECT launch, pc AS bin, line FROM instructions) USING (launch, bin)
        WHERE series = 'lines' AND launch = 0 AND line NOTNULL GROUP BY ALL ORDER BY 2 DESC"""
    expected = dict(query(simulated, sql))
    totals = row_totals(page, "plot 2")
    assert {label: totals[label] for label in expected} == approx(expected, rel=1e-4)

    hottest = next(iter(expected))
    at = cycles[0] / 2, list(totals).index(hottest) + 0.5
    assert hottest in page.hover("plot 2", *at)
    links = page.page.locator(".lapse-links a")
    assert "view=pipeline" in links.first.get_attribute("href")
    assert f"from=0&to={cycles[0]}&view=source" in links.last.get_attribute("href")
    state = page.tap("plot 2", *at).state
    assert (state["view"], state["kernel"]) == ("source", kernels[0])
    assert (f"matvec.cu:{state['line']}", state["to"]) == (hottest, str(cycles[0]))


@pytest.mark.slow
def test_plots_are_edited_in_the_address_and_move_together(viewer, small):
    page = viewer(small, view="timelapse", plot="line:own")
    assert "2 of 3 have samples" in page.text()
    assert page.data("plot 0", "gaps") == {"x0": [250], "x1": [650]}
    choose(page, ".lapse-add", "work")
    choose(page, ".lapse-kind", "Heat map")
    choose(page, ".lapse-measure", "Per interval")
    page.click("[title='Move down']")
    assert page.page.url.endswith("plot=line:own&plot=heat:work:value")
    assert "150" in page.hover("plot 1", 950, 2.5)

    page.press("+")
    span = [int(page.state[key]) for key in ("from", "to")]
    assert span == [210, 840]
    for plot in page.plots:
        assert [page.model(plot, "x", end) for end in ("start", "end")] == approx(span)
    assert page.data("plot 0", "points")["total"] == [50, 400]
    assert page.press(".").state["from"] == "650"  # launch 1 has no samples

    page.go({"from": None, "to": None}, launch=0)
    assert page.model("plot 1", "x", "end") == 250
    page.click("[title='Remove this plot']")
    assert page.state["plot"] == "heat:work:value"
    assert "No plots" in page.click("[title='Remove this plot']").text()


@pytest.mark.slow
def test_traces_are_compared_in_one_plot_and_one_above_another(viewer, small, tmp_path):
    series = {("work", "interval"): {"core 0": [900, 100]}}
    other = write_trace(tmp_path / "other.warplens", [("c", 200)], series)
    page = viewer(small, other, view="timelapse", plot=["line:work", "heat:work:value"])
    page.click("text=Compare").click("text=Compare")
    assert page.state["plot"] == ["line:work@0,work@1", "heat:work@0:value", "heat:work@1:value"]
    points = page.data("plot 0", "points")
    assert points["label"] == ["work · small.warplens"] * 5 + ["work · other.warplens"] * 2
    assert points["mean"][5:] == [9, 1]
    assert page.data("launches", "launches")["kernel"] == ["a", "b", "a", "c"]

    def highs():
        return [page.model(plot, "shade", "high") for plot in ("plot 1", "plot 2")]

    assert highs() == [150, 900]
    choose(page, ".lapse-shades", "One for all")
    assert highs() == [900, 900]


@pytest.mark.slow
def test_a_gpgpu_sim_log_agrees_with_sql(viewer, imported):
    trace = imported("gpgpu-sim/vecadd_then_reduce")
    page = viewer(trace, view="timelapse")
    assert titles(page)[:3] == ["globalinsncount", "WarpDivergenceBreakdown", "CFLog"]
    sql = "SELECT max(value) FROM samples WHERE series = 'globalinsncount' GROUP BY launch"
    assert sum(page.data("plot 0", "points")["total"]) == np.sum(query(trace, sql))
    sql = """
        SELECT labels[bin + 1], sum(value) AS total FROM samples JOIN series USING (series)
        WHERE series = 'WarpDivergenceBreakdown' GROUP BY ALL HAVING total > 0"""
    assert part_totals(page, "plot 1") == dict(query(trace, sql))
    sql = """
        SELECT 'kernels.cu:' || line, sum(value) FROM samples JOIN ptx_lines ON bin = ptx_line
        WHERE series = 'CFLog' GROUP BY ALL"""
    assert row_totals(page, "plot 2") == approx(dict(query(trace, sql)), rel=1e-4)

    page.go(
        plot=["heat:dramglobal_acc_r:both", "heat:dramglobal_acc_r", "heat:CFLog:ptx:unit=core 3"]
    )
    last = "FROM samples WHERE series = 'dramglobal_acc_r' AND run_cycle = 5800"
    for plot, sql in {
        "plot 0": f"SELECT unit || ', bank ' || bin, value {last}",
        "plot 1": f"SELECT unit, sum(value) {last} GROUP BY ALL",
        "plot 2": """SELECT 'PTX ' || bin, sum(value) FROM samples
            WHERE series = 'CFLog' AND unit = 'core 3' GROUP BY ALL""",
    }.items():
        assert row_totals(page, plot) == approx(dict(query(trace, sql)), rel=1e-4)


@pytest.mark.slow
def test_a_user_s_variables_are_shown_at_first(viewer, tmp_path):
    log = "".join(f"mine: {at} 7\n{sample}" for at, sample in enumerate(examples.SAMPLES, 1))
    trace = import_texts(tmp_path, {"run.log": log, "variables.txt": "mine,vector,0,implicit,int"})
    page = viewer(trace, view="timelapse")
    points = page.data(f"plot {titles(page).index('mine')}", "points")
    assert points["mean"] == [1, 2, 3, 7, 7, 7]
    lines = page.data(f"plot {titles(page).index('CFLog')}", "row texts")
    assert lines["label"] == ["PTX 8", "PTX 9", "PTX 19", "PTX 20"]  # the PTX was not imported


@pytest.mark.slow
def test_a_multi2sim_trace_agrees_with_sql(viewer, imported):
    trace = imported("multi2sim/x86_evg_matmul.gz")
    page = viewer(trace, view="timelapse")
    sql = "SELECT unit, sum(value) FROM samples WHERE series = 'lookups' GROUP BY ALL"
    totals = row_totals(page, f"plot {titles(page).index('lookups')}")
    assert totals == approx(dict(query(trace, sql)), rel=1e-4)
    sql = "SELECT max(value) FROM samples WHERE series = 'access_latency'"
    assert [(max(page.data("plot 2", "points")["high"]),)] == query(trace, sql)
    marks = query(trace, "SELECT cycle FROM marks WHERE kind = 'kernel'")
    assert [(x,) for x in page.data("plot 0", "boundaries")["x"]] == marks


def test_names_that_hold_html_stay_text(viewer, tmp_path):
    name = "<img src=x onerror=alert(1)>$$x$$"
    series = {(name, "interval"): {f"{name} 0": [1] * 5, f"{name} 1": [2] * 5}}
    trace = write_trace(tmp_path / "t", [(name, cycles) for _, cycles in LAUNCHES], series)
    plots = [f"heat:{name}", f"stack:{name}", f"line:{name}:units"]
    page = viewer(trace, view="timelapse", plot=plots)
    assert name in page.text(".lapse-heading h2")
    assert name in page.hover("launches", 100, 0)
    for plot, y in {"plot 0": 0.5, "plot 1": 0.005, "plot 2": 0.01}.items():
        assert f"{name} 0" in page.hover(plot, 50, y)
    assert page.page.locator("img").count() == 0


def test_a_trace_with_no_samples_names_the_flag(viewer, counted):
    assert "--simulate" in viewer(counted, view="timelapse").text()
