import re
import subprocess
from collections import Counter

import pytest

from tests.ptx.snippets import assemble, instructions, kernel
from warplens import toolkit
from warplens.ptx import ControlFlow, merges

LOADS = "".join(f"ld.shared.f32 %f{word}, [%r1+{4 * word}];" for word in range(4))
ALIGNED = "shl.b32 %r1, %r2, 4;"
FUSED, PAIRS, APART = [16, 0, 0, 0], [8, 0, 8, 0], [None] * 4


def predicted(module, name):
    function = module.functions[name]
    widths = merges(ControlFlow(function), module.variables)
    accesses = Counter()
    for instruction in instructions(function):
        if form := re.fullmatch(r"(ld|st)\..*shared(?:\.v(\d))?\.\D(\d+)", instruction.opcode):
            width = widths.get(instruction, int(form[2] or 1) * int(form[3]) // 8)
            accesses[form[1], width] += width > 0
    return +accesses


def test_agrees_with_the_code_that_ptxas_makes(compiled, tmp_path):
    module = compiled("fusion.cu")
    cubin = tmp_path / "fusion.cubin"
    cubin.write_bytes(assemble(module.text)[0])
    command = [toolkit.find("nvdisasm"), "--print-code", cubin]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    _, *parts = re.split(r"\n\.text\.(\w+):", listing)
    made = {
        name: Counter(
            (kind.lower(), int(bits or 32) // 8)
            for kind, bits in re.findall(r"\b(LD|ST)S\b(?:\.[US]?(\d+))?", code)
        )
        for name, code in zip(parts[::2], parts[1::2], strict=True)
    }
    assert made["four"]["ld", 16] == 1
    assert {name: predicted(module, name) for name in module.kernels} == made


@pytest.mark.parametrize(
    ("body", "widths"),
    [
        (ALIGNED + LOADS, FUSED),
        (ALIGNED + "add.s32 %r1, %r1, 4;" + LOADS, [16, 0, 0, None]),
        (ALIGNED + "@%p1 add.s32 %r1, %r1, 8;" + LOADS, PAIRS),
        (ALIGNED + "ld.global.b32 %r1, [%rd1];" + LOADS, APART),
        (ALIGNED + LOADS.replace("ld.shared", "ld.volatile.shared"), APART),
        (ALIGNED + LOADS.replace("ld.shared", "@%p1 ld.shared"), APART),
        (ALIGNED + LOADS.replace("+4];", "+4]; shl.b32 %r1, %r3, 4;"), PAIRS),
        (ALIGNED + LOADS.replace("+4];", "+4]; st.b32 [%rd1], 0;"), PAIRS),
        (ALIGNED + "or.b32 %r3, %r1, 8;" + LOADS.replace("%r1+8", "%r3"), FUSED),
        (ALIGNED + "add.s32 %r3, %r1, 8; bra a; a:" + LOADS.replace("%r1+8", "%r3"), FUSED),
        (f"{ALIGNED} a: {LOADS} add.s32 %r1, %r1, 48; @%p1 bra a;", FUSED),
        (f"{ALIGNED} a: {LOADS} @%p2 bra a; add.s32 %r1, %r1, 8; @%p1 bra a;", PAIRS),
        (f"{ALIGNED} mov.b32 %r3, 0; a: {LOADS} mov.b32 %r1, %r3; mov.b32 %r3, 4; bra a;", APART),
    ],
    ids=range(13),
)
def test_alignment_is_followed_through_writes_and_loops(body, widths):
    function = kernel(body)
    found = merges(ControlFlow(function), {})
    assert [found.get(i) for i in instructions(function) if "shared" in i.opcode] == widths


def test_a_misalignment_that_takes_many_trips_to_arrive_is_not_missed():
    shifts = "".join(f"mov.b32 x{n}, x{n - 1};" for n in range(500, 0, -1))
    loop = f"a: mov.b32 %r1, x500; {LOADS} {shifts} mov.b32 x0, 4; @%p1 bra a;"
    assert merges(ControlFlow(kernel(f".reg .b32 x<501>; mov.b32 x0, 0; {loop}")), {}) == {}
