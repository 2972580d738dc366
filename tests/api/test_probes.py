"""Probes through `load_ptx`, and the same figures in SQL."""

import textwrap

import numpy as np
import pytest

import warplens

# Each thread loads its own word, if its byte of the mask is set.
PTX = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 words, .param .u64 masks) {
    .reg .pred %p; .reg .b32 %r<6>; .reg .b64 %a<4>;
    ld.param.u64 %a0, [words];
    ld.param.u64 %a1, [masks];
    mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;
    mad.lo.u32 %r3, %r0, %r1, %r2;
    mad.wide.u32 %a0, %r3, 8, %a0;
    mad.wide.u32 %a1, %r3, 1, %a1;
    ld.global.u8 %r4, [%a1];
    setp.ne.u32 %p, %r4, 0;
    @%p ld.global.s64 %a2, [%a0];
    ret;
}
"""
LOADED = """
    @probe.after(opcode="ld.global.s64")
    def loaded(at):
        if at.guard:
            value = at.read(at.instruction.results[0])
"""


@pytest.fixture
def launch(tmp_path):
    """Runs a probe whose `body` sees each word that is loaded as `value`, and records a trace."""

    def launch(declarations, body, words, mask=None, block=48):
        source = f"from warplens import probe\n{textwrap.dedent(declarations)}"
        (tmp_path / "p.py").write_text(f"{source}{textwrap.dedent(LOADED)}        {body}\n")
        module = warplens.load_ptx(PTX, probes=[tmp_path / "p.py"])
        words = np.array(words, np.int64)
        mask = np.ones(len(words), np.uint8) if mask is None else mask
        with warplens.record(tmp_path / "t"):
            return module["k"].launch(len(words) // block, block, words, mask)

    return launch


@pytest.fixture
def query(tmp_path):
    def query(sql):
        with warplens.open_trace(tmp_path / "t") as trace:
            return list(trace.stream(sql).rows)

    return query


@pytest.mark.parametrize("combine", [sum, max, min])
@pytest.mark.parametrize(
    ("unit", "depth"), [("launch", 0), ("block", 1), ("warp", 2), ("thread", 3)]
)
def test_counters_by_unit(launch, query, combine, unit, depth):
    words = [(-1) ** n * (n + 1) ** 2 for n in range(96)]
    groups = {}
    for n, word in enumerate(words):
        key = (n // 48, n % 48 // 32, n % 48)[:depth] + (None,) * (3 - depth)
        groups.setdefault(key, []).append(word)
    expected = [(*key, combine(own)) for key, own in groups.items()]

    declared = f"c = probe.Counter('c', by='{unit}', combine='{combine.__name__}')"
    results = launch(declared, "c.add(value)", words).results("c")
    assert [(row.block, row.warp, row.thread, row.value) for row in results.rows] == expected
    assert results.total == combine(words)
    assert query("SELECT block, warp, thread, value FROM probe_counters") == expected


def test_histograms_labels_and_ratios(launch, query):
    declared = """
        h = probe.Histogram("h", 4, by="site")
        odd, every = probe.Counter("odd"), probe.Counter("every")
        probe.Ratio("share", odd, every)
    """
    body = "h.add(value, label='x'); odd.add(value % 2); every.add()"
    done = launch(declared, body, [0] * 12 + [1] * 12 + [8] * 24)
    assert done.results("h").by_bin == {0: 12, 1: 12, 3: 24}
    assert done.results("h").by_label == {"x": 48}
    assert [(i.pc, n) for i, n in done.results("h").by_site.items()] == [(10, 48)]
    assert done.ratio("share") == 0.25
    assert query("SELECT name, numerator, denominator, value FROM probe_ratios") == [
        ("share", 12, 48, 0.25)
    ]
    assert query("SELECT label, bin, site, pc, value FROM probe_counters WHERE name = 'h'") == [
        ("x", bin, "after", 10, count) for bin, count in [(0, 12), (1, 12), (3, 24)]
    ]
    with pytest.raises(warplens.WarplensError, match="no counter hh, but h of p"):
        done.results("hh")


def test_records_of_every_pattern_come_back_exactly(launch, query):
    random, lanes = np.random.default_rng(1), np.arange(32)
    patterns = [np.full(32, -(2**63)), 2**63 - 1 - lanes, lanes << 59, 7 - 3 * lanes]
    patterns += [2**63 - 16 + lanes.astype("u8")]  # a line that wraps around
    patterns += [random.integers(0, 1 << 8 * size, 32, "u8") for size in range(1, 9)]
    masks = [lanes >= 0, lanes == 31, lanes % 5 == 2, random.random(32) < 0.5]
    words = np.concatenate([p.astype(np.int64) for p in patterns for _ in masks])
    mask = np.concatenate(masks * len(patterns)).astype(np.uint8)
    expected = [(n // 32, n % 32, int(words[n])) for n in mask.nonzero()[0].tolist()]

    declared = "r, bare = probe.Records('r', word=int, half=float), probe.Records('bare')"
    done = launch(declared, "r.emit(word=value, half=value / 2); bare.emit()", words, mask, 32)
    assert expected == sorted(
        (record.block, *pair)
        for record in done.records("r")
        for pair in zip(record.lanes, record.fields["word"], strict=True)
    )
    sql = "SELECT block, lane, {} FROM probe_lanes WHERE {} ORDER BY ALL"
    assert query(sql.format("value", "field = 'word'")) == expected
    assert query(sql.format("real_value", "field = 'half'")) == [(*w, v / 2) for *w, v in expected]
    assert query(sql.format("value", "name = 'bare'")) == [(*w, None) for *w, _ in expected]
    assert query("SELECT count(*), sum(bit_count(mask)) FROM probe_records WHERE name = 'r'") == [
        (len(words) // 32, len(expected))
    ]


def test_a_setting_lasts_for_one_launch(tmp_path):
    (tmp_path / "p.py").write_text(
        textwrap.dedent("""
            from warplens import probe
            weight, total = probe.Setting("weight", 5), probe.Counter("total")
            @probe.kernel_entry
            def enter(at):
                total.add(weight.value)
            @probe.on_launch_begin
            def begin(launch):
                if launch.number == 1:
                    launch.set(weight, -2)
        """)
    )
    kernel = warplens.load_ptx(PTX, probes=[tmp_path / "p.py"])["k"]
    launches = [kernel.launch(1, 3, None, np.zeros(3, np.uint8)) for _ in range(3)]
    assert [launch.results("total").total for launch in launches] == [15, -6, 15]


def test_tables_that_are_too_large_leave_the_launch_plain(launch, query):
    declared = "h = probe.Histogram('h', 65536, by='thread')"
    with pytest.raises(warplens.WarplensError, match="h would need 314,572,800 counters"):
        launch(declared, "h.add(value)", [0] * 4800)
    assert query("SELECT kind FROM findings WHERE cost IS NULL") == [("not_profiled",)]
    assert query("SELECT status, thread_instructions FROM launches") == [("ok", 12 * 4800)]


def test_global_mem_is_sparse_zeroed_and_checked(tmp_path, query):
    (tmp_path / "p.c").write_text("{ globalMem[globalThreadId() * 1000000000] -= 1; }")
    kernel = warplens.load_ptx(PTX, probes=[tmp_path / "p.c"])["k"]
    mask = np.zeros(3, np.uint8)
    with warplens.record(tmp_path / "t"):
        assert kernel.launch(1, 2, None, mask).results("globalMem").by_bin == {0: -1, 10**9: -1}
        with pytest.raises(warplens.WarplensError, match=r"probe p uses globalMem\[2000000000\]"):
            kernel.launch(1, 3, None, mask)
    assert query("FROM global_mem") == [(n, s, 2**64 - 1) for n in (0, 1) for s in (0, 10**9)]
    assert query("SELECT launch, kind FROM findings") == [(1, "out_of_bounds")]


def test_probes_with_one_name_are_told_apart(tmp_path):
    (tmp_path / "instructions.c").write_text("{ atomicIncrement(globalMem, 0); }")
    probes = ["instructions", tmp_path / "instructions.c", "INSTRUCTIONS"]
    done = warplens.load_ptx(PTX, probes=probes)["k"].launch(1, 3, None, np.zeros(3, np.uint8))
    assert done.results("globalMem", "instructions.c").total == 3
    assert done.results("thread_instructions").total == done.counters["thread_instructions"] == 36
