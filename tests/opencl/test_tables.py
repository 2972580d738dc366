"""Our tables of OpenCL's names, against Khronos' headers."""

import re
from pathlib import Path

import pytest

from warplens.host.opencl.api import calls, objects
from warplens.host.opencl.api.buffers import Flag
from warplens.host.opencl.api.status import Status

HEADERS = Path("/usr/include/CL")
ENTRIES = Path(__file__).parents[2] / "native/opencl/entries.inc"


def entries():
    return re.findall(r"^([A-Z]+)\((\w+)(?:, (\w+))?\)", ENTRIES.read_text(), re.MULTILINE)


def test_dispatch_table_has_the_loaders_order():
    table = (HEADERS / "cl_icd.h").read_text().partition("struct _cl_icd_dispatch")[2]
    ours = [name for _, name, _ in entries()]
    assert ours == re.findall(r"\b(cl[A-Z]\w+);", table)[: len(ours)]
    assert len(ours) >= 149


def test_error_code_goes_where_the_header_has_it():
    header = re.sub(r"\(CL_CALLBACK[^)]*\)\([^)]*\)", "", (HEADERS / "cl.h").read_text())
    declared = dict(re.findall(r"^(cl[A-Z]\w+)\(([^;]*)\)[^;)]*;", header, re.MULTILINE))
    expected = {
        name: parameters.count(",") + 1
        for name, parameters in declared.items()
        if "errcode_ret" in parameters
    }
    ours = {name: int(place) for kind, name, place in entries() if kind == "RESULT"}
    assert len(expected) > 20 and expected.items() <= ours.items()


def test_every_handler_is_of_a_real_call():
    assert calls._entries.keys() - {name for _, name, _ in entries()} == {
        "*",
        "clNameBufferWARPLENS",
    }


@pytest.mark.parametrize(
    ("prefix", "ours"),
    [
        ("CL_", Status),
        ("CL_", objects.Progress),
        ("CL_BUILD_", objects.BuildStatus),
        ("CL_COMMAND_", objects.Command),
        ("CL_MEM_", Flag),
    ],
)
def test_constants(prefix, ours):
    pattern = r"^#define (CL_\w+) +(?:\(1 << (\d+)\)|(-?\w+))"
    found = re.findall(pattern, (HEADERS / "cl.h").read_text(), re.MULTILINE)
    theirs = {name: (shift, number) for name, shift, number in found}
    for member in ours:
        shift, number = theirs[prefix + member.name]
        assert member == (1 << int(shift) if shift else int(number, 0)), member.name
