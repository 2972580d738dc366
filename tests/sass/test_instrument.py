"""`warplens instrument` on cubins, what the rewriter refuses, and a copy's variables."""

import dataclasses
import re
import struct

import pytest

from tests.sass.rewriting import CUBIN, HERE, instrumented, output_of, read, shapes
from warplens import sass
from warplens.probe import sass as probing
from warplens.sass import variables
from warplens.sass.attributes import Attribute, Attributes
from warplens.sass.checker import kernels
from warplens.sass.rewriter import Rewriter

slow = pytest.mark.slow
ADDRESSES = {"scale": 0x7F12_0000_1000, "table": 0x7F12_8000_2000, "bias": 0x7F12_0000_3000}
STORE = """.version 8.0
.target sm_90
.address_size 64
.entry k(.param .u64 to) { .reg .b64 %to; ld.param.u64 %to, [to]; st.global.u32 [%to], 1; ret; }
"""
DIVIDING = """
from warplens import probe

ratio = probe.Counter("ratio")

@probe.before(kind="store")
def divide(at):
    ratio.add(int(at.address / (at.lane + 0.5)))
"""


@pytest.fixture(scope="module")
def tiny():
    return sass.assemble(STORE, "sm_90", "tiny.cubin")


def test_the_command_writes_a_cubin_once(compile_cuda, warplens_cli, tmp_path):
    done = warplens_cli("instrument", shapes(compile_cuda), "--probe", "blocks", "-o", "1.cubin")
    assert done.returncode == 0 and "never run on hardware" in done.stderr
    assert "not profiled" not in done.stderr
    assert output_of("cuobjdump", "-sass", tmp_path / "1.cubin").count("BSYNC B15") > 10

    again = warplens_cli("instrument", "1.cubin", "--probe", "blocks", "-o", "2.cubin")
    assert again.returncode == 1 and "1.cubin has probes in it already" in again.stderr
    assert not (tmp_path / "2.cubin").exists()


@pytest.mark.parametrize(
    ("content", "output", "cause"),
    [
        (b"\x7fELF" + bytes(99), "out", "given is a program, a library or a fat binary"),
        (b"\x50\xed\x55\xba\1\0", "out", "given is a program, a library or a fat binary"),
        (b"\x1f\x8b\x08\0", "out", "given is neither PTX nor a cubin"),
        (STORE.encode(), ".", "cannot write .: it is a folder"),
    ],
    ids=["program", "fat binary", "gzip", "folder"],
)
def test_the_command_names_what_it_cannot_use(warplens_cli, tmp_path, content, output, cause):
    (tmp_path / "given").write_bytes(content)
    done = warplens_cli("instrument", "given", "--probe", "blocks", "-o", output)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and cause in done.stderr


@slow
def test_the_command_says_when_no_site_is_chosen(warplens_cli, tiny, tmp_path):
    (tmp_path / "k.cubin").write_bytes(tiny.to_bytes())
    done = warplens_cli("instrument", "k.cubin", "--probe", "barriers", "-o", "out.cubin")
    assert done.returncode == 0 and "the copy is unchanged" in done.stderr
    assert (tmp_path / "out.cubin").read_bytes() == tiny.to_bytes()


@slow
def test_a_body_that_calls_saves_the_barriers_that_it_is_given(tiny, tmp_path):
    (probe := tmp_path / "dividing.py").write_text(DIVIDING)
    content, said = instrumented(tiny, probe)
    (file := tmp_path / "out.cubin").write_bytes(content)
    text = output_of("nvdisasm", "-c", file)
    saved, restored, used = (
        set(re.findall(rf"{start} B(\d+)", text))
        for start in (r"BMOV.32.CLEAR R\d+,", r"BMOV.32", "BSSY")
    )
    assert not said and saved and saved == restored and saved < used
    assert sorted(map(int, used)) == list(range(16 - len(used), 16))


def test_code_that_nvdisasm_cannot_read_back_is_not_blamed_on_the_user(tiny, monkeypatch):
    def refuse(image, name, *options):
        raise sass.CubinError(name, "nvdisasm cannot read it (it crashed)")

    monkeypatch.setattr(kernels, "nvdisasm", refuse)
    with pytest.raises(sass.Unsafe, match="cannot be checked, as nvdisasm cannot read it"):
        Rewriter(tiny).faults(tiny)


@pytest.mark.parametrize("alignment", [0, 255, 1 << 30, 2**64 - 1])
def test_a_damaged_alignment_does_not_swell_the_copy(tiny, alignment):
    cubin = tiny.copy()
    cubin.section(".nv.info").alignment = alignment
    cubin.section(".nv.info.k").data += bytes(4)
    grown = sass.Cubin(content := cubin.to_bytes())
    assert len(content) < 2 * len(tiny.to_bytes())
    assert grown.section(".text.k").offset % tiny.section(".text.k").alignment == 0


@slow
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("-cubin", "-arch=sm_80"), "for sm_80, and only sm_90"),
        ((*CUBIN, "-rdc=true"), "has yet to be linked"),
    ],
)
def test_the_command_says_why_not(compile_cuda, warplens_cli, tmp_path, flags, cause):
    file = compile_cuda(HERE / "shapes.cu", flags=flags)
    done = warplens_cli("instrument", file, "--probe", "blocks", "-o", "out.cubin")
    assert done.returncode == 1 and "cannot be rewritten" in done.stderr and cause in done.stderr
    assert not (tmp_path / "out.cubin").exists()


@slow
def test_a_function_that_two_kernels_call_stays_as_it_is(compile_cuda):
    original = read(shapes(compile_cuda, "-G"))
    content, said = instrumented(original, "blocks")
    assert said == ["scaled(int) stays as it is, since more than one kernel may call it."]
    before, after = (each.section(".text._Z6scaledi") for each in (original, sass.Cubin(content)))
    assert before.data == after.data


@pytest.fixture(scope="module")
def kernel(compile_cuda):
    return probing.Kernel(read(shapes(compile_cuda)), "divided")


def test_an_unknown_attribute_is_refused(kernel):
    attributes = Attributes(cubin := kernel.cubin.copy(), "divided")
    attributes.all.append(Attribute(4, 0x7E, [0x40]))
    cubin.fill(attributes.packed())
    with pytest.raises(sass.Unsafe, match="attribute 0x7e"):
        Rewriter(cubin).check(kernel.routines)


def test_an_unknown_instruction_is_refused(kernel):
    code = list((routine := kernel.routines[0]).instructions)
    code[3] = dataclasses.replace(code[3], opcode="RPCMOV.32", operands=("R2", "Rpc.LO"))
    with pytest.raises(sass.Unsafe, match=r"`RPCMOV.32 R2, Rpc.LO`, which warplens cannot move"):
        Rewriter(kernel.cubin).check([dataclasses.replace(routine, instructions=code)])


def test_a_copy_finds_the_originals_variables_in_its_table(kernel):
    variables.redirect(cubin := kernel.cubin.copy(), kernel.routines, ADDRESSES.get)
    table = (cubin := sass.Cubin(cubin.to_bytes())).section(".nv.constant4")
    assert sorted(struct.unpack("<2Q", table.data)) == [ADDRESSES["scale"], ADDRESSES["table"]]
    assert cubin.relocations(table) == []
    assert [each.name for each in variables.constants(cubin, kernel.routines)] == ["bias"]


def test_a_variable_that_the_driver_cannot_find_is_refused(kernel):
    with pytest.raises(sass.Unsafe, match="where its variable table is"):
        variables.redirect(kernel.cubin.copy(), kernel.routines, {"scale": 8}.get)


@slow
def test_a_copy_finds_the_originals_variables_in_its_code(compile_cuda, tmp_path):
    kernel = probing.Kernel(read(shapes(compile_cuda, "-G")), "divided")
    variables.redirect(cubin := kernel.cubin.copy(), kernel.routines, ADDRESSES.get)
    (file := tmp_path / "copy.cubin").write_bytes(cubin.to_bytes())
    text = output_of("nvdisasm", "-c", file)
    assert "32@lo(scale)" not in text and "32@hi(table)" not in text
    assert all(f", {half} ;" in text for half in ("0x1000", "0x80002000", "0x7f12"))
