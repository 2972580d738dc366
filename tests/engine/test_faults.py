"""What a kernel does wrong is named, with the thread and the nearest allocation."""

import numpy as np
import pytest

from tests.engine.kernels import run
from warplens import KernelFault

HEAP = """
    .extern .func (.param .b64 p) malloc(.param .b64 size);
    .extern .func free(.param .b64 p);
"""
TILES = ".shared .align 4 .b8 left[128]; .shared .align 4 .b8 right[128]; mov.u32 %r2, right;"

CASES = {
    "one element past the end": (
        "st.global.u32 [%mine+4], 1;",
        "out_of_bounds",
        "thread (31,0,0) of block (0,0,0) writes 4 bytes",
        "just after",
        "argument 0 (128 bytes)",
    ),
    "before the start": ("ld.u32 %r1, [%mine+-8];", "out_of_bounds", "(0,0,0)", "8 bytes before"),
    "an unsigned -1": (
        "add.u32 %r1, %t, -1; mad.wide.u32 %rd1, %r1, 4, %out; ld.global.u32 %r1, [%rd1];",
        "out_of_bounds",
        "element -1 of the allocation argument 0",
    ),
    "a grid barrier in an ordinary launch": (
        "mov.u32 %r1, %envreg1; setp.eq.u32 %p1, %r1, 0; @%p1 trap;",
        "trap",
        "cudaLaunchCooperativeKernel",
    ),
    "misaligned": ("ld.global.u64 %rd1, [%mine];", "misaligned", "thread (1,0,0)", "multiple of 8"),
    "null": ("atom.add.u32 %r1, [%in], 1;", "out_of_bounds", "atomically updates", "null pointer"),
    "host pointer": ("ld.u8 %r1, [%in+0x7f0000001000];", "out_of_bounds", "host pointer"),
    "wild lanes": (
        "cvt.u64.u32 %rd1, %t; shl.b64 %rd1, %rd1, 63; add.u64 %rd1, %rd1, %out; st.u8 [%rd1], 1;",
        "out_of_bounds",
        "thread (1,0,0)",
    ),
    "from one shared array into the next": (
        TILES + "mov.u32 %r1, left; mad.lo.u32 %r1, %t, 4, %r1; st.shared.u32 [%r1+8], 1;",
        "out_of_bounds",
        "thread (30,0,0)",
        "just after shared variable left (128 bytes)",
    ),
    "no dynamic shared memory": ("st.shared.u32 [dynamic], 1;", "out_of_bounds", "third argument"),
    "local": (
        ".local .b8 own[16]; mov.u32 %r1, own; add.u32 %r1, %r1, %t; st.local.u8 [%r1], 1;",
        "out_of_bounds",
        "thread (16,0,0)",
        "local memory",
    ),
    "constant": ("cvta.const.u64 %rd1, table; st.u32 [%rd1], 1;", "out_of_bounds", "read-only"),
    "past a constant": ("ld.const.u32 %r1, [table+8];", "out_of_bounds", "constant", "table"),
    "wrong space": (
        TILES + "cvta.shared.u64 %rd1, left; ld.global.u32 %r1, [%rd1];",
        "out_of_bounds",
        "instruction for global memory",
    ),
    "freed": (
        "call (%rd1), malloc, (24); st.u32 [%rd1], 1; call free, (%rd1); ld.u32 %r1, [%rd1+4];",
        "use_after_free",
        "offset 4 of the freed heap allocation",
        "from malloc at line",
    ),
    "freed twice": (
        "call (%rd1), malloc, (8); call free, (%rd1); call free, (%rd1);",
        "invalid_free",
    ),
    "endless recursion": ("call forever;", "stack_overflow", "cudaLimitStackSize"),
    "bad pointer to a function": (
        "shape: .callprototype _ (); call %out, shape;",
        "bad_target",
        "no function",
    ),
    "past a jump table": (
        "table2: .branchtargets a, a; brx.idx %t, table2; a:",
        "bad_target",
        "thread (2,0,0)",
    ),
    "barrier 16": ("bar.sync 16;", "barrier", "0 to 15"),
    "trap": ("setp.eq.u32 %p1, %t, 9; @%p1 trap;", "trap", "thread (9,0,0)"),
    "unknown instruction": ("frobnicate.u32 %r1, %t;", "unsupported", "`frobnicate.u32` (line 2"),
    "unknown modifier": ("ld.global.soon.u32 %r1, [%out];", "unsupported", ".soon"),
    "unknown function": ("call absent;", "unsupported", "absent is declared but defined nowhere"),
    "unknown register": ("mov.u32 %r1, %pm0;", "unsupported", "%pm0"),
    "narrow register": ("add.u64 %rd1, %r1, 1;", "unsupported", "%r1 is declared .b32"),
    "missing operand": ("ld.global.u32 %r1;", "unsupported", "operands"),
}
OUTSIDE = f"""{HEAP}
    .extern .shared .align 4 .b8 dynamic[];
    .const .align 4 .b8 table[8];
    .extern .func absent();
    .func forever() {{ call forever; ret; }}
"""


@pytest.mark.parametrize("name", CASES)
def test_fault(name):
    body, kind, *phrases = CASES[name]
    with pytest.raises(KernelFault) as caught:
        run(body, OUTSIDE)
    assert caught.value.kind == kind, caught.value
    assert all(phrase in str(caught.value) for phrase in phrases), caught.value


def test_a_fault_is_found_after_many_valid_accesses_of_the_same_shape():
    body = "mad.wide.u32 %rd1, %block, 128, %mine; st.global.u32 [%rd1], 1;"
    with pytest.raises(KernelFault, match=r"thread \(31,0,0\) of block \(99,0,0\)"):
        run(body, grid=100, out=np.zeros(3199, np.uint32))


def test_a_vector_load_may_overhang_with_elements_that_are_never_used():
    """nvcc reads the three words of such an array with one load of four."""
    body = """
        .shared .align 16 .b8 three[12];
        st.shared.u32 [three+8], 5;
        ld.shared.v4.u32 {%r1, %r2, %r3, %r4}, [three];
        st.global.u32 [%mine], USED;
    """
    assert (run(body.replace("USED", "%r3"))[0] == 5).all()
    with pytest.raises(KernelFault, match="across its end"):
        run(body.replace("USED", "%r4"))


def test_an_atomic_on_a_last_byte_may_take_its_whole_word():
    body = "ld.relaxed.gpu.b32 %r1, [%in+4]; atom.cas.b32 %r2, [%in+4], %r1, %r1;"
    assert not run(body, in_=np.zeros(5, np.uint8))[1].faults
    with pytest.raises(KernelFault):
        run(body, in_=np.zeros(4, np.uint8))


def test_an_unknown_instruction_that_no_thread_reaches_is_no_fault():
    out, _ = run("setp.gt.u32 %p1, %t, 99; @%p1 frobnicate; st.global.u32 [%mine], 1;")
    assert out.all()


def test_keep_going_loads_zero_and_drops_stores():
    values = np.arange(1, 41, dtype=np.uint32)
    body = """
        mad.wide.u32 %rd1, %t, 4, %in;
        st.global.u32 [%rd1+4096], 9;
        ld.global.u32 %r1, [%rd1];
        st.global.u32 [%mine], %r1;
    """
    out, launch = run(body, block=64, in_=values, keep_going=True)
    assert out.tolist() == [*values, *[0] * 24]
    assert [fault.kind for fault in launch.faults] == ["out_of_bounds"] * 2
    assert "thread (40,0,0)" in str(launch.faults[1])


def test_the_heap_has_a_limit():
    body = "call (%rd1), malloc, (0x100000); setp.ne.u64 %p1, %rd1, 0; @%p1 st.u32 [%mine], 1;"
    assert run(body, HEAP)[0].sum() == 8
