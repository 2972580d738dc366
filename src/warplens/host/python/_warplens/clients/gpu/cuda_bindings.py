"""cuda.bindings, on which cuda.core and numba-cuda stand."""

from __future__ import annotations

import contextlib
from ctypes import c_void_p, string_at
from typing import Any, NamedTuple

from .. import cuda_bindings as for_the_cpu
from ..capsules import Library, c_strings, fetch
from ..linking import Link
from . import offers


class _Job(NamedTuple):
    """What the program has given to a link."""

    options: list[bytes]
    inputs: list[tuple[int, bytes, bytes]]
    """The kind, the data and the name of each."""


class _SecondLink(Link):
    """What has no PTX is left out. A kernel that needs it then runs without probes."""

    def _device_runtime(self) -> bytes:
        return b""

    def _ptx_within(self, data: bytes, name: bytes) -> bytes:
        return offers.find(data)


def prepare() -> None:
    offers.publish()


def adapt_nvrtc(module: Any) -> None:
    nvrtc = for_the_cpu.nvrtc_with_lines(module, {})

    @nvrtc.replaces("GetCUBIN")
    def cubin(program: int, buffer: int) -> Any:
        if not (status := nvrtc.GetCUBIN(program, buffer)):
            offers.make(
                fetch(nvrtc.GetCUBINSize, nvrtc.GetCUBIN, program),
                fetch(nvrtc.GetPTXSize, nvrtc.GetPTX, program),
            )
        return status


def adapt_nvjitlink(module: Any) -> None:
    nvjitlink = for_the_cpu.nvjitlink_of(module)
    jobs: dict[int, _Job] = {}

    @nvjitlink.replaces("Create")
    def create(handle: Any, count: int, array: Any) -> Any:
        options = array[:count]
        lines = [] if {b"-g", b"-lineinfo"}.intersection(options) else [b"-lineinfo"]
        if not (status := nvjitlink.Create(handle, *c_strings(options + lines))):
            jobs[handle[0]] = _Job(options, [])
        return status

    @nvjitlink.replaces("AddData")
    def add_data(handle: int, kind: int, data: int, size: int, name: bytes | None) -> Any:
        if not (status := nvjitlink.AddData(handle, kind, data, size, name)) and handle in jobs:
            jobs[handle].inputs.append((kind, string_at(data, size), name or b""))
        return status

    @nvjitlink.replaces("AddFile")
    def add_file(handle: int, kind: int, name: bytes) -> Any:
        if not (status := nvjitlink.AddFile(handle, kind, name)) and handle in jobs:
            with contextlib.suppress(OSError), open(name, "rb") as file:
                jobs[handle].inputs.append((kind, file.read(), name))
        return status

    @nvjitlink.replaces("GetLinkedCubin")
    def cubin(handle: int, buffer: int) -> Any:
        if not (status := nvjitlink.GetLinkedCubin(handle, buffer)) and handle in jobs:
            with contextlib.suppress(Exception):  # the program has its cubin, come what may
                linked = fetch(nvjitlink.GetLinkedCubinSize, nvjitlink.GetLinkedCubin, handle)
                offers.make(linked, _as_ptx(nvjitlink, jobs.pop(handle)))
        return status


def _as_ptx(nvjitlink: Library, job: _Job) -> bytes:
    """A limit on registers is left out, as probes need some more."""
    options = Link.options_for([each for each in job.options if b"maxrregcount" not in each])
    handle = c_void_p()
    if nvjitlink.Create(handle, *c_strings(options)):
        return b""
    try:
        link = _SecondLink(nvjitlink, handle.value or 0, options)
        failed = any(link.add(*each) for each in job.inputs) or link.complete()
        return b"" if failed else link.result.strip(b"\n\0")
    finally:
        nvjitlink.Destroy(handle)
