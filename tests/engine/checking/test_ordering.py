"""Each kind of synchronisation, present and absent. The rules are those of PTX's memory model."""

import pytest

from tests.engine.checking.launching import defects, kinds

FIRST = "setp.eq.u32 %p1, %t, 0; setp.eq.u32 %p2, %block, 0;"
USE = "add.u32 %r9, %r9, %r2;"


def message(before="", write="st.volatile", read="ld.volatile", after="", load="ld"):
    """Block 1 waits for block 0's flag, and then reads its data."""
    return f"""{FIRST} @!%p1 ret; @!%p2 bra consumer;
        st.global.u32 [%out+4], 7;
        {before} {write}.global.u32 [%out], 1; ret;
        consumer: {read}.global.u32 %r1, [%out]; setp.eq.u32 %p3, %r1, 0; @%p3 bra consumer;
        {after}
        {load}.global.u32 %r2, [%out+4]; {USE}"""


@pytest.mark.parametrize(
    ("parts", "races"),
    [
        ({"before": "membar.gl;", "after": "membar.gl;"}, 0),
        ({"write": "st.release.gpu", "read": "ld.acquire.gpu"}, 0),
        ({"before": "fence.acq_rel.sys;", "write": "st.relaxed.gpu", "read": "ld.acquire.gpu"}, 0),
        ({"write": "st.release.gpu", "read": "ld.relaxed.gpu", "after": "fence.acquire.gpu;"}, 0),
        ({"before": "membar.gl;", "load": "ld.volatile"}, 0),
        ({"before": "membar.gl;"}, 1),
        ({"after": "membar.gl;"}, 1),
        ({"before": "membar.cta;", "after": "membar.gl;"}, 1),
        ({"before": "membar.gl;", "after": "membar.cta;"}, 1),
        ({"before": "fence.acquire.gpu;", "after": "membar.gl;"}, 1),
        ({"write": "st.release.gpu", "read": "ld.relaxed.gpu"}, 1),
        ({"write": "st.relaxed.gpu", "read": "ld.acquire.gpu"}, 1),
        ({"write": "st.release.cta", "read": "ld.acquire.gpu"}, 2),
        ({"write": "st.release.gpu", "read": "ld.acquire.cta"}, 2),
    ],
)
def test_a_flag_between_blocks(parts, races):
    assert kinds(message(**parts), grid=2) == ["race"] * races


@pytest.mark.parametrize(("fence", "found"), [("membar.gl;", []), ("", ["race"])])
def test_the_last_of_many_blocks_sees_them_all(fence, found):
    body = f"""{FIRST} mad.wide.u32 %rd1, %block, 4, %out;
        @%p1 st.global.u32 [%rd1+4], 1;
        {fence} @!%p1 ret;
        atom.global.inc.u32 %r1, [%out], 9999; setp.ne.u32 %p3, %r1, 999; @%p3 ret;
        membar.gl; st.global.u32 [%out], 0; mov.u64 %rd1, %out;
        again: ld.global.u32 %r2, [%rd1+4]; {USE}
        add.u64 %rd1, %rd1, 4; sub.u32 %r1, %r1, 1; setp.ge.s32 %p3, %r1, 0; @%p3 bra again;"""
    assert kinds(body, grid=1000) == found


@pytest.mark.parametrize(("fence", "is_quiet"), [("membar.gl;", True), ("", False)])
def test_a_lock_that_every_thread_takes(fence, is_quiet):
    body = f"""take: atom.global.cas.b32 %r1, [%out], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra take;
        {fence} ld.global.u32 %r2, [%out+4]; add.u32 %r2, %r2, 1;
        st.global.u32 [%out+4], %r2; {fence}
        atom.global.exch.b32 %r3, [%out], 0;"""
    assert set(kinds(body, grid=5)) == (set() if is_quiet else {"race"})


@pytest.mark.parametrize(("reader", "found"), [(1, []), (2, ["race"])])
def test_a_named_barrier_orders_only_its_warps(reader, found):
    body = f"""shr.u32 %r1, %t, 5; mad.lo.u32 %r3, %lane, 4, %s;
        setp.eq.u32 %p1, %r1, 0; setp.eq.u32 %p2, %r1, 1; setp.eq.u32 %p3, %r1, {reader};
        @%p1 st.shared.u32 [%r3], %t;
        @%p1 bar.arrive 1, 64; @%p2 bar.sync 1, 64;
        @%p3 ld.shared.u32 %r2, [%r3]; {USE}"""
    assert kinds(body, block=96) == found


COPY = "cp.async.ca.shared.global [%own+{}], [%mine], 4;\n cp.async.commit_group;"


@pytest.mark.parametrize(
    ("wait", "read", "is_quiet"),
    [
        ("cp.async.wait_all;", "%own+256", True),
        ("cp.async.wait_group 1;", "%own", True),
        ("cp.async.wait_group 1;", "%own+256", False),
        ("cp.async.wait_group 2;", "%own", False),
        ("bar.sync 0;", "%own", False),
        ("cp.async.wait_all;", "%s", False),
        ("cp.async.wait_all; bar.sync 0;", "%s", True),
        ("bar.sync 0; cp.async.wait_all;", "%s", False),
        ("setp.lt.u32 %p1, %lane, 9; @%p1 cp.async.wait_all; @!%p1 ret;", "%own", True),
        ("setp.lt.u32 %p1, %lane, 9; @%p1 cp.async.wait_all; @%p1 ret;", "%own", False),
    ],
)
def test_a_copy_is_in_flight_until_its_group_is_awaited(wait, read, is_quiet):
    body = f"{COPY.format(0)}{COPY.format(256)} {wait}\n ld.shared.u32 %r2, [{read}]; {USE}"
    assert kinds(body) == ([] if is_quiet else ["race"])


def gated(fill, arrivals, parity=0):
    return f"""{FIRST} @%p1 mbarrier.init.shared.b64 [gate], {arrivals}; bar.sync 0;
        {fill}
        wait: mbarrier.try_wait.parity.shared.b64 %p3, [gate], {parity}; @!%p3 bra wait;
        ld.shared.u32 %r2, [%s+132]; {USE}"""


ARRIVE = "\nmbarrier.arrive.shared.b64 %rd1, [gate];"
SMALL_COPY = "cp.async.ca.shared.global [%own], [%mine], 4;\n"
BULK = """@%p1 mbarrier.arrive.expect_tx.shared.b64 %rd1, [gate], 256;
    @%p1 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes
        [%s], [%out], 256, [gate];
"""


@pytest.mark.parametrize(
    ("body", "is_quiet"),
    [
        (gated("st.shared.u32 [%own], %t;" + ARRIVE, 64), True),
        (gated(ARRIVE + "st.shared.u32 [%own], %t;", 64), False),
        (gated(SMALL_COPY + "cp.async.mbarrier.arrive.noinc.shared.b64 [gate];", 64), True),
        (gated(SMALL_COPY + "cp.async.mbarrier.arrive.shared.b64 [gate];" + ARRIVE, 64), True),
        (gated(SMALL_COPY + ARRIVE, 64), False),
        (gated(BULK, 1), True),
        (gated(BULK, 1).replace("wait: mbarrier", "bar.sync 0; //"), False),
    ],
)
def test_an_mbarrier(body, is_quiet):
    assert kinds(body) == ([] if is_quiet else ["race"])


def test_a_read_is_remembered_among_thousands():
    """Only the last thread writes, after reads by all, and its own read is the latest."""
    body = f"""ld.global.u32 %r2, [%out]; {USE}
        bar.sync 0; setp.eq.u32 %p1, %t, 63; setp.eq.and.u32 %p1, %block, 499, %p1;
        @%p1 st.global.u32 [%out], 1;"""
    assert kinds(body, grid=500) == ["race"]


def test_a_race_has_both_threads_and_a_count():
    (race,) = defects(f"""st.shared.u32 [%own], %t; bar.warp.sync -1;
        xor.b32 %r1, %own, 128; ld.shared.u32 %r2, [%r1]; {USE}""")
    assert race.count == 64
    assert "thread (0,0,0)" in race.message and "thread (32,0,0)" in race.message
    assert "byte 128 of shared variable tile" in race.message


@pytest.mark.parametrize(
    ("value", "kind"), [("5", "same_value"), ("%t", "race"), ("%block", "race")]
)
def test_writes_of_one_value_are_told_apart(value, kind):
    assert kinds(f"st.global.u32 [%out], {value};", grid=2) == [kind]


def test_a_store_counts_once_however_many_it_clashes_with():
    (race,) = defects("mad.lo.u32 %r1, %block, 128, %t; st.global.u32 [%out], %r1;", 4, 128)
    assert race.count == 4 * 128 - 1  # all but the first


def test_a_plain_store_beside_atomics_is_told_to_be_one():
    body = f"{FIRST} @!%p1 ret; @%p2 st.global.u32 [%out], 0; @!%p2 red.global.add.u32 [%out], 1;"
    (race,) = defects(body, grid=2)
    assert "Make both atomic" in race.message


def test_volatile_data_at_generic_addresses_races():
    """As -G compiles a step of a reduction that counts on lanes running in step."""
    body = """cvt.u64.u32 %rd1, %own; cvta.shared.u64 %rd1, %rd1;
        st.volatile.u32 [%rd1], %t; st.volatile.u32 [%rd1+128], %t; bar.sync 0;
        ld.volatile.u32 %r1, [%rd1+64]; add.u32 %r1, %r1, 1; st.volatile.u32 [%rd1], %r1;"""
    assert kinds(body, block=32) == ["race"]
