"""The kernels whose findings are known, respelt line for line, get the same findings from clang's
PTX as from nvcc's, in OpenCL's words."""

import re

import numpy as np
import pytest

from tests.analysis import test_findings as cuda
from tests.opencl.compiling import build
from warplens.demo.bench import Bench
from warplens.host.recording import Recorder

# These need C++, shuffles, or something else that OpenCL C 1.2 lacks.
ONLY_CUDA = re.compile(
    r"^KERNEL (?:\S+ \S+ )?(?:library_\w+|row_sums|warp_sum|histogram|bessel|split_call|helper"
    r"|either_space) ARGUMENTS .*?^}|^#include [^\n]*|^extern \"C\" __global__ .*?^}",
    re.MULTILINE | re.DOTALL,
)
SPELLINGS = {
    r'extern "C" __global__': "kernel",
    r"\(const float \*in, float \*out, const int \*index,": (
        "(global const float *in, global float *out, global const int *index,"
    ),
    r"define (I|Y) .*": lambda m: f"define {m[1]} ((uint)get_global_id({int(m[1] == 'Y')}))",
    r"\b(threadIdx|blockIdx|blockDim|gridDim)\.([xy])": lambda m: (
        f"(uint)get_{INDICES[m[1]]}({'xy'.index(m[2])})"
    ),
    r"__shared__": "local",
    r"__align__\(16\)": "__attribute__((aligned(16)))",
    r"__launch_bounds__\(1024, 2\)": "__attribute__((reqd_work_group_size(1024, 1, 1)))",
    r"__syncthreads\(\)": "barrier(CLK_LOCAL_MEM_FENCE)",
    r"__device__ __forceinline__|assert\(.*": "",
    r"struct Point {": "typedef struct Point Point; struct Point {",
    r"\(((?:const )?\w+(?: char)? \*)\)": r"(global \1)",
    r"\bauto ": "global const uchar *",
    r"  int \*(?=\w+ = )": "  global int *",
    r"int \*product = (.*?), seen": r"int *product = \1; int seen",
    r"__(sin|cos)f": r"native_\1",
    r"\bsinf": "sin",
    r"atomicAdd": "atomic_add",
    r"atomicCAS": "atomic_cmpxchg",
    r"atomicExch": "atomic_xchg",
    r"ull\b": "ul",
}
INDICES = {
    "threadIdx": "local_id",
    "blockIdx": "group_id",
    "blockDim": "local_size",
    "gridDim": "num_groups",
}
PHRASES = {
    "limited by shared memory": "limited by local memory",
    "limited by block size": "limited by work-group size",
}
CUDA_WORDS = re.compile(r"cuda|thread|block|shared|__(?!attribute)[a-z]|alignas|maxrreg", re.I)


def respelt(text):
    text = ONLY_CUDA.sub(lambda gone: "\n" * gone[0].count("\n"), text)
    for pattern, replacement in SPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    return text


SOURCE = respelt(cuda.SOURCE.read_text())
# clang makes a spin loop of `two_locks`, and lanes that leave one are not held to wait.
QUIET, WASTEFUL = (
    [case for case in cases if f" {case[0]} ARGUMENTS" in SOURCE and case[0] != "two_locks"]
    for cases in (cuda.QUIET, cuda.WASTEFUL)
)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    recorder = Recorder(path := tmp_path_factory.mktemp("findings"), [], "sm_80", force=False)
    binary = build(SOURCE)
    bench, cases = Bench(binary.ptx, recorder), QUIET + WASTEFUL
    data, out = np.zeros((2, 1 << 20), np.float32)
    index = np.random.default_rng(0).permutation(1 << 16).astype(np.int32)
    for name, grid, block, n in cases:
        shape = cuda.dim3(grid), cuda.dim3(block)
        bench.launch(binary.kernels[name].symbol, *shape, a=data, b=out, c=index, n=np.int32(n))
    recorder.close(0)
    return dict(zip(cases, cuda.findings_by_launch(path, len(cases)), strict=True))


@pytest.mark.parametrize("case", QUIET, ids=str)
def test_sound_kernels_get_no_finding(found, case):
    assert [(row["line"], row["message"]) for row in found[case]] == []


@pytest.mark.parametrize("case", WASTEFUL, ids=str)
def test_waste_is_found_at_its_line_and_explained(found, case):
    expected = cuda.deserved(case[0])
    messages = {(row["kind"], row["line"]): row["message"] for row in found[case]}
    assert messages.keys() == expected.keys(), messages
    for place, phrase in expected.items():
        assert PHRASES.get(phrase, phrase) in messages[place]
        assert not CUDA_WORDS.search(messages[place])
