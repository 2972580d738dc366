"""Charges inlined code to the line that its user wrote."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Sequence

from warplens.ptx.model import Position

_CCCL = r"(?:thrust|cub|cuda|nv)"
_LIBRARY = re.compile(
    "|".join(
        [
            # Toolkits, installed by NVIDIA's packages, conda, a distribution or by hand.
            r"/targets/\w+-(?:linux|qnx)[\w-]*/include/",
            r"^/(?:usr/local|usr/lib|opt)/cuda(?:-[\d.]+)?/include/",
            r"/NVIDIA GPU Computing Toolkit/",
            r"^/usr/(?:local/)?include/",
            # Wheels: NVIDIA's own, and the headers and sources that Python clients carry.
            r"/(?:site|dist)-packages/(?:nvidia|cuda|cupy|numba|numba_cuda|pyopencl|triton)/",
            r"/clients/(?:cupy|pyopencl)-sources/",  # where adapters keep those that they write
            # The standard library and clang's CUDA headers.
            r"/include/c\+\+/",
            r"/lib(?:64)?/(?:clang/[\d.]+|gcc/[\w.-]+/[\d.]+)/include/",
            # A copy of CCCL, installed or checked out.
            rf"/include/cccl/{_CCCL}/",
            r"/libcudacxx/include/",
            r"/cccl[\w.-]*/(?:thrust/thrust|cub/cub)/",
            r"(?:^|/)cub/(?:agent/agent|block/block|warp/warp|thread/thread|device/device)_\w+\.cuh$",
            r"(?:^|/)cub/(?:block|warp)/specializations/|(?:^|/)cub/device/dispatch/",
            r"(?:^|/)cub/util_(?:ptx|type|arch|device|math)\.cuh$",
            r"(?:^|/)thrust/(?:detail|iterator|system/(?:cuda|detail))/.*\.(?:h|inl)$",
            r"(?:^|/)cuda/(?:std/(?:__|detail/)|__\w*[a-z]/)",
            # Headers that only the toolkit has. NVRTC gives them with no folder.
            r"(?:^|/)cooperative_groups(?:\.h$|/details/)",
            r"(?:^|/)crt/(?:(?:device|math|common)_\w*functions|mma|sm_\d+_rt)\.h(?:pp)?$",
            r"(?:^|/)sm_\d+_(?:intrinsics|atomic_functions)\.h(?:pp)?$",
            r"(?:^|/)cuda_(?:fp\d+|bf16)\.h(?:pp)?$",
            r"(?:^|/)(?:__nv_nvrtc_builtin_header\.h|__clang_cuda_\w+\.h)$",
        ]
    )
)


def user_position(positions: Sequence[Position]) -> Position | None:
    """The innermost frame outside library code, or else the outermost.

    Frames of the user's that have no line count only if none has one.
    """
    own = [position for position in positions if not is_library(position.file)]
    if own:
        return next((position for position in own if position.line), own[0])
    return positions[-1] if positions else None


@functools.lru_cache(maxsize=4096)
def is_library(path: str) -> bool:
    """Whether a file belongs to the CUDA toolkit, a CUDA client or the system."""
    path = posixpath.normpath(path.replace("\\", "/"))
    return bool(_LIBRARY.search(path)) or _in_toolkit(path)


def _in_toolkit(path: str) -> bool:
    """Toolkits in unusual places are known by what lies beside the file, if it is still there."""
    root, include, _ = path.rpartition("/include/")
    return bool(include) and posixpath.exists(f"{root}/include/crt/host_config.h")
