"""Unmodified programs pass their own checks on the CPU device. tests/gpu runs them on a GPU."""

import pytest

from tests.programs.device.catalogue import DEBUG, PROGRAMS, SM_80, Program

# Compiling takes most of the time, so most have one build here.
QUICK = [each for each in PROGRAMS if not each.flags and each.name != "tensor"]
QUICK += [Program("tensor", (SM_80,)), Program("calls", (DEBUG,))]


@pytest.mark.parametrize(
    "program",
    [pytest.param(each, marks=[pytest.mark.slow] * (each not in QUICK)) for each in PROGRAMS],
    ids=str,
)
def test_program_passes(program, compile_cuda, warplens_cli):
    program.assert_passed(warplens_cli("run", "--threads", 2, "--", program.build(compile_cuda)))


@pytest.mark.parametrize("name", ["waiting", "groups", "cub"])
def test_blocks_that_wait_on_each_other_need_only_one_thread(name, compile_cuda, warplens_cli):
    program = Program(name)
    program.assert_passed(warplens_cli("run", "--threads", 1, "--", program.build(compile_cuda)))
