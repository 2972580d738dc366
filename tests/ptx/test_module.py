import pickle
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ptx.snippets import PREAMBLE, source
from warplens.ptx import ControlFlow, Module, PtxError, Relocation, Symbol, format_module, merges


def variable(declaration, before=""):
    return Module(f"{PREAMBLE}{before}{declaration};").variables["v"]


def test_reads_what_nvcc_declares(compiled):
    module = compiled("features.cu")
    assert (module.target, module.has_line_info) == ("sm_80", True)
    assert module.kernels == ["calls", "tiles", "halves"]
    assert "vprintf" in module.signatures
    assert "vprintf" not in module.functions
    assert [(p.size, p.align) for p in module.signatures["calls"].parameters] == [(8, 8), (24, 8)]
    assert module.functions["tiles"].directives == {"maxntid": (128, 1, 1), "minnctapersm": (2,)}

    variables = module.variables
    assert variables["table"].data == struct.pack("<6i", 1, 2, 3, 4, 5, -6)
    assert (variables["weights"].data, variables["weights"].size) == (
        struct.pack("<2f", 0.5, -1),
        16,
    )
    assert variables["ratio"].data == struct.pack("<d", 0.1)
    assert variables["total"].managed
    assert (variables["rest"].size, variables["rest"].linkage) == (0, "extern")
    assert variables["inside"].relocations == (Relocation(0, 8, Symbol("table", 4, True)),)
    assert [r.symbol.name for r in variables["operations"].relocations] == [
        "_Z5twicei",
        "_Z6squarei",
    ]
    assert variables["packed"].relocations == tuple(
        Relocation(1 + byte, 1, Symbol("table", 12, True), byte) for byte in range(8)
    )


@pytest.mark.parametrize(
    ("declaration", "size", "data"),
    [
        (".global .s16 v[3][2] = {{1}, {-2, 3}}", 12, struct.pack("<4h", 1, 0, -2, 3)),
        (".global .u32 v[][2] = {{1, 2}, {3}}", 16, struct.pack("<3I", 1, 2, 3)),
        (
            ".const .f32 v[] = {0.1, -1e3, 0f3F800000, 1e99}",
            16,
            struct.pack("<4f", 0.1, -1e3, 1, 1e999),
        ),
        (".global .v2 .u32 v[2] = {{1, 2}, {3, 4}}", 16, struct.pack("<4I", 1, 2, 3, 4)),
        (".global .b8 v[4] = {010, 0x10, 10, -1}", 4, bytes([8, 16, 10, 255])),
        (".global .b8 v[2] = {010, 10}", 2, bytes([8, 10])),
        (".global .u8 v[2] = {0xFF(1000 + 546), 0xFF00(1000 + 546)}", 2, struct.pack("<H", 1546)),
        (".global .u32 a[2] = {1, /* }; */ 2}, v = 5, b", 4, struct.pack("<I", 5)),
    ],
)
def test_initial_values(declaration, size, data):
    assert (variable(declaration).size, variable(declaration).data) == (size, data)


def test_a_huge_table():
    data = bytes(range(256)) * 4096
    assert variable(f".global .b8 v[{len(data)}] = {{{', '.join(map(str, data))}}}").data == data


def test_a_pointer_parameter_keeps_its_own_alignment():
    module = Module(PREAMBLE + ".entry k(.param .u64 .ptr.global.align 1 p) {}")
    (parameter,) = module.signatures["k"].parameters
    assert (parameter.align, parameter.space) == (8, "param")


def test_bodies_are_parsed_on_first_lookup_and_once():
    module = Module(source("ret;", ".func broken() { nonsense here too; }"))
    assert "broken" in module.functions
    assert module.signatures["broken"].parameters == ()
    with ThreadPoolExecutor(8) as pool:
        assert len({id(f) for f in pool.map(module.functions.get, ["k"] * 64)}) == 1
    with pytest.raises(PtxError):
        module.functions["broken"]


def test_an_alias_is_its_function():
    module = Module(source("call g;", ".func f() { ret; } .func g(); .alias g, f;"))
    assert module.functions["g"] is module.functions["f"]
    assert module.functions["k"].body[0].operands == (Symbol("f"),)


def test_comments_and_strings_hide_braces():
    text = PREAMBLE + (
        '.file 1 "/a//b/*{.cu", 0, 0 // }\n# 1 "generated.ptx"\n'
        '.entry /* ; */ a() .pragma "nounroll"; .maxnreg 9 { // }\n /* { \n */ .pragma "}"; ret; }'
        ".section .debug_info { .b8 1 } .entry b { exit; }"
    )
    module = Module(text)
    assert module.kernels == ["a", "b"]
    first = module.functions["a"]
    assert (first.pragmas, first.directives) == (("nounroll",), {"maxnreg": (9,)})
    assert [(i.opcode, i.pragmas, i.line) for i in first.body] == [("ret", ("}",), 8)]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r") + "\0\0",
        lambda text: text.replace("\t", " /* ; } */ ").replace(", ", " , "),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(compiled, save):
    clean = compiled("features.cu")
    module = Module(save(clean.text))
    assert format_module(module) == format_module(clean)
    assert module.functions["halves"].body[-1].line == clean.functions["halves"].body[-1].line


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: this is not PTX"),
        ("\n\x7fELF\x02\x01", "2: this is not PTX"),
        (PREAMBLE.replace("64", "32"), "3: .address_size 32 is not supported"),
        (PREAMBLE + "\n.entry k() {\nret;", "5: the text ends before the '}'"),
        (PREAMBLE + ".entry k() {\n/* ret; }", "5: this comment is never closed"),
        (PREAMBLE + ".global .u32 a;\n.func a() {}", "5: a is already declared on line 4"),
        (PREAMBLE + ".global .u33 a;", "4: unknown directive or type '.u33'"),
        (PREAMBLE + ".global .align 3 .u32 a;", "4: .align 3 is not a power of two"),
        (PREAMBLE + ".global .u32 a\n.global .u32 b;", "4: expected ';' before"),
        (PREAMBLE + ".global .b8 a[1] = {1, 2};", "4: a has more initial values"),
        (PREAMBLE + "\n.global .u64 a = b;", "5: b is not declared"),
        (PREAMBLE + ".shared .u32 a = 1;", "4: a is in .shared and cannot have an initial value"),
        (PREAMBLE + ".global .u32 a<9999999999>;", "4: a<9999999999> stands for more than"),
        (source("\nmov.b32 %r10, 1;"), "7: the register %r10 is not declared"),
        (source("{ .reg .b32 t; }\nmov.b32 t, 1;"), "7: t is not declared"),
        (source("mov.b32 %r1, %tid.q;"), "6: expected ';' but found '.q'"),
        (source("bra nowhere;"), "6: nowhere is not declared"),
        (source("a:\na: ret;"), "7: the label a is defined twice"),
        (source("mov.b32 %r1, 1\nret;"), "6: expected ';' but found 'ret'"),
        (source("ret"), "6: expected a statement that ends with ';'"),
        (source("mov.b32 %r1, 1 / 0;"), "6: a constant is divided by zero"),
        (source("mov.b64 %rd1, 0x10000000000000000;"), "6: '0x10000000000000000' does not fit"),
        (source("{" * 5000 + "}" * 5000), "6: scopes are nested more than 64 deep"),
        (source(f"mov.b32 %r1, {'(' * 5000}1;"), "6: an expression is nested more than 64 deep"),
    ],
    ids=lambda value: value[-30:],
)
def test_errors_name_the_module_the_line_and_the_cause(text, message):
    with pytest.raises(PtxError) as caught:
        format_module(Module(text, "bad.ptx"))
    assert str(pickle.loads(pickle.dumps(caught.value))).startswith(f"bad.ptx:{message}")


SAMPLE = source(
    """.shared .align 4 .b8 s[64]; .reg .v2 .b32 v;
    .loc 1 2 3, function_name f, inlined_at 1 4 5
    top: mad.lo.s32 %r1, %r2, 16, -(4 << 1); ld.shared.b32 v.x, [%r1+4]; ld.shared.b32 v.y, [s];
    { .param .b32 a; t: .callprototype _ (.param .b32 _); call %rd1, (a), t; }
    j: .branchtargets top; @!%p1 brx.idx %r1, j; vadd.u32.u32.u32 %r1, %r2.b0, 1; @%p2 bra top;""",
    '.file 1 "a.cu"\n.global .u8 g[2][2] = {{1}, {0xFF(k+4), 1.5 > 1}};',
)
JUNK = st.sampled_from(
    [*'{}()[]<>,;:."/*@!|=-0 \n', "", "é", ".b8", ".reg ", "%r1", "top", "9" * 30]
)


@given(st.lists(st.tuples(st.integers(0, len(SAMPLE)), st.integers(0, 5), JUNK), max_size=3))
def test_damaged_text_is_read_or_refused_with_a_place(edits):
    text = SAMPLE
    for start, length, junk in edits:
        text = text[:start] + junk + text[start + length :]
    try:
        module = Module(text)
        format_module(module)
        for function in module.functions.values():
            merges(ControlFlow(function), module.variables)
    except PtxError as error:
        assert edits
        assert 1 <= error.line <= text.count("\n") + 1
