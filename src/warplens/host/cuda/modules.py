"""The program's kernels and variables, loaded when they are first used."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from warplens import architectures, ptx
from warplens.engine.memory import Allocation
from warplens.errors import WarplensError
from warplens.host import fatbinary
from warplens.host.backend import LoadedModule
from warplens.host.channel import Channel
from warplens.host.client import Client
from warplens.host.cuda.owners import Owner
from warplens.host.cuda.status import Failure, Status
from warplens.host.demands import Demands
from warplens.host.images import NoPtx


class Unusable(Failure):
    """A kernel or a variable that the program does have, but warplens cannot provide."""

    def __init__(self, status: Status, name: str, cause: str) -> None:
        super().__init__(status)
        self.name, self.cause = name, cause


class Function(Demands):
    """A kernel, with the attributes that CUDA gives it."""

    def __init__(
        self, module: LoadedModule, name: str, architecture: architectures.Architecture
    ) -> None:
        super().__init__(module.kernel(name), architecture)
        self.module = module
        self.most_dynamic_bytes = architectures.SHARED_PER_BLOCK - self.kernel.shared_bytes
        self.carveout = -1

    @property
    def target(self) -> int:
        """That of its own source file. Others that are linked with it may have newer ones."""
        module, name = self.kernel.module, self.kernel.name
        own = (unit.file.target for unit in module.units if unit.file.name == module.origin(name))
        return int("".join(filter(str.isdigit, next(own))))


@dataclass(slots=True)
class _Binary:
    module: ptx.Module
    loaded: LoadedModule
    managed: bool = False
    """Whether the program holds pointers into it, which must outlast a reset."""


@dataclass(slots=True)
class Library:
    """What the program loaded by itself."""

    module: ptx.Module
    loaded: LoadedModule
    owner: Owner | None
    handles: dict[str, int] = field(default_factory=dict)
    """Of its kernels, by name."""


class Modules:
    """Looks things up by their handle, or the host address that the program registered."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.libraries: dict[int, Library] = {}
        self._binaries: dict[int, _Binary] = {}
        self._functions: dict[int, Function] = {}
        self._variables: dict[int, Allocation] = {}
        self._unusable: dict[int, Unusable] = {}
        self._homes: dict[int, int] = {}
        self._lock = threading.Lock()

    def function(self, channel: Channel, address: int) -> Function | None:
        if address not in self._functions:
            self._resolve(channel, address)
        return self._functions.get(address)

    def variable(self, channel: Channel, address: int) -> Allocation | None:
        if address not in self._variables:
            self._resolve(channel, address)
        return self._variables.get(address)

    def handle_of(self, library: Library, name: str, new_handle: Callable[[], int]) -> int:
        with self._lock:
            if name not in library.handles:
                try:
                    function = Function(library.loaded, name, self._client.context.architecture)
                except WarplensError as error:
                    raise Unusable(Status.INVALID_PTX, name, str(error)) from None
                library.handles[name] = handle = new_handle()
                self._functions[handle] = function
            return library.handles[name]

    def unload(self, handle: int) -> None:
        """None of the library's kernels may be running."""
        with self._lock:
            library = self.libraries.pop(handle)
            for function in library.handles.values():
                del self._functions[function]
        library.loaded.unload()

    def forget(self, wrapper: int) -> None:
        """Its addresses may come to mean something else. Queued launches keep what they need."""
        with self._lock:
            self._binaries.pop(wrapper, None)
            for address in [address for address, home in self._homes.items() if home == wrapper]:
                for table in self._homes, self._functions, self._variables, self._unusable:
                    table.pop(address, None)

    def reset(self) -> None:
        """Variables go back to their first values. Nothing may be running."""
        for wrapper, binary in list(self._binaries.items()):
            if not binary.managed:
                self.forget(wrapper)
                binary.loaded.unload()
                continue
            for name, variable in binary.module.variables.items():
                if variable.space in ("global", "const") and not variable.relocations:
                    address = binary.loaded.variable(name).address
                    if view := self._client.context.memory.view(address, variable.size):
                        view[:] = variable.data.ljust(variable.size, b"\0")

    def _resolve(self, channel: Channel, address: int) -> None:
        with self._lock:
            found = None if address in self._homes else channel.describe(address)
            if found and found.binary:  # with none, it is the handle of an unloaded kernel
                try:
                    binary = self._binaries.get(found.binary) or self._load(channel, found.binary)
                    self._admit(binary, address, found.name, found.is_function)
                except NoPtx as error:
                    status = Status.NO_KERNEL_IMAGE_FOR_DEVICE
                    self._unusable[address] = Unusable(status, found.name, str(error))
                except WarplensError as error:
                    self._unusable[address] = Unusable(Status.INVALID_PTX, found.name, str(error))
                self._homes[address] = found.binary
            if unusable := self._unusable.get(address):
                raise unusable.with_traceback(None)

    def _admit(self, binary: _Binary, address: int, name: str, is_function: bool) -> None:
        if name not in (binary.module.functions if is_function else binary.module.variables):
            raise NoPtx(f"the PTX of {binary.module.name} lacks it. {_REMEDY}")
        if is_function:
            architecture = self._client.context.architecture
            self._functions[address] = Function(binary.loaded, name, architecture)
        else:
            self._variables[address] = binary.loaded.variable(name)
            binary.managed |= binary.module.variables[name].managed

    def _load(self, channel: Channel, wrapper: int) -> _Binary:
        context = self._client.context
        path = Path(self._client.file_of(channel, wrapper))
        file = path.name
        stem = path if ptx.is_library(str(path)) else file  # the path shows whose kernels they are
        modules, targets = [], set[str]()
        for container in fatbinary.containers(channel.load, wrapper):
            images = list(fatbinary.images(channel.load, container))
            targets.update(f"sm_{image.target}" for image in images)
            if image := fatbinary.best_ptx(images, context.architecture.number):
                text = fatbinary.text_of(channel.load, image)
                modules.append(ptx.Module(text, f"{stem}.compute_{image.target}.ptx"))
        if not modules:
            held = ", ".join(sorted(targets))
            raise NoPtx(f"{file} holds no PTX for it, only machine code for {held}. {_REMEDY}")
        module = ptx.link(modules) if len(modules) > 1 else modules[0]
        for source in _edited_since(path, module):
            context.journal.tell(
                f"{source} is newer than {file}, so the lines that are quoted from it may not be "
                "those that ran. Build the program again."
            )
        self._binaries[wrapper] = _Binary(module, context.backend.load(module))
        return self._binaries[wrapper]


def _edited_since(binary: Path, module: ptx.Module) -> Iterator[str]:
    for source in sorted({name for unit in module.units for name in unit.file.files.values()}):
        with contextlib.suppress(OSError, ValueError):  # often the program was built elsewhere
            if not ptx.is_library(source) and Path(source).stat().st_mtime > binary.stat().st_mtime:
                yield source


_REMEDY = (
    "warplens runs PTX: build with -arch=sm_80 or the like, which embeds it, or add "
    "-gencode arch=compute_80,code=compute_80."
)
