import ctypes

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.checking.launching import DECLARATIONS, kinds
from tests.engine.kernels import source
from warplens import engine, ptx
from warplens.engine.memory import Kind

SIZE = 600
READ_BYTES = """mad.wide.u32 %rd1, %t, 1, %out; ld.global.u8 %r1, [%rd1]; add.u32 %r2, %r1, 1;"""


def unwritten_reads(device, allocation, threads):
    kernel = device.load(ptx.Module(source(READ_BYTES, DECLARATIONS))).kernel("k")
    arguments = np.array([allocation.address, 0], np.uint64).tobytes()
    outcome = kernel.launch((1, 1, 1), (threads, 1, 1), arguments).run()
    return sum(defect.count for defect in outcome.defects)


copies = st.tuples(st.integers(0, 2), st.integers(0, 299), st.integers(0, 299), st.integers(1, 300))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(copies, max_size=6))
def test_copies_carry_what_is_unwritten(steps):
    """Source 2 is the host; any other is copied to the other."""
    device = engine.Device(check=True)
    allocations = [device.memory.allocate(SIZE) for _ in range(2)]
    for allocation in allocations:
        device.memory.note_undefined(allocation)
    written = np.zeros((3, SIZE), bool)
    written[2] = True
    for side, start, to, size in steps:
        target = side == 0
        address = 0 if side == 2 else allocations[side].address + start
        device.memory.note_copy(allocations[target].address + to, address, size)
        written[int(target), to : to + size] = written[side, start : start + size]
    for allocation, known in zip(allocations, written, strict=False):
        assert unwritten_reads(device, allocation, SIZE) == np.count_nonzero(~known)


def test_managed_memory_counts_as_written_where_the_host_has_been():
    device = engine.Device(check=True)
    touched, untouched = (device.memory.allocate(32, Kind.MANAGED) for _ in range(2))
    for allocation in touched, untouched:
        device.memory.note_undefined(allocation)
    ctypes.c_char.from_buffer(device.memory.view(touched.address, 1)).value = 1
    assert [unwritten_reads(device, each, 32) for each in (touched, untouched)] == [0, 32]


HALF = "st.global.u32 [%in], 1; st.global.u8 [%in+4], 1; ld.global.v4.u32 {%r1,%r2,%r3,%r4}, [%in];"


@pytest.mark.parametrize(
    ("rest", "found"),
    [
        ("add.u32 %r5, %r1, %r2;", []),
        ("add.u32 %r5, %r1, %r3;", ["uninitialized"]),
        ("st.global.v4.u32 [%out], {%r1,%r2,%r3,%r4};", []),
        ("ld.global.u32 %r5, [%in+16]; st.global.u32 [%out], %r5;", []),
        ("ld.global.u32 %r5, [%in+64]; st.global.u32 [%out], %r5;", ["uninitialized"]),
        ("red.global.add.u32 [%in+8], 1;", ["uninitialized"]),
        ("atom.global.exch.b32 %r5, [%in+8], 1;", []),
    ],
)
def test_only_what_is_used_or_is_no_padding_must_be_written(rest, found):
    assert kinds(HALF + rest, block=1) == found


def test_shared_memory_does_not_outlive_its_block():
    body = """setp.eq.u32 %p1, %block, 0; @%p1 st.shared.u32 [%own], 1;
        ld.shared.u32 %r1, [%own]; add.u32 %r1, %r1, 1;"""
    assert (kinds(body, grid=1), kinds(body, grid=2)) == ([], ["uninitialized"])
