"""A link by nvJitLink that ends in PTX.

nvJitLink gives PTX only for LTO-IR. The PTX of other inputs follows it in one text, and warplens
links those units as it loads them.
"""

from __future__ import annotations

import ctypes
import os
import re
import tempfile
from typing import Any

from . import device
from .adapting import refuse
from .capsules import Library, c_strings, fetch

_LTO_IR = 3
_PTX = re.compile(rb"[^\0]*?^[ \t]*\.version\s", re.MULTILINE)
_FUNCTION = rb"\.func\s*(?:\([^)]*\))?\s*"
_NEEDED = re.compile(rb"\.extern\s+" + _FUNCTION + rb"(\w+)")
_DEFINED = re.compile(rb"\.(?:visible|weak)\s+" + _FUNCTION + rb"(\w+)")
_BUILT_IN = {b"vprintf", b"malloc", b"free", b"__assertfail"}
_KEEPER = re.compile(rb"\.visible \.entry warplens_keep\(.*?^}", re.DOTALL | re.MULTILINE)
_MOST_REGISTERS = re.compile(rb"--?maxrregcount=([1-9]\d*)")
_UNBOUNDED_KERNEL = re.compile(rb"\.entry\s+[\w$]+\s*\([^)]*\)(?=\s*{)")
_DEVICE_RUNTIME = os.path.join(os.path.dirname(__file__), "grid_sync.ptx")


class Link:
    """Methods return nvJitLink's status."""

    def __init__(self, nvjitlink: Library, handle: int, options: list[bytes]) -> None:
        self.handle = handle
        self.result = b""
        self._nvjitlink = nvjitlink
        self._options = options
        self._units: list[bytes] = []
        self._has_lto_ir = False

    @staticmethod
    def options_for(given: list[bytes]) -> list[bytes]:
        added = [b"-ptx", b"-lineinfo"] if b"-lto" in given else []
        return given + [option for option in added if option not in given]

    def add(self, kind: int, data: bytes, name: bytes) -> int:
        if os.path.basename(name) == b"libcudadevrt.a":
            self._units.append(self._device_runtime())
        elif _PTX.match(data):  # whatever its kind: our cubins are PTX
            self._units.append(data.partition(b"\0")[0])
        elif kind == _LTO_IR or not data or self._holds_lto_ir(kind, data):
            self._has_lto_ir = True
            return int(self._nvjitlink.AddData(self.handle, kind, data, len(data), name))
        else:
            self._units.append(self._ptx_within(data, name))
        return 0

    def complete(self) -> int:
        nvjitlink, units = self._nvjitlink, self._units
        if self._has_lto_ir or not units:
            text = b"\n".join(units)
            needed = set(_NEEDED.findall(text)) - set(_DEFINED.findall(text)) - _BUILT_IN
            if status := (needed and self._keep(needed)) or nvjitlink.Complete(self.handle):
                return int(status)
            optimised = fetch(nvjitlink.GetLinkedPtxSize, nvjitlink.GetLinkedPtx, self.handle)
            units = [_exporting(optimised.partition(b"\0")[0], needed), *units]
        self.result, self._units = capped(b"\n".join(units), self._options) + b"\0", []
        return 0

    def _device_runtime(self) -> bytes:
        with open(_DEVICE_RUNTIME, "rb") as file:
            return file.read()

    def _ptx_within(self, data: bytes, name: bytes) -> bytes:
        """warplens knows the containers, and puts their PTX in the file's place."""
        with tempfile.NamedTemporaryFile(prefix="warplens-") as file:
            file.write(data)
            file.flush()
            device.ask("extractPtx", text=file.name)
            file.seek(0)
            if text := file.read():
                return text
        raise refuse(
            f"{os.fsdecode(name) or 'an input'} cannot be linked, as it holds no PTX. "
            "warplens needs its source, PTX or LTO-IR, not only machine code."
        )

    def _holds_lto_ir(self, kind: int, data: bytes) -> bool:
        """Whether nvJitLink can make PTX of a fat binary, an object or an archive."""
        nvjitlink, trial = self._nvjitlink, ctypes.c_void_p()
        if b"-ptx" not in self._options or nvjitlink.Create(trial, *c_strings(self._options)):
            return False
        status = nvjitlink.AddData(trial, kind, data, len(data), b"") or nvjitlink.Complete(trial)
        nvjitlink.Destroy(trial)
        return not status

    def _keep(self, functions: set[bytes]) -> Any:
        """The optimiser drops what only PTX calls, unless a kernel takes its address."""
        from cuda.bindings import nvrtc

        source = b"#line 1\n" + b"".join(b'extern "C" __device__ void %b();' % f for f in functions)
        stores = b"".join(b"*to++ = %b;" % function for function in sorted(functions))
        source += b'extern "C" __global__ void warplens_keep(void (**to)()) {%b}' % stores
        options = [b"-dlto", *(option for option in self._options if option.startswith(b"-arch"))]
        _, program = nvrtc.nvrtcCreateProgram(source, b"", 0, [], [])
        nvrtc.nvrtcCompileProgram(program, len(options), options)
        keeper = b" " * nvrtc.nvrtcGetLTOIRSize(program)[1]
        nvrtc.nvrtcGetLTOIR(program, keeper)
        nvrtc.nvrtcDestroyProgram(program)
        return self._nvjitlink.AddData(self.handle, _LTO_IR, keeper, len(keeper), b"")


def capped(ptx: bytes, options: list[bytes]) -> bytes:
    """Keep a limit on registers, which is for ptxas, in the PTX. A kernel's own bounds overrule."""
    limits = [found[1] for found in map(_MOST_REGISTERS.fullmatch, options) if found]
    return _UNBOUNDED_KERNEL.sub(rb"\g<0> .maxnreg " + limits[-1], ptx) if limits else ptx


def _exporting(ptx: bytes, functions: set[bytes]) -> bytes:
    for name in functions:
        ptx = re.sub(rb"(?m)^(?=%b%b\b)" % (_FUNCTION, name), b".visible ", ptx)
    return _KEEPER.sub(b"", ptx) if functions else ptx
