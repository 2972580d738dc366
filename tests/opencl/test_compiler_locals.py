from tests.opencl.compiling import build, instructions


def test_a_read_of_a_local_array_that_nothing_writes_is_kept():
    text = """kernel void k(global int *out) {
        local int tile[64];
        out[get_local_id(0)] = tile[get_local_id(0)];
    }"""
    assert len(instructions(build(text), "ld.shared")) == 1
