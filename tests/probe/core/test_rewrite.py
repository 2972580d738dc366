"""The rewrite leaves results and the engine's counts alone, and sites see what they should."""

import numpy as np
import pytest
from hypothesis import given, settings

import warplens
from tests.engine.kernels import source
from tests.engine.test_control_flow import body_of, graphs, one_thread
from tests.probe.core.harness import assert_assembles, launch, rewritten
from warplens import engine, ptx
from warplens.probe import core
from warplens.probe.core import Hook, Local, Stream, Table, Where, arithmetic, warp

CALLEE = """
.func (.param .b32 result) triple(.param .b32 x) {
    .reg .b32 %v; .reg .pred %odd;
    ld.param.b32 %v, [x];
    setp.eq.u32 %odd, %v, 5;
    @%odd exit;
    mul.lo.u32 %v, %v, 3;
    st.param.b32 [result], %v;
    ret;
}
"""
CALLS = """
    setp.gt.u32 %p1, %t, 40; @%p1 ret;
    {
    .param .b32 argument; .param .b32 answer;
    st.param.b32 [argument], %t;
    call (answer), triple, (argument);
    ld.param.b32 %r1, [answer];
    }
    mov.u64 %rd1, triple;
    shape: .callprototype (.param .b32 _) _ (.param .b32 _);
    call (%r1), %rd1, (%r1), shape;
    bar.sync 0;
    st.global.u32 [%mine], %r1;
"""


def troublemaker(site):
    """Parts the lanes, in a loop too, at every site."""
    code, turns = site.code, site.code.variable("s64")
    code.store(turns, arithmetic.convert(code, warp.lane(code), "s64"))
    with code.loop() as loop:
        with code.when(arithmetic.compare(code, "<", code.load(turns), 29)):
            code.leave(loop)
        code.store(turns, arithmetic.binary(code, "-", code.load(turns), 1))


def counting(table):
    def build(site):
        with site.code.when(warp.is_first(site.code, site.code.lanes())):
            table.update(site, 1, label="warps")
        table.update(site, 1, label="threads")

    return build


def check_counts(text, block, where=Where.BEFORE):
    table, out = Table("counts", by_site=True), np.zeros(block, np.uint32)
    hooks = [Hook(each, troublemaker) for each in Where] + [Hook(where, counting(table))]
    module, instrumented = rewritten(text, *hooks)
    outcome, cells = launch(module, instrumented, 1, block, out, None)

    device = engine.Device(1)
    kernel, scratch = device.load(module).kernel("k"), device.memory.allocate(4 * block)
    plain = kernel.launch((1, 1, 1), (block, 1, 1), np.uint64(scratch.address).tobytes()).run()
    listed = [each.block for each in kernel.listing]
    np.testing.assert_array_equal(outcome.blocks[listed], plain.blocks[listed])
    np.testing.assert_array_equal(outcome.accesses, plain.accesses)

    totals = cells[table].sum(axis=0)[:, 0]
    for (site, label), row in instrumented.layout.rows[table].items():
        instruction = instrumented.layout.sites[site].instruction
        assert kernel.listing[instruction.pc].instruction is instruction.syntax
        assert totals[row] == plain.blocks[listed[instruction.pc], int(label == "threads")]
    return out, instrumented


@settings(max_examples=25)
@given(graphs())
def test_any_control_flow(graph):
    out, _ = check_counts(source(body_of(graph)), 45)
    assert out.tolist() == [one_thread(graph, t)[0] for t in range(45)]


@pytest.mark.parametrize("where", [Where.BEFORE, Where.SEGMENT_ENTRY, Where.BLOCK_ENTRY])
def test_calls_exits_and_barriers(where):
    out, instrumented = check_counts(source(CALLS, CALLEE), 48, where)
    assert out.tolist() == [9 * t if t <= 40 and t != 5 else 0 for t in range(48)]
    assert_assembles(instrumented.module)


def test_a_threads_variable_lasts_through_calls_to_every_exit():
    entries, result = Local("s64", 100), Table("entries", unit="thread")

    def enter(site):
        entries.write(site, arithmetic.binary(site.code, "+", entries.read(site), 1))

    module, instrumented = rewritten(
        source(CALLS, CALLEE),
        Hook(Where.FUNCTION_ENTRY, enter),
        Hook(Where.KERNEL_EXIT, lambda site: result.update(site, entries.read(site))),
    )
    assert_assembles(instrumented.module)
    _, cells = launch(module, instrumented, 1, 48, np.zeros(48, np.uint32), None)
    assert cells[result].ravel().tolist() == [102] * 5 + [101] + [102] * 35 + [100] * 7


def test_code_after_a_load_into_its_own_address_register_sees_the_old_address():
    seen = Table("seen", unit="thread")

    def build(site):
        difference = arithmetic.binary(
            site.code, "-", site.accesses[0].address, site.read(site.register("%in"))
        )
        seen.update(site, difference, label="address")
        seen.update(site, site.read(site.instruction.results[0]), label="value")

    body = "mad.wide.u32 %rd1, %t, 8, %in; ld.global.u64 %rd1, [%rd1+8];"
    hook = Hook(Where.AFTER, build, lambda instruction: instruction.spaces == ("global",))
    _, cells = launch(*rewritten(source(body), hook), 1, 3, None, np.array([0, 10, 20, 30]))
    assert cells[seen][:, :, 0].tolist() == [[8, 10], [16, 20], [24, 30]]


def test_an_instruction_can_be_replaced_in_some_lanes():
    def build(site):
        code, (result, a, b) = site.code, site.instruction.operands
        with code.when(arithmetic.compare(code, "<", warp.lane(code), 2)):
            site.write(result, arithmetic.binary(code, "-", site.read(a), site.read(b)))
            site.skip()

    body = """
        cvt.u16.u32 %h1, %t; add.s16 %h2, %h1, 7;
        cvt.s32.s16 %r1, %h2; st.global.u32 [%mine], %r1;
    """
    module, instrumented = rewritten(
        source(body), Hook(Where.BEFORE, build, lambda i: i.name == "add")
    )
    assert_assembles(instrumented.module)
    out = np.zeros(4, np.int32)
    launch(module, instrumented, 1, 4, out, None)
    assert out.tolist() == [-7, -6, 9, 10]


def test_with_no_host_a_rewritten_kernel_runs_and_records_nothing():
    stream, table = Stream("addresses", {"address": int}), Table("count", unit="thread")

    def build(site):
        stream.emit(site, {"address": site.accesses[0].address})
        table.update(site, 1)

    hook = Hook(Where.BEFORE, build, lambda instruction: "store" in instruction.classes)
    _, instrumented = rewritten(source("st.global.u32 [%mine], %t;" * 40), hook)
    assert_assembles(instrumented.module)
    out = np.zeros(32, np.uint32)
    warplens.load_ptx(instrumented.module.text)["k"].launch(1, 32, out, None)
    assert out.tolist() == list(range(32))


def test_a_shared_function_gets_the_code_of_whichever_kernel_wants_any():
    table = Table("entries")
    text = source("call (%r1), triple, (%t);", CALLEE)
    module = ptx.Module(text + ".entry other() { .reg .b32 r; call (r), triple, (1); ret; }")

    def build(site):
        if site.kernel.name == "other":
            table.update(site, 1)

    probe = core.Probe("test", "test.py", hooks=[Hook(Where.FUNCTION_ENTRY, build)])
    result = core.instrument([core.Kernel(module, name) for name in module.kernels], [probe])
    assert result.module.text.count("red.global.add.u64") == 1


def test_records_are_the_same_from_sites_that_call_their_writer():
    body = "setp.lt.u32 %p1, %t, 3;" + "".join(f"@%p1 st.u8 [%out+{n}], 1;" for n in range(100))
    kernel = warplens.load_ptx(source(body), probes=["memory-trace"])["k"]
    records = kernel.launch(1, 32, np.zeros(100, np.uint8), None).records("accesses")
    first = records[0].fields["address"][0]
    assert [(record.lanes, record.fields["address"]) for record in records] == [
        ((0, 1, 2), (first + n,) * 3) for n in range(100)
    ]
