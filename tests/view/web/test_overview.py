import contextlib
import sys

import pytest

from tests.analysis import traces
from tests.conftest import ROOT
from tests.formats.examples import ACCELSIM, AERIALVISION, MULTI2SIM, RECORDS, kernel_file
from tests.view.web import driver
from tests.view.web.test_source import files, query
from warplens import open_trace
from warplens.view.web import standalone
from warplens.view.web.overview.cards import KERNELS_ON_A_PAGE
from warplens.view.web.subjects import Subject, open_all
from warplens.view.web.views import VIEWS

DASH = "\N{EN DASH}"


def stats(tab, within=".masthead"):
    """Each figure, by what it is."""
    texts = tab.page.locator(f"{within} .stat").all_inner_texts()
    return {what.strip(): figure for figure, what in (text.split("\n", 1) for text in texts)}


def percent(share):
    return DASH if share is None else f"{share:.0%}"


def test_a_counted_trace_has_its_kernels_and_ranked_findings(viewer, counted):
    tab = viewer(counted)
    kernels = query(
        counted,
        """SELECT kernel, warp_instructions, merged_ideal_sectors / merged_sectors,
            merged_ideal_wavefronts / nullif(merged_wavefronts, 0),
            thread_instructions / warp_instructions / 32 FROM launches ORDER BY 2 DESC""",
    )
    shown = [[row[0], row[3], *row[5:8]] for row in tab.table(".kernels tbody tr")]
    assert shown == [[name, f"{count:,}", *map(percent, rest)] for name, count, *rest in kernels]
    assert stats(tab)["warp instructions, counted on PTX"] == f"{sum(k[1] for k in kernels):,}"
    assert "on the CPU" in tab.text(".kernels thead")
    assert "warplens run --simulate" in tab.text(".absent")

    found = query(counted, "SELECT line, message, cost FROM findings ORDER BY cost DESC")
    items = tab.page.locator(".findings li").all_inner_texts()
    for item, (line, message, cost) in zip(items, found, strict=True):
        headline, advice = message.split(". ", 1)
        assert all(w.lower() in item.lower() for w in (f":{line}", headline, advice, f"{cost:,}"))


@pytest.mark.slow
def test_a_simulated_trace_has_prices_and_a_roofline(viewer, simulated):
    tab = viewer(simulated)
    launches = query(
        simulated,
        """SELECT cycles, occupancy, flops / dram_bytes, flops / modelled_ns
        FROM launches ORDER BY cycles DESC""",
    )
    shown = [(row[2], row[9]) for row in tab.table(".kernels tbody tr")]
    assert shown == [(f"{cycles:,}", percent(occupancy)) for cycles, occupancy, *_ in launches]
    ((price,),) = query(simulated, "SELECT cycles FROM findings")
    assert tab.text(".findings .price b") == f"{price:,}"
    points = tab.data("roofline", "kernels")
    assert points["x"] == pytest.approx([row[2] for row in launches])
    assert points["y"] == pytest.approx([row[3] for row in launches])
    assert "of the memory roof" in tab.hover("roofline", points["x"][1], points["y"][1])
    tab.tap("roofline", points["x"][1], points["y"][1])
    assert tab.state == {"view": "source", "kernel": "warp_per_row"}


def test_faults_come_first_in_a_trace_of_the_first_format(viewer):
    path = ROOT / "tests" / "trace" / "format1"
    tab = viewer(path)
    kinds = tab.page.locator(".findings .where .badge").all_inner_texts()
    assert kinds == ["out of bounds", "uncoalesced"]
    assert "1 failed" in tab.text(".kernels")
    ((message,),) = query(path, "SELECT message FROM findings WHERE cost IS NULL")
    assert message in tab.click(".findings li").text(".finding.fault")


def test_the_cycle_views_styles_stay_in_them(viewer, counted):
    tab = viewer(counted)
    display = """(view) => {
        const main = document.querySelector("main")
        main.className = `view-${view}`
        main.innerHTML = '<p class="tiles"></p><p class="facts"></p>'
        return [...main.children].map((each) => getComputedStyle(each).display)
    }"""
    assert tab.page.evaluate(display, "overview") == ["block", "block"]
    assert tab.page.evaluate(display, "memory") == ["grid", "grid"]


def test_a_trace_with_nothing_says_so(viewer, tmp_path):
    tab = viewer(traces.record(tmp_path))
    assert "holds no kernel and no task" in tab.text()
    assert "holds no kernel's code" in tab.go(view="source").text()


@pytest.mark.slow
def test_two_traces_are_compared(viewer, tmp_path):
    before, after = traces.record(tmp_path / "before", 32), traces.record(tmp_path / "after", 1)
    tab = viewer(before, after)
    was, now = (
        query(path, "SELECT global_sectors FROM launches")[0][0] for path in (before, after)
    )
    assert tab.table(".compared tr")[1][-1] == f"{was} → {now} {now / was - 1:+.1%}"
    assert "1 fixed, 0 new, 0 remaining" in tab.text("[data-part=comparison]")
    tab.go(trace=1).click(".changes a")
    assert "trace" not in tab.state
    assert "Uncoalesced" in tab.text(".finding")


@pytest.mark.slow
def test_a_kernel_that_did_not_run_fixes_nothing(viewer, warplens_cli, tmp_path):
    before, after = traces.record(tmp_path / "before", 32), traces.record(tmp_path / "after")
    tab, tally = viewer(before, after), "0 fixed, 0 new, 0 remaining, 1 unchecked"
    assert tally in tab.text("[data-part=comparison]")
    assert tab.text(".changes .badge") == "unchecked"
    assert tally in warplens_cli("diff", before, after).stdout


@pytest.mark.slow
def test_only_figures_that_both_traces_have_are_compared(viewer, tmp_path):
    with traces.recording(tmp_path / "after") as (bench, _):
        traces.copy(bench, 32, profiled=False)
    tab = viewer(traces.record(tmp_path / "before", 32, 32), tmp_path / "after")
    assert tab.table(".compared tr") == [["kernel", "launches"], ["copy", "2 → 1 -50.0%"]]


@pytest.mark.slow
def test_a_trace_of_tasks_leads_to_the_timeline(viewer, warplens_cli, tmp_path):
    script = "import threading as t; a = t.Thread(target=sum, args=[range(10**6)]); a.start()"
    warplens_cli("run", "--tasks", "-o", "t", "--", sys.executable, "-c", script)
    tab = viewer(tmp_path / "t")
    with open_trace(tmp_path / "t") as trace:
        ((parallelism,),) = trace.stream("SELECT parallelism FROM sites WHERE line = 0").rows
    assert stats(tab, ".graph")["parallelism"].rstrip("?") == f"{parallelism:.2f}"
    assert tab.page.locator(".kernels, .findings").count() == 0
    assert tab.page.locator("main header a").get_attribute("href") == "?view=timeline"


def test_a_cut_log_has_its_warning_and_its_hottest_lines(viewer, tmp_path):
    path = files(tmp_path, AERIALVISION | {"run.log": AERIALVISION["run.log"][:-40]})
    tab = viewer(path)
    ((warning,),) = query(path, "SELECT message FROM import_warnings")
    assert warning in tab.text(".caution")
    cycles = query(path, "SELECT cycles FROM launches ORDER BY cycles DESC")
    assert [row[2] for row in tab.table(".kernels tbody tr")] == [f"{c:,}" for (c,) in cycles]
    assert tab.table(".hottest tr")[1][1:3] == ["910", "128"]


def test_a_multi2sim_trace_has_its_cores(viewer, tmp_path):
    path = files(tmp_path, {"trace.txt": MULTI2SIM})
    tab = viewer(path)
    items = dict(query(path, "SELECT unit, count(*)::TEXT FROM items GROUP BY ALL"))
    assert {row[0]: row[1] for row in tab.table(".of-pipeline tr")[1:]} == items
    assert tab.page.locator(".kernels a").get_attribute("href") == "?view=pipeline&launch=0"


def test_many_kernels_come_in_pages_and_their_names_stay_text(viewer, tmp_path):
    names = [f"k{n}<img/src=x/onerror=alert({n})>" for n in range(KERNELS_ON_A_PAGE + 2)]
    records = ["0000 ffffffff 0 EXIT 0 0 0"]
    kernels = {f"kernel-{n}.traceg": kernel_file([records], name=k) for n, k in enumerate(names)}
    tab = viewer(files(tmp_path, {"kernelslist.g": "\n".join(kernels) + "\n"} | kernels))
    assert len(tab.table(".kernels tbody tr")) == KERNELS_ON_A_PAGE
    tab.click(".pages a:text('Next')")
    titles = tab.page.locator(".kernels a").evaluate_all("(links) => links.map((a) => a.title)")
    assert titles == names[-2:]
    assert tab.click(".kernels a").page.locator("main img").count() == 0
    assert tab.page.locator(".pane h2").last.get_attribute("title") == names[-2]


@pytest.mark.parametrize("name", ["kineto/alexnet", "nsight-systems/h100_2gpu_1s.sqlite"])
@pytest.mark.slow
def test_a_measured_timeline_ranks_kernels_by_time(viewer, imported, name):
    path = imported(name)
    tab = viewer(path)
    kernels = query(
        path,
        """SELECT kernel, count(*), sum(duration_ns) / sum(sum(duration_ns)) OVER ()
        FROM launches GROUP BY kernel ORDER BY 3 DESC LIMIT 1""",
    )
    row, title = tab.table(".kernels tbody tr")[0], tab.page.locator(".kernels a").first
    assert [(title.get_attribute("title"), row[1], row[3])] == [
        (kernel, f"{count:,}", percent(share)) for kernel, count, share in kernels
    ]
    assert "measured" in tab.text(".kernels thead")


@pytest.mark.slow
def test_every_link_works_in_the_static_report(browser, tmp_path):
    other = {"kernel-2.traceg": kernel_file([RECORDS], lines=1, name="other")}
    listed = {"kernelslist.g": "kernel-1.traceg\nkernel-2.traceg\n"}
    path = files(tmp_path, ACCELSIM | other | listed)
    with contextlib.ExitStack() as cleanup:
        views = [VIEWS["overview"], VIEWS["source"]]
        page = standalone.build(open_all([Subject(path)], cleanup), {}, views, 20e6)
        (tmp_path / "report.html").write_text(page.html)
        tab = driver.Viewer(browser, (tmp_path / "report.html").as_uri())
        cleanup.callback(tab.close)
        links = tab.open().page.locator(".findings .what a, .kernels a")
        texts = links.all_inner_texts()
        assert len(texts) == len(
            query(path, "SELECT 1 FROM findings UNION ALL SELECT 1 FROM launches")
        )
        for index, text in enumerate(texts):
            links.nth(index).click()
            kernel = tab.settle().page.get_by_label("Kernel").locator(":checked").inner_text()
            assert text == kernel or text in tab.text(".detail")
            assert tab.text("#notices") == ""
            tab.go(view=None)
        assert tab.problems == []
