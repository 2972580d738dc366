"""The places where other tools plug into the engine."""

import numpy as np

from tests.engine.kernels import OVERHEAD, source
from warplens import engine, ptx
from warplens.engine import _native
from warplens.engine.lowering.access import ORDERINGS, SCOPES

FULL = 0xFFFFFFFF


def launch(device, module, grid=1, block=32):
    out = device.memory.allocate(4096)
    kernel = device.load(module).kernel("k")
    arguments = np.array([out.address, 0], np.uint64).tobytes()
    outcome = kernel.launch((grid, 1, 1), (block, 1, 1), arguments).run()
    assert not outcome.faults
    return kernel, outcome, out


def test_an_observer_sees_every_event_and_changes_no_count():
    body = """
        mov.u32 %r1, 0;
        again: st.release.cta.global.u32 [%mine], %r1;
        add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 3; @%p1 bra again;
        fence.sc.sys;
        setp.lt.u32 %p1, %t, 4;
        @%p1 bar.warp.sync 0xf;
        bar.sync 5;
    """
    module, device = ptx.Module(source(body)), engine.Device(1)
    _, plain, _ = launch(device, module)
    log = device.memory.observer = _native.EventLog()
    _, observed, out = launch(device, module)
    device.memory.note_copy(out.address, 64, 16)
    device.memory.free(out)

    np.testing.assert_array_equal(observed.blocks, plain.blocks)
    np.testing.assert_array_equal(observed.accesses, plain.accesses)
    events = [(kind, lanes, details) for kind, _, _, lanes, details in log.events()]
    store = [6, _native.Space.GLOBAL, 4, ORDERINGS.index("release"), SCOPES.index("cta")]
    assert [event for event in events if event[0] != "block"] == [
        ("allocation", 0, [out.address, 4096]),
        *[("access", FULL, [*store, *range(out.address, out.address + 128, 4)])] * 3,
        ("fence", FULL, [ORDERINGS.index("sc"), SCOPES.index("sys")]),
        ("collective", 0xF, []),
        ("barrier", FULL, [5]),
        ("copy", 0, [out.address, 64, 16]),
        ("free", 0, [out.address, 4096]),
    ]
    blocks = [details[0] for kind, _, details in events if kind == "block"]
    assert np.bincount(blocks).tolist() == observed.blocks[:, 0].tolist()


def test_the_scheduler_can_be_replaced():
    body = """
        mov.u32 %r1, %laneid; setp.ne.u32 %p1, %r1, 0; @%p1 ret;
        atom.global.add.u32 %r2, [%out], 1;
        mad.wide.u32 %rd1, %r2, 4, %out;
        mad.lo.u32 %r3, %block, 100, %t;
        st.global.u32 [%rd1+4], %r3;
    """
    device = engine.Device(1)
    device.scheduler = _native.Backwards()
    _, _, out = launch(device, ptx.Module(source(body)), grid=2, block=64)
    order = np.frombuffer(device.memory.view(out.address, 20), np.uint32)
    assert order.tolist() == [4, 132, 100, 32, 0]


def test_injected_code_runs_but_has_no_pc_and_is_not_counted():
    body = """
        setp.lt.u32 %p1, %t, 3;
        @%p1 bra skip;
        red.global.add.u32 [%out], 1;
        skip: add.f32 %r1, %t, %t;
        st.global.u32 [%mine+128], %t;
    """
    module, device = ptx.Module(source(body)), engine.Device(1)
    instructions = [s for s in module.functions["k"].body if isinstance(s, ptx.Instruction)]
    for instruction in instructions[OVERHEAD - 1 : -2]:
        instruction.injected = True
    kernel, outcome, out = launch(device, module)

    assert np.frombuffer(device.memory.view(out.address, 4), np.uint32)[0] == 29
    assert [listed.instruction for listed in kernel.listing] == instructions[:5] + instructions[-2:]
    assert [outcome.blocks[listed.block, :2].tolist() for listed in kernel.listing] == [[1, 32]] * 7
    assert outcome.accesses[:, 0].tolist() == [1]
    assert (outcome.flops, [t.bytes_written for t in outcome.traffic]) == (0, [128])
