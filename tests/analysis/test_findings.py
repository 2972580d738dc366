import re
from pathlib import Path

import numpy as np
import pytest

from warplens.analysis import open_trace
from warplens.demo.bench import Bench
from warplens.host.recording import Recorder

SOURCE = Path(__file__).with_name("kernels.cu")

SOUND = """skewed_sum histogram counted_increments library_scan library_barrier bessel split_call
    large_angles table_in_registers error_return low_byte"""
UNSOUND = """chunks colours every_other_short hashed library_load helper unrolled_sum swap_loop
    two_locks frontier unrolled_loop either_test large_table_in_registers"""

# Kernel, grid, block, n.
QUIET = [
    ("bounded_add", 4, 256, 1000),
    ("bounded_add", 1, 32, 5),
    ("bounded_add", 1, 1, 1),
    ("bounded_heavy_2d", (4, 4), (16, 16), 50),
    ("bounded_heavy_2d", (2, 3), (32, 8), 20),
    ("grid_stride", 2, 64, 1000),
    ("grid_stride", 1, 32, 40),
    ("broadcast", 64, 256, 0),
    ("naive_matmul", (4, 4), (16, 16), 64),
    ("naive_matmul", (8, 8), (8, 8), 64),
    ("stencil", (8, 32), (32, 8), 256),
    ("stencil", (4, 4), (16, 16), 64),
    ("stencil", (8, 8), (8, 8), 64),
    ("byte_stencil", (16, 16), (16, 16), 256),
    ("byte_stencil", (4, 64), (64, 4), 256),
    ("edges_copied", (8, 8), (16, 16), 128),
    ("row_sums", 16, 256, 40),
    ("masked_store", 16, 256, 0),
    ("mathematics", 16, 256, 0),
    ("halo", 64, 256, 0),
    *(("first_thread_stores", 64, threads, 0) for threads in (32, 256)),
    *(("warp_sum", 64, threads, 0) for threads in (32, 256)),
    *(("sequential_sum", 16, threads, 0) for threads in (32, 64, 128, 256, 1024)),
    ("library_sum", 64, 256, 0),
    ("scan", 16, 256, 0),
    ("merged_loads", 16, 256, 0),
    ("vectors", 64, 256, 0),
    ("warp_uniform", 16, 256, 0),
    ("prints", 2, 64, 1),
    ("unrolled_array", 16, 256, 0),
    ("padded_tile", 16, (16, 16), 0),
    *((kernel, 16, 256, 2) for kernel in SOUND.split()),
    ("stride_two", 1, 32, 0),
    ("much_shared", 4, 128, 0),
    ("tiny_blocks", 8, 8, 0),
]
WASTEFUL = [
    ("stride_two", 64, 256, 0),
    ("columns", (8, 32), (32, 8), 256),
    ("columns", (16, 16), (16, 16), 256),
    ("one_field", 64, 256, 0),
    ("whole_structure", 64, 256, 0),
    ("gather", 64, 256, 0),
    ("square_tile", 16, (16, 16), 0),
    *((kernel, 16, 256, 0) for kernel in UNSOUND.split()),
    ("two_way", 64, 256, 0),
    ("one_counter", 64, 256, 0),
    ("either_space", 16, 256, 0),
    *(("modulo_sum", 16, threads, 0) for threads in (128, 256, 1024)),
    *(("strided_sum", 16, threads, 0) for threads in (256, 1024)),
    *(("odd_and_even", 16, threads, 0) for threads in (32, 256)),
    *(("odd_only", 16, threads, 0) for threads in (32, 256)),
    *(("uneven_loop", 16, threads, 0) for threads in (32, 256)),
    ("half_warps", (4, 4), (32, 8), 0),
    ("sparse_work", 16, 256, 0),
    ("triangle", 16, 32, 0),
    ("serial_sum", 16, 256, 0),
    ("indexed_array", 16, 256, 3),
    ("spills", 2, 256, 2),
    ("much_shared", 512, 128, 0),
    ("many_registers", 256, 128, 1),
    ("tiny_blocks", 4096, 8, 0),
    ("tiny_blocks", 4096, 32, 0),
]


def dim3(size):
    return (*np.atleast_1d(size).tolist(), 1, 1)[:3]


def findings_by_launch(path, count):
    with open_trace(path) as trace:
        rows = trace.query("SELECT * FROM findings")
    return [[row for row in rows if row["launch"] == launch] for launch in range(count)]


@pytest.fixture(scope="module")
def assembly(compile_cuda):
    return compile_cuda(SOURCE, flags=["-ptx", "-arch=sm_80"]).read_text()


@pytest.fixture(scope="module")
def found(assembly, tmp_path_factory):
    path = tmp_path_factory.mktemp("findings")
    recorder = Recorder(path, [], "sm_80", force=False)
    bench = Bench(assembly, recorder)
    data, out = np.zeros((2, 1 << 20), np.float32)
    index = np.random.default_rng(0).permutation(1 << 16).astype(np.int32)
    cases = QUIET + WASTEFUL
    for kernel, grid, block, n in cases:
        bench.launch(kernel, dim3(grid), dim3(block), a=data, b=out, c=index, n=np.int32(n))
    recorder.close(0)
    return dict(zip(cases, findings_by_launch(path, len(cases)), strict=True))


def deserved(kernel):
    """The phrase for each kind and line, as the kernel's comments give them."""
    lines = SOURCE.read_text().splitlines()
    start = next(i for i, text in enumerate(lines) if f" {kernel} ARGUMENTS" in text)
    return {
        (kind, number): phrase.replace("line +2", f"line {number + 2}")
        for number, text in enumerate(lines[start : lines.index("}", start)], start + 1)
        for kind, phrase in re.findall(r"(\w+): ([^;]+)", text.partition("//")[2])
    }


@pytest.mark.parametrize("case", QUIET, ids=str)
def test_sound_kernels_get_no_finding(found, case):
    assert [row["message"] for row in found[case]] == []


@pytest.mark.parametrize("case", WASTEFUL, ids=str)
def test_waste_is_found_at_its_line_and_explained(found, case):
    expected = deserved(case[0])
    messages = {(row["kind"], row["line"]): row["message"] for row in found[case]}
    assert messages.keys() == expected.keys()
    for place, phrase in expected.items():
        assert phrase in messages[place]


def test_code_with_no_line_is_filed_at_a_line_of_its_kernel(assembly, tmp_path):
    recorder = Recorder(tmp_path, [], "sm_80", force=False)
    table, out = np.zeros((), [("entries", np.int32, 64)])[()], np.zeros(4096, np.int32)
    Bench(assembly, recorder).launch("copied_parameter", dim3(16), dim3(256), a=table, b=out)
    recorder.close(0)

    (costliest, *others), *_ = findings_by_launch(tmp_path, 1)
    head = SOURCE.read_text().partition("copied_parameter")[0].count("\n") + 1
    assert "copies a parameter" in costliest["message"]
    assert all(head <= row["line"] <= head + 2 for row in [costliest, *others])


def test_the_reference_kernels_get_exactly_their_findings(shared_data, compile_cuda, tmp_path):
    text = compile_cuda(shared_data / "gpgpu-sim" / "kernels.cu", flags=["-ptx"]).read_text()
    recorder = Recorder(tmp_path, [], "sm_80", force=False)
    bench = Bench(text, recorder)
    a, b, c = np.zeros((3, 1 << 18), np.float32)
    bench.launch("vecadd", dim3(1024), dim3(256), a=a, b=b, c=c, n=np.int32(1 << 18))
    for name in ("transpose_naive", "transpose_tiled", "transpose_padded"):
        bench.launch(name, (16, 16, 1), (32, 8, 1), a=a, b=b, n=np.int32(512))
    bench.launch("matmul", (8, 8, 1), (16, 16, 1), a=a, b=b, c=c, n=np.int32(128))
    bench.launch("reduce", dim3(256), dim3(256), a=a, b=b)
    bench.launch("collatz", dim3(64), dim3(256), a=a, n=np.int32(1 << 14))
    recorder.close(0)

    with open_trace(tmp_path) as trace:
        rows = trace.query("SELECT kernel, kind, line, message FROM findings")
    assert [(row["kernel"], row["kind"], row["line"]) for row in rows] == [
        ("transpose_naive", "uncoalesced", 14),
        ("transpose_tiled", "bank_conflict", 22),
        ("collatz", "divergence", 62),
    ]
    assert rows[1]["message"] == (
        "32-way bank conflict: 262,144 wavefronts where 8,192 would do. "
        "Lanes are 128 bytes apart, so all use one bank. Pad each row by one element."
    )
