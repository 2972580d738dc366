"""A fault is reported at its line, fails the run, and reaches the program as an error code."""

from tests.clients.scripts import place

# In the program's order: the kind, and phrases of the message. A launch is one group of 64.
FAULTS = {
    "global_overrun": ("out_of_bounds", "thread (63,0,0) of block (0,0,0) writes 4", "(252 bytes)"),
    "null_buffer": ("out_of_bounds", "through a null pointer"),
    "constant_overrun": ("out_of_bounds", "thread (8,0,0)", "just after", "(32 bytes)"),
    "local_array_overrun": ("out_of_bounds", "just after local variable tile (256 bytes)"),
    "private_overrun": ("out_of_bounds", "15,936 bytes after its private memory (64 bytes)"),
    "misaligned_vector": ("misaligned", "must be a multiple of 16"),
    "deadlock": ("deadlock", "wait for local memory", "Every work-item of a work-group"),
    "local_argument_overrun": ("out_of_bounds", "thread (32,0,0)", "argument small (128 bytes)"),
}


def test_each_fault_is_at_its_line(scenarios, rows, tmp_path):
    said = scenarios("faults", *FAULTS, status=1)
    found = rows("SELECT kind, file, line, message FROM findings ORDER BY launch")
    for name, (kind, file, line, message) in zip(FAULTS, found, strict=True):
        expected, *phrases = FAULTS[name]
        assert (kind, file, line) == (expected, *place(tmp_path / "faults.cl", f"[{name}]"))
        assert all(phrase in message for phrase in phrases), message
        assert f"faults.cl:{line} " in said


def test_a_kernel_that_takes_an_image_is_refused_by_name(scenarios):
    said = scenarios("faults", "image_kernel", status=1)
    assert "blur cannot run: it takes `image2d_t in`, and the device has no images" in said
