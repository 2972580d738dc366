"""The functions that a GPU's driver supplies to kernels."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from warplens import ptx
from warplens.engine import printf
from warplens.engine._native import ARENA_BASE, CONSTANT_SIZE, Caller, Checker
from warplens.engine.memory import Site
from warplens.engine.results import Fault
from warplens.engine.semantics import Unsupported

if TYPE_CHECKING:
    from warplens.engine.faults import FaultWriter
    from warplens.engine.kernel import Kernel

MAX_OUTPUT = 256 << 20
"""Bytes that one launch may print."""
_MAX_STRING = 1 << 20
_STRING_PIECE = 256


class _Refused(Exception):
    def __init__(self, kind: str, message: str) -> None:
        self.kind, self.message = kind, message


class Services:
    """Serves the calls of one launch. Workers take turns here, under the interpreter's lock."""

    def __init__(self, kernel: Kernel, writer: FaultWriter, checker: Checker | None) -> None:
        self.kernel, self.writer, self._checker = kernel, writer, checker
        self.faults: list[Fault] = []
        self._output = bytearray()
        self._dropped = 0
        self._sites: dict[int, Site] = {}

    def serve(self, callers: list[Caller]) -> list[int] | None:
        service, _ = _SERVICES[self.kernel.unit.routines[callers[0].function].name]
        results, faults = [], []
        for caller in callers:
            try:
                results.append(service(self, caller, *caller.arguments) % (1 << 64))
            except _Refused as refusal:
                faults.append(Fault(refusal.kind, self._pc(caller), refusal.message))
        if faults and not self.faults:
            # As on a GPU, each thread whose assertion fails says so.
            self.faults = faults if faults[0].kind == "assert" else faults[:1]
        return None if faults else results

    def output(self) -> bytes:
        if self._dropped:
            self._output += f"\n[warplens dropped {self._dropped:,} more bytes]\n".encode()
        return bytes(self._output)

    def vprintf(self, caller: Caller, format_: int, arguments: int) -> int:
        if not format_:
            return -1
        read = functools.partial(self._bytes, caller)
        string = functools.partial(self._string, caller)
        text, count = printf.render(string(format_), arguments, read, string)
        self._print(text)
        return count

    def opencl_printf(self, caller: Caller, format_: int, arguments: int) -> int:
        def string(address: int) -> bytes:
            is_constant = address < CONSTANT_SIZE  # as OpenCL's literals are
            return self._string(caller, ARENA_BASE + address if is_constant else address)

        if not format_:
            return -1
        read, template = functools.partial(self._bytes, caller), string(format_)
        self._print(printf.render(template, arguments, read, string, printf.OPENCL)[0])
        return 0 if printf.is_valid(template, printf.OPENCL) and not self._dropped else -1

    def malloc(self, caller: Caller, size: int) -> int:
        device, block = self.kernel.device, caller.block
        if block not in self._sites:
            self._sites[block] = self._site(self._pc(caller))
        address = device.heap.allocate(size, device.heap_bytes, self._sites[block])
        if address and self._checker:
            self._checker.forget(address, size)
        return address

    def free(self, caller: Caller, address: int) -> int:
        if address and not self.kernel.device.heap.free(address):
            problem = "which malloc did not return or which is free already"
            raise _Refused("invalid_free", f"{self._who(caller)} frees {address:#x}, {problem}")
        return 0

    def assertfail(
        self, caller: Caller, condition: int, file: int, line: int, function: int, _char_size: int
    ) -> int:
        def text(address: int) -> str:
            return self._string(caller, address).decode(errors="replace") if address else ""

        block, thread = self.writer.indices(caller.thread_block, caller.thread)
        raise _Refused(
            "assert",
            f"{text(file)}:{line}: {text(function)}: block: [{block}], thread: [{thread}] "
            f"Assertion `{text(condition)}` failed.",
        )

    def _print(self, text: bytes) -> None:
        if self._dropped or len(self._output) + len(text) > MAX_OUTPUT:
            self._dropped += len(text)
        else:
            self._output += text

    def _site(self, pc: int | None) -> Site:
        name = f"malloc at {self.writer.source_line(pc)}"
        positions = () if pc is None else self.kernel.listing[pc].instruction.positions
        found = ptx.user_position(positions)
        return Site(name, found.file, found.line or None) if found else Site(name, None, None)

    def _pc(self, caller: Caller) -> int | None:
        return self.kernel.segments[caller.block].pc

    def _who(self, caller: Caller) -> str:
        return self.writer.who(caller.thread_block, caller.thread)

    def _bytes(self, caller: Caller, address: int, size: int) -> bytes:
        """What lies past the arguments that were passed reads as zeros."""
        return caller.read(address, size).ljust(size, b"\0")

    def _string(self, caller: Caller, address: int) -> bytes:
        text = b""
        while len(text) < _MAX_STRING:
            piece = caller.read(address + len(text), _STRING_PIECE)
            if not piece and not text:
                problem = f"prints a string at {address:#x}, which is not device memory"
                raise _Refused("out_of_bounds", f"{self._who(caller)} {problem}")
            head, terminator, _ = piece.partition(b"\0")
            text += head
            if terminator or not piece:
                break
        return text


_SERVICES: dict[str, tuple[Callable[..., int], int]] = {
    "vprintf": (Services.vprintf, 2),
    "printf": (Services.opencl_printf, 2),
    "malloc": (Services.malloc, 1),
    "free": (Services.free, 1),
    "__assertfail": (Services.assertfail, 5),
}


def check_declaration(name: str, signature: ptx.Signature) -> None:
    """Raises unless this function, which has no body, is one of ours."""
    if name.startswith(("cuda", "__cudaCDP")):
        raise Unsupported(f"{name} is not supported: kernels cannot call the CUDA runtime here")
    if name not in _SERVICES:
        raise Unsupported(f"{name} is declared but defined nowhere")
    if len(signature.parameters) != _SERVICES[name][1]:
        raise Unsupported(f"{name} takes {_SERVICES[name][1]} parameters")
