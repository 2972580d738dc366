import re

import numpy as np
import pytest

from benchmarks.large import stages as large
from tests.formats.examples import MULTI2SIM
from tests.view.web.cycles import (
    MARKUP,
    RING,
    at,
    cycle_of,
    failures,
    figure,
    opened,
    references,
    sql,
    written,
)
from warplens.view.web.clock import log as logs
from warplens.view.web.pipeline import instructions, sheet
from warplens.view.web.pipeline.instructions import Selection

SORT = "multi2sim/x86_sort.gz"


def drawn(tab):
    cells = tab.data("diagram", "cells")
    return sorted(zip(cells["item"], cells["stage"], cells["begin"], cells["end"], strict=True))


def window(tab):
    return tab.model("diagram", "x", "start"), tab.model("diagram", "x", "end")


def check_diagram(tab, trace, launch=0):
    """It has something, and that is all that its instructions do in the cycles shown."""
    (left, right), cells = window(tab), drawn(tab)
    assert left <= cycle_of(tab) == tab.model("diagram", "now", "left") < right
    assert cells
    assert cells == sql(
        trace,
        """SELECT item, stage, begin_cycle, end_cycle FROM stages
        WHERE launch = ? AND list_contains(?, item)
            AND begin_cycle < ? AND greatest(end_cycle, begin_cycle + 1) > ? ORDER BY ALL""",
        *(launch, [int(cell[0]) for cell in cells], right, left),
    )


@references("x86_evg_matmul", "si_transpose")
def test_boards_and_diagram_of_an_import_agree_with_sql(viewer, imported, name):
    trace = imported(name)
    tab = viewer(trace, view="pipeline")
    check_diagram(tab, trace)
    now = at(cycle_of(tab))
    for unit, flying, residents in sql(
        trace,
        f"""SELECT unit, (SELECT count(*) FROM stages WHERE unit = u.unit AND {now}),
            (SELECT list(resident ORDER BY 1) FROM residents WHERE unit = u.unit AND {now})
        FROM units u WHERE kind = 'core'""",
    ):
        board = f"[data-unit='{unit}']"
        assert f"{flying} in flight" in tab.text(board)
        listed = re.findall(r"\d+", tab.text(f"{board} .detail"))
        assert list(map(int, listed)) == sorted(residents or [])


@pytest.mark.slow
def test_the_clock_steps_jumps_and_is_shared(viewer, imported):
    trace = imported(RING)
    tab = viewer(trace, view="pipeline", cycle=5000)
    for key, cycle in zip(".>]<,[", [5001, 5011, 5111, 5101, 5100, 5000], strict=True):
        assert tab.press(key).state["cycle"] == str(cycle)
    [(first,)] = sql(trace, "SELECT min(begin_cycle) FROM stages")
    assert cycle_of(tab.go(cycle=7).press("}")) == first

    tab.press("g").page.keyboard.type("9000\n")
    assert tab.settle().state["cycle"] == "9000"
    slider = tab.page.locator(".clock input[type=range]")
    slider.click()
    assert cycle_of(tab.settle()) == pytest.approx(11_594 / 2, abs=30)
    assert cycle_of(tab) == cycle_of(tab.click("nav >> text=Memory"))


@pytest.mark.slow
def test_the_diagram_keeps_its_zoom_and_follows_a_jump(viewer, imported):
    tab = viewer(trace := imported(SORT), view="pipeline", cycle=21_750)
    left, right = window(tab.press("-"))
    assert right - left == 80
    assert window(tab.press(".")) == (left, right)
    left, right = window(tab.press("]"))
    assert right - left == 80
    check_diagram(tab, trace)

    rows = tab.data("diagram", "bands")["item"]
    lower = tab.go(row_from=-5, row_to=25).data("diagram", "bands")["item"]
    assert lower[:20] == rows[10:]

    left, right = window(tab.go(pipe_cycles=40_000, pipe_rows="all"))
    assert (left, right) >= (0, 31_048)
    assert "15,938 instructions" in tab.model("diagram", "caption", "text")
    assert 200 <= len(tab.data("diagram", "bands")["item"]) <= 240


@pytest.mark.slow
def test_wrong_paths_and_squashes_are_marked(viewer, imported):
    trace = imported(SORT)
    [(item, cycle)] = sql(
        trace, "SELECT item, begin_cycle FROM stages WHERE stage = 'sq' ORDER BY 2, 1 LIMIT 1"
    )
    tab = viewer(trace, view="pipeline", cycle=cycle, item=item)
    wrong = {item for (item,) in sql(trace, "SELECT item FROM items WHERE speculative")}
    cells = tab.data("diagram", "cells")
    for each, stage, alpha in zip(cells["item"], cells["stage"], cells["alpha"], strict=True):
        assert (alpha < 1) == (each in wrong and stage != "sq")
    squash = cells["stage"].index("sq")
    tooltip = tab.hover("diagram", cycle + 0.5, cells["top"][squash] + 0.4)
    assert "sq: squashed" in tooltip
    assert "on a wrong path" in tooltip
    assert "sq" in tab.data("diagram", "names")["name"]
    assert "wrong path" in tab.text("[data-part=instruction]")


@pytest.mark.slow
def test_search_goes_through_every_core(viewer, imported):
    trace = imported(RING)
    matches = sql(trace, "SELECT unit, item FROM items WHERE text = 'S_ENDPGM' ORDER BY ALL")
    tab = viewer(trace, view="pipeline", board="si cu 0", cycle=5000)
    tab.press("/").page.keyboard.type("s_EndPgm\n")
    tab.settle().page.locator("input[type=search]").blur()
    assert tab.text(".matches") == f"4 here of {len(matches)}"
    for unit, item in matches[:5]:
        tab.press("n")
        assert (tab.state["board"], tab.state["item"]) == (unit, str(item))
        assert item in tab.data("diagram", "bands")["item"]
    assert tab.press("N").state["item"] == str(matches[3][1])


@pytest.mark.slow
def test_our_model_shows_every_core_and_links_an_instruction(viewer, simulated):
    [(item, block, warp, line, cycle)] = sql(
        simulated,
        """SELECT item, resident, warp, line, begin_cycle
        FROM items JOIN stages USING (launch, item)
        WHERE launch = 0 AND text LIKE 'ld.global%' AND stage = 'issue' ORDER BY item LIMIT 1""",
    )
    tab = viewer(simulated, view="pipeline", cycle=cycle, resident=block, warp=warp)
    check_diagram(tab, simulated)
    held = dict(
        sql(
            simulated,
            f"SELECT unit, count(*) FROM residents WHERE launch = 0 AND {at(cycle)} GROUP BY 1",
        )
    )
    tiles = [f"{held.get(f'core {core}', '·')}" for core in range(80)]
    assert tab.page.locator(".tile b").all_inner_texts() == tiles
    bands = tab.data("diagram", "bands")
    owners = "SELECT DISTINCT resident, warp FROM items WHERE list_contains(?, item)"
    assert sql(simulated, owners, list(map(int, bands["item"]))) == [(block, warp)]
    assert tab.data("diagram", "stalls")["left"]

    tab.tap("diagram", cycle + 0.5, bands["top"][bands["item"].index(item)] + 0.5)
    stages = [(name, figure(begin), figure(n)) for name, begin, n in tab.table(".stages tr")[1:]]
    assert stages == sql(
        simulated,
        "SELECT stage, begin_cycle, end_cycle - begin_cycle FROM stages WHERE item = ? ORDER BY 2",
        item,
    )
    addresses = [(int(row[0], 16),) for row in tab.table(".accesses tr")[1:]]
    assert addresses == sql(
        simulated, "SELECT address FROM memory_accesses WHERE item = ? ORDER BY access", item
    )
    assert tab.text(".source-link") == f"matvec.cu:{line}"
    state = tab.click(".source-link").state
    assert (state["view"], state["line"]) == ("source", str(line))


@pytest.mark.slow
def test_what_is_not_logged_names_its_flag(viewer, simulated):
    tab = viewer(simulated, view="pipeline", cycle=5000)
    assert "--window 0:4000:6000" in tab.text(".clock .unlogged")
    tab.go(cycle=100).click("[data-unit='core 3']")
    assert "--cores 3" in tab.text(".unlogged")
    assert not drawn(tab)


@pytest.mark.slow
def test_a_trace_without_stages_names_the_flag(viewer, counted):
    tab = viewer(counted)
    for view in "pipeline", "memory", "network":
        assert "--simulate" in tab.go(view=view).text(".absent")


def test_markup_in_an_instruction_stays_text(viewer, tmp_path):
    text = f"{MARKUP}$$x$$"
    trace = written(tmp_path, MULTI2SIM.replace("S_BRANCH", text))
    tab = viewer(trace, view="pipeline", board="si cu 0", cycle=3, item=2, instruction=MARKUP)
    assert tab.text(".instruction-text") == text
    assert tab.text(".matches") == "1 here"
    assert text in tab.hover("diagram", 5, tab.data("diagram", "bands")["top"][0] + 0.5)
    assert tab.page.locator("main img").count() == 0


ODD_STATES = [
    {"cycle": -5},
    {"cycle": 2**62, "launch": 99},
    {"cycle": 3, "item": 1, "instruction": "' OR 1 --"},
    {"board": "nowhere", "item": -1, "instruction": "o"},
    {"board": "x86 core 0", "resident": 7, "warp": 2**62, "instruction": "mov"},
    {"pipe_from": -(2**62), "pipe_to": 2**62, "row_from": 2**62, "row_to": -(2**62)},
    {"pipe_from": 5, "pipe_to": 5, "pipe_cycles": 0, "row_from": 3, "row_to": 3},
]


@pytest.mark.slow
def test_odd_states_still_show_a_page(simulated, tmp_path):
    for trace in simulated, written(tmp_path):
        assert list(failures(trace, "pipeline", ODD_STATES)) == []


@pytest.mark.parametrize("view", ["pipeline", "memory", "network"])
def test_a_trace_that_is_cut_short_opens(tmp_path, view):
    trace = written(tmp_path, MULTI2SIM[: MULTI2SIM.index("c clk=4")])
    assert list(failures(trace, view, [{}, {"cycle": 3}])) == []


@references("x86_sort", "evg_matmul", "si_transpose", "x86_ring_net")
@pytest.mark.slow
def test_every_part_is_made_at_the_start_and_the_end(imported, name):
    for view in "pipeline", "memory", "network":
        assert list(failures(imported(name), view, [{"cycle": 0}, {"cycle": 10**6}])) == []


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    large.write(path := tmp_path_factory.mktemp("long") / "trace", 900_000)
    return path


def test_events_beside_a_cycle_are_exact(imported):
    trace, events = imported(SORT), logs.Events("", "memory_steps")
    cycles = np.ravel(sql(trace, "SELECT DISTINCT begin_cycle FROM memory_steps"))
    with opened(trace) as [(_, reader)]:
        for cycle in [0, 1, *range(2, 31_048, 149), 31_048]:
            expected = (
                max(cycles[cycles < cycle], default=None),
                min(cycles[cycles > cycle], default=None),
            )
            assert logs.activity(reader, logs.logs(reader)[0], events).neighbours(cycle) == expected


def test_a_far_match_is_found_and_the_search_wraps(long):
    [(unit, item)] = sql(long, "SELECT unit, item FROM items WHERE text LIKE 'call%'")
    with opened(long) as [(_, reader)]:
        for start in 0, item, item + 10_000:
            found = instructions.search(reader, Selection(0, unit), "CALL 80", start, start)
            assert found == (1, 1, item, item)


def test_the_widest_view_bounds_what_is_read(long):
    with opened(long) as [(_, reader)]:
        log = logs.logs(reader)[0]
        assert sheet.widest(log) < log.cycles / 2
    assert list(failures(long, "pipeline", [{"pipe_cycles": 10**9, "pipe_rows": "all"}])) == []


@pytest.mark.slow
def test_keys_work_again_after_a_field(viewer, simulated):
    tab = viewer(simulated, view="pipeline")
    tab.press("g").page.keyboard.type("200")
    assert tab.press("Enter").press(".").state["cycle"] == "201"
    assert tab.press("/").press("Escape").press(".").state["cycle"] == "202"
