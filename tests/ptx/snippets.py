"""Small modules for tests, and ptxas as a judge of them."""

import re
import subprocess
import tempfile
from pathlib import Path

from warplens import toolkit
from warplens.ptx import Instruction, Module

PREAMBLE = ".version 8.0\n.target sm_80\n.address_size 64\n"
REGISTERS = ".reg .b32 %r<10>; .reg .b64 %rd<10>; .reg .f32 %f<10>; .reg .pred %p<10>;"


def source(body="", outside=""):
    """`outside` starts on line 4 and, if it is one line, `body` on line 6."""
    return f"{PREAMBLE}{outside}\n.visible .entry k(.param .u64 arg) {{ {REGISTERS}\n{body}\n}}\n"


def kernel(body, outside=""):
    return Module(source(body, outside)).functions["k"]


def instructions(function):
    return [statement for statement in function.body if isinstance(statement, Instruction)]


def assemble(text):
    """The cubin, and each kernel's stack, spills and registers."""
    with tempfile.TemporaryDirectory() as scratch:
        path, cubin = Path(scratch, "in.ptx"), Path(scratch, "out.cubin")
        path.write_text(text)
        command = [toolkit.find("ptxas"), "-v", "-arch=sm_80", path, "-o", cubin]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        usage = r"Function properties for (\S+)\n\s*(.*)\n.*(Used \d+ registers)"
        return cubin.read_bytes(), {name: rest for name, *rest in re.findall(usage, done.stderr)}
