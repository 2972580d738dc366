"""The probes in the manual and in examples/probes do what is said of them."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import warplens
from tests.conftest import ROOT
from tests.engine.kernels import source
from tests.probe.core.test_rewrite import CALLEE, CALLS
from warplens import probe
from warplens.probe import loading

EXAMPLES = ROOT / "examples" / "probes"
BLOCKS = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL).findall
FILE_NAME = re.compile(r"(?:#|//) (\w+\.(?:py|cu))\b").match


@pytest.mark.parametrize("page", ["probes.md", "probe-reference.md"])
def test_a_pages_commands_print_what_it_shows(page, tmp_path, compile_cuda):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "text": True}
    for language, text in BLOCKS((ROOT / "docs" / page).read_text()):
        if named := FILE_NAME(text):
            (tmp_path / named[1]).write_text(text)
        assert named or language != "python"
        for step in text.split("$ ")[1:] if language == "console" else ():
            command, _, shown = step.partition("\n")
            words = shlex.split(command)
            if words[0] == "nvcc":
                (tmp_path / words[-1]).symlink_to(compile_cuda(ROOT / words[2]))
                continue
            result = subprocess.run(words, capture_output=True, check=False, **options)
            assert result.returncode == 0, result.stderr
            assert not shown or result.stdout == shown, command


def test_the_reference_has_every_public_name_and_bundled_probe():
    page = (ROOT / "docs" / "probe-reference.md").read_text()
    names = [*probe.__all__, *(f"at.{name}" for name in vars(probe.Site) if name[0] != "_")]
    names += [name for name, _ in loading.bundled()]
    assert [name for name in names if f"`{name}" not in page] == []


def launch(name, body, outside="", block=4):
    kernel = warplens.load_ptx(source(body, outside), probes=[EXAMPLES / name])["k"]
    return kernel.launch(1, block, np.zeros(64, np.uint32), None)


def test_strides():
    body = "setp.ne.u32 %p1, %t, 1; @%p1 st.global.u32 [%mine], 0;"
    assert launch("strides.py", body).results("strides").by_bin == {1: 1, 2: 1}


def test_first_nan():
    body = "cvt.rn.f32.u32 %r1, %t; rcp.rn.f32 %r1, %r1; sub.f32 %r1, %r1, %r1;"
    (record,) = launch("first_nan.py", body).records("culprits")
    assert (record.instruction.name, record.lanes) == ("rcp", (0,))


def test_call_depth():
    result = launch("call_depth.py", CALLS, CALLEE)
    assert (result.results("deepest").total, result.results("entries").by_label) == (
        1,
        {"triple": 8},
    )
