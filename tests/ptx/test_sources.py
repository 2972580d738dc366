from pathlib import Path

import pytest

from tests.ptx.snippets import instructions
from warplens.ptx import Position, is_library, user_position


@pytest.mark.parametrize(
    "path",
    [
        "/usr/local/cuda-12.4/bin/../targets/x86_64-linux/include/cuda_runtime.h",
        "/usr/local/cuda/bin/../include/vector_functions.hpp",
        "/opt/conda/envs/a/targets/sbsa-linux/include/curand_kernel.h",
        "/home/a/.venv/lib/python3.12/site-packages/nvidia/cu13/bin/..//include/math.h",
        "/a/site-packages/pyopencl/cl/pyopencl-complex.h",
        "/usr/include/c++/12/bits/stl_algobase.h",
        "/usr/include/thrust/functional.h",
        "/usr/lib/llvm-17/lib/clang/17/include/__clang_cuda_math.h",
        "/src/app/third_party/cccl/thrust/thrust/functional.h",
        "/src/app/build/_deps/cccl-src/libcudacxx/include/cuda/std/atomic",
        "/src/app/vendor/cub/block/block_scan.cuh",
        "cooperative_groups/details/sync.h",
        "/gone/crt/device_functions.hpp",
        r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v13.0\include\mma.h",
    ],
)
def test_library_files(path):
    assert is_library(path)


@pytest.mark.parametrize(
    "path",
    [
        "kernel.cu",
        "/home/a/cuda/include/helpers.cuh",
        "/home/a/app/include/cuda/kernels.cuh",
        "/home/a/cuda-13.0/include/helpers.h",
        "/home/a/cub/main.cu",
        "/home/a/cub/block/mine.cuh",
        "/home/a/rocket/thrust/system/model.cu",
        "/home/a/nvidia/crt/emulator.h",
        "/home/a/cuda/__tests__/scan.cu",
        "/home/a/cooperative_groups/demo.cu",
        "/usr/local/cuda/samples/scan/scan.cu",
        "/usr/local/cuda/include/../../../../home/a/main.cu",
        "/a/site-packages/my_kernels/include/scan.cuh",
    ],
)
def test_users_files(path):
    assert not is_library(path)


def test_a_toolkit_in_an_unusual_place(tmp_path):
    (tmp_path / "include" / "crt").mkdir(parents=True)
    (tmp_path / "include" / "crt" / "host_config.h").touch()
    assert is_library(str(tmp_path / "include" / "curand_kernel.h"))


def test_fallbacks():
    inner, outer = Position("/usr/include/a.h", 1, 1), Position("/usr/include/b.h", 2, 1)
    unknown, known = Position("a.cu", 0, 1), Position("a.cu", 9, 1)
    assert user_position(()) is None
    assert user_position((inner, outer)) == outer
    assert user_position((inner, unknown, known)) == known
    assert user_position((unknown, outer)) == unknown


@pytest.mark.parametrize(
    ("opcode", "comment"), [("ld.global.nc", "helper's load"), ("atom", "the kernel's atomic")]
)
def test_inlined_code_is_charged_to_the_users_nearest_line(compiled, opcode, comment):
    body = instructions(compiled("features.cu").functions["tiles"])
    positions = next(i.positions for i in body if i.opcode.startswith(opcode))
    file, line, _ = user_position(positions)
    assert is_library(positions[0].file)
    assert Path(file).read_text().splitlines()[line - 1].endswith(comment)
