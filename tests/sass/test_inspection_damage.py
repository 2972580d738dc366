"""A damaged cubin is read as it is or refused with a `CubinError`, and nothing else happens."""

import contextlib
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sass.test_inspection import SOURCE
from warplens import sass
from warplens.probe.sass import Kernel
from warplens.sass import tools
from warplens.view import machine_code


@pytest.fixture(scope="module")
def whole(compile_cuda):
    return compile_cuda(SOURCE, flags=["-cubin", "-arch=sm_90a", "-rdc=true"]).read_bytes()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(tools, "_LEAST_SECONDS", 1)
    monkeypatch.setattr(tools, "_BYTES_A_SECOND", 1 << 30)


def corrupt(whole, random):
    """In the header, a table or any one section, as most bytes are debugging information."""
    (table,), sections = struct.unpack_from("<Q", whole, 40), sass.Cubin(whole).sections
    spans = [(each.offset, each.size) for each in sections if each.data]
    code = [(each.offset, each.size) for each in sections if each.is_code or each.name == ".symtab"]
    start, size = random.choice(
        random.choice([[(0, 64)], [(table, 64 * len(sections))], spans, code])
    )
    data = bytearray(whole)
    for _ in range(random.choice([1, 2, 8, 32])):
        data[start + random.randrange(size)] = random.choice([0, 255, random.randrange(256)])
    return bytes(data)


def inspect(data):
    cubin = sass.Cubin(data, "damaged.cubin")
    routines = sass.disassemble(cubin)
    for name in cubin.kernels:
        kernel = Kernel(cubin, name, routines)
        assert machine_code.listing(kernel, is_compiled=False)["blocks"]
        assert all(each.classes and each.operands is not None for each in kernel.instructions)


@given(st.data())
def test_one_that_is_cut_short_is_refused(whole, data):
    size = data.draw(st.integers(0, len(whole) - 1))
    with pytest.raises(sass.CubinError, match=r"cut\.cubin is not a whole cubin: it (ends|is no)"):
        sass.Cubin(whole[:size], "cut.cubin")


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_corrupt_tables_are_read_or_refused(whole, random):
    with contextlib.suppress(sass.CubinError):
        cubin = sass.Cubin(data := corrupt(whole, random))
        assert len(cubin.to_bytes()) == len(data)
        for section in cubin.sections:
            assert all(each.offset < len(section.data) for each in cubin.relocations(section))


@pytest.mark.parametrize("count", [3, pytest.param(300, marks=pytest.mark.slow)])
def test_corrupt_code_is_read_or_refused(whole, count, impatient):
    @settings(max_examples=count, deadline=30_000)
    @given(st.randoms(use_true_random=True))
    def check(random):
        try:
            inspect(corrupt(whole, random))
        except sass.CubinError as error:
            assert str(error).startswith("damaged.cubin ")

    check()


def test_an_illegal_instruction_is_refused(whole):
    at = sass.Cubin(whole).section(".text.nested").offset + 32
    with pytest.raises(sass.CubinError, match="nvdisasm cannot read it"):
        inspect(whole[:at] + b"\xff" * 16 + whole[at + 16 :])


def test_an_endless_nvdisasm_is_ended(whole, tmp_path, monkeypatch, impatient):
    (tmp_path / "nvdisasm").write_text("#!/bin/sh\nwhile :; do :; done\n")
    (tmp_path / "nvdisasm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(sass.CubinError, match="it does not finish"):
        inspect(whole)


@pytest.mark.parametrize("number", [52, 199])
def test_an_architecture_that_is_not_known_is_named(whole, number):
    with pytest.raises(sass.CubinError, match=f"it is for sm_{number}, which cannot be read"):
        inspect(whole[:49] + bytes([number]) + whole[50:])
