"""Collectives in warps that are cut into groups at random."""

from functools import reduce
from operator import xor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warplens
from tests.engine.semantics.harness import run, value_of


def lanes(values):
    return st.lists(values, min_size=32, max_size=32)


def mask_of(group):
    return sum(1 << lane for lane in group)


# From the values of a lane's group, by lane, and its own value to its result.
MODELS = {
    "vote.sync.ballot.b32 b32 pred": lambda group, own: mask_of(n for n in group if group[n]),
    "vote.sync.uni.pred pred pred": lambda group, own: len(set(map(bool, group.values()))) == 1,
    "match.any.sync.b32 b32 b32": lambda group, own: mask_of(n for n in group if group[n] == own),
    "redux.sync.add.u32 u32 u32": lambda group, own: sum(group.values()) % 2**32,
    "redux.sync.xor.b32 b32 b32": lambda group, own: reduce(xor, group.values()),
    "redux.sync.min.s32 s32 s32": lambda group, own: min(
        group.values(), key=lambda v: value_of("s32", v)
    ),
}


@pytest.mark.parametrize("form", MODELS)
@settings(max_examples=15)
@given(labels=lanes(st.integers(0, 3)), values=lanes(st.sampled_from([0, 1, 77, 2**31, 2**32 - 1])))
def test_each_group_sees_only_its_own_lanes(form, labels, values):
    """Lanes labelled 0 sit out."""
    if form.endswith("pred"):
        values = [value % 2 for value in values]
    groups = [{n: values[n] for n in range(32) if labels[n] == label != 0} for label in labels]
    results = run(f"{form} b32:members", values, [mask_of(group) for group in groups])
    expected = [MODELS[form](g, own) if g else 0 for g, own in zip(groups, values, strict=True)]
    assert results.tolist() == expected


@pytest.mark.parametrize("form", MODELS)
def test_members_that_have_exited_take_no_part(form):
    group = dict.fromkeys(range(3, 20), 1)
    masks = [0xFFFFFFFF * (lane in group) for lane in range(32)]
    results = run(f"{form} b32:members", [int(lane < 25) for lane in range(32)], masks)
    assert results.tolist() == [MODELS[form](group, 1) if mask else 0 for mask in masks]


@pytest.mark.parametrize("width", [2, 8, 32])
def test_shuffles_stay_inside_their_segment(width):
    lane, segment = np.arange(32), 32 - width << 8
    within = lane % width
    for mode, control, expected in [
        ("up", segment, np.where(within > 0, lane - 1, lane)),
        ("down", segment | 31, np.where(within < width - 1, lane + 1, lane)),
        ("bfly", segment | 31, lane ^ 1),
        ("idx", segment | 31, lane - within + 1),
    ]:
        form = f"shfl.sync.{mode}.b32 b32 b32 1 {control} 0xffffffff"
        assert np.array_equal(run(form, lane + 100), expected + 100)


def test_collectives_from_before_member_masks():
    kernel = warplens.load_ptx(
        """
        .version 6.0
        .target sm_60
        .address_size 64
        .visible .entry old(.param .u64 out) {
            .reg .b32 %lane, %next, %votes;
            .reg .b64 %at;
            .reg .pred %low;
            mov.u32 %lane, %tid.x;
            setp.lt.u32 %low, %lane, 3;
            shfl.down.b32 %next, %lane, 1, 31;
            vote.ballot.b32 %votes, %low;
            ld.param.u64 %at, [out];
            mad.wide.u32 %at, %lane, 8, %at;
            st.global.v2.b32 [%at], {%next, %votes};
            ret;
        }
        """
    )["old"]
    out = np.zeros((32, 2), np.uint32)
    kernel.launch(1, 32, out)
    assert out.tolist() == [[min(lane + 1, 31), 0b111] for lane in range(32)]
