"""Counters, findings, probes, the cycle model and the task graph, by OpenCL C line."""

import contextlib
import json
import subprocess

import pytest

import warplens
from tests.clients.scripts import place, unwrapped
from tests.conftest import ROOT, WARPLENS
from warplens.analysis.trace import open_reader
from warplens.view.web.source import highlight

EXAMPLE = ROOT / "examples" / "opencl"
KERNELS = EXAMPLE / "transpose.cl"
WARPS = 256 * 256 // 32
STRIDED_STORE = place(KERNELS, "out[x * n + y]")
COLUMN_LOAD = str(KERNELS), place(KERNELS, "tile[TILE][TILE];")[1] + 5


def query(path, sql):
    with warplens.open_trace(path) as trace:
        return list(trace.stream(sql).rows)


@pytest.fixture(scope="module")
def transposed(compile_host, tmp_path_factory):
    """The example, with all that a run can record."""
    trace, program = tmp_path_factory.mktemp("opencl") / "t", compile_host(EXAMPLE / "transpose.c")
    command = [WARPLENS, "run", "-o", trace]
    command += ["--simulate", "a100", "--tasks", "--", program, KERNELS]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.stdout, done.returncode) == ("correct\n", 0), done.stderr
    return trace


def test_counters_and_probes_match_arithmetic_by_hand(scenarios, tmp_path):
    probes = ROOT / "examples/probes/strides.py", ROOT / "examples/lynx/barriers.c", "instructions"
    scenarios("counted", options=[word for probe in probes for word in ("--probe", probe)])
    trace, source = tmp_path / "t", tmp_path / "counted.cl"

    def at(mark, columns):
        file, line = place(source, f"// {mark}")
        sql = f"SELECT {columns} FROM lines WHERE (file, line) = ('{file}', {line}) ORDER BY launch"
        return query(trace, sql)

    # Every launch but the last has 32 warps. 32 neighbouring words fill 4 sectors, and all banks.
    assert at("gathers", "global_sectors, ideal_sectors") == [(128, 128), (1024, 128)]
    assert at("stores", "global_requests, global_sectors") == [(32, 128)] * 2
    assert at("by rows", "shared_wavefronts") == [(32,)] * 2
    assert at("by columns", "shared_wavefronts, ideal_wavefronts") == [(1024, 32), (32, 32)]
    assert at("parts", "divergent_branches, global_requests") == [(32, 32)]
    assert query(trace, "SELECT launch, kind, line FROM findings") == [
        (1, "uncoalesced", place(source, "// gathers")[1]),
        (2, "bank_conflict", place(source, "// by columns")[1]),
        (4, "divergence", place(source, "// parts")[1]),
    ]

    # 31 lanes of each warp have a neighbour below them.
    strides = "SELECT line, bin, value FROM probe_counters WHERE name = 'strides' AND launch = 1"
    assert sorted(query(trace, strides)) == [
        (place(source, "// gathers")[1], 8, 31 * 32),
        (place(source, "// stores")[1], 1, 31 * 32),
    ]
    barriers = query(trace, "SELECT slot, value FROM global_mem WHERE launch = 2 ORDER BY slot")
    assert barriers == [(warp, 1) for warp in range(32)]
    probed = "SELECT launch, sum(value) FROM probe_counters WHERE name = 'warp_instructions'"
    counted = query(trace, "SELECT launch, warp_instructions FROM launches ORDER BY launch")
    assert query(trace, f"{probed} GROUP BY launch ORDER BY launch") == counted


def test_the_example_has_its_two_findings_with_prices(transposed):
    found = query(transposed, "SELECT kernel, kind, file, line, message, cycles FROM findings")
    assert [row[:4] for row in found] == [
        ("naive", "uncoalesced", *STRIDED_STORE),
        ("tiled", "bank_conflict", *COLUMN_LOAD),
    ]
    (*_, strided, price), (*_, conflict, _) = found
    assert f"{32 * WARPS:,} sectors where {4 * WARPS:,}" in strided and price > 0
    assert "get_global_id(0)" in strided and "a tile in local memory" in strided
    assert f"{32 * WARPS:,} wavefronts where {WARPS:,}" in conflict and "Pad each row" in conflict
    naive, tiled, padded = query(transposed, "SELECT cycles FROM launches ORDER BY launch")
    assert padded < min(naive, tiled)


def test_the_report_speaks_opencl(transposed, warplens_cli):
    said = unwrapped(warplens_cli("report", transposed).stdout)
    assert f"local memory {2 * WARPS:,} requests, {33 * WARPS:,} wavefronts" in said
    assert "work-groups of 1,024 work-items" in said and "a work-item on sm_80" in said
    assert "cuda" not in said.lower().replace(str(ROOT).lower(), "")


def test_calls_copies_and_kernels_form_one_graph(transposed, warplens_cli):
    edges = query(
        transposed,
        """SELECT a.name, b.kind, b.name FROM dependencies
        JOIN activities a ON a.id = source JOIN activities b ON b.id = target""",
    )
    assert ("clEnqueueNDRangeKernel", "kernel", "tiled") in edges
    assert any(edge[:2] == ("tiled", "copy") for edge in edges)
    ((time,),) = query(transposed, "SELECT modelled_ns FROM launches WHERE kernel = 'naive'")
    change = json.loads(warplens_cli("whatif", transposed, "--speedup", "naive=2", "--json").stdout)
    saved = change["before"]["work_ns"] - change["after"]["work_ns"]
    assert saved == pytest.approx(time / 2, abs=2)


def test_an_export_has_the_kernels(transposed, warplens_cli, tmp_path):
    done = warplens_cli("export", transposed, "--to", "perfetto", "-o", "timeline.json")
    assert done.returncode == 0, done.stderr
    events = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
    assert {"naive", "tiled", "padded", "clEnqueueReadBuffer"} <= {e.get("name") for e in events}


def test_a_diff_shows_a_finding_mended(transposed, compile_host, run, warplens_cli, tmp_path):
    mended = KERNELS.read_text().replace("tile[TILE][TILE];", "tile[TILE][TILE + 1];")
    (tmp_path / "transpose.cl").write_text(mended)
    assert run(compile_host(EXAMPLE / "transpose.c")).returncode == 0
    said = unwrapped(warplens_cli("diff", transposed, "t").stdout)
    assert f"1 fixed, 0 new, 1 remaining Fixed transpose.cl:{COLUMN_LOAD[1]} tiled" in said
    assert f"shared_wavefronts {32 * WARPS:,} -> {WARPS:,}" in said


def test_the_viewer_highlights_opencl(transposed):
    with contextlib.closing(open_reader(transposed)) as reader:
        listing = "".join(highlight.source(reader, str(KERNELS), 1, COLUMN_LOAD[1]))
    for kind, word in ("k", "kernel"), ("k", "local"), ("t", "float"), ("b", "get_group_id"):
        assert f'<i class="{kind}">{word}</i>' in listing
