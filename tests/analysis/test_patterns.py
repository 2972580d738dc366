import math
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from warplens.analysis.banks import explain_shared
from warplens.analysis.patterns import Clues, explain_global

BASE = 1 << 40
ROWS = Clues(rows=True)


def warp(offset_of):
    return [None if (offset := offset_of(lane)) is None else BASE + offset for lane in range(32)]


def scattered(limit):
    return [BASE + 4 * word for word in random.Random(1).sample(range(limit), 32)]


@pytest.mark.parametrize(
    ("addresses", "fields", "pattern", "words"),
    [
        (warp(lambda t: 8 * t), False, "stride", "8 bytes apart, a stride of 2 elements"),
        (warp(lambda t: -4096 * t), False, "stride", "4,096 bytes apart"),
        (warp(lambda t: t % 16 * 2048 + t // 16 * 4), False, "stride", "2,048 bytes apart"),
        (warp(lambda t: 256 * t if t % 2 else None), False, "stride", "512 bytes apart"),
        (warp(lambda t: 12 * t + 4), True, "structure", "12-byte structure"),
        (scattered(100_000), False, "gather", "32 sectors"),
        (warp(lambda t: t // 4 * 1024 + t % 4 * 4), False, "rows", "8 separate rows of 16 bytes"),
        (warp(lambda t: t // 8 * 1024 + t % 8 * 4 + 4), False, "misaligned", "middle of a 32-byte"),
    ],
)
def test_global_patterns(addresses, fields, pattern, words):
    found = explain_global(addresses, 4, Clues(members=fields))
    assert found.pattern == pattern
    assert words in found.advice


@pytest.mark.parametrize(
    "addresses",
    [
        warp(lambda t: 4 * t + 4),
        warp(lambda t: t // 8 * 4096),
        warp(lambda t: 0),
        warp(lambda t: 4 * (t ^ 5)),
        warp(lambda t: t // 16 * 4096 + 4 * t if t % 3 else None),
    ],
)
def test_neighbours_and_broadcasts_are_harmless(addresses):
    assert explain_global(addresses, 4, Clues()).least_ratio == math.inf


@pytest.mark.parametrize(
    ("addresses", "clues", "pattern", "words"),
    [
        (warp(lambda t: 128 * t), ROWS, "stride", "so all use one bank. Pad each row by one"),
        (warp(lambda t: 128 * t), Clues(), "stride", "If these are rows"),
        (warp(lambda t: 64 * t), Clues(other_strides=True), "stride", "skip one word"),
        (warp(lambda t: 16 * t), Clues(members=True), "structure", "20 bytes long"),
        (warp(lambda t: t % 2 * 2048 + t // 2 * 4), Clues(), "rows", "2,112 bytes apart"),
        (warp(lambda t: 8 * t), Clues(), "stride", "16 of the 32 banks"),
        (warp(lambda t: 128 * t), Clues("increment"), "stride", "all use one bank"),
        (warp(lambda t: 0), Clues("update"), "contention", "32 lanes update the same word"),
        (warp(lambda t: t // 16 * 128 + t % 16 * 4), Clues(), "rows", "are 192 bytes apart"),
        (scattered(1000), Clues(), "gather", "scattered"),
    ],
)
def test_shared_patterns(addresses, clues, pattern, words):
    found = explain_shared(addresses, 4, clues)
    assert found.pattern == pattern
    assert words in found.advice


@given(
    st.lists(st.none() | st.integers(0, 300), min_size=32, max_size=32),
    st.sampled_from([1, 2, 4, 8, 16]),
)
def test_any_warp_is_explained(elements, size):
    addresses = [None if element is None else element * size for element in elements]
    found = explain_global(addresses, size, Clues())
    assert bool(found.advice) == (found.least_ratio != math.inf)
    for atomic in (None, "update", "increment"):
        found = explain_shared(addresses, size, Clues(atomic))
        assert bool(found.advice) == (found.least_ratio != math.inf)


@pytest.mark.parametrize("size", [1, 2, 4, 8, 16])
@pytest.mark.parametrize(("width", "side"), [(32, 32), (16, 16), (32, 64), (32, 48), (8, 8)])
def test_the_padding_that_is_advised_ends_the_findings_in_both_directions(size, width, side):
    def explain(pitch):
        down = warp(lambda t: t % width * pitch + t // width * size)
        across = warp(lambda t: t // width * pitch + t % width * size)
        return [explain_shared(addresses, size, ROWS).advice for addresses in (down, across)]

    advice, _ = explain(side * size)
    if advice:
        count, unit = re.search(r"Pad each row by (\w+) (\w+)", advice).groups()
        padding = int(count.replace("one", "1")) * (1 if unit == "bytes" else size)
        advice, across = explain(side * size + padding)
        assert not across
    assert not advice
