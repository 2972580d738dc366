from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from warplens.engine import AddressSpace, OutOfMemory, memory
from warplens.engine.arena import Arena


def test_allocations_are_aligned_zeroed_and_apart():
    space = AddressSpace()
    allocations = [space.allocate(size) for size in (1, 4096, 100_001, 256)]
    assert all(allocation.address % 256 == 0 for allocation in allocations)
    assert all(b.address - a.end >= memory.GUARD for a, b in pairwise(allocations))
    assert not any(space.view(allocations[2].address, 100_001))
    assert space.view(allocations[2].address + 1, 100_001) is None


def test_a_freed_address_stays_known_and_is_not_reused_at_once():
    space = AddressSpace()
    first = space.allocate(64)
    space.free(first)
    assert space.allocate(64).address != first.address
    assert space.find(first.address) is None
    assert space.nearest(first.address + 8) is first


def test_address_space_is_recycled_when_it_runs_out():
    space = AddressSpace()
    for _ in range(20):
        space.free(space.allocate(memory.SIZE // 3))
    with pytest.raises(OutOfMemory):
        space.allocate(memory.SIZE)
    assert space.allocations() == []


@given(st.lists(st.tuples(st.integers(1, 30), st.booleans()), max_size=60))
def test_an_arena_hands_no_address_out_twice_and_loses_none(requests):
    arena, held = Arena(100, 300), []
    for size, release_oldest in requests:
        if (address := arena.take(size)) is not None:
            held.append((address, size))
        taken = [a for start, length in held for a in range(start, start + length)]
        assert len(taken) == len(set(taken))
        assert set(taken) <= set(range(100, 300))
        if release_oldest and held:
            arena.give(*held.pop(0))
    for address, size in held:
        arena.give(address, size)
    assert arena.take(200) == 100
