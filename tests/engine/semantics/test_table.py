import re

import pytest
from llvmlite import binding, ir

from warplens.engine.semantics import Lanes, Unsupported, meaning
from warplens.engine.semantics.datatypes import TYPES
from warplens.engine.semantics.table import ENTRIES


@pytest.mark.parametrize(
    ("opcode", "shape", "results", "sources", "flops"),
    [
        ("mad.wide.s16", (1, 1, 1, 1), "s32", "s16 s16 s32", 0),
        ("fma.rn.f16x2", (1, 1, 1, 1), "f16x2", "f16x2 f16x2 f16x2", 4),
        ("add.ftz.rn.f32", (1, 1, 1), "f32", "f32 f32", 1),
        ("max.f64", (1, 1, 1), "f64", "f64 f64", 0),
        ("addc.cc.u32", (1, 1, 1), "u32 pred", "u32 u32 pred", 0),
        ("setp.lt.or.u64", (2, 1, 1, 1), "pred pred", "u64 u64 pred", 0),
        ("mov.b64", (2, 1), "b32 b32", "b64", 0),
        ("cvt.f16.bf16", (1, 1), "f16", "bf16", 0),
        ("cvt.bf16.f16", (1, 1), "bf16", "f16", 0),
    ],
)
def test_operand_types_and_flops(opcode, shape, results, sources, flops):
    found = meaning(opcode, shape)
    assert (" ".join(found.results), " ".join(found.sources), found.flops) == (
        results,
        sources,
        flops,
    )


def test_collectives_name_their_mask_and_what_they_exchange():
    shuffle = meaning("shfl.sync.idx.b32", (2, 1, 1, 1, 1))
    assert (shuffle.lanewise, shuffle.exchanged, shuffle.members) == (False, 0, 3)
    assert not meaning("activemask.b32", (1,)).lanewise


@pytest.mark.parametrize(
    ("opcode", "shape", "reason"),
    [
        ("frobnicate.b32", (1, 1), "frobnicate is not a supported instruction"),
        ("add.fast.f32", (1, 1, 1), "add does not support .fast"),
        ("popc.b16", (1, 1), "popc does not support .b16"),
        ("add.ftz.f64", (1, 1, 1), "do not go together"),
        ("add.rn.rz.f32", (1, 1, 1), "do not go together"),
        ("fma.f32", (1, 1, 1, 1), "lacks a modifier"),
        ("add.s32", (1, 1), "add.s32 takes 3 operands, not 2"),
        ("mov.b64", (3, 1), "operands of 3, 1 elements"),
        ("add.s32||b0|", (1, 1, 1), "selectors: .b0"),
        ("vadd.s32.s32.s32||b4|", (1, 1, 1), "selectors: .b4"),
    ],
)
def test_refusals_give_their_reason(opcode, shape, reason):
    with pytest.raises(Unsupported, match=re.escape(reason)):
        meaning(opcode, shape)


def fullest_meaning(entry, pick):
    chosen = {slot.name: slot.choices[pick] for slot in entry.slots}
    return entry.meaning(chosen, [])


@pytest.mark.parametrize("pick", [0, -1])
def test_every_entry_emits_valid_code_for_a_warp_and_for_one_lane(pick):
    module, mask = ir.Module(), ir.IntType(32)
    for entry in (entry for entries in ENTRIES.values() for entry in entries):
        found = fullest_meaning(entry, pick)
        for width in (32, 1) if found.lanewise else (32,):
            vectors = [ir.VectorType(ir.IntType(TYPES[t].bits), width) for t in found.sources]
            signature = ir.FunctionType(ir.VoidType(), [mask, mask, *vectors])
            function = ir.Function(module, signature, module.get_unique_name(entry.syntax))
            builder = ir.IRBuilder(function.append_basic_block())
            lanes = Lanes(builder, width, *function.args[:2])
            results = found.emit(lanes, *map(lanes.from_bits, function.args[2:], found.sources))
            widths = [lanes.to_bits(result).type.element.width for result in results]
            builder.ret_void()
            assert widths == [TYPES[t].bits for t in found.results], entry.syntax
    binding.parse_assembly(str(module)).verify()
