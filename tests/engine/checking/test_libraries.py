"""What libraries and their compilers do on purpose, in small."""

import pytest

from tests.engine.checking.launching import kinds
from tests.engine.kernels import source
from warplens import ptx
from warplens.engine.checking.spares import Spares
from warplens.engine.checking.wiring import Wiring

# A byte is written, and the one after it is padding.
LOAD_STRUCTURE = """st.shared.u8 [%own], 1; ld.shared.v2.u8 {%h1, %h2}, [%own];
cvt.u32.u16 %r1, %h1; mul.wide.u16 %r2, %h2, 256; or.b32 %r3, %r1, %r2;
shfl.sync.bfly.b32 %r4, %r3, 1, 31, -1; setp.lt.u32 %p1, %t, 9; selp.b32 %r5, %r3, %r4, %p1;"""
LOAD_ELEMENT = """ld.global.u32 %r1, [%out]; add.u32 %r2, %r1, 1;
ld.global.u32 %r3, [%in]; setp.ne.u32 %p1, %r3, 0;
and.b32 %r4, %t, 120; setp.eq.u32 %p2, %r4, 0; and.pred %p3, %p1, %p2;"""


def test_padding_may_pass_between_lanes_but_not_into_a_sum():
    assert kinds(LOAD_STRUCTURE + "st.global.u32 [%mine], %r5;") == []
    assert kinds(LOAD_STRUCTURE + "red.global.add.u32 [%mine], %r5;") == ["uninitialized"]


@pytest.mark.parametrize(
    ("ending", "keepers"),
    [
        ("@%p3 st.global.u32 [%out], %r2;", 8),
        ("shfl.sync.bfly.b32 %r5, %r2, 8, 31, -1; @%p3 st.global.u32 [%out], %r5;", 32),
        ("@%p1 st.global.u32 [%out], %r2;", 128),
        ("@%p3 st.global.u32 [%out], %r2; st.global.u32 [%mine], %r1;", 128),
        ("@%p3 st.global.u32 [%out], %r2; atom.global.add.u32 %r5, [%mine], %r1;", 128),
    ],
)
def test_a_thread_is_spare_if_its_index_keeps_it_from_every_effect(ending, keepers):
    function = ptx.Module(source(LOAD_ELEMENT + ending)).functions["k"]
    load = next(each for each in function.body if each.opcode.startswith("ld.global"))
    spares = Spares(Wiring(function))
    assert [t for t in range(128) if not spares.drops(load, t)] == list(range(keepers))
