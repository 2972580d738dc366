"""The machine's driver, and the environment that puts warplens before it."""

import contextlib
import ctypes
import functools
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from warplens import architectures, cache
from warplens.errors import WarplensError
from warplens.host.gpu import cupti
from warplens.host.installation import installed
from warplens.host.surroundings import Surroundings

_SONAME = "libcuda.so.1"
_OLDEST_DRIVER = 12000  # which has libraries, and ids for contexts
_OLDEST_GPU = 70  # probes need `match` and scoped accesses
_STUB = 34
_MAJOR, _MINOR = 75, 76  # of CUdevice_attribute
_ON_THE_CPU = "Or leave out --device gpu, to run on the CPU."


class _SymbolInfo(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3))


@dataclass(frozen=True)
class Machine:
    driver: Path
    version: int
    gpu: str
    """The name of the first."""
    capability: int
    cuptis: tuple[str, ...] = ()
    """Those that a process may use to measure times."""

    @property
    def architecture(self) -> architectures.Architecture:
        """The newest that is known, and no newer than the first GPU."""
        known = architectures.ARCHITECTURES.values()
        return [each for each in known if each.number <= self.capability][-1]

    def environment(self, around: Surroundings, scratch: Path) -> dict[str, str]:
        """`scratch` is for what the program's processes leave for warplens."""
        folder = around.listable(str(self._folder_of_links(scratch)))
        return {
            **({"NVTX_INJECTION64_PATH": f"{folder}/{_SONAME}"} if self.cuptis else {}),
            **around.environment(folder, first=[f"{folder}/{_SONAME}"]),
            "WARPLENS_GPU_CUPTI": "\n".join(self.cuptis),
            "WARPLENS_GPU_SOCKET": around.address,
            "WARPLENS_GPU_SCRATCH": str(scratch),
        }

    def _folder_of_links(self, scratch: Path) -> Path:
        """Our library finds the real one beside itself. Compilers' caches may keep this path."""
        ours = installed("libwarplens-gpu.so")
        links = {_SONAME: ours, "libcuda.so": ours, "libwarplens-driver.so": self.driver}
        kept = cache.folder("drivers", f"{zlib.crc32(os.fsencode(repr(links))):08x}").absolute()
        for folder in kept, scratch:
            for name, target in links.items():
                with contextlib.suppress(OSError):  # it is there already, or the cache is read-only
                    folder.mkdir(parents=True, exist_ok=True)
                    (folder / name).symlink_to(target)
            if all((folder / name).exists() for name in links):
                return folder
        raise WarplensError(f"cannot make links in {scratch}. Set TMPDIR to another folder.")


def find() -> Machine:
    """Raises unless there is a GPU that probes can run on."""
    try:
        driver = ctypes.CDLL(_SONAME)
        ask = functools.partial(_ask, driver)
        version = ask("cuDriverGetVersion")
    except (OSError, AttributeError) as error:
        raise WarplensError(
            f"--device gpu needs NVIDIA's driver, which could not be loaded ({error}). Install "
            f"it, and give a container the GPU with --gpus all. {_ON_THE_CPU}"
        ) from None
    if version < _OLDEST_DRIVER:
        raise WarplensError(
            f"NVIDIA's driver is for CUDA {version // 1000}.{version % 1000 // 10}, and --device "
            f"gpu needs one for 12.0 or later. Upgrade it to release 525 or later. {_ON_THE_CPU}"
        )
    _check(driver, driver.cuInit(0))
    device, name = ask("cuDeviceGet", 0), ctypes.create_string_buffer(256)
    _check(driver, driver.cuDeviceGetName(name, len(name), device))
    gpu = name.value.decode(errors="replace")
    major, minor = (ask("cuDeviceGetAttribute", which, device) for which in (_MAJOR, _MINOR))
    if 10 * major + minor < _OLDEST_GPU:
        raise WarplensError(
            f"the {gpu} has compute capability {major}.{minor}, and probes need 7.0 or later. "
            f"Choose another GPU with CUDA_VISIBLE_DEVICES. {_ON_THE_CPU}"
        )
    cuptis = tuple(cupti.candidates(version))
    return Machine(_file_of(driver), version, gpu, 10 * major + minor, cuptis)


def _ask(driver: ctypes.CDLL, name: str, *arguments: int) -> int:
    answer = ctypes.c_int()
    _check(driver, getattr(driver, name)(ctypes.byref(answer), *arguments))
    return answer.value


def _check(driver: ctypes.CDLL, status: int) -> None:
    if status == _STUB:
        raise WarplensError(
            f"{_file_of(driver)} is the toolkit's stub, not NVIDIA's driver. Take its folder out "
            f"of LD_LIBRARY_PATH. {_ON_THE_CPU}"
        )
    if status:
        name = ctypes.c_char_p()
        driver.cuGetErrorName(status, ctypes.byref(name))
        raise WarplensError(
            f"NVIDIA's driver has no GPU to give ({(name.value or b'error').decode()} {status}). "
            f"Check `nvidia-smi` and CUDA_VISIBLE_DEVICES. {_ON_THE_CPU}"
        )


def _file_of(driver: ctypes.CDLL) -> Path:
    found = _SymbolInfo()
    ctypes.CDLL(None).dladdr(driver.cuDriverGetVersion, ctypes.byref(found))
    return Path(os.fsdecode(found.file)).resolve()
