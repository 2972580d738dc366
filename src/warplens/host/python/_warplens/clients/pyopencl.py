"""PyOpenCL: the lines of the Python file, for kernels and for arrays."""

from __future__ import annotations

import ctypes
import functools
import traceback
from typing import Any

from . import origins, sources
from .adapting import Function, replaces

_NAMER = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p)
# These write whole kernels. The others wrap an expression that the program gives them.
_OWN_MODULES = {
    f"pyopencl.{name}"
    for name in ("algorithm", "array", "bitonic_sort", "clmath", "clrandom", "scan")
}


def adapt(cl: Any) -> None:
    @replaces(cl.Program, "__init__")
    def start_program(
        original: Function, program: Any, arg1: Any, arg2: Any = None, arg3: Any = None
    ) -> None:
        original(program, arg1, _with_lines(arg2) if isinstance(arg2, str) else arg2, arg3)


def adapt_arrays(arrays: Any) -> None:
    """A bare `Buffer` keeps the name of OpenCL's call, as its constructor cannot be replaced."""

    @replaces(arrays.Array, "__init__")
    def start_array(original: Function, array: Any, *args: Any, **kwargs: Any) -> None:
        original(array, *args, **kwargs)
        is_view = any(array.base_data is given for given in (*args, kwargs.get("data")))
        is_new = not is_view and isinstance(array.base_data, arrays.cl.MemoryObjectHolder)
        if is_new and (name := _namer(arrays.cl)) and (place := origins.own_place()):
            name(array.base_data.int_ptr, len(place), place)


@functools.lru_cache(maxsize=None)
def _namer(cl: Any) -> Function | None:
    """None if the program has chosen another platform. PyOpenCL may bring its own loader."""
    find = ctypes.CDLL(cl._cl.__file__).clGetExtensionFunctionAddress
    find.restype = ctypes.c_void_p
    address = find(b"clNameBufferWARPLENS")
    return _NAMER(address) if address else None


def _with_lines(source: str) -> str:
    """Text from elsewhere stays as it is, so that the compiler can find the file that holds it."""
    modules = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None)}
    is_own = bool(modules & _OWN_MODULES)
    if not is_own and not sources.has_literals(source):
        return source
    copy = sources.keep(source, "pyopencl-sources" if is_own else "sources", ".cl")
    return sources.with_lines(source, from_literals=True, file=copy)
