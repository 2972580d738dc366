"""CuPy: PTX with the lines of the Python file, no pooling, and no closed libraries."""

from __future__ import annotations

import ast
import contextlib
import inspect
import os
import re
import sys
import traceback
import types
from typing import Any, Iterator

from . import origins, sources
from .adapting import Function, kernel_cache, refuse, replaces, report

_OWN_KERNEL = re.compile(r"cupyx?_|_tensordot_core|dot_product$")
_OWN_MODULE = re.compile(r"cupyx?\.(?!jit\.|profiler\.|_functional\.vectorize)")  # those run yours
_TIMING = "cupyx.profiler.benchmark times the CPU device, which says nothing of a GPU's speed."
_OUT_OF_MEMORY = 2  # cudaError_t
_POOL_UNIT = 512  # in which CuPy counts the bytes that are used
_LIBS = "cupy_backends.cuda.libs"
_CLOSED = {
    f"{_LIBS}.cublas": ("cuBLAS", "matrix products"),
    f"{_LIBS}.curand": ("cuRAND", "random numbers"),
    f"{_LIBS}.cusolver": ("cuSOLVER", "linear algebra"),
    f"{_LIBS}.cusparse": ("cuSPARSE", "sparse algebra"),
    f"{_LIBS}.cusparselt": ("cuSPARSELt", "sparse algebra"),
    f"{_LIBS}.cutensor": ("cuTENSOR", "contractions"),
    f"{_LIBS}.nccl": ("NCCL", "collective operations"),
    "cupy.cuda.cufft": ("cuFFT", "Fourier transforms"),
    "cupyx._cusolver": ("cuSOLVER", "linear algebra"),
}
_SEEDING = "createGenerator destroyGenerator setPseudoRandomGeneratorSeed setGeneratorOffset"


class _ClosedLibrary(types.ModuleType):
    """Can be imported and searched, whether or not the library is installed. Any call fails."""

    is_being_listed = False
    """`cupy.show_config` asks each library for its version, and does without."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name.isupper():
            return 0  # a constant, which is only ever passed to a call
        library, work = _CLOSED[self.__name__]

        def fail(*_: Any, **__: Any) -> Any:
            if self.is_being_listed:
                raise ImportError(f"{library} needs a GPU")
            raise refuse(
                f"CuPy called {library}, which cannot run without a GPU: its kernels are machine "
                f"code, not PTX. Get {work} from NumPy or SciPy, and move the result to the "
                "device with cupy.asarray."
            )

        # A class serves as a function, as an exception to catch, and in `isinstance`.
        setattr(self, name, type(name, (Exception,), {"__new__": fail}))
        return getattr(self, name)


def prepare() -> None:
    os.environ["CUPY_CACHE_DIR"] = kernel_cache("cupy")
    os.environ["CUPY_COMPILE_WITH_PTX"] = "1"
    os.environ.setdefault("CUPY_ACCELERATORS", "")  # prebuilt reductions have no lines
    sys.modules.update({name: _ClosedLibrary(name) for name in _CLOSED})
    # Seeding draws nothing, and some of CuPy's distributions need no more of cuRAND.
    vars(sys.modules[f"{_LIBS}.curand"]).update(dict.fromkeys(_SEEDING.split(), lambda *_: 0))
    report("guarded", "")


def adapt_configuration(runtime: Any) -> None:
    @replaces(runtime._RuntimeInfo, "__init__")
    def list_libraries(original: Function, *args: Any, **kwargs: Any) -> None:
        _ClosedLibrary.is_being_listed = True
        try:
            original(*args, **kwargs)
        finally:
            _ClosedLibrary.is_being_listed = False


def adapt_libraries(package: Any) -> None:
    """A package would look for the library itself before it imports the module."""
    for name in _CLOSED:
        parent, _, child = name.rpartition(".")
        if parent == package.__name__:
            setattr(package, child, sys.modules[name])


def adapt_cuda(cuda: Any) -> None:
    adapt_libraries(cuda)
    runtime = cuda.runtime

    def is_capturing() -> bool:
        """A graph goes on using temporaries after their end."""
        stream = cuda.get_current_stream()
        return bool(stream.ptr and stream.is_capturing())

    @contextlib.contextmanager
    def within_limit(pool: Any, size: int) -> Iterator[None]:
        shortage = _, used, limit = size, pool.used_bytes(), pool.get_limit()
        if 0 < limit < used + size:
            raise cuda.memory.OutOfMemoryError(*shortage)
        try:
            yield
        except runtime.CUDARuntimeError as error:
            if error.status != _OUT_OF_MEMORY:
                raise
            raise cuda.memory.OutOfMemoryError(*shortage) from None

    class MemoryPool(cuda.MemoryPool):  # type: ignore[misc]
        """Passes each request on, so that every array has its own bounds and its own end."""

        def __init__(self, allocator: Any = None) -> None:
            super().__init__(allocator)
            self._allocator = allocator
            self._unpooled = cuda.PythonFunctionAllocator(self._take, self._give_back)
            self._blocks: dict[int, tuple[int, Any]] = {}
            """By address: the size, and the pointer that keeps an allocator's memory alive."""
            self._bytes = 0

        def malloc(self, size: int) -> Any:
            return super().malloc(size) if is_capturing() else self._unpooled.malloc(size)

        def used_bytes(self) -> int:
            return int(super().used_bytes()) + self._bytes

        def total_bytes(self) -> int:
            return int(super().total_bytes()) + self._bytes

        def _take(self, size: int, _: int) -> int:
            with within_limit(self, size):
                pointer = self._allocator(size) if self._allocator else None
                address: int = runtime.malloc(size) if pointer is None else pointer.ptr
            origins.name_allocation(address)
            counted = -(-size // _POOL_UNIT) * _POOL_UNIT
            self._blocks[address] = counted, pointer
            self._bytes += counted
            return address

        def _give_back(self, address: int, _: int) -> None:
            with contextlib.suppress(runtime.CUDARuntimeError):  # after a fault, every array would
                if not is_capturing():
                    size, pointer = self._blocks.pop(address)
                    self._bytes -= size
                    if pointer is None:
                        runtime.free(address)

    class MemoryAsyncPool(cuda.MemoryAsyncPool):  # type: ignore[misc]
        """The original rounds each size up."""

        def malloc(self, size: int) -> Any:
            with within_limit(self, size):
                return cuda.malloc_async(size)

    # Not in cuda.memory too, from which CuPy's compiled modules import the original types.
    cuda.MemoryPool, cuda.MemoryAsyncPool = MemoryPool, MemoryAsyncPool


def add_lines(compiler: Any) -> None:
    @replaces(compiler, "_compile_with_cache_cuda")
    def compile_with_lines(
        original: Function, source: str, options: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if _is_cupys_own(source):
            source = sources.with_lines(source, file=sources.keep(source, "cupy-sources"))
        else:
            source = sources.with_lines(source, from_literals=True)
        given = {"-lineinfo", "--generate-line-info", "-G", "--device-debug"} & set(options)
        return original(source, options if given else (*options, "-lineinfo"), *args, **kwargs)


def adapt_compiler(compiler: Any) -> None:
    add_lines(compiler)

    @replaces(compiler, "compile_using_nvcc")
    def compile_to_ptx(original: Function, *args: Any, **kwargs: Any) -> Any:
        return original(*args, **{**kwargs, "code_type": "ptx"})

    @replaces(compiler, "_is_cudadevrt_needed")
    def never_link(*_: Any) -> bool:
        return False  # that library is machine code; the device has what a grid's sync needs

    @replaces(compiler, "_jitify_prep")
    def find_headers(original: Function, source: str, options: Any, *args: Any) -> Any:
        return original(source, _past_jitify(options), *args)


def adapt_options(cupy: Any) -> None:
    @replaces(cupy._core.core, "assemble_cupy_compiler_options")  # for Jitify's warm-up
    def assemble(original: Function, options: Any) -> tuple[str, ...]:
        return _past_jitify(original(options))


def _past_jitify(options: tuple[str, ...]) -> tuple[str, ...]:
    """Jitify keeps each `-I` from NVRTC, and then finds one header for each compilation that fails.

    CUB has so many that this takes many minutes. The option's long form reaches NVRTC.
    """
    return tuple(re.sub(r"^-I\s*", "--include-path=", option) for option in options)


def _is_cupys_own(source: str) -> bool:
    """Its Python code shows on the stack. Its compiled code does not, but names its kernels so."""
    name = sources.kernel_name(source)
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    callers = (each for each in modules if not each.startswith((__package__, "cupy.cuda.")))
    seems_so = _OWN_KERNEL.match(name) or _OWN_MODULE.match(next(callers, ""))
    return bool(seems_so) and not sources.is_named_by_program(name)


def adapt_timing(timing: Any) -> None:
    @replaces(timing, "benchmark")
    def time_once(original: Function, *args: Any, **kwargs: Any) -> Any:
        """Unless the program gives a count, which is otherwise 10,000."""
        report("notice", _TIMING)
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        return original(**{"n_repeat": 1, "n_warmup": 1, **given})


def adapt_jit(transpiler: Any) -> None:
    """Charge each line that `cupyx.jit` writes to the statement that it is for."""

    @replaces(transpiler, "_parse_function_object")
    def parse(original: Function, function: Any) -> Any:
        tree, source = original(function)
        file = os.path.abspath(function.__code__.co_filename)
        first = inspect.getsourcelines(function)[1]
        for node in ast.walk(tree) if os.path.isfile(file) else ():
            if isinstance(node, ast.stmt):  # those of a lambda have no line
                vars(node)["place"] = sources.Place(file, first + getattr(node, "lineno", 1) - 1)
        return tree, source

    def lines_of(code: Any, node: ast.AST) -> list[str]:
        lines, place = str(code).split("\n"), getattr(node, "place", None)
        return [sources.marked(line, place) for line in lines] if place else lines

    @replaces(transpiler, "_transpile_stmt")
    def transpile_statement(original: Function, node: ast.AST, *args: Any) -> list[str]:
        return [line for code in original(node, *args) for line in lines_of(code, node)]

    @replaces(transpiler, "_transpile_function")
    def transpile_function(original: Function, node: ast.AST, *args: Any, **kwargs: Any) -> Any:
        code, environment = original(node, *args, **kwargs)
        return "\n".join([*lines_of(code, node), ""]), environment
