"""NVIDIA's closed libraries. The shim's build reads this file too."""

from pathlib import PurePath

LIBRARIES = {
    "libcublas": "cuBLAS",
    "libcudnn": "cuDNN",
    "libcufft": "cuFFT",
    "libcurand": "cuRAND",
    "libcusolver": "cuSOLVER",
    "libcusparse": "cuSPARSE",
    "libcutensor": "cuTENSOR",
    "libnccl": "NCCL",
    "libnpp": "NPP",
    "libnvinfer": "TensorRT",
    "libtorch_cuda": "PyTorch's CUDA build",
}
"""By the start of their file names."""


def complaint(path: str) -> str | None:
    """What to tell the user, if this is one of them."""
    file = PurePath(path).name
    for start, name in LIBRARIES.items():
        if file.startswith(start):
            return (
                f"{name} cannot run without a GPU: its kernels are machine code, not PTX, "
                "and it needs NVIDIA's driver. Profile a build that leaves its calls out, or that "
                "uses source code in their place, such as CUB or CUTLASS."
            )
    return None
