"""Each client compiles as on a GPU. Its cubins go to files, as the CPU device cannot load them.

Run it with `python -E` in a nested run, so that it can choose a GPU's adapters for itself.
"""

import itertools
import os
import shutil
import sys
import types
from pathlib import Path
from unittest import mock

del os.environ["WARPLENS_SOCKET"]
sys.path.insert(0, os.environ["WARPLENS_PYTHON_HOOKS"])
__import__("_warplens.clients").clients.install()

RAW = """
extern "C" __global__ void gather(float* out, const float* in) {
  out[threadIdx.x] = in[32 * threadIdx.x];  // in CUDA
}
"""
HELPER = 'extern "C" __device__ float fetch(const float* in, int i) { return in[32 * i]; }'
CALLER = """
extern "C" __device__ float fetch(const float* in, int i);
extern "C" __global__ void gather(float* out, const float* in) {
  out[threadIdx.x] = fetch(in, threadIdx.x);  // in a link
}
"""
numbers = itertools.count()


def load(cubin):
    Path(f"{next(numbers)}.cubin").write_bytes(cubin)


def with_triton():
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget

    globals()["tl"] = tl

    @triton.jit
    def gather(out, values):
        i = tl.arange(0, 128)
        tl.store(out + i, tl.load(values + 32 * i))  # in Triton

    source = triton.compiler.ASTSource(gather, {"out": "*fp32", "values": "*fp32"})
    load(triton.compile(source, target=GPUTarget("cuda", 90, 32)).kernel)


def with_cupy():
    import cupy

    class Module(cupy.cuda.Module):
        def load(self, cubin):
            load(cubin)

    cupy.cuda.compiler.function = types.SimpleNamespace(Module=Module)
    for backend in "nvrtc", "nvcc":
        cupy.RawModule(code=RAW, backend=backend).compile()


def with_numba():
    from numba import cuda

    def create_module_image(context, code, *callbacks):
        load(code.code)
        return mock.MagicMock()

    def gather(out, values):
        i = cuda.grid(1)
        out[i] = values[32 * i]  # in Numba

    cuda.cudadrv.driver.Context.create_module_image = create_module_image
    cuda.jit("float32[::1], float32[::1]", cache=True)(gather)
    cuda.jit("float32[::1], float32[::1]", lto=False)(gather)


def with_core():
    from cuda.core import Linker, LinkerOptions, Program, ProgramOptions

    def compiled(source, form, **options):
        return Program(source, "c++", ProgramOptions(arch="sm_90", **options)).compile(form)

    load(compiled(RAW, "cubin").code)
    parts = (compiled(each, "cubin", relocatable_device_code=True) for each in (CALLER, HELPER))
    load(Linker(*parts, options=LinkerOptions(arch="sm_90")).link("cubin").code)


def with_another_cupy():
    """A version of which the adapter knows nothing."""
    from _warplens import clients, imports

    client = next(each for each in clients.CLIENTS if each.name == "CuPy")
    client.tested = ["1.0"]

    def change_compiler(compiler):
        original = compiler._compile_with_cache_cuda

        def compile_without_lines(source, *more):
            assert "#line" not in source
            return original(source, *more)

        compiler._compile_with_cache_cuda = compile_without_lines

    def change(name, how):
        imports.watch(name, lambda module, run: client.load(module, lambda m: (run(m), how(m))))

    change("cupy.cuda.compiler", change_compiler)
    change("cupyx.jit._compile", lambda module: delattr(module, "_parse_function_object"))
    with_cupy()


globals()[f"with_{sys.argv[1]}"]()
shutil.copytree(Path(os.environ["WARPLENS_GPU_SCRATCH"], "ptx"), "offers", dirs_exist_ok=True)
