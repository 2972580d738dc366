import pytest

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
from warplens.trace import Manifest, Writer
from warplens.view.web.memory import blocks

_PAIRS = "(all) => all.map((each) => [each.dataset.unit, each.querySelector('b').innerText])"
_BLOCKS = """(all) => all.map((cell) => [
    ...cell.dataset.block.split(" ").map(Number),
    cell.querySelector(".state").textContent.trim(),
    cell.querySelector("code")?.innerText,
])"""


def check_modules(tab, trace):
    now = f"launch = 0 AND {at(cycle_of(tab))}"
    counts = dict(sql(trace, f"SELECT unit, count(*) FROM memory_steps WHERE {now} GROUP BY 1"))
    shown = tab.page.locator(".levels [data-unit]").evaluate_all(_PAIRS)
    assert {unit: figure(count) for unit, count in shown if count != "·"} == counts
    [(total,)] = sql(trace, f"SELECT count(*) FROM memory_accesses WHERE {now}")
    assert total > 0
    assert tab.text("[data-part=flying] h2").startswith(f"{total:,} access")


def check_blocks(tab, trace, unit):
    """The first page has the lowest sets that are in use, and the chart has all."""
    held = sql(
        trace,
        """SELECT set_index, way, arg_max(state, cycle) AS last, printf('0x%x', arg_max(tag, cycle))
        FROM cache_blocks WHERE launch = 0 AND unit = ? AND cycle <= ?
        GROUP BY 1, 2 HAVING trim(last, 'I') != '' ORDER BY ALL""",
        *(unit, cycle_of(tab)),
    )
    shown = [tuple(b) for b in tab.page.locator("[data-block]").evaluate_all(_BLOCKS) if b[3]]
    assert shown
    assert shown == [block for block in held if block[0] <= shown[-1][0]]
    assert sum(tab.data("sets", "bars")["blocks"]) == len(held)


@references("x86_sort", "si_transpose")
def test_modules_and_blocks_of_an_import_agree_with_sql(viewer, imported, name):
    trace = imported(name)
    tab = viewer(trace, view="memory")
    check_modules(tab, trace)
    [(unit, cycle)] = sql(
        trace,
        "SELECT unit, max(cycle) FROM cache_blocks GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1",
    )
    check_blocks(tab.go(cycle=cycle).click(f"[data-unit='{unit}']"), trace, unit)


@pytest.mark.slow
def test_an_access_has_its_log_and_leads_to_its_lock(viewer, imported):
    trace = imported(RING)
    tab = viewer(trace, view="memory", cycle=5178, module="mod-l2-0")
    listed = [(int(row[0]), row[4]) for row in tab.table(".flying tr")[1:]]
    assert listed == sql(
        trace,
        f"SELECT access, step FROM memory_steps WHERE unit = 'mod-l2-0' AND {at(5178)} ORDER BY 1",
    )
    access, step = listed[1]
    tab.click(".flying tr >> nth=2")
    steps = [(figure(c), unit, s, figure(n)) for c, unit, s, n, _ in tab.table("tr.memory_steps")]
    assert steps == sql(
        trace,
        """SELECT begin_cycle, unit, step, end_cycle - begin_cycle FROM memory_steps
        WHERE access = ? ORDER BY ordinal""",
        access,
    )
    assert tab.table(".steps .selected")[0][2] == step

    [(unit, set_index, way)] = sql(
        trace,
        """SELECT unit, set_index, way FROM block_locks WHERE access = ?
        ORDER BY begin_cycle DESC LIMIT 1""",
        access,
    )
    tab.click("tr.block_locks a >> nth=-1")
    assert tab.state["module"] == unit
    assert f"locked by {access}" in tab.text(f"[data-block='{set_index} {way}']")


@pytest.mark.slow
def test_a_block_shows_its_owner_and_sharers(viewer, imported):
    trace = imported("multi2sim/evg_matmul.gz")
    [(unit, set_index, way, cycle)] = sql(
        trace,
        """SELECT unit, set_index, way, cycle FROM directories WHERE len(sharers) > 1
        ORDER BY cycle DESC, unit, set_index, way LIMIT 1""",
    )
    tab = viewer(trace, view="memory", module=unit, cycle=cycle, set=set_index)
    tab.click(f"[data-block='{set_index} {way}']")
    assert list(map(tuple, tab.table(".entries tr")[1:])) == sql(
        trace,
        """SELECT sector::TEXT, coalesce(last(owner ORDER BY cycle), 'none'),
            array_to_string(last(sharers ORDER BY cycle), ', ')
        FROM directories WHERE unit = ? AND set_index = ? AND way = ? AND cycle <= ?
        GROUP BY sector ORDER BY sector""",
        *(unit, set_index, way, cycle),
    )


@pytest.mark.slow
def test_our_model_has_accesses_by_page_and_their_instructions(viewer, simulated):
    [(cycle,)] = sql(
        simulated,
        """SELECT a.begin_cycle FROM memory_accesses a JOIN memory_accesses b USING (launch)
        WHERE launch = 0 AND b.begin_cycle <= a.begin_cycle AND a.begin_cycle < b.end_cycle
        GROUP BY a.access, a.begin_cycle ORDER BY count(*) DESC, 1 LIMIT 1""",
    )
    tab = viewer(simulated, view="memory", cycle=cycle)
    check_modules(tab, simulated)
    flying = sql(
        simulated,
        f"SELECT access, item FROM memory_accesses WHERE launch = 0 AND {at(cycle)} ORDER BY 1",
    )
    tab.click(".pager a >> nth=-1")
    assert [int(row[0]) for row in tab.table(".flying tr")[1:]] == [a for a, _ in flying[50:100]]

    [(count,)] = sql(
        simulated,
        """SELECT count(DISTINCT (set_index, way)) FROM cache_blocks
        WHERE launch = 0 AND unit = 'l1 0' AND cycle <= ?""",
        cycle,
    )
    assert sum(tab.data("sets", "bars")["blocks"]) == count
    assert tab.tap("sets", 20.5, 1).state["set"] == "20"
    assert tab.text(".blocks th.selected") == "20"

    tab.click(".summary a")
    assert f"Instruction {flying[50][1]}" in tab.text("[data-part=instruction]")


def test_the_last_of_a_cycles_changes_holds(tmp_path):
    writer = Writer(tmp_path / "trace", Manifest())
    for cycle, state in (4, "PIII"), (4, "PPII"), (4, "PPPP"), (9, "VPPP"), (9, "PVVV"):
        writer.add(
            "cache_blocks",
            launch=0,
            unit="l1 0",
            set_index=2,
            way=0,
            cycle=cycle,
            tag=64,
            state=state,
        )
    writer.finish(0)
    writer.close()
    with opened(tmp_path / "trace") as [(_, reader)]:
        for cycle, states in (3, []), (4, ["PPPP"]), (8, ["PPPP"]), (9, ["PVVV"]):
            grid = blocks.grid(reader, blocks.Moment(0, "l1 0", cycle), 0, 9)
            assert [block.state for block in grid.values()] == states


def test_markup_in_a_modules_name_stays_text(viewer, tmp_path):
    trace = written(tmp_path, MULTI2SIM.replace('"l1', f'"{MARKUP}'))
    tab = viewer(trace, view="memory", cycle=3, module=MARKUP)
    assert tab.text("[data-part=module] h2") == f"Blocks of {MARKUP}"
    assert "locked by 7" in tab.text("[data-block='2 1']")
    tab.go(cycle=9, module="mm", set=1, way=0)
    assert tab.table(".entries tr")[1] == ["1", MARKUP, f"{MARKUP}, node 1"]
    assert tab.page.locator("main img").count() == 0


@pytest.mark.slow
def test_odd_states_still_show_a_page(simulated, tmp_path):
    states = [
        {"cycle": 2**62, "access": -1, "skip": -7},
        {"module": "nowhere", "set": 2**62, "way": 2**62, "skip": 2**62},
        *({"module": unit, "set": -1, "way": 0} for unit in ("dram 0", "core 0", "l1 9", "l2 0")),
        {"module": "l1", "set": 2, "way": 1, "cycle": 12, "access": 7},
    ]
    for trace in simulated, written(tmp_path):
        assert list(failures(trace, "memory", states)) == []
