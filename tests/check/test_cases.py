"""Each faulty program gets its one finding, at its marked lines, and each twin gets none."""

import pytest

from tests.check import suite
from tests.opencl.conftest import compile_host  # noqa: F401

slow = pytest.mark.slow
SHUFFLES = [pytest.param(["--shuffle", seed], marks=slow, id=f"seed {seed}") for seed in (1, 2, 3)]
NEED_SM_90 = {"bulk_load_not_awaited", "bulk_store_overwritten"}


@pytest.fixture
def cuda(compile_cuda):
    """With PTX alone, which takes half the time."""

    def cuda(*flags, arch=90):
        flags = ["-w", f"-arch=compute_{arch}", f"-code=compute_{arch}", *flags]
        return compile_cuda(suite.PROGRAMS / "cuda" / "suite.cu", flags=flags)

    return cuda


def assert_judged_right(verdicts, cases, version):
    faults = {name: marks for name, marks in cases.items() if marks and version == "faulty"}
    assert sorted(verdicts.ran) == sorted(cases)
    assert verdicts.findings == faults, verdicts.messages
    assert verdicts.status == bool(faults)


def test_the_suite_has_enough_faults():
    assert sum(map(bool, suite.CUDA.values())) >= 40 and sum(map(bool, suite.OPENCL.values())) >= 15


@pytest.mark.parametrize("options", [pytest.param([], id="in order"), *SHUFFLES])
def test_cuda(cuda, tmp_path, options):
    program = cuda()
    for version in suite.VERSIONS:
        verdicts = suite.judge(tmp_path / version, program, version, options=options)
        assert_judged_right(verdicts, suite.CUDA, version)
        if version == "faulty":
            for name, words in REMEDIES.items():
                assert words in verdicts.messages[name][0]


REMEDIES = {
    "reverse": "Put __syncthreads() between them",
    "neighbour_in_warp": "Put __syncwarp() between them",
    "plain_increment_in_a_warp": "Use an atomic",
    "block_atomic_in_a_grid": "atomic only within its block",
    "atomic_flag_without_acquire": "no fence follows its read",
    "shared_flag_between_warps": "before a flag's write",
    "copy_not_awaited": "has not been waited for",
    "malloc_in_a_kernel": "of the heap allocation",
}


@pytest.mark.parametrize("options", [pytest.param([], id="in order"), *SHUFFLES])
@pytest.mark.parametrize("version", suite.VERSIONS)
def test_opencl(compile_host, tmp_path, version, options):  # noqa: F811
    program = compile_host(suite.PROGRAMS / "opencl" / "suite.cpp")
    verdicts = suite.judge(tmp_path / "t", program, suite.KERNELS, version, options=options)
    assert_judged_right(verdicts, suite.OPENCL, version)


@slow
@pytest.mark.parametrize("version", suite.VERSIONS)
def test_cuda_for_an_older_gpu(cuda, tmp_path, version):
    verdicts = suite.judge(tmp_path / "t", cuda("-O3", arch=80), version)
    cases = {name: marks for name, marks in suite.CUDA.items() if name not in NEED_SM_90}
    assert_judged_right(verdicts, cases, version)


# docs/check.md says why.
FALSE_ALARMS = {"library_atomics_of_all_sizes", "sum_of_a_small_block"}
MISSES = {"volatile_warp_sum", "volatile_warp_maximum", "last_block_sums", "field_never_set"}


@slow
@pytest.mark.parametrize("version", suite.VERSIONS)
def test_cuda_built_for_a_debugger(cuda, tmp_path, version):
    verdicts = suite.judge(tmp_path / "t", cuda("-G", arch=80), version)
    assert len(verdicts.ran) == len(suite.CUDA) - len(NEED_SM_90)
    for name in set(verdicts.ran) - FALSE_ALARMS - MISSES:
        marks = suite.CUDA[name] if version == "faulty" else ()
        found = {finding.kind for finding in verdicts.findings[name]}
        assert found == {mark.kind for mark in marks}, name
