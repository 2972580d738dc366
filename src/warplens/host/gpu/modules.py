"""Follows what the program loads and links, so that a kernel's handle leads to its code."""

from __future__ import annotations

import contextlib
import dataclasses
from collections import defaultdict
from pathlib import Path

from warplens.host.gpu import binaries
from warplens.host.gpu.binaries import Binary, Part
from warplens.host.gpu.calls import Call, watches
from warplens.host.gpu.driver import Driver


@dataclasses.dataclass(frozen=True)
class Function:
    """A `CUfunction`, or a `CUkernel` that stands for one in each context."""

    name: str
    binary: Binary | None = None
    is_kernel: bool = False


class Modules:
    def __init__(self) -> None:
        self.binaries: dict[int, Binary] = {}
        """By the handle of a module or a library."""
        self.functions: dict[int, Function] = {}
        self.linking: defaultdict[int, list[Part]] = defaultdict(list)
        self.linked: dict[str, list[Part]] = {}
        """The inputs of each link, by its output's digest."""
        self.attribute_changes = 0

    def function(self, driver: Driver, handle: int) -> Function:
        """A handle that came some other way is known to a driver for CUDA 12.5 or later."""
        if handle not in self.functions:
            for kind, home in ("Func", "Module"), ("Kernel", "Library"):
                if name := driver.find(f"cu{kind}GetName", handle):
                    binary = self.binaries.get(driver.find(f"cu{kind}Get{home}", handle) or 0)
                    text = driver.text(name)
                    binary = binary or self._library_of(driver, handle, text)
                    self.functions[handle] = Function(text, binary, kind == "Kernel")
                    break
        return self.functions.get(handle) or Function("unknown kernel")

    def _library_of(self, driver: Driver, handle: int, name: str) -> Binary | None:
        """A graph's node may have a `CUkernel`'s function, whose module the program never saw."""
        for kernel, known in list(self.functions.items()):
            is_namesake = known.is_kernel and known.name == name
            if is_namesake and driver.find("cuKernelGetFunction", kernel) == handle:
                return known.binary
        return None

    def add(self, call: Call, name: str | None, part: Part | None) -> None:
        parts = self.linked.get(binaries.digest(part.data), [part]) if part else []
        handle = call.result()
        library = handle if call.family.startswith("cuLibrary") else None
        self.forget(handle)  # a context's end frees handles without a word
        self.binaries[handle] = Binary(name, part, parts, library)

    def forget(self, handle: int) -> Binary | None:
        binary = self.binaries.pop(handle, None)
        if binary:
            gone = [
                key for key, each in list(self.functions.items()) if each.binary in (binary, None)
            ]
            for key in gone:
                self.functions.pop(key, None)
        return binary


def _file(call: Call, name: str) -> Part | None:
    with contextlib.suppress(OSError):
        return Part(Path(f"/proc/{call.process.id}/cwd", name).read_bytes())
    return None


@watches("cuModuleLoad|cuLibraryLoadFromFile")
def load_file(call: Call) -> None:
    if call.forward():
        name = call.driver.text(call.arguments[1])
        call.process.modules.add(call, Path(name).name, _file(call, name))


@watches("cuModuleLoad(Data|DataEx|FatBinary)|cuLibraryLoadData")
def load_image(call: Call) -> None:
    """The driver goes first, so that only an image that it has accepted is read."""
    if call.forward():
        part = binaries.part_at(call.driver.channel, call.arguments[1])
        call.process.modules.add(call, None, part)


@watches("cu(Module|Library)Unload")
def unload(call: Call) -> None:
    process = call.process
    binary = process.modules.binaries.get(call.arguments[0])
    users = [context for context in list(process.contexts.values()) if context.uses(binary)]
    has_landed = not users or process.flights.land()
    if call.forward():
        process.modules.forget(call.arguments[0])
        for context in users if has_landed else ():
            context.unload(binary)


@watches("cuLibraryGetModule")
def get_module(call: Call) -> None:
    known = call.process.modules.binaries
    if call.forward() and (binary := known.get(call.arguments[1])):
        known[call.result()] = binary


@watches("cuModuleGetFunction|cuLibraryGetKernel")
def get_function(call: Call) -> None:
    if call.forward():
        modules, (_, home, name, *_) = call.process.modules, call.arguments
        modules.functions[call.result()] = Function(
            call.driver.text(name), modules.binaries.get(home), call.family.endswith("Kernel")
        )


@watches("cuKernelGetFunction")
def get_function_of_kernel(call: Call) -> None:
    if call.forward():
        modules = call.process.modules
        kernel = modules.function(call.driver, call.arguments[1])
        modules.functions[call.result()] = dataclasses.replace(kernel, is_kernel=False)


@watches("cu(Func|Kernel)SetAttribute")
def set_attribute(call: Call) -> None:
    call.forward()
    call.process.modules.attribute_changes += 1


@watches("cuLinkAdd(Data|File)")
def add_input(call: Call) -> None:
    if call.forward():
        state, _, source, size, *_ = call.arguments
        if call.family.endswith("File"):
            part = _file(call, call.driver.text(source))
        else:
            part = Part(call.driver.channel.load(source, size))
        call.process.modules.linking[state] += filter(None, [part])


@watches("cuLinkComplete")
def complete_link(call: Call) -> None:
    if call.forward() and call.arguments[1]:
        modules, output = (
            call.process.modules,
            binaries.part_at(call.driver.channel, call.result(1)),
        )
        modules.linked[binaries.digest(output.data)] = modules.linking[call.arguments[0]]


@watches("cuLinkDestroy")
def destroy_link(call: Call) -> None:
    call.process.modules.linking.pop(call.arguments[0], None)
