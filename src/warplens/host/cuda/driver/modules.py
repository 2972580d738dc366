"""Modules and libraries. A library is a module that outlasts contexts, and its own `CUmodule`."""

from pathlib import Path
from typing import Annotated

from warplens.errors import WarplensError
from warplens.host import images
from warplens.host.cuda import memory
from warplens.host.cuda.calls import Caller, Flags, Pointer, api, look_up
from warplens.host.cuda.driver import checks
from warplens.host.cuda.driver.options import Logs
from warplens.host.cuda.modules import Library, Unusable
from warplens.host.cuda.status import Failure, Status, require

_LAZY = 2

InLibrary = Annotated[Library, lambda caller, word: look_up(caller.runtime.modules.libraries, word)]
Name = Annotated[str, Caller.load_name]


def read_file(caller: Caller, name: str) -> bytes:
    try:
        return Path(f"/proc/{caller.context.process}/cwd", name).read_bytes()
    except OSError:
        raise Failure(Status.FILE_NOT_FOUND) from None


def _load(caller: Caller, result: int, image: int | str, logs: Logs) -> None:
    """`image` is an address, or a file's name."""
    owner = caller.owner if caller.name.startswith("cuModule") else None
    target = caller.context.architecture.number
    with logs.reporting(caller, image if isinstance(image, str) else "its image"):
        if isinstance(image, str):
            module = images.link(images.within(read_file(caller, image), target), Path(image).name)
        else:
            module = images.link(images.at(caller.channel, image, target))
        checks.check_bodies(module)
        checks.check_calls(module)
    handle = caller.runtime.new_handle()
    caller.runtime.modules.libraries[handle] = Library(
        module, caller.context.backend.load(module), owner
    )
    caller.store_word(result, handle)


@api("cuModuleLoad")
def load_file(caller: Caller, result: Pointer, name: Name) -> None:
    _load(caller, result, name, Logs(caller))


@api("cuModuleLoadData", "cuModuleLoadFatBinary")
def load_data(caller: Caller, result: Pointer, image: Pointer) -> None:
    _load(caller, result, image, Logs(caller))


@api("cuModuleLoadDataEx")
def load_with_options(
    caller: Caller, result: Pointer, image: Pointer, count: Flags, keys: int, values: int
) -> None:
    _load(caller, result, image, Logs(caller, count, keys, values))


@api("cuLibraryLoadData", "cudaLibraryLoadData")
def load_library(
    caller: Caller, result: Pointer, image: Pointer, keys: int, values: int, count: Flags
) -> None:
    _load(caller, result, image, Logs(caller, count, keys, values))


@api("cuLibraryLoadFromFile", "cudaLibraryLoadFromFile")
def load_library_file(
    caller: Caller, result: Pointer, name: Name, keys: int, values: int, count: Flags
) -> None:
    _load(caller, result, name, Logs(caller, count, keys, values))


@api("cuModuleUnload", "cuLibraryUnload", "cudaLibraryUnload", despite_fault=True)
def unload(caller: Caller, handle: int) -> None:
    look_up(caller.runtime.modules.libraries, handle)
    caller.wait()
    caller.client.deliver_output(caller.channel)
    caller.runtime.modules.unload(handle)
    caller.channel.doubt_launches()


@api("cuModuleGetFunction", "cuLibraryGetKernel", "cudaLibraryGetKernel")
def get_function(caller: Caller, result: Pointer, library: InLibrary, name: Name) -> None:
    require(name in library.module.kernels, Status.NOT_FOUND)
    runtime = caller.runtime
    caller.store_word(result, runtime.modules.handle_of(library, name, runtime.new_handle))


@api("cuModuleGetFunctionCount", "cuLibraryGetKernelCount", "cudaLibraryGetKernelCount")
def count_functions(caller: Caller, result: Pointer, library: InLibrary) -> None:
    caller.store_int(result, len(library.module.kernels))


@api("cuModuleEnumerateFunctions", "cuLibraryEnumerateKernels", "cudaLibraryEnumerateKernels")
def list_functions(caller: Caller, results: Pointer, most: Flags, library: InLibrary) -> None:
    for index, name in enumerate(library.module.kernels[:most]):
        get_function(caller, results + 8 * index, library, name)


@api("cuModuleGetGlobal_v2", "cuLibraryGetGlobal", "cudaLibraryGetGlobal")
@api("cuLibraryGetManaged", "cudaLibraryGetManaged")
def get_variable(caller: Caller, address: int, size: int, library: InLibrary, name: Name) -> None:
    require(address or size)
    try:
        variable = library.module.variables.get(name)
        if not variable or variable.space not in ("global", "const"):
            raise Failure(Status.NOT_FOUND)
        require(variable.managed or "Managed" not in caller.name, Status.NOT_FOUND)
        allocation = library.loaded.variable(name)
    except WarplensError as error:
        raise Unusable(Status.INVALID_PTX, name, str(error)) from None
    memory.expose(caller, allocation)
    for result, value in (address, allocation.address), (size, allocation.size):
        if result:
            caller.store_word(result, value)


@api("cuLibraryGetModule")
def get_module(caller: Caller, result: Pointer, handle: int) -> None:
    look_up(caller.runtime.modules.libraries, handle)
    caller.store_word(result, handle)


@api("cuFuncGetModule", "cuKernelGetLibrary")
def get_home(caller: Caller, result: Pointer, function: int) -> None:
    libraries = list(caller.runtime.modules.libraries.items())
    homes = {own: home for home, library in libraries for own in library.handles.values()}
    caller.store_word(result, look_up(homes, function))


@api("cuModuleGetLoadingMode", despite_fault=True)
def get_loading_mode(caller: Caller, result: Pointer) -> None:
    caller.store_int(result, _LAZY)
