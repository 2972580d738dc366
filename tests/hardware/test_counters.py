"""The counters of counters/patterns.cu, whose kernels each run as four warps."""

import json
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).parent / "counters"
WARPS = 4

# Worked out by hand for one warp: the sectors of each global request, and the wavefronts of each
# shared one.
BY_HAND = {
    "global_contiguous": ([4, 4], []),
    "global_offset_1": ([5, 4], []),
    "global_offset_8": ([4, 4], []),
    "global_reversed": ([4, 4], []),
    "global_stride_2": ([8, 4], []),
    "global_stride_3": ([12, 4], []),
    "global_stride_8": ([32, 4], []),
    "global_stride_32": ([32, 4], []),
    "global_store_offset_1": ([4, 5], []),
    "global_store_stride_4": ([4, 16], []),
    "global_broadcast": ([1, 4], []),
    "global_store_one_word": ([4, 1], []),
    "global_pairs": ([2, 4], []),
    "global_read_only": ([8, 4], []),
    "global_struct_field": ([20, 20], []),
    "global_struct_whole": ([20] * 10, []),
    "global_1_byte": ([1, 1], []),
    "global_1_byte_offset_1": ([2, 1], []),
    "global_2_bytes": ([2, 2], []),
    "global_8_bytes": ([8, 8], []),
    "global_8_bytes_offset_1": ([9, 8], []),
    "global_8_bytes_stride_2": ([16, 8], []),
    "global_8_bytes_broadcast": ([1, 8], []),
    "global_16_bytes": ([16, 16], []),
    "global_16_bytes_offset_1": ([17, 16], []),
    "global_16_bytes_stride_2": ([32, 16], []),
    "global_16_bytes_broadcast": ([1, 16], []),
    "global_adjacent_words": ([8, 8, 4], []),
    "global_one_lane": ([1, 1], []),
    "global_first_12_lanes": ([2, 2], []),
    "global_odd_lanes": ([4, 4], []),
    "global_atomic_contiguous": ([4, 4], []),
    "global_atomic_stride_8": ([32, 4], []),
    "global_atomic_one_word": ([1, 4], []),
    "global_atomic_four_words": ([1, 4], []),
    "global_atomic_counter": ([1], []),
    "global_reduction_contiguous": ([4], []),
    "shared_stride_1": ([4], [1]),
    "shared_stride_2": ([4], [2]),
    "shared_stride_3": ([4], [1]),
    "shared_stride_4": ([4], [4]),
    "shared_stride_6": ([4], [2]),
    "shared_stride_8": ([4], [8]),
    "shared_stride_16": ([4], [16]),
    "shared_stride_17": ([4], [1]),
    "shared_stride_24": ([4], [8]),
    "shared_stride_32": ([4], [32]),
    "shared_stride_33": ([4], [1]),
    "shared_offset_1": ([4], [1]),
    "shared_broadcast": ([4], [1]),
    "shared_four_words_of_a_bank": ([4], [4]),
    "shared_first_12_lanes": ([2], [12]),
    "shared_store_stride_1": ([4], [1]),
    "shared_store_stride_8": ([4], [8]),
    "shared_store_one_word": ([4], [1]),
    "shared_1_byte": ([1], [1]),
    "shared_1_byte_stride_64": ([1], [16]),
    "shared_store_1_byte": ([1], [1]),
    "shared_2_bytes": ([2], [1]),
    "shared_8_bytes": ([8], [2]),
    "shared_8_bytes_stride_2": ([8], [4]),
    "shared_8_bytes_stride_16": ([8], [32]),
    "shared_8_bytes_stride_17": ([8], [2]),
    "shared_8_bytes_broadcast": ([8], [2]),
    "shared_8_bytes_pairs": ([8], [2]),
    "shared_8_bytes_two_values": ([8], [2]),
    "shared_8_bytes_halves_alike": ([8], [2]),
    "shared_8_bytes_first_16_lanes": ([4], [1]),
    "shared_store_8_bytes": ([8], [2]),
    "shared_16_bytes": ([16], [4]),
    "shared_16_bytes_stride_2": ([16], [8]),
    "shared_16_bytes_stride_8": ([16], [32]),
    "shared_16_bytes_stride_9": ([16], [4]),
    "shared_16_bytes_broadcast": ([16], [4]),
    "shared_16_bytes_pairs": ([16], [4]),
    "shared_16_bytes_alternate": ([16], [4]),
    "shared_16_bytes_four_values": ([16], [4]),
    "shared_16_bytes_quarters_alike": ([16], [4]),
    "shared_16_bytes_first_8_lanes": ([4], [1]),
    "shared_store_16_bytes": ([16], [4]),
    "shared_store_16_bytes_stride_2": ([16], [8]),
    "shared_atomic_stride_1": ([4], [1]),
    "shared_atomic_stride_4": ([4], [4]),
    "shared_atomic_one_word": ([4], [32]),
    "shared_atomic_four_words": ([4], [8]),
    "shared_atomic_increment": ([], [8]),
    "shared_atomic_float": ([4], [1]),
    "shared_adjacent_words": ([4, 4], [1, 4, 4, 4, 4]),
    "generic_halves": ([4, 4], [2]),
    "local_same_index": ([4, 4, 4], []),
}


@pytest.fixture
def counted(compile_cuda, warplens_cli):
    """Each pattern's row of the `launches` view."""
    run = warplens_cli("run", "-o", "trace", "--", compile_cuda(HERE / "patterns.cu"))
    assert run.returncode == 0, run.stderr
    query = warplens_cli("query", "trace", "SELECT * FROM launches", "--format", "json")
    return {launch["kernel"]: launch for launch in json.loads(query.stdout)}


def select(launches, kernels, *columns):
    return {kernel: tuple(launches[kernel][column] for column in columns) for kernel in kernels}


def test_regular_patterns_match_hand_arithmetic(counted):
    columns = "global_requests", "global_sectors", "shared_requests", "shared_wavefronts"
    assert select(counted, BY_HAND, *columns) == {
        kernel: tuple(WARPS * f(requests) for requests in spaces for f in (len, sum))
        for kernel, spaces in BY_HAND.items()
    }


def scramble(x):
    x = (x ^ 0x9E3779B9 ^ x >> 16) * 0x45D9F3B % 2**32
    x = (x ^ x >> 16) * 0x45D9F3B % 2**32
    return x ^ x >> 16


def gathered(lanes, elements=512):
    """The elements that each group of so many lanes picks."""
    picks = [scramble(i) % elements for i in range(32 * WARPS)]
    return [picks[first : first + lanes] for first in range(0, len(picks), lanes)]


def fullest_bank(elements, banks):
    return max(Counter(element % banks for element in elements).values())


def test_gathers_match_the_definitions(counted):
    sectors = sum(len({word // 8 for word in warp}) for warp in gathered(32))
    assert counted["global_reduction_gather"]["global_sectors"] == sectors
    for kernel in "global_gather", "global_scatter":
        assert counted[kernel]["global_sectors"] == sectors + 4 * WARPS

    # A group has as many lanes as there are elements side by side in the banks.
    for kernel, lanes in ("shared", 32), ("shared_8_bytes", 16), ("shared_16_bytes", 8):
        wavefronts = sum(fullest_bank(set(group), lanes) for group in gathered(lanes))
        assert counted[f"{kernel}_gather"]["shared_wavefronts"] == wavefronts
    serialised = sum(fullest_bank(warp, 32) for warp in gathered(32, elements=64))
    assert counted["shared_atomic_gather"]["shared_wavefronts"] == serialised


def test_only_branches_at_which_lanes_part_are_divergent(counted):
    assert counted["branch_by_warp"]["divergent_branches"] == 0
    assert counted["branch_by_lane"]["divergent_branches"] == WARPS
    # Each lane but the last leaves the others behind.
    assert counted["branch_uneven_loop"]["divergent_branches"] == 31 * WARPS
