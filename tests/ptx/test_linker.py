import pytest

from tests.ptx.snippets import PREAMBLE, assemble
from warplens.ptx import Module, PtxError, extract, link, reachable, references


def modules(*texts):
    return [Module(PREAMBLE + text, f"{number}.ptx") for number, text in enumerate(texts)]


def test_a_program_of_two_files(compiled):
    linked = link([compiled(f"linked_{part}.cu", "-rdc=true") for part in ("main", "other")])
    assert linked.kernels == ["linked"]
    assert set(linked.signatures) == set(linked.functions)
    assert linked.variables["first"].relocations[0].symbol.name == "second"
    assert linked.variables["second"].relocations[0].symbol.name == "first"
    data = {linked.variables[n].data for n in reachable(linked, "linked") if n in linked.variables}
    assert {b"abc", b"xyz", b"\x0a\0\0\0", b"\x14\0\0\0"} <= data
    assert assemble(extract(linked, "linked"))[1] == assemble(linked.text)[1] != {}
    assert Module(linked.text).kernels == ["linked"]


def test_local_names_stay_apart():
    local = ".global .u32 v = {}; .entry k() {{ .reg .b32 r; ld.global.u32 r, [v]; }}".format
    linked = link(modules(local(0), local(1), ".visible .global .u32 v = 2;"))
    assert linked.rename(2, "v") == "v"
    assert [linked.variables[linked.rename(n, "v")].data[0] for n in range(3)] == [0, 1, 2]
    for number in range(2):
        name = linked.rename(number, "k")
        assert linked.functions[name].name == linked.kernels[number] == name
        assert references(linked.functions[name]) == {linked.rename(number, "v")}
        assert linked.origin(name) == f"{number}.ptx"

    again = link([*modules(local(3)), linked])
    assert again.variables[again.rename(1, linked.rename(1, "v"))].data[0] == 1


@pytest.mark.parametrize(
    ("declarations", "size"),
    [
        ([".extern .global .b8 v[];", ".visible .global .b8 v[2];"], 2),
        ([".weak .global .b8 v[1];", ".weak .global .b8 v[2];"], 1),
        ([".weak .global .b8 v[1];", ".visible .global .b8 v[2];", ".weak .global .b8 v[3];"], 2),
        (
            [".common .global .b8 v[1];", ".common .global .b8 v[3];", ".common .global .b8 v[2];"],
            3,
        ),
        ([".common .global .b8 v[3];", ".visible .global .b8 v[2];"], 2),
        ([".extern .shared .b8 v[];", ".extern .shared .b8 v[];"], 0),
    ],
)
def test_which_declaration_wins(declarations, size):
    assert {v.name: v.size for v in link(modules(*declarations)).variables.values()} == {"v": size}


def test_aliases_and_missing_functions():
    linked = link(
        modules(
            ".extern .func g(); .extern .func free(); .entry k() { call g; call free; }",
            ".visible .func f() { ret; } .visible .func g(); .alias g, f;",
        )
    )
    assert references(linked.functions["k"]) == {"f", "free"}
    assert linked.functions["g"] is linked.functions["f"]
    assert set(linked.signatures) - set(linked.functions) == {"free"}


def test_bodies_stay_unread_and_blame_their_own_file():
    linked = link(modules("", "\n.visible .func f() { bra nowhere; }"))
    with pytest.raises(PtxError, match=r"^1\.ptx:5: nowhere"):
        linked.functions["f"]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (".visible .func f() {}", r"f is already defined at 0\.ptx:4"),
        (".extern .global .u32 f;", r"f is both a function and a variable; see 0\.ptx:4"),
    ],
)
def test_clashes(second, cause):
    with pytest.raises(PtxError, match=rf"^1\.ptx:5: {cause}"):
        link(modules(".visible .func f() {}", "\n" + second))
