"""Random programs, against a checker that compares every pair of accesses by vector clocks."""

import itertools
from collections import defaultdict

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.checking.launching import defects

THREADS, BLOCKS = 64, 2
TYPES = {1: "u8", 2: "u16", 4: "u32", 8: "u64"}

# Element `(thread * factor + shift) % modulus`, by the threads in a range of one block or of all.
accesses = st.tuples(
    st.sampled_from(["ld", "ld", "st", "red"]),
    st.sampled_from(["shared", "global"]),
    st.sampled_from(list(TYPES)),
    st.tuples(st.sampled_from([0, 1, 1, 1, 3, 33]), st.integers(0, 40), st.sampled_from([64, 256])),
    st.sampled_from([(0, 64), (0, 64), (0, 1), (5, 6), (0, 32), (32, 64), (16, 48)]),
    st.sampled_from([0, 0, 0, 1, None]),
)
syncs = st.sampled_from([("block",), ("warp", 32), ("warp", 16), ("warp", 4)])


def size_of(verb, size):
    return max(size, 4) if verb == "red" else size


def as_ptx(program):
    """Every store has a value of its own, in each of its bytes, as far as eight bits allow."""
    for number, step in enumerate(program):
        if step[0] == "block":
            yield "bar.sync 0;"
        elif step[0] == "warp":
            yield f"and.b32 %r1, %lane, {-step[1]}; shl.b32 %r1, {(1 << step[1]) - 1}, %r1;"
            yield "bar.warp.sync %r1;"
        else:
            verb, space, size, (factor, shift, modulus), (low, high), block = step
            size = size_of(verb, size)
            base = "%s" if space == "shared" else "%out"
            address = "%r3" if space == "shared" else "%rd3"
            operation = {
                "ld": f"ld.{space}.{TYPES[size]} %rd2, [{address}];",
                "st": f"st.{space}.{TYPES[size]} [{address}], %rd4;",
                "red": f"red.{space}.add.{TYPES[size]} [{address}], 1;",
            }[verb]
            yield f"""
                mad.lo.u32 %r1, %t, {factor}, {shift}; rem.u32 %r1, %r1, {modulus};
                mad.{"lo" if space == "shared" else "wide"}.u32 {address}, %r1, {size}, {base};
                mad.wide.u32 %rd4, %t, 1, {number};
                setp.ge.u32 %p1, %t, {low}; setp.lt.and.u32 %p1, %t, {high}, %p1;
                {"" if block is None else f"setp.eq.and.u32 %p1, %block, {block}, %p1;"}
                @%p1 {operation}"""


def has_race(program):
    touches = defaultdict(list)
    for block in range(BLOCKS):
        clocks = np.eye(THREADS, dtype=int)
        for step in program:
            if step[0] in ("block", "warp"):
                width = THREADS if step[0] == "block" else step[1]
                joined = clocks.reshape(-1, width, THREADS).max(axis=1).repeat(width, axis=0)
                clocks = joined + np.eye(THREADS, dtype=int)
                continue
            verb, space, size, (factor, shift, modulus), threads, only = step
            size = size_of(verb, size)
            for thread in range(*threads) if only in (None, block) else ():
                start = (thread * factor + shift) % modulus * size
                for byte in range(start, start + size):
                    key = (block if space == "shared" else None), byte
                    touches[key].append((block, thread, verb, clocks[thread]))
    pairs = (pair for same in touches.values() for pair in itertools.combinations(same, 2))
    return any(
        (verb != other_verb or verb == "st")
        and (block != other_block or later[thread] < clock[thread])
        for (block, thread, verb, clock), (other_block, _, other_verb, later) in pairs
    )


@settings(max_examples=250, deadline=None, derandomize=True)
@given(st.lists(st.one_of(accesses, accesses, syncs), min_size=2, max_size=7))
def test_a_race_is_found_exactly_when_there_is_one(program):
    found = defects("\n".join(as_ptx(program)), grid=BLOCKS, block=THREADS)
    assert any(defect.kind in ("race", "same_value") for defect in found) == has_race(program)
