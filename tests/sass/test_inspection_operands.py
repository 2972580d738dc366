"""Operands and the nearest PTX, for instructions that ptxas has emitted, worked out by hand."""

import pytest

from warplens import sass
from warplens.probe.sass import likeness, operands
from warplens.sass import usage


def instruction(text, reads="", writes=""):
    opcode, _, rest = text.partition(" ")
    made = sass.Instruction(0, 0, None, opcode, tuple(rest.split(", ")))
    made.reads, made.writes = (sass.Registers.of(names.split()) for names in (reads, writes))
    return made


def spelled(operand):
    words = [word for word in getattr(operand, "words", ()) if isinstance(word, str)]
    return "=" * operand.is_result + f"{'+'.join(words) or operand.kind}:{operand.type}"


@pytest.mark.parametrize(
    ("text", "nearest", "hidden", "expected"),
    [
        ("IMAD.WIDE R2, R3, 0x4, R2", "mad.s32", "", "=R2+R3:s64 R3:s32 immediate:s64 R2+R3:s64"),
        ("IMAD.WIDE.U32 R2, R4, R5, R4", "mad.u32", "", "=R2+R3:u64 R4:u32 R5:u32 R4+R5:u64"),
        ("IMAD.WIDE R2, R4, R7, c[0x0][0x160]", "mad.s32", "",
         "=R2+R3:s64 R4:s32 R7:s32 constant:s64"),
        ("IMAD.HI R0, R5, R5, R4", "mad.s32", "", "=R0:s32 R5:s32 R5:s32 R4+R5:s64"),
        ("F2I.F64.TRUNC R3, R2", "cvt.s32.f64", "", "=R3:s32 R2+R3:f64"),
        ("F2FP.BF16.F32.PACK_AB R3, R4, R5", "cvt.bf16x2.f32", "", "=R3:u32 R4:f32 R5:f32"),
        ("MATCH.ANY.U64 R5, R4", "match.any.b64", "", "=R5:u32 R4+R5:u64"),
        ("STG.E.SYS [R4], R4", "st.global.b32", "R4 R5", "address:u64 R4:u32"),
        ("STG.E.64 desc[UR4][R4.64], R4", "st.global.b64", "UR4 UR5", "address:u64 R4+R5:u64"),
        ("STS.128 [R5], R4", "st.shared.v4.b32", "", "address:u64 R4:u32 R5:u32 R6:u32 R7:u32"),
        ("REDG.E.ADD.F32x2.FTZ.RN [R8.64], R2", "red.global.add.v2.f32", "R8 R9",
         "address:u64 R2:f32 R3:f32"),
        ("ATOMG.E.ADD.64 PT, RZ, [R8], R10", "atom.global.add.b64", "R8 R9",
         "address:u64 R10+R11:u64"),
        ("LOP3.LUT P1, RZ, R4, R5, RZ, 0xc0, !PT", "lop3.b32", "",
         "=P1:pred R4:u32 R5:u32 immediate:s64 immediate:s64 immediate:pred"),
        ("IADD3 R1, PT, PT, R4, UR4, RZ", "add.s32", "", "=R1:s32 R4:s32 UR4:s32 immediate:s64"),
        ("IADD.64 R2, R4, UR4", "add.s64", "", "=R2+R3:s64 R4+R5:s64 UR4+UR5:s64"),
        ("IMNMX R3, R3, R8, !PT", "max.s32", "", "=R3:s32 R3:s32 R8:s32 immediate:pred"),
        ("VOTE.ALL P2, PT", "vote.all", "", "=P2:pred immediate:pred"),
        ("HMMA.16816.F16 R2, R4, R6, RZ", "mma.f16.f16", "",
         "=R2:u32 =R3:u32 R4:u32 R5:u32 R6:u32 R7:u32 R6:u32 R7:u32 immediate:s64"),
        ("DMMA.8x8x4 R4, R2, R2, R4", "mma.f64.f64", "",
         "=R4+R5:f64 =R6+R7:f64 R2+R3:f64 R2+R3:f64 R4+R5:f64 R6+R7:f64"),
        ("TEX RZ, R5, R4, UR4, 2D, 0x1", "tex", "",
         "=R5:u32 R4:u32 R5:u32 UR4:u32 UR5:u32 symbol:u64 immediate:s64"),
        ("MOV R20, 32@lo((R2 + .L_x_0@srel))", "mov.b32", "", "=R20:u32 symbol:u64"),
    ],
)  # fmt: skip
def test_operands(text, nearest, hidden, expected):
    """Operands are given only the sets of registers that are read and written."""
    held = dict.fromkeys((False, True), "")
    for each in expected.split():
        held[each[0] == "="] += " " + each.lstrip("=").partition(":")[0].replace("+", " ")
    machine = instruction(text, f"{held[False]} {hidden}", held[True])
    assert likeness.nearest_ptx(machine) == nearest
    name, *modifiers = nearest.split(".")
    types = [word for word in modifiers if word[-1].isdigit() and word[0] != "v"]
    found = operands.operands_of(machine, name, types, has_address=name in ("st", "atom", "red"))
    assert " ".join(map(spelled, found)) == expected


@pytest.mark.parametrize(
    ("opcode", "size"),
    [("LDG.E.U8", 1), ("LDS", 4), ("ATOM.E.ADD.F16x2.RN", 4), ("REDG.E.ADD.F32x4", 16),
     ("REDG.E.ADD.BF16x4", 8), ("LDG.E.LTC128B.64", 8), ("STG.E.ENL2.256", 32)],
)  # fmt: skip
def test_sizes_of_accesses(opcode, size):
    assert likeness.access_bytes(instruction(opcode)) == size


def test_predicates_that_are_packed_are_used_though_the_chart_omits_them():
    packs, unpacks = instruction("P2R R0, PR, RZ, 0x5"), instruction("R2P PR, R3, 0x6")
    usage.mark([packs, unpacks], "")
    assert {"P0", "P2"} == set(packs.reads) - {"R0"}
    assert (list(unpacks.reads), list(unpacks.writes)) == (["R3"], ["P1", "P2"])
