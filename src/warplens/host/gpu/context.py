"""One CUDA context of the program's, as a place for probes to run."""

from __future__ import annotations

import contextlib
import functools
import math
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from warplens import ptx
from warplens.errors import WarplensError
from warplens.host.gpu import relocation
from warplens.host.gpu.backlog import Backlog
from warplens.host.gpu.contraction import Products
from warplens.host.gpu.driver import WORD, Driver, word_of
from warplens.host.gpu.kernels import Attribute, Copy, Original, attribute_of
from warplens.host.gpu.loading import compile_module
from warplens.host.gpu.memory import Buffer, Mailbox, Memory
from warplens.host.gpu.stack import Stack
from warplens.host.probing.prober import Prober
from warplens.host.probing.target import MOST_ARRAY_WORDS, Unprobeable
from warplens.probe import core
from warplens.probe.core.layout import CONTEXT
from warplens.trace import shorten

if TYPE_CHECKING:
    from warplens.host.gpu.binaries import Binary
    from warplens.host.gpu.modules import Function
    from warplens.host.gpu.process import Process
    from warplens.host.journal import LaunchRecord
    from warplens.host.probing.probes import Probes

_MULTIPROCESSORS, _MAJOR, _MINOR = 16, 75, 76  # of CUdevice_attribute
_SHARDS = 64
_LEAST_ARRAY_WORDS = 1 << 18
_MOST_ARRAY_WORDS = MOST_ARRAY_WORDS >> 4
_SLEEPS_WITHOUT_TIMING = 3  # an event's flags
_MAY_ROUND = (
    "{} leaves it to ptxas whether some multiplications are fused across branches, so with probes "
    "their last bits may differ. Build with --fmad=false to rule that out."
)
_UNSEEN = (
    "warplens did not see its code being loaded. Libraries can load theirs by a way that NVIDIA "
    "does not document"
)


class Context:
    def __init__(self, process: Process, handle: int, probes: Probes | None) -> None:
        self.handle = handle
        self.prober = Prober(probes, self) if probes else None
        self.backlog = Backlog(self.errand)
        self.stack = Stack(self.backlog)
        self._process = process
        self._originals: dict[Function, Original | str] = {}
        self._texts: dict[tuple[Original, tuple[core.Probe, ...]], _Text] = {}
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
        with self._process.errands.thread() as driver:
            if driver.context is not self:
                driver.call("cuCtxSetCurrent", self.handle)
                driver.context = self
            yield driver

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
        self._texts = {key: own for key, own in self._texts.items() if key[0].binary is not binary}
        with contextlib.suppress(Unprobeable), self.errand() as driver:
            for module in self._modules.pop(binary):
                driver.call("cuModuleUnload", module)

    def inspect(self, plain: Original) -> core.Kernel:
        return core.Kernel(plain.module, plain.name)

    def load(self, plain: Original, code: core.Kernel, probes: Sequence[core.Probe]) -> Copy:
        if (key := (plain, tuple(probes))) not in self._texts:
            instrumented = core.instrument([code], probes, _SHARDS)
            if any(Products(function.syntax).in_doubt for function in code.functions):
                name = shorten(code.name)
                self._process.logbook.journal.tell(_MAY_ROUND.format(name), topic=_MAY_ROUND)
            libraries = [library for probe in probes for library in probe.libraries]
            find = functools.partial(self._address, plain, libraries)
            self._texts[key] = (
                instrumented,
                relocation.relocate(instrumented.module, plain.name, find),
            )
        instrumented, (text, addresses) = self._texts[key]
        self.backlog.await_end()
        with self._process.errands.loader(self.handle) as driver:
            module = compile_module(driver, text, plain.most_registers)
            self._modules[plain.binary].append(module)
            handle = driver.get("cuModuleGetFunction", module, plain.name)
            context, table = (
                _variable(driver, "cuModuleGetGlobal_v2", module, name) if name in text else None
                for name in (CONTEXT, relocation.ADDRESSES)
            )
            copy = Copy(driver, self.memory, handle, instrumented.layout, context)
        if (CONTEXT in text and not context) or (addresses and not table):
            raise Unprobeable("the driver does not say where a probed copy's variables are")
        if table:
            self.memory.write(table, struct.pack(f"<{len(addresses)}Q", *addresses))
        return copy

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
        with self._process.errands.loader(self.handle) as driver:
            if function.is_kernel:
                handle = driver.get("cuKernelGetFunction", handle)
            elif (own := driver.find("cuFuncGetName", handle)) and driver.text(
                own
            ) != function.name:
                raise Unprobeable(_UNSEEN)  # the handle has been used again, after a context's end
            target = attribute_of(driver, handle, Attribute.PTX_VERSION)
            offers = self._process.offers
            module = function.binary.ptx(driver.channel, self.capability, target, offers)
            if function.name not in module.kernels:
                raise Unprobeable("its module has PTX, but none for this kernel")
            relocation.check_calls(module, function.name)
            self._modules.setdefault(function.binary, [])
            return Original(driver, handle, function.binary, module, function.name)

    def _address(self, plain: Original, libraries: list[ptx.Module], name: str) -> int | None:
        for library in libraries:
            if name in library.variables:
                return self._address_in(library, name)
        if relocation.is_ambiguous(plain.module, name):
            return None
        with self.errand() as driver:
            if home := plain.binary.library:
                kind = "Managed" if plain.module.variables[name].managed else "Global"
                return _variable(driver, f"cuLibraryGet{kind}", home, name)
            home = driver.get("cuFuncGetModule", plain.handle)
            return _variable(driver, "cuModuleGetGlobal_v2", home, name)

    def _address_in(self, library: ptx.Module, name: str) -> int | None:
        if library not in self._libraries:
            self.backlog.await_end()
            with self._process.errands.loader(self.handle) as driver:
                self._libraries[library] = compile_module(driver, library.text)
        with self.errand() as driver:
            return _variable(driver, "cuModuleGetGlobal_v2", self._libraries[library], name)


_Text = tuple[core.Instrumented, relocation.Relocated]


def _variable(driver: Driver, call: str, home: int, name: str) -> int | None:
    failed = driver.attempt(call, address := bytearray(WORD), bytearray(WORD), home, name)
    return None if failed else word_of(address)
