"""A statement about some elements of a vector leaves the others alone."""

import numpy as np
import pytest

from tests.opencl.compiling import build, results

TYPES = {"uchar": np.uint8, "short": np.int16, "float": np.float32, "long": np.int64}


@pytest.mark.parametrize("options", ["", "-cl-opt-disable"])
@pytest.mark.parametrize("name", TYPES)
def test_lanes_that_assign_elements_of_one_vector_lose_none(name, options):
    text = """kernel void k(global T4 *v) {
        int i = get_local_id(0);
        v[0][i] = i + 1;
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (i == 0) v[1].wx = v[0].lo;
        if (i == 1) v[1].y = v[0].w, v[1].y++;
        if (i == 2) v[2].odd += v[0].hi;
        if (i == 3) ((global T3 *)v)[3] = v[0].zyx, ((global T3 *)v)[3].y *= 3;
    }""".replace("T4", f"{name}4").replace("T3", f"{name}3")
    found = results(build(text, options), 16, TYPES[name], threads=4)
    assert found[:15] == [1, 2, 3, 4, 2, 5, 0, 1, 0, 3, 0, 4, 3, 6, 1]
