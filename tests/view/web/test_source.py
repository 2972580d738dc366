import contextlib
import re

import numpy as np
import pytest

from tests.analysis import traces
from tests.conftest import ROOT
from tests.formats.examples import ACCELSIM, AERIALVISION
from warplens.analysis.trace import open_reader
from warplens.formats.importing import import_files
from warplens.view.web.source.listing import MOST_ROWS

_FIGURES = """(rows) => rows
    .map((row) => [...row.querySelectorAll(".at, .figure")].map((cell) => cell.textContent))
    .filter((cells) => cells.length == 2)
    .map((cells) => cells.map((text) => Number(text.replaceAll(",", ""))))"""
_CHOSEN = ":is(.lines .row.selected, .row:has(u.selected)) .at"


def figures(tab, pane="lines"):
    return dict(tab.page.locator(f".{pane} .row").evaluate_all(_FIGURES))


def chosen(tab):
    """The line, and the pc."""
    return [int(text) for text in tab.page.locator(_CHOSEN).all_inner_texts()]


def query(path, sql, *parameters):
    """Only the public views that it names are made, which is far quicker than making all."""
    with contextlib.closing(open_reader(path)) as reader:
        qualified = re.sub(r"\b(FROM|JOIN) (?=[a-z])", r"\1 main.", sql)
        return [tuple(row.values()) for row in reader.rows(qualified, parameters)]


def pairs(path, sql, *parameters):
    return dict(query(path, sql, *parameters))


def files(tmp_path, contents):
    for name, text in contents.items():
        (tmp_path / name).write_text(text)
    import_files([tmp_path / name for name in contents], tmp_path / "trace")
    return tmp_path / "trace"


def test_any_counter_or_pair_of_them_stands_beside_lines_and_instructions(viewer, counted):
    tab = viewer(counted, view="source", kernel="sum_interleaved")
    for state, value in [
        ({"metric": "idle_lanes"}, "idle_lanes"),
        ({"metric": "branches", "operand": "shared_requests", "combine": "sum"},
         "branches + shared_requests"),
        ({"combine": "max"}, "greatest(branches, shared_requests)"),
        ({"metric": "thread_instructions", "combine": "ratio"},
         "thread_instructions / nullif(shared_requests, 0)"),
    ]:  # fmt: skip
        tab.go(state)
        for view, key in ("lines", "line"), ("instructions", "pc"):
            expected = pairs(
                counted,
                f"""SELECT {key}, {value} AS value FROM {view}
                WHERE kernel = 'sum_interleaved' AND {key} + value IS NOT NULL""",
            )
            assert figures(tab, view) == pytest.approx(expected, rel=5e-3)
    bars = tab.data("bar", "bars")
    assert bars["value"] == pytest.approx([figures(tab).get(line, 0) for line in lines(bars)], 5e-3)


def lines(bars):
    return [int(place.split(":")[1]) for place in bars["place"]]


@pytest.mark.slow
def test_source_instructions_and_bars_lead_to_each_other(viewer, counted):
    line_of = pairs(counted, "SELECT pc, line FROM instructions WHERE kernel = 'transpose_tiled'")
    pcs = pairs(counted, "SELECT opcode, pc FROM instructions WHERE kernel = 'transpose_tiled'")
    load, barrier = pcs["ld.shared.f32"], pcs["bar.sync"]
    tab = viewer(counted, view="source", kernel="transpose_tiled")
    assert chosen(tab) == [23, load]
    assert tab.text(".lines .row:has(.badge)").count("tile[x][y]") == 1
    assert tab.text(".lines .k") == "struct"

    tab.click(f".instructions .row:has(.at:text-is('{barrier}'))")
    assert chosen(tab) == [22, barrier]
    assert not tab.model("picture", "picture", "visible")
    tab.tap("bar", lines(tab.data("bar", "bars")).index(21), 1)
    related = tab.page.locator(".instructions .row.selected .at").all_inner_texts()
    assert list(map(int, related)) == sorted(pc for pc in line_of if line_of[pc] == 21)
    tab.click(".accesses a:has-text('st.shared')")
    assert chosen(tab) == [21, pcs["st.shared.f32"]]
    assert "bank 5: busy in 1 of 1" in tab.data("picture", "columns")["what"]

    assert chosen(tab.go(line=None, pc=load)) == [23, load]
    assert "bank 0: busy in 32 of 32" in tab.hover("picture", 0, 20.5)
    tab.click(".lines .row:has-text('part[t] = in')")
    assert (tab.state["kernel"], chosen(tab)[0]) == ("sum_interleaved", 37)


@pytest.mark.slow
def test_stalls_name_what_they_wait_for_and_cycles_filter_the_lines(viewer, simulated):
    tab = viewer(simulated, view="source", launch=0, line=9)
    own = "FROM stalls WHERE launch = 0 AND line IS NOT NULL"
    stalled = {line: cycles for line, cycles in figures(tab).items() if cycles}
    assert stalled == pairs(simulated, f"SELECT line, sum(cycles) {own} GROUP BY ALL")
    reasons = pairs(
        simulated,
        f"SELECT (reason, cause_line), sum(cycles) {own} AND line = 9 GROUP BY ALL ORDER BY 2 DESC",
    )
    (reason, cause), cycles = next(iter(reasons.items()))
    row = tab.table(".stalls tr")[1]
    assert row[:3] == [reason.replace("_", " "), f"ld.global, line {cause}", f"{cycles:,}"]

    ends = pairs(
        simulated,
        "SELECT run_cycle, 0 FROM samples WHERE launch = 1 AND series = 'lines' ORDER BY 1",
    )
    begin, end = list(ends)[-6], list(ends)[-2]
    tab.go({"from": begin, "to": end - 1, "launch": None, "line": None})
    assert f"Filtered to cycles {begin:,} to {end - 1:,}" in tab.text(".filtered")
    sampled = pairs(
        simulated,
        """SELECT line, sum(value) FROM samples JOIN instructions USING (launch)
        WHERE series = 'lines' AND bin = pc AND run_cycle > ? AND run_cycle <= ?
            AND line IS NOT NULL GROUP BY ALL""",
        *(begin, end),
    )
    assert figures(tab) == sampled
    assert figures(tab.go(metric="warp_instructions")).keys() == sampled.keys()
    assert "Sampled: warp_per_row" in tab.go(kernel="thread_per_row").text(".filtered")
    assert figures(tab) == {}
    assert not {"from", "to"} & tab.click(".filtered .button").state.keys()
    assert figures(tab)


@pytest.mark.slow
def test_a_launch_has_its_own_figures_findings_and_warp(viewer, tmp_path):
    tab = viewer(traces.record(tmp_path, 32, 1, 4), view="source", metric="global_sectors", line=4)
    sectors = pairs(tmp_path, "SELECT launch, global_sectors FROM lines WHERE line = 4")
    assert figures(tab)[4] == sum(sectors.values())
    assert "1 instruction with no source line" in tab.text("footer")
    for launch, columns in (0, 32), (1, 4), (2, 16):
        assert figures(tab.go(launch=launch))[4] == sectors[launch]
        assert len(tab.data("picture", "columns")["x"]) == columns
        said = pairs(tmp_path, "SELECT line, message FROM findings WHERE launch = ?", launch)
        shown = tab.page.locator(".finding b").all_inner_texts()
        assert [text.lower() for text in shown] == [m.split(". ")[0] for m in said.values()]
    assert "launch=9 was ignored" in tab.go(launch=9, pc=10**9, line=None).text("#notices")


@pytest.mark.parametrize(
    ("kind", "wrong", "keep_going"),
    [
        ("Out of bounds", "st.global.u32 [%b+4096], %v", False),
        ("Misaligned", "st.global.u32 [%b+2], %v", False),
        ("Out of bounds", "st.global.u32 [%b+4096], %v", True),
    ],
)
@pytest.mark.slow
def test_a_fault_leads_to_its_instruction(viewer, tmp_path, kind, wrong, keep_going):
    """Its line also has a load, which is wasteful but valid."""
    ptx = traces.PTX.replace(".loc 1 0 0\n  st.global.u32 [%b], %v", f".loc 1 4 5\n{wrong}")
    tab = viewer(traces.record(tmp_path, 32, ptx=ptx, keep_going=keep_going))
    ((message,),) = query(tmp_path, "SELECT message FROM findings WHERE cost IS NULL")
    assert tab.click(".findings li").text(".finding.fault") == f"{kind}\n\n{message}"
    assert tab.text(".pictured code") == wrong
    assert tab.text(".pictured .badge") == "faulted"
    assert "Choose a line" not in tab.text(".detail")
    assert tab.go(pc=6).click(".finding.fault a").text(".pictured code") == wrong
    assert tab.go(pc=None, line=None).text(".pictured code") == wrong
    if keep_going:
        assert tab.click(".flags .warning").text(".pictured code").startswith("ld.global")
        assert tab.click(".flags .fault").text(".pictured code") == wrong


@pytest.mark.slow
def test_probes_results_stand_beside_lines(viewer, warplens_cli, compile_cuda, tmp_path):
    program = compile_cuda(ROOT / "examples" / "matvec.cu")
    warplens_cli("run", "--probe", "sectors", "--launches", "0:1", "-o", "t", "--", program)
    probed = "SELECT line, sum(value) FROM probe_counters WHERE name = ? GROUP BY ALL"
    sectors, requests = (
        pairs(tmp_path / "t", probed, f"global_{n}") for n in ("sectors", "requests")
    )
    tab = viewer(tmp_path / "t")
    total = f"{sum(sectors.values()):,}"
    tab.click(f".probe a:text-is('{total}')")
    assert {line: value for line, value in figures(tab).items() if value} == sectors
    tab.page.get_by_label("Preset").select_option(label="sectors: sectors per request")
    ratios = {line: sectors[line] / requests[line] for line in sectors}
    assert figures(tab.settle()) == pytest.approx(ratios, rel=5e-3)


def test_html_in_names_and_source_stays_text(viewer, tmp_path):
    evil = "<img src=x onerror=alert(1)>$$x$$"
    source = traces.SOURCE.replace("stride];", f"stride]; // </script>{evil}")
    traces.record(tmp_path, 32, source=source, file=f"{evil}.cu")
    tab = viewer(tmp_path)
    assert f"</script>{evil}" in tab.text(".findings code")
    tab.click(".findings li")
    assert f"</script>{evil}" in tab.text(".lines .selected")
    assert tab.text(".detail h2") == f"{evil}.cu:4"
    assert f"{evil}.cu:4" in tab.hover("bar", 3, 1)
    assert tab.page.locator("main img").count() == 0


@pytest.mark.slow
def test_code_with_no_lines_or_no_text_is_shown_by_instruction(viewer, tmp_path):
    bare = re.sub(r"\.(loc|file) .*", "", traces.PTX)
    tab = viewer(traces.record(tmp_path / "bare", 32, ptx=bare)).click(".findings li")
    assert "nvcc -lineinfo" in tab.text(".pane")
    assert tab.text(".pictured code") == "ld.global.u32 %v, [%a]"
    assert "Uncoalesced" in tab.text(".finding")

    tab = viewer(traces.record(tmp_path / "textless", 32, source=None), view="source")
    assert "does not hold the text" in tab.text(".pane")
    assert list(figures(tab)) == [1, 2, 3, 4, 5]


@pytest.mark.slow
def test_a_large_kernel_in_a_large_file_is_listed_around_the_chosen_line(viewer, tmp_path):
    count, apart = 1500, 40
    body = "".join(f".loc 1 {10 + n * apart} 1\nadd.u32 %v, %v, {n};\n" for n in range(count))
    ptx = traces.PTX.replace("DONE:", f"{body}.loc 2 7 1\nmov.u32 %t, %v;\nDONE:")
    ptx = ptx.replace("/usr/local/cuda/include/sm_32_intrinsics.hpp", "other.cuh")
    source = traces.SOURCE + "/*\n" + "int unused;\n" * (count * apart + 10)
    tab = viewer(traces.record(tmp_path, 32, ptx=ptx, source=source), view="source")
    line_of = pairs(tmp_path, "SELECT pc, line FROM instructions")
    assert chosen(tab.go(pc=1000)) == [line_of[1000], 1000]
    assert tab.page.locator(".row").count() == 2 * MOST_ROWS
    assert tab.text(".lines .selected .c") == "int unused;"  # a comment that began long before
    assert len(tab.data("bar", "bars")["x"]) < 1440 / 4
    last = max(figures(tab, "instructions"))
    assert chosen(tab.click(".instructions .more:last-child")) == [line_of[last + 1], last + 1]
    tab.page.get_by_label("File").select_option(label="other.cuh")
    assert tab.settle().text(".pane h2") == "other.cuh"


@pytest.mark.slow
def test_gpgpu_sims_statistics_and_histogram_stand_beside_lines(viewer, tmp_path):
    tab = viewer(files(tmp_path, AERIALVISION), view="source", launch=0)
    assert figures(tab) == {2: 910}
    assert figures(tab.go(metric="gmem_access_generated", operand="gmem_warp")) == {2: 4}
    tab.go({"from": 500, "to": 1000, "metric": None})
    assert figures(tab, "instructions") == {0: 1024, 1: 961}
    assert "keeps no warp's addresses" in tab.text(".detail")


@pytest.mark.slow
def test_a_trace_of_sass_has_its_warps(viewer, tmp_path):
    tab = viewer(files(tmp_path, ACCELSIM), view="source", metric="shared_wavefronts", line=9)
    expected = "SELECT pc, shared_wavefronts FROM instructions"
    assert figures(tab, "instructions") == pairs(tmp_path / "trace", expected)
    assert "32 different words are in bank 0" in tab.text(".sentence")
    assert "counted on SASS" in tab.text(".chart")


@pytest.mark.slow
def test_a_real_gpgpu_sim_run(viewer, imported, shared_data):
    (log,) = (shared_data / "gpgpu-sim" / "transpose_tiled").glob("*.gz")
    path = imported(str(log.relative_to(shared_data)))
    tab = viewer(path).click(".hottest a")
    latency = pairs(
        path,
        """SELECT line, sum(value) FROM line_statistics
        WHERE statistic = 'latency' AND line IS NOT NULL GROUP BY ALL""",
    )
    assert figures(tab) == latency
    assert chosen(tab)[0] == max(latency, key=latency.get)


@pytest.mark.slow
def test_accesses_that_ptxas_merges_are_drawn_as_one(viewer, tmp_path):
    loads = "".join(f"ld.shared.u32 %v{n}, [%t+{4 * n}];\n" for n in range(4))
    ptx = f""".version 8.0\n.target sm_80\n.address_size 64
        .visible .entry sum(.param .u64 out) {{
          .reg .b32 %s, %t, %x, %v<4>; .shared .align 16 .b8 tile[512];
          mov.u32 %x, %tid.x; mov.u32 %s, tile; mad.lo.u32 %t, %x, 16, %s;
          {loads} ret;
        }}"""
    with traces.recording(tmp_path, ptx=ptx, source=None) as (bench, _):
        bench.launch("sum", (1, 1, 1), (32, 1, 1), out=np.zeros(1))
    tab = viewer(tmp_path, view="source", pc=5)
    assert "4 wavefronts is the least" in tab.text(".sentence")
    assert "merges this and its neighbours into one access of 16 bytes" in tab.text(".detail")
