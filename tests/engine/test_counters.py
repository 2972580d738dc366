"""Memory counters against their definitions, worked out here with sets."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.kernels import run

TYPES = {1: "u8", 2: "u16", 4: "u32", 8: "v2.u32", 16: "v4.u32"}
DATA = {8: "{%r4, %r5}", 16: "{%r4, %r5, %r6, %r7}"}
ABSENT = 0xFFFFFFFF
ELEMENTS = 512


def sectors(addresses, size):
    touched = {byte for address in addresses if address is not None for byte in span(address, size)}
    return len({byte // 32 for byte in touched}), -(-len(touched) // 32)


def span(address, size):
    return range(address, address + size)


def wavefronts(addresses, size, atomic=False):
    lanes, actual, ideal = min(32, 128 // size), 0, 0
    for start in range(0, 32, lanes):
        group = [a for a in addresses[start : start + lanes] if a is not None]
        words = [word for a in group for word in {byte // 4 for byte in span(a, size)}]
        depths = Counter(word % 32 for word in (words if atomic else set(words)))
        actual += max(depths.values(), default=0)
        ideal += bool(group)
    return actual, ideal


@st.composite
def requests(draw):
    """A few warps' element indices. Later ones often repeat a shape, which the engine caches."""
    index = st.integers(0, ELEMENTS // 2 - 1)
    stride, width, pitch = (
        draw(st.integers(0, 7)),
        draw(st.sampled_from([4, 8, 16, 32])),
        draw(index),
    )
    regular = [(lane % width * stride + lane // width * pitch) % 256 for lane in range(32)]
    shapes = st.just(regular) | st.just(regular[::-1]) | st.lists(index, min_size=32, max_size=32)
    masks = st.just(ABSENT) | st.integers(0, ABSENT)
    shape, mask, warps = draw(shapes), draw(masks), []
    for _ in range(draw(st.integers(1, 4))):
        if draw(st.booleans()):
            shape, mask = draw(shapes), draw(masks)
        shift = draw(index)
        warps.append([i + shift if mask >> lane & 1 else None for lane, i in enumerate(shape)])
    return warps


def access(warps, size, instruction, base, memory=None):
    """Each warp first reads its indices, which costs one request of four sectors."""
    indices = np.array([ABSENT if i is None else i for warp in warps for i in warp], np.uint32)
    memory = np.zeros(ELEMENTS * 16, np.uint8) if memory is None else memory
    body = f"""
        .shared .align 16 .b8 tile[{ELEMENTS * 16}];
        ld.global.u32 %r1, [%mine];
        setp.ne.u32 %p1, %r1, {ABSENT};
        {base}
        mad.wide.u32 %rd2, %r1, {size}, %rd1;
        @%p1 {instruction};
    """
    _, launch = run(body, block=len(indices), out=indices, in_=memory)
    counters = launch.counters
    counters["global_requests"] -= len(warps)
    counters["global_sectors"] -= 4 * len(warps)
    counters["ideal_sectors"] -= 4 * len(warps)
    return counters, [[None if i is None else i * size for i in warp] for warp in warps]


def expect(counters, names, costs):
    totals = [sum(cost[0] > 0 for cost in costs), *map(sum, zip(*costs, strict=True))]
    assert [counters[name] for name in names] == totals


GLOBAL = "global_requests", "global_sectors", "ideal_sectors"
SHARED = "shared_requests", "shared_wavefronts", "ideal_wavefronts"


def transfer(verb, space, size):
    data = DATA.get(size, "%r4")
    operands = f"{data}, [%rd2]" if verb == "ld" else f"[%rd2], {data}"
    return f"{verb}{space}.{TYPES[size]} {operands}"


@settings(max_examples=150)
@given(requests(), st.sampled_from(list(TYPES)), st.sampled_from(["ld", "st"]), st.booleans())
def test_sectors(warps, size, verb, generic):
    instruction = transfer(verb, "" if generic else ".global", size)
    counters, addresses = access(warps, size, instruction, "mov.u64 %rd1, %in;")
    expect(counters, GLOBAL, [sectors(warp, size) for warp in addresses])
    assert counters["shared_requests"] == 0


@settings(max_examples=150)
@given(requests(), st.sampled_from(list(TYPES)), st.sampled_from(["ld", "st"]), st.booleans())
def test_wavefronts(warps, size, verb, generic):
    base = "cvta.shared.u64 %rd1, tile;" if generic else "mov.u64 %rd1, tile;"
    counters, addresses = access(
        warps, size, transfer(verb, "" if generic else ".shared", size), base
    )
    expect(counters, SHARED, [wavefronts(warp, size) for warp in addresses])
    assert counters["global_requests"] == 0


@settings(max_examples=40)
@given(requests(), st.sampled_from([4, 8]))
def test_atomics_on_one_word_serialise(warps, size):
    instruction = f"red.shared.add.u{8 * size} [%rd2], 1"
    counters, addresses = access(warps, size, instruction, "mov.u64 %rd1, tile;")
    expect(counters, SHARED, [wavefronts(warp, size, atomic=True) for warp in addresses])


@settings(max_examples=100)
@given(requests(), st.sampled_from(list(TYPES)))
def test_every_layout_moves_the_right_bytes(warps, size):
    memory = np.random.default_rng(1).integers(0, 256, ELEMENTS * 16, np.uint8)
    lanes = [index for warp in warps for index in warp]
    out = np.zeros((len(lanes) + 1, 32), np.uint8)
    out[:-1].view(np.uint32)[:, 4] = [ABSENT if i is None else i for i in lanes]
    body = f"""
        mad.wide.u32 %rd3, %t, 32, %out;
        ld.global.u32 %r1, [%rd3+16];
        setp.eq.u32 %p1, %r1, {ABSENT};
        @%p1 ret;
        mad.wide.u32 %rd2, %r1, {size}, %in;
        {transfer("ld", ".global", size)};
        mov.u64 %rd2, %rd3;
        {transfer("st", ".global", size)};
    """
    run(body, block=len(lanes), out=out, in_=memory)
    for lane, index in enumerate(lanes):
        expected = bytes(size) if index is None else memory[index * size :][:size].tobytes()
        assert out[lane, :16].tobytes() == expected.ljust(16, b"\0")


def test_generic_lanes_count_by_where_they_point():
    body = """
        .shared .align 4 .b8 tile[4096];
        .local .align 4 .b8 own[4];
        cvta.shared.u64 %rd1, tile;
        mad.wide.u32 %rd1, %t, 128, %rd1;
        cvta.local.u64 %rd2, own;
        setp.lt.u32 %p1, %t, 8;
        setp.lt.u32 %p2, %t, 13;
        selp.u64 %rd3, %rd1, %rd2, %p2;
        selp.u64 %rd3, %mine, %rd3, %p1;
        st.u32 [%rd3], 7;
    """
    out, launch = run(body)
    assert out.tolist() == [7] * 8 + [0] * 24
    names = *GLOBAL, *SHARED, "local_requests"
    assert [launch.counters[name] for name in names] == [1, 1, 1, 1, 5, 1, 1]


def test_arguments_and_constants_are_no_requests():
    outside = """
        .const .u32 table[2] = {5, 6};
        .func (.param .u32 result) twice(.param .u32 x) {
            .reg .u32 %v;
            ld.param.u32 %v, [x]; add.u32 %v, %v, %v; st.param.u32 [result], %v; ret;
        }
    """
    body = "ld.const.u32 %r1, [table+4]; call (%r2), twice, (%r1); st.global.u32 [%mine], %r2;"
    out, launch = run(body, outside)
    assert (out == 12).all()
    assert (launch.counters["global_requests"], launch.counters["local_requests"]) == (1, 0)


@pytest.mark.parametrize(("guard", "lanes"), [("", 48), ("@%p1", 5)])
def test_flops_count_the_lanes_that_compute(guard, lanes):
    body = f"setp.lt.u32 %p1, %t, 5; {guard} fma.rn.f32 %r1, %t, %t, %t;"
    assert run(body, block=48)[1].flops == 2 * lanes
