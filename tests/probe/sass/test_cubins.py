"""Probes go into real machine code, which is only read back."""

import re

import pytest

from tests.conftest import ROOT
from warplens import sass
from warplens.host.gpu.counters import Counters
from warplens.probe import loading
from warplens.probe import sass as probing
from warplens.sass.rewriter import Rewriter

EXAMPLES = sorted([*ROOT.glob("examples/probes/*.py"), *ROOT.glob("examples/lynx/*.c")])


def test_a_body_is_given_the_stack_pointer_as_the_kernel_has_it(cubin):
    rewriter = Rewriter(cubin)
    probing.instrument(rewriter, probing.Kernel(cubin, "k"), [loading.load("memory-trace")])
    (routine,) = sass.disassemble(rewriter.linked()).values()
    text = "\n".join(each.text for each in routine.instructions)
    stops = re.findall(r"IADD3 R1, R1, -(\w+), RZ\n((?:(?!IADD3 R1,).*\n)*?)CALL", text)
    given = [(size, re.findall(r"IADD3 R0, R1, (\w+), RZ\nSTL", code)) for size, code in stops]
    assert any(raised for _, raised in given) and not re.search(r"STL .*, R1$", text, re.MULTILINE)
    assert all(raised in ([], [size]) for size, raised in given)


@pytest.mark.parametrize(
    "specs",
    [
        EXAMPLES,
        [name for name, _ in loading.bundled() if name not in ("inject-fault", "register-values")],
    ],
    ids=["examples", "bundled"],
)
def test_ptxas_compiles_the_bodies_and_they_are_put_in(cubin, specs):
    probes = [*(loading.load(str(spec)) for spec in specs), *Counters().probes]
    rewriter = Rewriter(cubin)
    kernel = probing.Kernel(cubin, "k")
    _, plan = probing.instrument(rewriter, kernel, probes)
    (routine,) = sass.disassemble(rewriter.linked()).values()
    assert len(plan.patches) == len(kernel.instructions)
    assert {routine.at(each.offset).opcode for each in kernel.instructions} == {"BRA"}
