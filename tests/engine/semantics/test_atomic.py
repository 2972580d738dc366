import pytest

from tests.engine.semantics.harness import check, run
from warplens.engine.semantics import Unsupported, atomic_update


@pytest.mark.parametrize("space", ["global", "shared"])
def test_updates_follow_the_manual(space):
    check(f"atom.{space}.inc.u32 u32 u32 u32", lambda old, b: 0 if old >= b else old + 1)
    check(f"atom.{space}.dec.u32 u32 u32 u32", lambda old, b: b if old == 0 or old > b else old - 1)
    check(f"red.{space}.min.s64 s64 s64 s64", min)
    check(f"atom.{space}.cas.b16 b16 b16 b16 b16", lambda old, b, c: c if old == b else old)


def test_only_global_memory_flushes_subnormals():
    assert run("atom.global.add.f32 f32 f32 f32", [1], [2]).tolist() == [0]
    assert run("atom.shared.add.f32 f32 f32 f32", [1], [2]).tolist() == [3]


@pytest.mark.parametrize(
    "opcode",
    [
        "atom.add.f32",
        "atom.acq_rel.sys.global.add.L2::cache_hint.f32",
        "red.add.relaxed.cluster.shared::cluster.f32",
        "red.global.add.v4.f32",
    ],
)
def test_ordering_scope_and_vectors_leave_the_operands_alone(opcode):
    update = atomic_update(opcode)
    assert (update.results, update.sources, update.flops) == (("f32",), ("f32", "f32"), 1)


@pytest.mark.parametrize("opcode", ["red.cas.b32", "atom.mul.u32", "atom.add.f16", "atom.inc.s32"])
def test_updates_that_ptx_lacks_are_refused(opcode):
    with pytest.raises(Unsupported):
        atomic_update(opcode)
