"""Machine code in the source view."""

import re
import subprocess

import pytest

from tests.analysis import traces
from tests.view.web import driver
from tests.view.web.test_source import pairs, query
from warplens import toolkit
from warplens.view.web.source.listing import MOST_ROWS

ROWS = ".machine .row"
TILED = {"view": "source", "kernel": "transpose_tiled"}


def texts(tab, which=""):
    return tab.page.locator(f"{ROWS}{which} code").all_inner_texts()


def mnemonics(tab, which):
    return {re.match(r"(@\S+ )?(\w+)", text)[2] for text in texts(tab, which)}


def test_sass_stands_beside_ptx_and_follows_the_choice(viewer, counted, tmp_path):
    tab = viewer(counted, **TILED)
    assert not tab.page.locator(".sass").is_visible()
    tab.click("a:text-is('PTX and SASS')")
    assert "this machine's ptxas" in tab.text(".sass") and "no counts" in tab.text(".sass")
    left, right = (
        tab.page.locator(f".listing.{n}").bounding_box() for n in ("instructions", "machine")
    )
    assert left["x"] + left["width"] <= right["x"] and left["y"] < right["y"] + right["height"]
    row = tab.page.locator(".instructions .row:has(u.selected)").bounding_box()
    assert left["y"] <= row["y"] < left["y"] + left["height"]

    sql = "SELECT text from stored.assembly WHERE contains(text, 'transpose_tiled')"
    (tmp_path / "k.ptx").write_text(query(counted, sql)[0][0])
    arch = tab.text(".sass header .note")
    subprocess.run(
        [toolkit.find("ptxas"), f"-arch={arch}", "k.ptx", "-o", "k"], cwd=tmp_path, check=True
    )
    chart = subprocess.check_output(
        [toolkit.find("nvdisasm"), "-c", "-plr", tmp_path / "k"], text=True
    )
    expected = re.findall(r"/\*(\w{4})\*/ +(.*?) ?;.*// \| *\d* ([ :v^x]*)\|", chart)
    shown = tab.table(ROWS)
    assert [row[:2] for row in shown] == [list(row[:2]) for row in expected[: len(shown)]]
    live = {text: int(count) for _, text, count, *_ in shown}
    store = next(row for row in expected if row[1].startswith("STG"))
    assert live[store[1]] == len(re.findall("[:vx]", store[2]))

    assert mnemonics(tab, ":has(u.selected)") == {"LDS"}  # of the finding
    pcs = pairs(counted, "SELECT opcode, pc FROM instructions WHERE kernel = 'transpose_tiled'")
    tab.click(f"{ROWS}:has-text('BAR.SYNC')")
    assert (tab.state["line"], tab.state["pc"]) == ("22", str(pcs["bar.sync"]))
    assert mnemonics(tab, ":has(u.selected)") == {"BAR"}
    tab.click(".lines .row:has(.at:text-is('21'))")
    assert {"LDG", "STS"} <= mnemonics(tab, ".selected") and "LDS" not in mnemonics(
        tab, ".selected"
    )


@pytest.mark.slow
def test_a_long_listing_follows_the_choice_and_can_be_paged(viewer, tmp_path):
    text = traces.PTX.replace("ret;", "nanosleep.u32 7;\n" * MOST_ROWS + "membar.gl;\nret;")
    with traces.recording(tmp_path / "trace", ptx=text) as (bench, _):
        traces.copy(bench, 1)
    fence = pairs(tmp_path / "trace", "SELECT opcode, pc FROM instructions")["membar.gl"]
    tab = viewer(tmp_path / "trace", view="source", sass="on", pc=0)
    assert len(texts(tab)) == MOST_ROWS and "MEMBAR" not in mnemonics(tab, "")
    assert "EXIT" in mnemonics(tab.click(".machine .more"), "")
    assert "MEMBAR" in mnemonics(tab.go(pc=fence, line=None), ":has(u.selected)")


@pytest.mark.parametrize("missing", [pytest.param("ptxas", marks=pytest.mark.slow), "nvdisasm"])
def test_a_missing_tool_is_named(viewer, counted, monkeypatch, missing):
    find = toolkit.find
    monkeypatch.setattr(toolkit, "find", lambda tool: None if tool == missing else find(tool))
    tab = viewer(counted, sass="on", **TILED)
    assert f"{missing} was not found" in tab.text(".sass") and tab.table(".instructions .row")


@pytest.mark.parametrize("is_sound", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_traces_ptx_stays_text(viewer, tmp_path, monkeypatch, is_sound):
    """In a file's name, which nvdisasm repeats, and in what is no PTX at all."""
    name = "<img src=x onerror=alert(1)>.cu"
    if not is_sound:
        monkeypatch.setattr("warplens.ptx.extract", lambda *_: f".version {name}\n")
    with traces.recording(tmp_path / "trace", file=name) as (bench, _):
        traces.copy(bench, 1)
    tab = viewer(tmp_path / "trace", view="source", sass="on")
    assert not tab.page.locator("main img").count()
    if is_sound:
        assert name in tab.page.locator(f"{ROWS}:has-text('LDG')").get_attribute("title")
    else:
        assert "There is no SASS to show: the trace's PTX" in tab.text(".sass")


@pytest.mark.slow
def test_a_static_report_has_it(browser, warplens_cli, tmp_path):
    traces.record(tmp_path / "trace", 1)
    assert warplens_cli("report", "trace", "--html", "report.html").returncode == 0
    tab = driver.Viewer(browser, (tmp_path / "report.html").as_uri()).open().go(view="source")
    tab.click("a:text-is('PTX and SASS')").click(f"{ROWS}:has-text('LDG')")
    assert mnemonics(tab, ":has(u.selected)") == {"LDG"} and not tab.problems
    assert tab.text(".instructions .row:has(u.selected) code").startswith("ld.global")
