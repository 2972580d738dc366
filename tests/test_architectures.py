import itertools
import subprocess

import pytest

from warplens import architectures, toolkit
from warplens.errors import WarplensError

CALCULATOR = r"""
#include <cstdio>
#include <cuda_occupancy.h>
int main() {
    cudaOccDeviceProp gpu;
    cudaOccFuncAttributes kernel;
    cudaOccDeviceState state;
    cudaOccResult result;
    gpu.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024, gpu.warpSize = 32, gpu.numSms = 1;
    gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536, gpu.sharedMemPerBlock = 49152;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN, kernel.numBlockBarriers = 1;
    int threads;
    while (scanf("%d %d %d %zu %zu %d %d %zu", &gpu.computeMajor, &gpu.computeMinor,
                 &gpu.maxThreadsPerMultiprocessor, &gpu.sharedMemPerMultiprocessor,
                 &gpu.sharedMemPerBlockOptin, &threads, &kernel.numRegs,
                 &kernel.maxDynamicSharedSizeBytes) == 8) {
        gpu.reservedSharedMemPerBlock = gpu.sharedMemPerMultiprocessor - gpu.sharedMemPerBlockOptin;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, threads,
                                                    kernel.maxDynamicSharedSizeBytes)) return 1;
        printf("%d %u\n", result.activeBlocksPerMultiprocessor, result.limitingFactors);
    }
}
"""
LIMITERS = {"threads": 1, "registers": 2, "shared memory": 4, "blocks": 8}


def test_occupancy_equals_nvidias_calculator(tmp_path):
    (tmp_path / "calculator.cpp").write_text(CALCULATOR)
    subprocess.run([*toolkit.nvcc_command(), "calculator.cpp"], cwd=tmp_path, check=True)
    cases = list(
        itertools.product(
            architectures.ARCHITECTURES.values(),
            [1, 33, 96, 256, 416, 1000, 1024, 1025],
            [8, 32, 33, 72, 129, 255],
            [0, 1, 3000, 7169, 49152, 65536, 101377, 232448, 232449],
        )
    )
    questions = "".join(
        f"{gpu.major} {gpu.minor} {gpu.threads} {gpu.shared_bytes} {gpu.optin_shared_bytes} "
        f"{threads} {registers} {shared}\n"
        for gpu, threads, registers, shared in cases
    )
    answers = subprocess.check_output(tmp_path / "a.out", input=questions, text=True)
    for case, answer in zip(cases, answers.splitlines(), strict=True):
        blocks, limiters = map(int, answer.split())
        ours = architectures.occupancy(*case)
        assert ours.blocks == blocks and LIMITERS[ours.limiter] & limiters, case


@pytest.mark.parametrize("name", ["sm_90", "SM_90a", " compute_90 ", "9.0", "sm90"])
def test_spellings(name):
    assert architectures.lookup(name).name == "sm_90"


def test_unknown_architecture_lists_the_known():
    with pytest.raises(WarplensError, match=r"sm_35.*sm_70.*sm_120"):
        architectures.lookup("sm_35")
