"""Follows docs/transpose.md, and finds on the page all that it puts in bold."""

import re

import pytest

from tests.conftest import ROOT

GUIDE = (ROOT / "docs" / "transpose.md").read_text("utf-8")
STEPS = [" ".join(step.split()) for step in GUIDE.split("\n## ")[1:]]


def quoted(step):
    return re.findall(r"\*\*(.+?)\*\*", STEPS[step - 1])


def line(tab, text):
    """The row of this kernel that has `text`."""
    return tab.page.locator(".lines .row:not(.dim)", has_text=text)


def figure(tab, text):
    return line(tab, text).locator(".figure").inner_text()


def choose(tab, menu, option):
    tab.page.locator("label", has_text=re.compile(rf"^\s*{menu}")).locator("select").select_option(
        label=option
    )
    tab.settle()


def is_chosen(tab, text):
    return line(tab, text).evaluate("(row) => row.matches('.selected, :has(.selected)')")


@pytest.mark.slow
def test_the_guide_leads_from_the_naive_transpose_to_the_padded_one(
    compile_cuda, warplens_cli, viewer, tmp_path
):
    program = compile_cuda(ROOT / "examples" / "transpose.cu")
    run = warplens_cli("run", "--simulate", "a100", "-o", "transpose.warplens", "--", program)
    assert run.stdout == "correct\n"
    tab = viewer(tmp_path / "transpose.warplens")

    efficiency, headline = quoted(1)
    slowest = tab.table(".kernels tbody tr")[0]
    assert (slowest[0], slowest[6]) == ("naive", efficiency)
    assert headline in tab.text(".findings li")
    tab.click(".findings li a")

    store, load, waste, whole, advice = quoted(2)
    assert is_chosen(tab, "out[x * n + y + i] = value;")
    assert tab.text(".chart h2") == "Sectors per request by source line"
    assert (figure(tab, "out[x"), figure(tab, "= in[")) == (store, load)
    assert waste in tab.text(".sentence")
    assert advice in tab.text(".finding")
    assert len(tab.data("picture", "columns")["x"]) == 32
    for part in ".finding", ".lines .selected", ".instructions u.selected", "[data-part=picture]":
        box = tab.page.locator(part).first.bounding_box()
        assert 0 < box["y"] < box["y"] + box["height"] < 900
    line(tab, "float value = in[(y + i) * n + x];").click()
    assert whole in tab.settle().text(".sentence")
    assert len(tab.data("picture", "columns")["x"]) == 4

    sectors, conflict, reading, writing, crowded, advice = quoted(3)
    choose(tab, "Kernel", "tiled")
    assert figure(tab, "= in[") == figure(tab, "out[(left") == sectors
    assert is_chosen(tab, "float value = tile[x][y + i];")
    assert conflict in tab.text(".finding")
    assert advice in tab.text(".finding").lower()
    choose(tab, "Preset", "wavefronts per request")
    assert (figure(tab, "= tile[x]"), figure(tab, "tile[y + i][x] =")) == (reading, writing)
    assert crowded in tab.text(".sentence")
    assert tab.data("picture", "cells")["x"] == [0] * 32

    choose(tab, "Kernel", "padded")
    line(tab, "float value = tile[x][y + i];").click()
    assert quoted(4)[0] in tab.settle().text(".sentence")
    assert sorted(tab.data("picture", "cells")["x"]) == list(range(32))
    assert tab.page.locator(".finding, .flags a").count() == 0

    tab.click("nav a:text('Overview')")
    table = re.findall(r"^\| `(\w+)` \| (.*) \| (.*) \| (.*) \| (.*) \|$", GUIDE, re.MULTILINE)
    for said, row in zip(table, tab.table(".kernels tbody tr"), strict=True):
        assert (said[0], *said[2:]) == (row[0], row[6], row[7], row[10])
        cycles = [int(text.replace(",", "")) for text in (said[1], row[2])]
        assert cycles[0] == pytest.approx(cycles[1], rel=0.1)
