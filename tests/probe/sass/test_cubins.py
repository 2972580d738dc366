"""Probes go into real machine code, which is only read back."""

import re
from pathlib import Path

import pytest

from warplens import sass
from warplens.probe import loading
from warplens.probe import sass as probing
from warplens.sass.rewriter import Rewriter

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def cubin(compile_cuda):
    built = compile_cuda(HERE / "stack.cu", flags=["-cubin", "-arch=sm_90"])
    return sass.Cubin(built.read_bytes(), "stack")


def test_a_body_is_given_the_stack_pointer_as_the_kernel_has_it(cubin):
    rewriter = Rewriter(cubin)
    probing.instrument(rewriter, probing.Kernel(cubin, "k"), [loading.load("memory-trace")])
    (routine,) = sass.disassemble(rewriter.linked()).values()
    text = "\n".join(each.text for each in routine.instructions)
    stops = re.findall(r"IADD3 R1, R1, -(\w+), RZ\n((?:(?!IADD3 R1,).*\n)*?)CALL", text)
    given = [(size, re.findall(r"IADD3 R0, R1, (\w+), RZ\nSTL", code)) for size, code in stops]
    assert any(raised for _, raised in given) and not re.search(r"STL .*, R1$", text, re.MULTILINE)
    assert all(raised in ([], [size]) for size, raised in given)
