"""cuda.bindings, on which cuda.core and numba-cuda stand. Its compilers give PTX for a cubin."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable
from ctypes import CDLL, CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_void_p, memmove, string_at
from typing import Any

from . import origins, sources
from .adapting import Function, replaces
from .capsules import Library, c_strings, divert, fetch
from .linking import Link, capped

_OUT, _SIZE, _STRINGS = POINTER(c_void_p), POINTER(c_size_t), POINTER(c_char_p)
_ASKS_FOR_LINES = {b"-G", b"--device-debug", b"-lineinfo", b"--generate-line-info"}
_CUDA_UNKNOWN_ERROR, _NVRTC_INTERNAL_ERROR, _NVJITLINK_INVALID_INPUT = 999, 11, 3
_ALLOCATORS = {
    "MemAlloc": [_OUT, c_size_t],
    "MemAllocAsync": [_OUT, c_size_t, c_void_p],
    "MemAllocFromPoolAsync": [_OUT, c_size_t, c_void_p, c_void_p],
    "MemAllocHost": [_OUT, c_size_t],
    "MemAllocManaged": [_OUT, c_size_t, c_int],
    "MemAllocPitch": [_OUT, c_void_p, c_size_t, c_size_t, c_int],
    "MemHostAlloc": [_OUT, c_size_t, c_int],
}


def adapt_driver(module: Any) -> None:
    driver = Library(module, "cu", _CUDA_UNKNOWN_ERROR, **_ALLOCATORS)

    def allocate(original: Function, address: Any, *arguments: Any) -> Any:
        if not (status := original(address, *arguments)):
            origins.name_allocation(address[0])
        return status

    for name in _ALLOCATORS:
        driver.replaces(name)(functools.partial(allocate, getattr(driver, name)))

    internal = importlib.import_module("cuda.bindings._internal.driver")

    @replaces(internal, "_inspect_function_pointers")
    def pointers(original: Function) -> dict[str, int]:
        """cuda.core's C++ calls the driver through these."""
        table = dict(original())
        for name in _ALLOCATORS:
            for key in table.keys() & {f"__cu{name}", f"__cu{name}_v2"}:
                table[key] = driver.address_of(name)
        return table


def adapt_runtime(module: Any) -> None:
    """Its runtime is static and stripped, so the shim cannot find the calls by itself."""
    from cuda.bindings import __version__

    if not __version__.startswith("13."):  # other calls have the same names
        return
    stand_in = CFUNCTYPE(c_void_p, c_char_p, c_void_p)(("warplens_stand_in", CDLL("libcuda.so.1")))
    is_per_thread = int(os.environ.get("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", "0"))
    suffixes = ["_ptsz", "_ptds", ""] if is_per_thread else [""]

    def target(name: str, original: int) -> int | None:
        found = (stand_in((name.lstrip("_") + suffix).encode(), original) for suffix in suffixes)
        return next(filter(None, found), None)

    divert(module, target)
    if is_per_thread:
        divert(importlib.import_module(f"{module.__name__}_ptds"), target)


def nvrtc_with_lines(module: Any, options_of: dict[int, list[bytes]]) -> Library:
    """`options_of` gets the options that the program gives, by NVRTC's handle."""
    nvrtc = Library(
        module,
        "nvrtc",
        _NVRTC_INTERNAL_ERROR,
        CreateProgram=[_OUT, c_char_p, c_char_p, c_int, c_void_p, c_void_p],
        CompileProgram=[c_void_p, c_int, _STRINGS],
        GetPTXSize=[c_void_p, _SIZE],
        GetPTX=[c_void_p, c_void_p],
        GetCUBINSize=[c_void_p, _SIZE],
        GetCUBIN=[c_void_p, c_void_p],
    )

    @nvrtc.replaces("CreateProgram")
    def create(program: Any, source: bytes | None, name: bytes | None, *headers: Any) -> Any:
        if source and not source.startswith(b"#line ") and not _holds(name, source):
            text = source.decode(errors="replace")
            source = sources.with_lines(text, from_literals=True).encode()
        return nvrtc.CreateProgram(program, source, name, *headers)

    @nvrtc.replaces("CompileProgram")
    def compile_program(program: int, count: int, array: Any) -> Any:
        options = options_of[program] = array[:count]
        lines = [] if _ASKS_FOR_LINES.intersection(options) else [b"-lineinfo"]
        return nvrtc.CompileProgram(program, *c_strings(options + lines))

    return nvrtc


def adapt_nvrtc(module: Any) -> None:
    options_of: dict[int, list[bytes]] = {}
    nvrtc = nvrtc_with_lines(module, options_of)

    def as_cubin(program: int) -> bytes:
        """Nothing, unless NVRTC has made a cubin."""
        size = c_size_t()
        if nvrtc.GetCUBINSize(program, size) or not size.value:
            return b""
        return capped(fetch(nvrtc.GetPTXSize, nvrtc.GetPTX, program), options_of[program])

    @nvrtc.replaces("GetCUBINSize")
    def cubin_size(program: int, size: Any) -> Any:
        if not (size and (ptx := as_cubin(program))):
            return nvrtc.GetCUBINSize(program, size)
        size[0] = len(ptx)
        return 0

    @nvrtc.replaces("GetCUBIN")
    def cubin(program: int, buffer: int) -> Any:
        if not (buffer and (ptx := as_cubin(program))):
            return nvrtc.GetCUBIN(program, buffer)
        memmove(buffer, ptx, len(ptx))
        return 0


def _holds(file: bytes | None, source: bytes) -> bool:
    if not file or not os.path.isfile(file):
        return False
    with open(file, "rb") as opened:
        return opened.read() == source


def nvjitlink_of(module: Any) -> Library:
    return Library(
        module,
        "nvJitLink",
        _NVJITLINK_INVALID_INPUT,
        Create=[_OUT, c_int, _STRINGS],
        Destroy=[_OUT],
        AddData=[c_void_p, c_int, c_void_p, c_size_t, c_char_p],
        AddFile=[c_void_p, c_int, c_char_p],
        Complete=[c_void_p],
        GetLinkedPtxSize=[c_void_p, _SIZE],
        GetLinkedPtx=[c_void_p, c_void_p],
        GetLinkedCubinSize=[c_void_p, _SIZE],
        GetLinkedCubin=[c_void_p, c_void_p],
    )


def adapt_nvjitlink(module: Any) -> None:
    nvjitlink = nvjitlink_of(module)
    links: dict[int, Link] = {}

    def takes_over(name: str) -> Callable[[Function], Function]:
        """Links that ask for PTX themselves are left alone."""

        def replace(replacement: Any) -> Any:
            @nvjitlink.replaces(name)
            def call(handle: int, *arguments: Any) -> Any:
                if handle in links:
                    return replacement(links[handle], *arguments)
                return getattr(nvjitlink, name)(handle, *arguments)

            return replacement

        return replace

    @nvjitlink.replaces("Create")
    def create(handle: Any, count: int, array: Any) -> Any:
        given = array[:count]
        options = given if b"-ptx" in given else Link.options_for(given)
        if not (status := nvjitlink.Create(handle, *c_strings(options))):
            links.pop(handle[0], None)  # cuda.core destroys its links behind our back
            if options is not given:
                links[handle[0]] = Link(nvjitlink, handle[0], options)
        return status

    @takes_over("AddData")
    def add_data(link: Link, kind: int, data: int, size: int, name: bytes | None) -> int:
        return link.add(kind, string_at(data, size) if data else b"", name or b"")

    @takes_over("AddFile")
    def add_file(link: Link, kind: int, name: bytes) -> Any:
        try:
            with open(name, "rb") as file:
                return link.add(kind, file.read(), name)
        except OSError:
            return nvjitlink.AddFile(link.handle, kind, name)  # for its log

    takes_over("Complete")(Link.complete)

    @takes_over("GetLinkedCubinSize")
    def cubin_size(link: Link, size: Any) -> int:
        size[0] = len(link.result)
        return 0 if link.result else _NVJITLINK_INVALID_INPUT

    @takes_over("GetLinkedCubin")
    def cubin(link: Link, buffer: int) -> int:
        memmove(buffer, link.result, len(link.result))
        return 0 if link.result else _NVJITLINK_INVALID_INPUT
