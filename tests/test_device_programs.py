"""Unmodified programs pass their own checks on the CPU device. tests/gpu runs them on a GPU."""

import pytest

from tests.programs.device.catalogue import DEBUG, PROGRAMS, SM_80, Program

# These take long to compile, and their default builds run here too.
SLOW = [Program(name, (SM_80,)) for name in ("thrust", "cub", "groups", "math", "waiting")]
SLOW += [Program("waiting", (DEBUG,))]
SLOW += [Program("tensor"), Program("tensor", (DEBUG,))]  # its build for sm_80 has more


@pytest.mark.parametrize(
    "program",
    [pytest.param(each, marks=[pytest.mark.slow] * (each in SLOW)) for each in PROGRAMS],
    ids=str,
)
def test_program_passes(program, compile_cuda, warplens_cli):
    program.assert_passed(warplens_cli("run", "--threads", 2, "--", program.build(compile_cuda)))


@pytest.mark.parametrize("name", ["waiting", "groups", "cub"])
def test_blocks_that_wait_on_each_other_need_only_one_thread(name, compile_cuda, warplens_cli):
    program = Program(name)
    program.assert_passed(warplens_cli("run", "--threads", 1, "--", program.build(compile_cuda)))
