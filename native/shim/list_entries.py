"""Write the tables of CUDA's entry points and closed libraries, and print where its headers are.

usage: list_entries.py NM FOLDER
"""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import nvidia

# Names that CUDA 13 dropped. `_v1` marks a function that it kept, but with other parameters.
OLDER = """
    cudaBindTexture cudaBindTexture2D cudaBindTextureToArray cudaBindSurfaceToArray
    cudaConfigureCall cudaEventElapsedTime_v2 cudaGetDeviceProperties_v1 cudaGetDeviceProperties_v2
    cudaGraphAddDependencies_v2 cudaGraphAddNode_v2 cudaGraphGetEdges_v2
    cudaGraphNodeGetDependencies_v2 cudaGraphNodeGetDependentNodes_v2 cudaGraphRemoveDependencies_v2
    cudaLaunchCooperativeKernelMultiDevice cudaMemAdvise_v1 cudaMemAdvise_v2
    cudaMemPrefetchAsync_v1 cudaMemPrefetchAsync_ptsz_v1
    cudaMemPrefetchAsync_v2 cudaMemPrefetchAsync_v2_ptsz
    cudaSignalExternalSemaphoresAsync_v2 cudaSignalExternalSemaphoresAsync_v2_ptsz
    cudaStreamGetCaptureInfo_v2 cudaStreamGetCaptureInfo_v2_ptsz
    cudaStreamGetCaptureInfo_v3 cudaStreamGetCaptureInfo_v3_ptsz
    cudaStreamUpdateCaptureDependencies_v2 cudaStreamUpdateCaptureDependencies_v2_ptsz
    cudaThreadExit cudaThreadGetCacheConfig cudaThreadGetLimit cudaThreadSetCacheConfig
    cudaThreadSetLimit cudaThreadSynchronize cudaUnbindTexture
    cudaWaitExternalSemaphoresAsync_v2 cudaWaitExternalSemaphoresAsync_v2_ptsz
"""

# These need no device, so the program's own runtime goes on answering them.
PURE = {"cudaCreateChannelDesc", "cudaGetErrorName", "cudaGetErrorString", "cudaRuntimeGetVersion"}


def runtime_names(nm: str, library: Path) -> set[str]:
    symbols = subprocess.check_output([nm, "-D", "--defined-only", library], text=True)
    return {*re.findall(r" T (_*cuda\w+)", symbols), *OLDER.split()} - PURE


def driver_names(header: Path) -> set[str]:
    text = header.read_text()
    names = set(re.findall(r"CUresult CUDAAPI (cu[A-Z]\w+)\s*\(", text))
    names.update(re.findall(r"#define\s+cu\w+\s+(cu[A-Z]\w+)", text))
    for suffix, name in re.findall(r"__CUDA_API_(PTDS|PTSZ)\((cu\w+)\)", text):
        names.update([name, f"{name}_{suffix.lower()}"])
    return names


def write(path: Path, names: set[str]) -> None:
    path.write_text("".join(f"ENTRY({name})\n" for name in sorted(names)))


if __name__ == "__main__":
    nm, folder = sys.argv[1:]
    roots = (Path(place, "cu13") for place in nvidia.__path__)
    root = next(root for root in roots if (root / "include" / "cuda.h").exists())
    write(Path(folder, "runtime.inc"), runtime_names(nm, root / "lib" / "libcudart.so.13"))
    write(Path(folder, "driver.inc"), driver_names(root / "include" / "cuda.h"))
    closed = runpy.run_path(str(Path(__file__).parents[2] / "src/warplens/host/closed.py"))
    write(Path(folder, "closed.inc"), set(closed["LIBRARIES"]))
    print(root / "include")
