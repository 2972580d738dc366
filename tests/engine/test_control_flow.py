"""Divergence and rejoining, on generated programs and on counts worked out by hand."""

import operator

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.kernels import OVERHEAD, run

REGISTERS = 5
FUEL = 40
OPERATIONS = {
    "add.u32": operator.add,
    "sub.u32": operator.sub,
    "mul.lo.u32": operator.mul,
    "xor.b32": operator.xor,
}
registers = st.integers(0, REGISTERS - 1)
# An operation, its result, two sources (the second may be a constant), and perhaps a guard's bit.
steps = st.tuples(
    st.sampled_from(list(OPERATIONS)),
    registers,
    registers,
    registers | st.integers(REGISTERS, 99),
    st.none() | st.integers(0, 4),
)


@st.composite
def graphs(draw):
    """Blocks that jump anywhere, so loops may be irreducible. The last target is the exit."""
    count = draw(st.integers(1, 7))
    target = st.integers(0, count)
    block = st.tuples(st.lists(steps, max_size=4), registers, st.integers(0, 4), target, target)
    return draw(st.lists(block, min_size=count, max_size=count))


def body_of(graph):
    lines = [f"mad.lo.u32 %r{n}, %t, {2 * n + 1}, %block;" for n in range(REGISTERS)]
    lines.append("mov.u32 %r9, 0;")
    for index, (work, tested, bit, taken, other) in enumerate(graph):
        lines.append(f"B{index}:")
        for number, (opcode, result, a, b, guard) in enumerate(work):
            # A temporary of its own, so that the allocator has places to reuse.
            temporary, second = f"%r{16 + 4 * index + number}", f"%r{b}" if b < REGISTERS else b
            lines.append(f"{opcode} {temporary}, %r{a}, {second};")
            if guard is not None:
                lines.append(f"and.b32 %r8, %r{a}, {1 << guard}; setp.ne.u32 %p2, %r8, 0; @%p2")
            lines.append(f"mov.u32 %r{result}, {temporary};")
        lines += [
            f"add.u32 %r9, %r9, 1; setp.ge.u32 %p1, %r9, {FUEL}; @%p1 bra B{len(graph)};",
            f"and.b32 %r8, %r{tested}, {1 << bit}; setp.ne.u32 %p1, %r8, 0;",
            f"@%p1 bra B{taken}; bra B{other};",
        ]
    lines.append(f"B{len(graph)}:")
    lines += [f"mad.lo.u32 %r9, %r9, 31, %r{n};" for n in range(REGISTERS)]
    return "\n".join([*lines, "st.global.u32 [%mine], %r9;"])


def one_thread(graph, thread):
    """Its result, and how many instructions it runs."""
    values = [thread * (2 * n + 1) for n in range(REGISTERS)]
    at, visits, instructions = 0, 0, OVERHEAD + 2 * REGISTERS + 2
    while at < len(graph):
        work, tested, bit, taken, other = graph[at]
        for opcode, result, a, b, guard in work:
            instructions += 2 if guard is None else 4
            if guard is None or values[a] >> guard & 1:
                second = values[b] if b < REGISTERS else b
                values[result] = OPERATIONS[opcode](values[a], second) % 2**32
        visits, instructions = visits + 1, instructions + 3
        if visits >= FUEL:
            break
        at, length = (taken, 3) if values[tested] >> bit & 1 else (other, 4)
        instructions += length
    for value in values:
        visits = (visits * 31 + value) % 2**32
    return visits, instructions


@settings(max_examples=300)
@given(graphs())
def test_a_warp_computes_what_its_threads_would_alone(graph):
    out, launch = run(body_of(graph), block=45)
    results, instructions = zip(*(one_thread(graph, t) for t in range(45)), strict=True)
    assert out.tolist() == list(results)
    assert launch.counters["thread_instructions"] == sum(instructions)


def counts(launch):
    counters = launch.counters
    return counters["warp_instructions"], counters["branches"], counters["divergent_branches"]


def test_lanes_rejoin_after_an_if_else():
    body = """
        setp.lt.u32 %p1, %t, 10;
        @%p1 bra low;
        mov.u32 %r1, 2;
        bra done;
        low: mov.u32 %r1, 1;
        done: activemask.b32 %r2;
        add.u32 %r2, %r2, %r1;
        st.global.u32 [%mine], %r2;
    """
    out, launch = run(body)
    assert out.tolist() == [0] * 10 + [1] * 22
    assert counts(launch) == (OVERHEAD + 8, 2, 1)


def test_lanes_rejoin_at_a_block_that_comes_earlier_in_the_text():
    body = """
        bra start;
        done: activemask.b32 %r2; st.global.u32 [%mine], %r2; ret;
        start: mov.u32 %r1, 0;
        again: add.u32 %r1, %r1, 1;
        setp.gt.u32 %p1, %r1, %t;
        @%p1 bra done;
        bra again;
    """
    out, launch = run(body)
    assert (out == 0xFFFFFFFF).all()
    assert counts(launch) == (OVERHEAD + 4 + 32 * 3 + 31, 1 + 32 + 31, 31)


def test_a_long_loop_of_one_lane_keeps_the_others_waiting():
    body = """
        setp.ne.u32 %p1, %t, 0;
        @%p1 bra done;
        mov.u32 %r1, 0;
        again: atom.global.add.u32 %r2, [%in], 1;
        setp.lt.u32 %p1, %r2, 99999;
        @%p1 bra again;
        done: activemask.b32 %r2; st.global.u32 [%mine], %r2;
    """
    out, _ = run(body, in_=np.zeros(1, np.uint32))
    assert (out == 0xFFFFFFFF).all()


def test_the_first_active_lane_adds_for_all():
    body = """
        rem.u32 %r1, %t, 3; setp.eq.u32 %p1, %r1, 0; @%p1 ret;
        mov.u32 %r2, %lanemask_lt;
        activemask.b32 %r3;
        and.b32 %r4, %r3, %r2;
        setp.eq.u32 %p2, %r4, 0;
        @%p2 red.global.add.u32 [%in], %t;
        atom.global.add.u32 %r5, [%in+4], 1;
        red.global.add.u32 [%in+8], %t;
    """
    sums = np.zeros(3, np.uint32)
    _, launch = run(body, block=64, in_=sums)
    present = [t for t in range(64) if t % 3]
    assert sums.tolist() == [1 + 32, len(present), sum(present)]
    assert launch.counters["global_requests"] == launch.counters["global_sectors"] == 6


def test_a_jump_table_parts_lanes_several_ways():
    body = """
        rem.u32 %r1, %t, 3;
        table: .branchtargets a, b, c;
        brx.idx %r1, table;
        a: mov.u32 %r2, 10; bra done;
        b: mov.u32 %r2, 20; bra done;
        c: mov.u32 %r2, 30;
        done: st.global.u32 [%mine], %r2;
    """
    out, launch = run(body)
    assert out.tolist() == [10 * (t % 3 + 1) for t in range(32)]
    assert counts(launch) == (OVERHEAD + 8, 3, 1)


def test_lanes_can_exit_from_within_a_call():
    outside = """
        .func leave_if_odd(.reg .u32 x) {
            .reg .pred odd; .reg .u32 bit;
            and.b32 bit, x, 1; setp.eq.u32 odd, bit, 1;
            @odd exit;
            ret;
        }
    """
    body = "call leave_if_odd, (%t); bar.sync 0; activemask.b32 %r1; st.global.u32 [%mine], %r1;"
    out, _ = run(body, outside, block=64)
    assert out.tolist() == [0x55555555, 0] * 32


def test_a_guarded_call_runs_only_where_its_guard_holds():
    outside = ".func (.reg .u32 y) square(.reg .u32 x) { mul.lo.u32 y, x, x; ret; }"
    body = """
        mov.u32 %r1, 7; setp.lt.u32 %p1, %t, 4;
        @!%p1 call (%r1), square, (%t);
        st.global.u32 [%mine], %r1;
    """
    out, launch = run(body, outside)
    assert out.tolist() == [7] * 4 + [t * t for t in range(4, 32)]
    assert counts(launch) == (OVERHEAD + 6, 0, 0)
