import io

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st

from tests.ptx.snippets import assemble, instructions, source
from warplens.ptx import (
    Address,
    Group,
    Instruction,
    Integer,
    Module,
    Negated,
    Position,
    PtxError,
    Real,
    Register,
    Sink,
    Special,
    Symbol,
    extract,
    format_module,
)


def meaning(function):
    return [(i.opcode, i.operands, i.guard, i.positions, i.pragmas) for i in instructions(function)]


def machine_code(cubin, kernel):
    return ELFFile(io.BytesIO(cubin)).get_section_by_name(f".text.{kernel}").data()


def check_round_trip(module):
    printed = format_module(module)
    again = Module(printed)
    assert format_module(again) == printed
    assert {name: meaning(f) for name, f in again.functions.items()} == {
        name: meaning(f) for name, f in module.functions.items()
    }
    return printed


def check_kernels_keep_their_resources(module):
    _, expected = assemble(module.text)
    assert set(expected) == set(module.kernels)
    for kernel in module.kernels:
        assert assemble(extract(module, kernel))[1] == {kernel: expected[kernel]}


def test_printed_code_assembles_to_the_same_bytes(compiled):
    module = compiled("features.cu")
    original, printed = assemble(module.text)[0], assemble(check_round_trip(module))[0]
    for kernel in module.kernels:
        assert machine_code(printed, kernel) == machine_code(original, kernel)


def test_debug_builds(compiled):
    module = compiled("features.cu", "-G")
    assert set(assemble(check_round_trip(module))[1]) == set(module.kernels)
    assert set(assemble(extract(module, "halves"))[1]) == {"halves"}


@pytest.mark.parametrize(
    "name", ["features.cu", pytest.param("libraries.cu", marks=pytest.mark.slow)]
)
def test_extracted_kernels_keep_their_resources(compiled, name):
    check_round_trip(compiled(name))
    check_kernels_keep_their_resources(compiled(name))


def test_an_older_toolkit(shared_data):
    module = Module((shared_data / "gpgpu-sim" / "kernels.sm_70.ptx").read_text())
    check_round_trip(module)
    check_kernels_keep_their_resources(module)


def test_extract_takes_only_what_is_reached(compiled):
    module = compiled("features.cu")
    tiles, calls = Module(extract(module, "tiles")), Module(extract(module, "calls"))
    assert list(tiles.signatures) == ["tiles"]
    assert {"weights", "rest"} <= set(tiles.variables) - {"table"} == set(tiles.variables)
    assert "_Z5twicei" in calls.functions  # Only a variable's initial value names it.
    for name, variable in calls.variables.items():
        original = module.variables[name]
        assert (variable.data, variable.relocations) == (original.data, original.relocations)
    with pytest.raises(PtxError, match="no kernel named missing"):
        extract(module, "missing")


def test_syntax_that_only_people_write():
    text = source(
        """.reg .v4 .u32 v; .const .f32 c[2] = {1.5}; mov.v4.u32 v, %ntid; ld.const.f32 %f1, c[1];
        cases: .branchtargets a, b; brx.idx v.x, cases;
        a: mov.u64 %rd1, f; known: .calltargets f; call (%r1), %rd1, (%r2), known;
        b: { .extern .func (.reg .b32 r) absent(); } call also; call stop;""",
        """.func (.reg .b32 r) f(.reg .b32 x) { add.u32 r, x, 1; ret; }
        .func stop() .noreturn { trap; } .func idle() { ret; } .func also(); .alias also, idle;
        .extern .func (.reg .b32 r) absent(); .global .texref texture;""",
    )
    assert assemble(check_round_trip(Module(text)))[1] == assemble(text)[1]


REGISTERS = st.sampled_from(["%r1", "t", "$x$1"]).map(Register)
OFFSETS = st.integers(-(2**31), 2**31)
SCALARS = st.one_of(
    REGISTERS,
    st.builds(Integer, st.integers(-(2**63), 2**64 - 1)),
    st.builds(Real, st.integers(0, 2**32 - 1), st.sampled_from([32, 64])),
    st.builds(Symbol, st.just("g"), OFFSETS),
    st.sampled_from([Sink(), Special("%ctaid.z"), Special("%clock64")]),
)
VECTORS = st.builds(Group, st.just("{"), st.lists(SCALARS, min_size=1, max_size=3).map(tuple))
OPERANDS = st.one_of(
    SCALARS,
    VECTORS,
    st.builds(Negated, REGISTERS),
    st.builds(Group, st.just("|"), st.tuples(REGISTERS | VECTORS, REGISTERS)),
    st.builds(
        Address,
        st.none() | REGISTERS | st.just(Symbol("g")),
        OFFSETS,
        st.lists(REGISTERS | VECTORS, max_size=2).map(tuple),
    ),
)
PLACES = st.builds(Position, st.text(max_size=6), st.integers(0, 3), st.integers(0, 1))
INSTRUCTIONS = st.builds(
    Instruction,
    st.sampled_from(["add.s32", "ld.global.L2::128B.v2.f32", "ret", "tex.2d.v4.f32.f32"]),
    st.lists(OPERANDS, max_size=4).map(tuple),
    st.none() | REGISTERS | st.builds(Negated, REGISTERS),
    st.lists(PLACES, min_size=1, max_size=4).map(tuple),
    pragmas=st.sampled_from([(), ("nounroll",)]),
)


@given(st.lists(INSTRUCTIONS, max_size=6))
def test_any_edited_body_reads_back_the_same(body):
    module = Module(source(outside=".global .u32 g;"))
    function = module.functions["k"]
    function.registers = {"%r1": "b32", "t": "pred", "$x$1": "f64"}
    function.body = body
    assert meaning(Module(format_module(module)).functions["k"]) == meaning(function)
