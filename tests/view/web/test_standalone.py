"""The static report, and a view in a notebook."""

import contextlib

import pytest

import warplens
from tests.analysis.traces import SOURCE, record
from tests.conftest import ROOT
from tests.formats import examples
from tests.view.web import driver
from warplens.view.web.views import VIEWS

HOSTILE = '</script><img src="http://127.0.0.1:9/" onerror="alert(1)"><!--'


@pytest.fixture
def opened(browser):
    """Opens a file with the network switched off."""
    with contextlib.ExitStack() as cleanup:
        tabs = []

        def opened(path, **options):
            tab = driver.Viewer(browser, path.as_uri(), offline=True, **options)
            tabs.append(cleanup.enter_context(contextlib.closing(tab)))
            return tab

        yield opened
        assert [problem for tab in tabs for problem in tab.problems] == []


@pytest.fixture
def report(warplens_cli, tmp_path):
    def report(trace, *options):
        done = warplens_cli("report", trace, "--html", "report.html", *options)
        assert (done.returncode, done.stdout) == (0, ""), done.stderr
        return tmp_path / "report.html"

    return report


@pytest.mark.slow
def test_each_finding_leads_to_its_evidence(report, opened, counted):
    path = report(counted)
    plain = opened(path, java_script_enabled=False)
    plain.page.goto(plain.url)
    assert "262,144 wavefronts where 8,192 would do" in plain.text()  # with no script
    page = opened(path).open()
    with warplens.open_trace(counted) as trace:
        findings = trace.query("FROM findings")
    for finding in findings:
        page.click(
            f"main :is([href*='line={finding['line']}'], [data-go*='line={finding['line']}'])"
        )
        assert page.state["view"] == "source"
        assert finding["message"].partition(". ")[0].lower() in page.text().lower()
        assert page.text("#notices") == ""
        page.page.reload()
        assert page.settle().state["line"] == str(finding["line"])
        page.page.go_back()
        page.settle()
    assert len(findings) == 3


def test_every_view_is_drawn_and_zooms(report, opened, simulated):
    page = opened(report(simulated)).open()
    for view in VIEWS.values():
        page.click(f"nav >> text={view.title}")
        assert page.page.title().startswith(view.title)
        assert page.plots or view.name == "source"
    page.click("nav >> text=Time-lapse")
    plot = page.plots[-1]
    whole = page.model(plot, "x", "end")
    assert page.press("+").model(plot, "x", "end") < whole
    assert page.press("0").model(plot, "x", "end") == whole
    assert page.text("#notices") == ""
    assert "does not hold" in page.go(view="pipeline", cycle=1237).text("#notices")
    page.page.reload()  # as a link to that state would open
    assert "does not hold" in page.settle().text("#notices")


@pytest.mark.slow
def test_a_report_keeps_to_its_limit_and_says_what_it_left_out(report, opened, simulated):
    path = report(simulated, "--html-limit", "2")
    assert path.stat().st_size <= 2_000_000
    assert "Left out, to stay under 2 MB" in opened(path).open().text("footer.omissions")


def test_users_text_stays_text(report, opened, tmp_path):
    source = SOURCE.replace("out[t]", f"/* {HOSTILE} */ out[t]")
    trace = record(
        tmp_path / "<img src=x>", 32, file=f"{HOSTILE[9:]}.cu".replace('"', "'"), source=source
    )
    page = opened(report(trace)).open()
    assert page.text(".subject") == "<img src=x>"
    assert HOSTILE in page.click("nav >> text=Source").text()
    assert page.page.locator("img").count() == 0


def test_a_trace_of_the_first_format_opens_in_every_view(report, opened):
    page = opened(report(ROOT / "tests/trace/format1")).open()
    for view in VIEWS.values():
        assert page.click(f"nav >> text={view.title}").text().strip()


def test_only_a_page_is_replaced(warplens_cli, counted, tmp_path):
    (tmp_path / "app.cu").write_text("precious")
    assert "never replaced" in warplens_cli("report", counted, "--html", "app.cu").stderr
    assert (tmp_path / "app.cu").read_text() == "precious"
    assert "cannot write" in warplens_cli("report", counted, "--html", "no/r.html").stderr


@pytest.mark.slow
def test_a_notebook_shows_a_view_that_works(opened, counted, tmp_path):
    with warplens.open_trace(counted) as trace:
        shown = warplens.show(trace, view="source", kernel="transpose_tiled", line=23)
    (cell := tmp_path / "cell.html").write_text(shown._repr_html_())
    tab = opened(cell)
    tab.page.goto(tab.url)
    frame = tab.page.frame_locator("iframe")
    frame.locator("canvas").first.wait_for()
    assert "32-way" in frame.locator("main").inner_text()


def test_python_gets_the_figures(simulated):
    plots = warplens.show(simulated, view="timelapse", from_=100, to=900).plots
    assert {(plot.x_range.start, plot.x_range.end) for plot in plots.values()} >= {(100, 900)}
    with pytest.raises(warplens.WarplensError, match="no view 'sauce'"):
        warplens.show(simulated, view="sauce")


@pytest.mark.slow
def test_a_simulator_s_log_will_do_for_a_trace(tmp_path, warplens_cli):
    (log := tmp_path / "gpgpusim_visualizer.log").write_text(examples.sample(500, 0, 7))
    assert warplens_cli("report", log, "--html", "log.html").returncode == 0
    with pytest.warns(UserWarning, match="from=soon was ignored"):
        assert warplens.show(log, view="timelapse", from_="soon").plots
    with pytest.raises(warplens.WarplensError, match="--simulate"):
        _ = warplens.show(log, view="pipeline").plots


@pytest.mark.slow
def test_a_plot_is_saved_as_a_picture(viewer, simulated):
    page = viewer(simulated, view="timelapse")
    plot = page.page.locator(f"[data-part='{page.plots[-1]}']")
    plot.hover()
    with page.page.expect_download() as download:
        plot.locator(".bk-tool-icon-save").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")
