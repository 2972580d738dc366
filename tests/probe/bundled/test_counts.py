"""The bundled probes on small kernels: against the engine, and against known answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warplens
from tests.engine.kernels import source
from tests.engine.test_control_flow import body_of, graphs
from tests.probe.bundled.comparison import (
    COUNTERS,
    NAMESAKES,
    READ_ONLY,
    assert_equal_the_engines,
    rows,
)
from tests.probe.core.harness import assert_assembles
from tests.probe.core.test_rewrite import CALLEE, CALLS
from warplens import ptx
from warplens.probe import core, loading

SHARED = ".shared .align 128 .b8 tile[4096]; .shared .align 8 .b64 gate; .const .b32 fixed;"
BODIES = {
    "calls and exits": CALLS,
    "branches": """
        setp.lt.u32 %p1, %t, 2; @%p1 bra NEXT;
        NEXT: rem.u32 %r1, %t, 3;
        setp.eq.u32 %p2, %block, 0; selp.u32 %r2, %r1, 1, %p2;
        same: .branchtargets A, A, A;
        brx.idx %r1, same;
        A: apart: .branchtargets B, C, B;
        brx.idx %r2, apart;
        B: add.u32 %r1, %r1, 1;
        C: @!%p1 bra END;
        ret;
        END:
    """,
    "generic addresses": """
        .local .b32 own;
        cvta.shared.u64 %rd1, tile; mad.wide.u32 %rd1, %t, 256, %rd1;
        cvta.local.u64 %rd2, own; cvta.const.u64 %rd3, fixed;
        setp.lt.u32 %p1, %t, 2; selp.b64 %rd4, %rd1, %mine, %p1;
        atom.add.u32 %r1, [%rd4], 0;
        setp.eq.u32 %p2, %t, 3; selp.b64 %rd4, %rd2, %rd4, %p2;
        st.u8 [%rd4+1], 0;
        setp.eq.u32 %p3, %t, 2; selp.b64 %rd4, %rd3, %rd4, %p3;
        ld.u32 %r1, [%rd4];
        @%p1 ld.u32 %r1, [%rd4];
        setp.eq.u32 %p4, %t, 99; @%p4 ld.u32 %r1, [%rd4];
    """,
    "matrices": """
        mov.u32 %r1, %laneid; mov.u32 %r2, tile; mad.lo.u32 %r2, %r1, 64, %r2;
        ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r2, %r3}, [%r2+16];
        cvta.shared.u64 %rd1, tile; mad.wide.u32 %rd2, %r1, 48, %rd1;
        setp.eq.u32 %p1, %block, 0; selp.b64 %rd1, %rd1, %in, %p1;
        @%p1 stmatrix.sync.aligned.m8n8.x1.b16 [%rd2], {%r3};
        mov.u32 %r9, 28;
        wmma.load.c.sync.aligned.col.m16n16k16.f32
            {%r10, %r11, %r12, %r13, %r14, %r15, %r16, %r17}, [%rd1+16], %r9;
        wmma.load.b.sync.aligned.row.m32n8k16.global.s8 {%r4}, [%in], 48;
        wmma.load.a.sync.aligned.col.m16n16k8.shared.tf32 {%r4, %r5, %r6, %r7}, [tile];
        mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32
            {%r10, %r11, %r12, %r13}, {%r4, %r5}, {%r6}, {%r10, %r11, %r12, %r13};
        movmatrix.sync.aligned.m8n8.trans.b16 %r14, %r10;
        wmma.store.d.sync.aligned.row.m8n32k16.f32
            [%rd1], {%r10, %r11, %r12, %r13, %r14, %r15, %r16, %r17}, 32;
    """,
    "copies and mbarriers": """
        mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 128, %r1; mad.wide.u32 %rd1, %t, 48, %in;
        cp.async.ca.shared.global [%r1], [%rd1], 16;
        and.b32 %r2, %t, 1; mul.lo.u32 %r2, %r2, 4;
        cp.async.ca.shared.global [%r1], [%rd1], 8, %r2;
        setp.eq.u32 %p1, %t, 1;
        cp.async.ca.shared.global [%r1], [%rd1], 4, %p1;
        cp.async.commit_group; cp.async.wait_all;
        mbarrier.init.shared.b64 [gate], 1000; bar.sync 0;
        mbarrier.arrive.shared.b64 %rd2, [gate];
        mbarrier.test_wait.shared.b64 %p2, [gate], %rd2;
        cp.async.mbarrier.arrive.noinc.shared.b64 [gate];
        mul.lo.u32 %r3, %t, 48;
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes
            [%r1], [%rd1], %r3, [gate];
        bar.sync 0; mbarrier.inval.shared.b64 [gate];
    """,
}


def launch(body, probes, grid=1, block=32, in_=None, outside=SHARED + CALLEE):
    out = np.zeros(256, np.uint32)
    kernel = warplens.load_ptx(source(body, outside), threads=1, probes=probes)["k"]
    return out, kernel.launch(grid, block, out, np.zeros(4096, np.uint8) if in_ is None else in_)


def assert_totals_equal(body, **options):
    (expected, plain), (out, probed) = (launch(body, p, **options) for p in ([], list(NAMESAKES)))
    assert out.tolist() == expected.tolist()
    assert probed.counters == plain.counters
    for probe, names in NAMESAKES.items():
        for name in names:
            assert probed.results(name, probe).total == plain.counters[name], name


@pytest.mark.parametrize("name", BODIES)
def test_equal_the_engines_for_each_instruction(name, tmp_path):
    block = {"calls and exits": 48, "matrices": (4, 4, 4)}.get(name, (4, 3, 4))
    shape = {"grid": (2, 3, 2), "block": block}
    counts = []
    for probes in ([], READ_ONLY):
        with warplens.record(path := tmp_path / f"{len(probes)}.warplens"):
            out, _ = launch(BODIES[name], probes, **shape)
        with warplens.open_trace(path) as trace:
            assert_equal_the_engines(trace, probes)
            counts += [
                (out.tolist(), rows(trace, f"SELECT pc, {', '.join(COUNTERS)} FROM instructions"))
            ]
    assert counts[0] == counts[1]
    kernel = core.Kernel(ptx.Module(source(BODIES[name], SHARED + CALLEE)), "k")
    assert_assembles(core.instrument([kernel], list(map(loading.load, READ_ONLY))).module)


@settings(max_examples=15)
@given(graphs())
def test_any_control_flow(graph):
    assert_totals_equal(body_of(graph), block=45)


@settings(max_examples=15)
@given(st.lists(st.integers(-9, 70), min_size=1, max_size=48), st.sampled_from([1, 2, 3]))
def test_any_addresses(elements, stride):
    """A negative element leaves its lane out."""
    body = "mad.wide.u32 %rd1, %t, 4, %in; ld.global.s32 %r1, [%rd1]; setp.ge.s32 %p1, %r1, 0;"
    forms = {1: "u8 %r3", 2: "u16 %r3", 4: "u32 %r3", 8: "u64 %rd3", 16: "v2.u64 {%rd3, %rd4}"}
    for size, form in forms.items():
        body += f"""
            mov.u32 %r2, tile; mad.lo.u32 %r2, %r1, {size * stride}, %r2;
            mad.wide.u32 %rd2, %r1, {size * stride}, %in;
            @%p1 ld.shared.{form}, [%r2]; @%p1 ld.global.{form}, [%rd2];"""
        if size in (4, 8):
            body += (
                f"@%p1 atom.shared.add.{form}, [%r2], 1; @%p1 atom.global.add.{form}, [%rd2], 0;"
            )
    assert_totals_equal(body, block=len(elements), in_=np.resize(np.int32(elements), 1024))


@pytest.mark.parametrize(("stride", "segments"), [(4, 8), (8, 16), (0, 8)])
def test_memory_efficiency(stride, segments):
    body = f"mad.wide.u32 %rd1, %t, {stride}, %in; ld.global.u32 %r1, [%rd1];"
    _, result = launch(body, ["memory-efficiency"], block=128)
    assert result.results("half_warp_accesses").total == 8
    assert result.results("segments").total == segments
    assert result.ratio("memory_efficiency") == 8 / segments


def test_ratios_and_barriers():
    body = """
        setp.lt.u32 %p1, %t, 8; @%p1 bra JOIN; add.u32 %r1, %t, 1;
        JOIN: bar.sync 0; @%p1 membar.gl; bar.warp.sync -1;
    """
    _, result = launch(body, READ_ONLY, block=64)
    assert result.ratio("activity_factor") == (12 * 64 - 8) / (12 * 64)
    assert result.ratio("branch_divergence") == 0.5
    totals = [result.results(name).total for name in ("barriers", "warp_barriers", "fences")]
    assert totals == [2, 2, 1]
    assert result.results("opcodes").by_label["ld.param.u64"] == 4


def test_block_clocks_cover_every_block_whichever_exit_it_takes():
    _, result = launch(CALLS, ["block-clocks"], grid=(2, 1, 2), block=48)
    first, last, cycles, sm = (
        {row.block: row.value for row in result.results(name).rows}
        for name in ("first_cycle", "last_cycle", "cycles", "sm")
    )
    assert list(sm) == [0, 1, 2, 3]
    assert all(0 < cycles[block] <= last[block] - first[block] for block in sm)


def test_a_trace_has_the_old_address_only_active_lanes_and_both_ends_of_a_copy():
    body = """
        mad.wide.u32 %rd1, %t, 8, %in; mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1;
        cp.async.ca.shared.global [%r1], [%rd1+4], 4;
        setp.ne.u32 %p1, %t, 1; @%p1 ld.global.u64 %rd1, [%rd1];
        st.global.u64 [%out], %in;
    """
    out, result = launch(body, ["memory-trace"], block=3, outside=".shared .b8 tile[64];")
    start = int(out.view(np.uint64)[0])
    read, write, load, _ = (
        (record.label, record.lanes, record.fields["address"])
        for record in result.records("accesses")
    )
    assert read == ("read global", (0, 1, 2), (start + 4, start + 12, start + 20))
    assert (write[0], np.diff(write[2]).tolist()) == ("write shared", [4, 4])
    assert load == ("read global", (0, 2), (start, start + 16))


def test_register_values():
    body = "cvt.rn.f32.u32 %r1, %t; mul.f32 %r2, %r1, 0f3f000000; mul.lo.s32 %r3, %t, -2;"
    _, result = launch(body, ["register-values:opcode=mul"], block=3)
    found = [
        (r.label, *r.fields["value"]) for s in ("floats", "integers") for r in result.records(s)
    ]
    assert found == [("%r2", 0, 0.5, 1), ("%r3", 0, -2, -4)]


def test_a_fault_flips_one_bit_of_one_result_in_one_launch():
    body = """
        mov.u32 %r1, 0; mov.u32 %r2, 0;
        LOOP: add.u32 %r1, %r1, 16; sub.u32 %r2, %r2, -1; setp.lt.u32 %p1, %r2, 3; @%p1 bra LOOP;
        mad.wide.u32 %mine, %block, 16, %mine; st.global.u32 [%mine], %r1;
    """
    spec = "inject-fault:launch=1,thread=6,result=1,bit=2,opcode=add"
    kernel = warplens.load_ptx(source(body), probes=[spec])["k"]
    outs = np.zeros((3, 8), np.uint32)
    launches = [kernel.launch(2, 4, out, None) for out in outs]
    assert outs.tolist() == [[48] * 8, [48] * 6 + [52, 48], [48] * 8]
    (fault,) = launches[1].records("faults")
    assert (fault.block, fault.lanes, fault.label) == (1, (2,), "%r1")
    assert fault.fields == {"bit": (2,), "before": (32,), "after": (36,)}
    assert launches[1].results("candidates").total == 3


def test_an_instruction_trace_tells_where_generic_addresses_reach_shared_memory():
    body = "cvta.shared.u64 %rd1, tile; ld.u32 %r1, [%rd1+4]; st.global.u64 [%mine], %rd1;"
    out, result = launch(body, ["instruction-trace"], block=1, outside=".shared .u32 tile[8];")
    (tile,) = out.view(np.uint64)[:1].tolist()
    (load,) = (each for each in result.records("executed") if each.instruction.opcode == "ld.u32")
    assert load.fields == {"guard": (1,), "address": (tile + 4,), "second_address": (-1,)}
    assert result.results("windows").by_label == {"shared": tile >> 24 << 24}
