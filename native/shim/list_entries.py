"""Write the tables of CUDA's entry points and closed libraries, and print where its headers are.

usage: list_entries.py NM FOLDER
"""

import re
import runpy
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import nvidia

# Names that CUDA 13 dropped. `_v1` marks a function that it kept, but with other parameters.
OLDER = """
    cudaBindTexture cudaBindTexture2D cudaBindTextureToArray cudaBindSurfaceToArray
    cudaConfigureCall cudaEventElapsedTime_v2 cudaGetDeviceProperties_v1 cudaGetDeviceProperties_v2
    cudaGraphAddDependencies_v2 cudaGraphAddNode_v2 cudaGraphGetEdges_v2
    cudaGraphNodeGetDependencies_v2 cudaGraphNodeGetDependentNodes_v2 cudaGraphRemoveDependencies_v2
    cudaGraphAddDependencies_v1 cudaGraphAddNode_v1 cudaGraphGetEdges_v1
    cudaGraphNodeGetDependencies_v1 cudaGraphNodeGetDependentNodes_v1 cudaGraphRemoveDependencies_v1
    cudaStreamGetCaptureInfo_v1 cudaStreamGetCaptureInfo_ptsz_v1
    cudaStreamUpdateCaptureDependencies_v1 cudaStreamUpdateCaptureDependencies_ptsz_v1
    cudaGetDriverEntryPoint_v1 cudaGetDriverEntryPoint_ptsz_v1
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


def driver_entries(headers: Path) -> Iterator[str]:
    """Each export, with the family and the version by which `cuGetProcAddress` finds it."""
    typedefs = "".join(
        (headers / f"{name}Typedefs.h").read_text() for name in ("cuda", "cudaProfiler")
    )
    pattern = r"\*PFN_(cu\w+?)_v(\d{4,5})(_pt..)?\)"
    found = {(name, suffix, int(v)) for name, v, suffix in re.findall(pattern, typedefs)}
    for family, suffix, version in sorted(found):
        # A family's first function has its name, and later ones are numbered from 2.
        rank = sum(other[:2] == (family, "") and other[2] <= version for other in found)
        name = f"{family}_v{rank}" if rank > 1 else family
        yield f"{name}{suffix}, {family}, {version}, {str(bool(suffix)).lower()}"


def driver_errors(header: Path) -> Iterator[str]:
    pattern = r"^\s+(CUDA_(?:ERROR_)?(\w+))\s+=\s+(\d+)"
    codes = re.search(r"enum cudaError_enum \{(.*?)\} CUresult", header.read_text(), re.S)[1]
    for name, words, code in re.findall(pattern, codes, re.M):
        yield f'{code}, {name}, "{words.lower().replace("_", " ")}"'


def write(path: Path, entries: Iterable[str]) -> None:
    path.write_text("".join(f"ENTRY({entry})\n" for entry in entries))


if __name__ == "__main__":
    nm, folder = sys.argv[1:]
    roots = (Path(place, "cu13") for place in nvidia.__path__)
    root = next(root for root in roots if (root / "include" / "cuda.h").exists())
    write(Path(folder, "runtime.inc"), sorted(runtime_names(nm, root / "lib" / "libcudart.so.13")))
    write(Path(folder, "driver.inc"), driver_entries(root / "include"))
    write(Path(folder, "driver_errors.inc"), driver_errors(root / "include" / "cuda.h"))
    host = Path(__file__).parents[2] / "src/warplens/host"
    closed = runpy.run_path(str(host / "closed.py"))
    write(Path(folder, "closed.inc"), closed["LIBRARIES"])
    watched = runpy.run_path(str(host / "gpu/watched.py"))["WATCHED"].fullmatch
    entries = driver_entries(root / "include")
    write(Path(folder, "watched.inc"), (e for e in entries if watched(e.split(", ")[1])))
    print(root / "include")
