"""Triton: PTX without ptxas, CPU tensors as arguments, and tuning by counts instead of by time."""

from __future__ import annotations

import functools
import inspect
import math
import os
import re
import subprocess
import tempfile
import time
from importlib import import_module
from typing import Any, NamedTuple

from . import device, tensors
from .adapting import Function, kernel_cache, replaces, report

_MOST_TRIALS = 16
_MOST_TRIAL_COST = 2_000_000  # some seconds of the CPU, if every multiprocessor has as much
_MOST_DYNAMIC_BYTES = 8  # CUfunction_attribute
_CAPABILITY = 75, 76  # CUdevice_attribute
_MOST_THREADS = 1024
_TUNING = (
    "Triton's autotuner chooses by counts on the CPU device, so a GPU may choose otherwise. Its "
    "trial launches are not recorded. TRITON_PRINT_AUTOTUNING=1 shows the choice."
)
_CUT_SHORT = "to save time, Triton's autotuner stopped after {} of the configurations of {}."
_TIMING = "triton.testing times one call on the CPU device, which says nothing of a GPU's speed."
_INTERPRETED = "TRITON_INTERPRET is set, so Triton launches no kernel. Unset it to profile them."
_ADDRESSES_AS_DATA = re.compile(r"tt\.ptr_to_int|tt\.int_to_ptr|ptr<!tt\.ptr|inline_asm")

_indirect: set[str] = set()
"""The hashes of the kernels that may load or store an address."""


class _Assembled(NamedTuple):
    cubin: bytes
    registers: int
    stack_bytes: int


def prepare() -> None:
    for variable in "TRITON_DISABLE_LINE_INFO", "TRITON_STORE_BINARY_ONLY":
        os.environ.pop(variable, None)


def adapt(triton: Any) -> None:
    @replaces(import_module("triton.backends.nvidia.compiler").CUDABackend, "make_cubin")
    def keep_ptx(_: Function, backend: Any, ptx: str, *args: Any) -> bytes:
        return ptx.encode()

    @replaces(import_module("triton.runtime.driver"), "_create_driver")
    def create_driver(_: Function) -> Any:
        return _driver(import_module("triton.backends.nvidia.driver"))

    _adapt_caching(triton.knobs)
    _adapt_assembling(import_module("triton.compiler.compiler"))
    _adapt_tuning(triton.runtime.Autotuner)
    _adapt_timing(triton.testing)
    if triton.knobs.runtime.interpret:
        report("notice", _INTERPRETED)


def _fixed(getter: Function) -> property:
    return property(getter, lambda self, value: None)


def _adapt_caching(knobs: Any) -> None:
    """Programs set these knobs, and their variables, at any time."""
    type(knobs.cache).dir = _fixed(lambda _: kernel_cache("triton"))
    type(knobs.cache).manager_class = _fixed(lambda _: None)
    key_by_file()


def key_by_file() -> None:
    """With Triton's own key, a copy of a file would get the original's name in its lines."""
    function = import_module("triton.runtime.jit").JITCallable
    key = function.cache_key.fget
    function.cache_key = property(lambda self: key(self) + self.fn.__code__.co_filename)


def _driver(nvidia: Any) -> Any:
    # Its C module finds our library in the process, so there is none to link with.
    nvidia.libraries, nvidia.library_dirs = [], list

    class Launcher(nvidia.CudaLauncher):  # type: ignore[misc]
        def __init__(self, source: Any, metadata: Any) -> None:
            super().__init__(source, metadata)
            self._parameters = [str(name) for name in source.signature]
            self._is_indirect = metadata.hash in _indirect
            if metadata.global_scratch_size:  # the program's allocator gives a tensor for it
                self.launch = functools.partial(tensors.lend, vars(self)["launch"], ())

        def __call__(self, *arguments: Any) -> None:
            tensors.lend(super().__call__, self._parameters, *arguments, indirect=self._is_indirect)

    class Driver(nvidia.CudaDriver):  # type: ignore[misc]
        """The original asks PyTorch about the device."""

        def __init__(self) -> None:
            self.get_current_device()
            self.utils, self.launcher_cls = nvidia.CudaUtils(), Launcher
            properties = self.utils.get_device_properties
            self.utils.get_device_properties = lambda index: properties(index or 0)
            self.utils.load_binary = _load

        def get_current_device(self) -> int:
            if not device.get("cuCtxGetCurrent"):
                self.set_current_device(0)
            return 0

        def set_current_device(self, index: int) -> None:
            device.call("cuCtxSetCurrent", device.get("cuDevicePrimaryCtxRetain", index))

        def get_current_stream(self, index: int = 0) -> int:
            return 0

        def get_device_capability(self, index: int = 0) -> tuple[int, ...]:
            return tuple(device.get("cuDeviceGetAttribute", part, 0) for part in _CAPABILITY)

        def get_active_torch_device(self) -> Any:
            return import_module("torch").device("cpu")

    return Driver()


def _load(name: str, ptx: bytes, shared_bytes: int, _: int) -> tuple[int, int, None, None, int]:
    module = device.get("cuModuleLoadData", ptx)
    function = device.get("cuModuleGetFunction", module, name.encode())
    device.call("cuFuncSetAttribute", function, _MOST_DYNAMIC_BYTES, shared_bytes)
    return module, function, None, None, _MOST_THREADS


def _adapt_assembling(compiler: Any) -> None:
    """Machine code, registers and spills take a run of ptxas, and few programs ask for them."""
    kernel = compiler.CompiledKernel
    kernel.n_regs = _fixed(lambda self: _assemble(self.asm["ptx"]).registers)
    kernel.n_spills = _fixed(lambda self: _assemble(self.asm["ptx"]).stack_bytes // 4)

    @replaces(kernel, "__init__")
    def inspect_forms(original: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        del self.asm["cubin"]  # which is PTX
        if _ADDRESSES_AS_DATA.search(self.asm["ttgir"]):
            _indirect.add(self.metadata.hash)

    @replaces(compiler.AsmDict, "__missing__")
    def make_cubin(original: Function, forms: Any, form: str) -> Any:
        return _assemble(forms["ptx"]).cubin if form == "cubin" else original(forms, form)


@functools.lru_cache(maxsize=64)
def _assemble(ptx: str) -> _Assembled:
    """With Triton's own ptxas, as the machine may have no other."""
    target, number = re.findall(r"\.target (sm_(\d+)\w*)", ptx)[0]
    ptxas = import_module("triton.backends.nvidia.compiler").get_ptxas(int(number)).path
    with tempfile.TemporaryDirectory() as folder:
        cubin = os.path.join(folder, "kernel.cubin")
        command = [ptxas, "-v", "-lineinfo", f"--gpu-name={target}", "-o", cubin, "-"]
        log = subprocess.run(command, input=ptx, capture_output=True, text=True, check=True).stderr
        counts = (re.findall(rf"(\d+) {unit}", log)[0] for unit in ("registers", "bytes stack"))
        with open(cubin, "rb") as file:
            return _Assembled(file.read(), *map(int, counts))


def _adapt_tuning(tuner: Any) -> None:
    """Run each configuration once, and take its cost for its time."""

    @replaces(tuner, "prune_configs")
    def begin(original: Function, self: Any, *args: Any, **kwargs: Any) -> Any:
        self.trial_costs = []
        return original(self, *args, **kwargs)

    def measure(self: Any, launch: Function, quantiles: Any) -> list[float]:
        costs = self.trial_costs
        if len(costs) >= _MOST_TRIALS or sum(costs) >= _MOST_TRIAL_COST:
            report("notice", _CUT_SHORT.format(len(costs), self.base_fn.__name__))
            return [math.inf for _ in quantiles]
        report("notice", _TUNING)
        costs.append(device.trial(launch))
        return [costs[-1] for _ in quantiles]

    tuner.do_bench = measure


def _adapt_timing(testing: Any) -> None:
    def time_once(
        original: Function, function: Function, *args: Any, **kwargs: Any
    ) -> float | list[float]:
        given = inspect.signature(original).bind(function, *args, **kwargs)
        given.apply_defaults()
        report("notice", _TIMING)
        for _ in range(2):  # the first call compiles
            for tensor in given.arguments["grad_to_none"] or ():
                tensor.grad = None
            start = time.perf_counter()
            function()
        times = [(time.perf_counter() - start) * 1000]
        wanted = given.arguments["quantiles"], given.arguments["return_mode"]
        return testing._summarize_statistics(times, *wanted)  # type: ignore[no-any-return]

    for name in dir(testing):
        if name.startswith("do_bench"):
            replaces(testing, name)(time_once)
