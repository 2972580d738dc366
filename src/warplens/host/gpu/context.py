"""One CUDA context of the program's, as a place for probes to run."""

from __future__ import annotations

import contextlib
import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from warplens import ptx
from warplens.errors import WarplensError
from warplens.host.gpu import relocation
from warplens.host.gpu.backlog import Backlog
from warplens.host.gpu.driver import Driver
from warplens.host.gpu.kernels import Copy, Original
from warplens.host.gpu.loading import compile_module
from warplens.host.gpu.memory import Buffer, Mailbox, Memory
from warplens.host.gpu.stack import Stack
from warplens.host.probing.prober import Prober
from warplens.host.probing.target import MOST_ARRAY_WORDS, Unprobeable
from warplens.probe import core

if TYPE_CHECKING:
    from warplens.host.gpu.binaries import Binary
    from warplens.host.gpu.modules import Function
    from warplens.host.gpu.process import Process
    from warplens.host.journal import LaunchRecord
    from warplens.host.probing.probes import Probes

_MULTIPROCESSORS, _MAJOR, _MINOR = 16, 75, 76  # of CUdevice_attribute
_KINDS = "Managed", "Global"
_LEAST_ARRAY_WORDS = 1 << 18
_MOST_ARRAY_WORDS = MOST_ARRAY_WORDS >> 4
_SLEEPS_WITHOUT_TIMING = 3  # an event's flags
_UNSEEN = (
    "warplens did not see its code being loaded. Libraries can load theirs by a way that NVIDIA "
    "does not document"
)

SHARDS = 64

Kernel = TypeVar("Kernel", bound=Original)


class Level(Protocol[Kernel]):
    """How probes get into a kernel: through its PTX, or its machine code."""

    def study(self, driver: Driver, handle: int, binary: Binary, name: str) -> Kernel: ...

    def inspect(self, plain: Kernel) -> core.Kernel: ...

    def load(self, plain: Kernel, code: core.Kernel, probes: Sequence[core.Probe]) -> Copy: ...


class Context:
    def __init__(self, process: Process, handle: int, probes: Probes | None) -> None:
        self.handle = handle
        self.prober = Prober(probes, self) if probes else None
        self.backlog = Backlog(self.errand)
        self.stack = Stack(self.backlog)
        self.process = process
        self._originals: dict[Function, Original | str] = {}
        self._level: Level[Any] = process.logbook.level(self)
        self._modules: defaultdict[Binary | None, list[int]] = defaultdict(list)
        self._libraries: dict[ptx.Module, int] = {}
        self._variables: dict[int, tuple[bytearray, bytes]] = {}
        self._events: list[int] = []
        with self.errand() as driver:
            self.device = driver.get("cuCtxGetDevice")
            self.multiprocessors, major, minor = (
                driver.get("cuDeviceGetAttribute", which, self.device)
                for which in (_MULTIPROCESSORS, _MAJOR, _MINOR)
            )
        self.capability = 10 * major + minor

    @contextlib.contextmanager
    def errand(self) -> Iterator[Driver]:
        with self.process.errands.thread() as driver:
            if driver.context is not self:
                driver.call("cuCtxSetCurrent", self.handle)
                driver.context = self
            yield driver

    def loading(self) -> contextlib.AbstractContextManager[Driver]:
        """For loading a module, which waits for all work."""
        self.backlog.await_end()
        return self.process.errands.loader(self.handle)

    @functools.cached_property
    def memory(self) -> Memory:
        return Memory(self.errand)

    def original(self, handle: int, function: Function) -> Original:
        """Raises `Unprobeable`."""
        if function not in self._originals:
            try:
                self._originals[function] = self._study(handle, function)
            except WarplensError as refusal:
                self._originals[function] = str(refusal)
        if isinstance(found := self._originals[function], str):
            raise Unprobeable(found)
        return found

    def new_event(self) -> int:
        with contextlib.suppress(IndexError):
            return self._events.pop()
        with self.errand() as driver:
            return driver.get("cuEventCreate", _SLEEPS_WITHOUT_TIMING)

    def give_back(self, event: int) -> None:
        self._events.append(event)

    def uses(self, binary: Binary | None) -> bool:
        return binary is not None and binary in self._modules

    def unload(self, binary: Binary | None) -> None:
        """None of its copies may be running."""
        self._originals = {f: own for f, own in self._originals.items() if f.binary is not binary}
        with contextlib.suppress(Unprobeable), self.errand() as driver:
            for module in self._modules.pop(binary):
                driver.call("cuModuleUnload", module)

    def inspect(self, plain: Original) -> core.Kernel:
        return self._level.inspect(plain)

    def load(self, plain: Original, code: core.Kernel, probes: Sequence[core.Probe]) -> Copy:
        return self._level.load(plain, code, probes)

    def keep(self, binary: Binary, module: int) -> None:
        """It is unloaded when the original is."""
        self._modules[binary].append(module)

    def borrow(self, words: int) -> Buffer:
        return self.memory.borrow(words)

    def mailbox(self, words: int) -> Mailbox:
        return self.memory.mailbox(words)

    def array_words(self, code: core.Kernel, launch: LaunchRecord) -> int:
        """Lynx's specifications want a few words for each thread and basic block, at most."""
        wanted = 4 * math.prod(launch.grid) * math.prod(launch.block) * len(code.blocks)
        return min(max(wanted, _LEAST_ARRAY_WORDS), _MOST_ARRAY_WORDS)

    def variable(self, library: ptx.Module, symbol: str) -> memoryview:
        address = self._address_in(library, symbol)
        if address is None:
            raise core.Mistake(f"the driver does not say where {symbol} is")
        if address not in self._variables:
            data = b"".join(self.memory.read(address, library.variables[symbol].size))
            self._variables[address] = bytearray(data), data
        return memoryview(self._variables[address][0])

    def commit_variables(self) -> None:
        while self._variables:
            address, (now, before) = self._variables.popitem()
            if now != before:
                self.memory.write(address, bytes(now))

    def _study(self, handle: int, function: Function) -> Original:
        if not function.binary:
            raise Unprobeable(_UNSEEN)
        name = function.name
        with self.process.errands.loader(self.handle) as driver:
            if function.is_kernel:
                handle = driver.get("cuKernelGetFunction", handle)
            elif (own := driver.find("cuFuncGetName", handle)) and driver.text(own) != name:
                raise Unprobeable(_UNSEEN)  # the handle has been used again, after a context's end
            self._modules.setdefault(function.binary, [])
            original: Original = self._level.study(driver, handle, function.binary, name)
            return original

    def address(self, plain: Original, probes: Sequence[core.Probe], name: str) -> int | None:
        """Of a variable of the original's, or of a probe's CUDA file, if the driver knows it."""
        for library in (library for probe in probes for library in probe.libraries):
            if name in library.variables:
                return self._address_in(library, name)
        if relocation.is_ambiguous(plain.module, name):
            return None
        with self.errand() as driver:
            if home := plain.binary.library:
                found = (driver.variable(f"cuLibraryGet{kind}", home, name) for kind in _KINDS)
                return next(filter(None, found), None)
            home = driver.get("cuFuncGetModule", plain.handle)
            return driver.variable("cuModuleGetGlobal_v2", home, name)

    def _address_in(self, library: ptx.Module, name: str) -> int | None:
        if library not in self._libraries:
            with self.loading() as driver:
                self._libraries[library] = compile_module(driver, library.text)
        with self.errand() as driver:
            return driver.variable("cuModuleGetGlobal_v2", self._libraries[library], name)
