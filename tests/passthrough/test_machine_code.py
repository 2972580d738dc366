"""`--level sass`, as far as it goes without a GPU: the driver runs plain PTX for any cubin."""

import re
import subprocess

import pytest

from warplens import toolkit

SASS = "--level", "sass"
CUBIN = "-cubin", "-arch=sm_90"
EXCUSES = "SELECT DISTINCT message FROM findings WHERE kind = 'not_profiled'"
PROBED = "SELECT launch FROM launches WHERE probed"


def disassembly(cubin, kernel):
    command = toolkit.find("cuobjdump"), "-sass", "-fun", kernel, cubin
    path = {"PATH": str(toolkit.find("nvdisasm").parent)}
    text = subprocess.check_output(command, text=True, env=path)
    return re.findall(r"/\*[0-9a-f]{4}\*/ +(.*?) ?;", text)


def test_the_driver_is_given_the_kernel_with_trampolines(scene, rows, quirky, kernels, tmp_path):
    said = scene("once", [*SASS, "--probe", "blocks"], CUBIN, between=quirky("")).stderr
    assert "never run on hardware" in said and rows(PROBED) == [(0,)]
    original, loaded = (disassembly(c, "add") for c in (kernels(*CUBIN), tmp_path / "loaded.cubin"))
    code = original[: original.index("EXIT") + 1]
    assert loaded[0].startswith("BRA") and set(code) < set(loaded)
    # The probes' context is memory of the stand-in's, whose addresses all begin like this.
    assert "MOV R7, 0x2002" in loaded
    listed = rows("SELECT level, text FROM instructions")
    assert listed == [("sass", text) for text in code]
    assert rows("SELECT DISTINCT line FROM instructions WHERE opcode LIKE 'STG%'") == [(11,)]


def test_each_launch_gets_the_probed_or_the_plain_version(scene, rows, quirky):
    options = *SASS, "--probe", "none", "blocks", "--sample", "2"
    scene("capture", options, CUBIN, between=quirky(""))
    assert rows(PROBED) == [(0,), (2,), (3,), (6,), (8,)] and not rows(EXCUSES)


@pytest.mark.parametrize(
    ("image", "quirk", "cause"),
    [(("-cubin", "-arch=sm_80"), "", "for sm_80, and only sm_90"), (CUBIN, "one cubin", "refuses")],
)
def test_what_cannot_be_rewritten_runs_as_it_is(scene, rows, quirky, image, quirk, cause):
    scene("once", SASS, image, between=quirky(quirk))
    assert cause in rows(EXCUSES)[0][0] and not rows(PROBED)


def test_only_a_gpu_runs_machine_code(warplens_cli):
    done = warplens_cli("run", *SASS, "true")
    assert done.returncode == 1 and "needs --device gpu" in done.stderr
