"""The PTX that we find in a fat binary is what cuobjdump finds there."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from warplens import toolkit
from warplens.errors import WarplensError
from warplens.host import fatbinary

SOURCE = Path(__file__).parent.parent / "programs" / "runtime" / "linked_part.cu"
TARGETS = [
    "-gencode=arch=compute_80,code=[sm_80,compute_80]",
    "-gencode=arch=compute_90,code=compute_90",
]


def reader(content):
    return lambda address, size: content[address : address + size].ljust(size, b"\0")


@pytest.mark.parametrize(("mode", "flag"), [("none", 0), ("speed", 0x2000), ("size", 0x8000)])
def test_ptx_equals_cuobjdumps(mode, flag, compile_cuda, tmp_path):
    file = compile_cuda(SOURCE, flags=["-fatbin", f"--compress-mode={mode}", *TARGETS])
    subprocess.run([toolkit.find("cuobjdump"), "-xptx", "all", file], cwd=tmp_path, check=True)
    read = reader(file.read_bytes())
    images = list(fatbinary.images(read, 0))
    assert sorted((image.target, image.is_ptx) for image in images) == [
        (80, False),
        (80, True),
        (90, True),
    ]
    for image in filter(lambda image: image.is_ptx, images):
        (expected,) = tmp_path.glob(f"*.sm_{image.target}.ptx")
        assert image.flags & 0xA000 == flag
        assert fatbinary.text_of(read, image).strip() == expected.read_text().strip("\0\n ")


@pytest.mark.parametrize(("device", "chosen"), [(70, 75), (75, 75), (86, 80), (89, 80), (120, 90)])
def test_best_target(device, chosen):
    ptx = [fatbinary.Image(1, target, 0, 0, 0, 0) for target in (90, 75, 80)]
    machine_code = fatbinary.Image(2, 86, 0, 0, 0, 0)
    assert fatbinary.best_ptx([machine_code, *ptx], device).target == chosen
    assert fatbinary.best_ptx([machine_code], device) is None


@pytest.mark.parametrize("mode", ["speed", "size"])
@given(changes=st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), min_size=1))
def test_damage_is_reported_or_harmless(mode, changes, small_fatbinaries):
    content = bytearray(small_fatbinaries[mode])
    for offset, value in changes:
        content[offset] = value
    read = reader(bytes(content))
    try:
        for image in fatbinary.images(read, 0):
            assert isinstance(fatbinary.text_of(read, image), str)
    except WarplensError as error:
        assert "damaged" in str(error)


@pytest.fixture(scope="module")
def small_fatbinaries(compile_cuda):
    def build(mode):
        return compile_cuda(
            SOURCE, flags=["-fatbin", f"--compress-mode={mode}", "-arch=compute_80"]
        )

    return {mode: build(mode).read_bytes() for mode in ("speed", "size")}
