"""`warplens instrument` on cubins, what the rewriter refuses, and a copy's variables."""

import dataclasses
import struct

import pytest

from tests.sass.rewriting import CUBIN, HERE, instrumented, output_of, read, shapes
from warplens import sass
from warplens.probe import sass as probing
from warplens.sass import variables
from warplens.sass.attributes import Attribute, Attributes
from warplens.sass.rewriter import Rewriter

slow = pytest.mark.slow
ADDRESSES = {"scale": 0x7F12_0000_1000, "table": 0x7F12_8000_2000, "bias": 0x7F12_0000_3000}


def test_the_command_writes_a_cubin_once(compile_cuda, warplens_cli, tmp_path):
    done = warplens_cli("instrument", shapes(compile_cuda), "--probe", "blocks", "-o", "1.cubin")
    assert done.returncode == 0 and "never run on hardware" in done.stderr
    assert "not profiled" not in done.stderr
    assert output_of("cuobjdump", "-sass", tmp_path / "1.cubin").count("BSYNC B15") > 10

    again = warplens_cli("instrument", "1.cubin", "--probe", "blocks", "-o", "2.cubin")
    assert again.returncode == 1 and "1.cubin has probes in it already" in again.stderr
    assert not (tmp_path / "2.cubin").exists()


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
    attributes.save()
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
