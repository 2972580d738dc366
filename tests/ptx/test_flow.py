import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ptx.snippets import kernel
from warplens.ptx import ControlFlow, PtxError
from warplens.ptx.flow import immediate_dominators


@pytest.mark.parametrize(
    ("body", "successors", "rejoins"),
    [
        ("", [[]], [None]),
        ("nop; debug: call k; @%p1 trap; nop; ret;", [[]], [None]),
        ("@%p1 bra b; nop; bra c; b: nop; c: ret;", [[2, 1], [3], [3], []], [3, 3, 3, None]),
        ("top: nop; @%p1 bra top;", [[0]], [None]),
        ("@%p1 bra end; nop; end:", [[2, 1], [2], []], [2, 2, None]),
        ("@%p1 bra b; @%p2 ret; nop; b: ret;", [[3, 1], [2], [3], []], [None, None, 3, None]),
        ("@%p1 bra b; @%p2 bra b; trap; b: ret;", [[3, 1], [3, 2], [], []], [3, 3, None, None]),
        ("@%p1 bra b; a: bra a; b: exit;", [[2, 1], [1], []], [2, None, None]),
        (
            "t: .branchtargets a, b, a; brx.idx %r1, t; a: nop; b: ret;",
            [[1, 2], [2], []],
            [2, 2, None],
        ),
    ],
)
def test_shapes(body, successors, rejoins):
    blocks = ControlFlow(kernel(body)).blocks
    assert [block.successors for block in blocks] == successors
    assert [block.rejoin for block in blocks] == rejoins
    for block in blocks:
        assert block.predecessors == [b.index for b in blocks if block.index in b.successors]


def test_labels_in_a_row_share_a_block():
    flow = ControlFlow(kernel("@%p1 bra a; bra b; debug: a: b: ret;"))
    assert flow.block_of == {"debug": 2, "a": 2, "b": 2}


def test_a_jump_needs_a_label():
    with pytest.raises(PtxError, match="arg is not a label"):
        ControlFlow(kernel("bra arg;"))


def test_deep_nests_need_no_recursion():
    depth = 5000
    body = "".join(f"@%p1 bra e{n};" for n in range(depth))
    body += "".join(f"nop; e{n}:" for n in reversed(range(depth)))
    blocks = ControlFlow(kernel(body)).blocks
    assert [block.rejoin for block in blocks[:depth]] == list(range(2 * depth, depth, -1))


@given(st.lists(st.lists(st.integers(0, 11), min_size=1, max_size=3), min_size=12, max_size=12))
def test_dominators_meet_their_definition(edges):
    def reached(without):
        seen = {0} - {without}
        for _ in edges:
            seen |= {target for node in seen for target in edges[node]} - {without}
        return seen

    nodes = reached(None)
    above = {n: {d for d in nodes - {n} if n not in reached(d)} for n in nodes}
    expected = {n: max(above[n], key=lambda d: len(above[d])) for n in nodes - {0}}
    assert immediate_dominators(edges, 0) == expected
