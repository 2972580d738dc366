import numpy as np
import pytest

from tests.engine.checking.launching import kinds
from tests.engine.kernels import source
from warplens import engine, ptx

FEW = "setp.lt.u32 %p1, %t, {};"
STORE = "\nst.global.u32 [%mine], %t;"
USE = "st.global.u32 [%mine], %r1;"
USE_SOME = "setp.lt.u32 %p2, %t, 15; selp.b32 %r2, %r1, 0, %p2; st.global.u32 [%mine], %r2;"


@pytest.mark.parametrize(
    ("body", "is_quiet"),
    [
        (FEW.format(16) + "@!%p1 ret; bar.sync 0;" + STORE, True),
        (FEW.format(32) + STORE + "@!%p1 ret; bar.sync 0;" + STORE, True),
        (FEW.format(16) + "@%p1 bar.sync 0;" + STORE, False),
        (FEW.format(32) + "@%p1 bar.sync 0;" + STORE, False),
        (FEW.format(32) + "@%p1 bar.sync 0;\n @!%p1 bar.sync 0;", False),
        (FEW.format(32) + "@%p1 bar.sync 1, 64;\n @!%p1 bar.sync 1, 64;", True),
        (FEW.format(16) + "@!%p1 ret; bar.warp.sync -1;" + STORE, True),
        (FEW.format(16) + "@%p1 bar.warp.sync -1;" + STORE, False),
        (FEW.format(16) + "@%p1 bar.warp.sync 0xffff;" + STORE, True),
        (FEW.format(17) + "@%p1 bar.warp.sync 0xffff;" + STORE, False),
        (FEW.format(16) + "@!%p1 ret; shfl.sync.idx.b32 %r1, %t, 0, 31, -1;" + USE, True),
        (FEW.format(16) + "@!%p1 ret; shfl.sync.up.b32 %r1, %t, 1, 0, -1;" + USE, True),
        (FEW.format(16) + "@!%p1 ret; shfl.sync.down.b32 %r1, %t, 1, 31, -1;" + USE, False),
        (FEW.format(16) + "@!%p1 ret; shfl.sync.down.b32 %r1, %t, 1, 31, -1;" + USE_SOME, True),
        (FEW.format(16) + "@!%p1 ret; shfl.sync.down.b32 %r1, %t, 1, 0x101f, -1;" + USE, True),
    ],
)
def test_who_is_missing(body, is_quiet):
    assert kinds(body) == ([] if is_quiet else ["barrier"])


def order_of_warps(seed, blocks):
    body = """mov.u32 %r1, %laneid; setp.ne.u32 %p1, %r1, 0; @%p1 ret;
        atom.global.add.u32 %r2, [%out], 1; mad.wide.u32 %rd1, %r2, 4, %out;
        mad.lo.u32 %r3, %block, 128, %t; st.global.u32 [%rd1+4], %r3;"""
    device = engine.Device(shuffle=seed)
    out = device.memory.allocate(4 + 16 * blocks)
    kernel = device.load(ptx.Module(source(body))).kernel("k")
    kernel.launch((blocks, 1, 1), (128, 1, 1), np.array([out.address, 0]).tobytes()).run()
    return (np.frombuffer(device.memory.view(out.address, out.size), np.uint32)[1:] // 32).tolist()


@pytest.mark.parametrize("blocks", [1, 7, 64, 1000])
def test_a_seed_gives_one_order_of_all_the_warps(blocks):
    orders = [order_of_warps(seed, blocks) for seed in (0, 0, 1, 2, 3)]
    assert orders[0] == orders[1] and len(set(map(tuple, orders))) > 2
    assert all(sorted(order) == list(range(4 * blocks)) for order in orders)
