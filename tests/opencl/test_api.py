"""The OpenCL API. The programs check each result against the specification of version 1.2."""

import pytest


@pytest.mark.parametrize("program", ["platform", "buffers", "programs", "kernels", "events"])
def test_calls(program, scenarios):
    scenarios(program)
