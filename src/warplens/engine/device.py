"""The CPU device, and the modules that are loaded on it."""

from __future__ import annotations

import copy
import ctypes
import itertools
import os
import threading
from collections.abc import Sequence

from warplens import architectures, ptx
from warplens.collector import collector_paused
from warplens.engine import _native
from warplens.engine.heap import Heap
from warplens.engine.jit import Mode
from warplens.engine.kernel import Kernel
from warplens.engine.memory import BASE, AddressSpace, Allocation, Kind
from warplens.engine.textures import Textures
from warplens.errors import WarplensError
from warplens.ptx.module import rank

_FUNCTION_SPACING = 16


class Device:
    """What one process sees as its GPU."""

    def __init__(
        self,
        threads: int | None = None,
        keep_going: bool = False,
        check: bool = False,
        shuffle: int | None = None,
    ) -> None:
        """With `check`, each outcome has its launch's defects."""
        self.shuffle = shuffle
        """The seed of another order of warps and blocks."""
        is_serial = check or shuffle is not None  # both need one order of all accesses
        self.threads = 1 if is_serial else threads or len(os.sched_getaffinity(0))
        self.jit = Mode.chosen()
        self.keep_going = keep_going
        """Whether to report an invalid access and carry on, with loads giving 0."""
        self.memory = AddressSpace(check)
        self.heap = Heap(self.memory)
        self.textures = Textures(self.memory.regions)
        self.scheduler = _native.Scheduler()
        self.stack_bytes = 1024
        self.heap_bytes = 8 << 20
        self.multiprocessors = 108
        """With 2,048 threads each, this bounds how many blocks can wait on each other."""
        self.compute_capability = architectures.lookup(architectures.DEFAULT).number
        self.launches = itertools.count(1)
        self.function_numbers = itertools.count(1)

    def load(self, module: ptx.Module) -> LoadedModule:
        return LoadedModule(self, module)


class LoadedModule:
    """Its variables get memory, and its kernels are prepared, when they are first used."""

    def __init__(self, device: Device, module: ptx.Module) -> None:
        self.device = device
        self.module = module
        self._kernels: dict[str, Kernel] = {}
        self._variables: dict[ptx.Variable, Allocation] = {}
        self._lenders: dict[ptx.Variable, LoadedModule] = {}
        self._functions: dict[str, int] = {}
        self._lock = threading.RLock()

    @property
    def compute_capability(self) -> int:
        return max(self.device.compute_capability, rank(self.module.target)[0])

    def kernel(self, name: str) -> Kernel:
        with self._lock:
            if name not in self._kernels:
                if name not in self.module.kernels:
                    raise WarplensError(f"{self.module.name} has no kernel called {name}")
                with collector_paused():
                    self._kernels[name] = Kernel(self, name)
            return self._kernels[name]

    def variable(self, name: str) -> Allocation:
        return self._allocation(self._declaration(name))

    def address(self, variable: ptx.Variable) -> int:
        return self._lenders.get(variable, self)._allocation(variable).address

    def function_address(self, name: str) -> int:
        name = self.module.aliases.get(name, name)
        if name not in self._functions:
            number = next(self.device.function_numbers)
            self._functions[name] = _native.FUNCTION_WINDOW + number * _FUNCTION_SPACING
        return self._functions[name]

    def host_pointer(self, address: int, size: int) -> int | None:
        storage = self.device.memory.view(address, size)
        return None if storage is None else ctypes.addressof(ctypes.c_char.from_buffer(storage))

    def variant(self, edited: ptx.Module, libraries: Sequence[LoadedModule] = ()) -> LoadedModule:
        """An edited form of this module, with the same variables and addresses of functions.

        The variables of `libraries`, whose functions it includes, stay theirs.
        """
        variant = copy.copy(self)
        variant.module, variant._kernels = edited, {}
        variant._lenders = {
            variable: library
            for library in libraries
            for variable in library.module.variables.values()
        }
        for library in libraries:  # whose variables may hold these addresses
            self._functions |= {n: library.function_address(n) for n in library.module.functions}
        return variant

    def unload(self) -> None:
        with self._lock:
            for allocation in self._variables.values():
                if not allocation.freed:
                    self.device.memory.free(allocation)
            self._variables.clear()
            self._kernels.clear()

    def _declaration(self, name: str) -> ptx.Variable:
        variable = self.module.variables.get(name)
        if variable is None or variable.space not in ("global", "const"):
            raise WarplensError(f"{self.module.name} has no global or constant called {name}")
        return variable

    def _allocation(self, variable: ptx.Variable) -> Allocation:
        with self._lock:
            pending: list[ptx.Variable] = []  # not recursion: a linked list can be long
            allocation = self._place(variable, pending)
            while pending:
                self._initialise(pending.pop(), pending)
            return allocation

    def _place(self, variable: ptx.Variable, pending: list[ptx.Variable]) -> Allocation:
        if variable not in self._variables:
            kind = Kind.MANAGED if variable.managed else Kind.DEVICE
            kind = Kind.CONSTANT if variable.space == "const" else kind
            self._variables[variable] = self.device.memory.allocate(
                max(variable.size, 1), kind, variable.name
            )
            pending.append(variable)
        return self._variables[variable]

    def _initialise(self, variable: ptx.Variable, pending: list[ptx.Variable]) -> None:
        allocation = self._variables[variable]
        storage = self.device.memory.view(allocation.address, allocation.size)
        assert storage is not None
        storage[: len(variable.data)] = variable.data
        for relocation in variable.relocations:
            symbol = relocation.symbol
            if symbol.name in self.module.signatures:
                address = self.function_address(symbol.name)
            else:
                target = self._place(self._declaration(symbol.name), pending)
                in_window = target.kind is Kind.CONSTANT and not symbol.generic
                address = target.address - BASE * in_window
            whole = ((address + symbol.offset) % (1 << 64)).to_bytes(8, "little")
            start, size = relocation.shift, relocation.size
            storage[relocation.offset : relocation.offset + size] = whole[start : start + size]
