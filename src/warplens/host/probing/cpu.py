"""Probes on the CPU device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, cast

from warplens import engine, ptx
from warplens.host.late import LateLaunch
from warplens.host.probing.buffers import Buffers
from warplens.host.probing.launch import ProbedLaunch
from warplens.host.probing.prober import Prober
from warplens.host.probing.target import MOST_ARRAY_WORDS
from warplens.probe import core
from warplens.probe.core.layout import CONTEXT, Layout

if TYPE_CHECKING:
    from warplens.host.backend import Backend, Kernel, Launch, LoadedModule
    from warplens.host.journal import LaunchRecord
    from warplens.host.probing.outlet import Outlet
    from warplens.host.probing.probes import Probes


class _Probed:
    def __init__(self, layout: Layout, kernel: Kernel, plain: Kernel, context: memoryview) -> None:
        self.layout, self.kernel = layout, kernel
        self.fold = engine.Folding(cast("engine.Kernel", kernel), cast("engine.Kernel", plain))
        self._context = context.cast("Q")

    def fill(self, context: Sequence[int]) -> None:
        for index, word in enumerate(context):
            self._context[index] = word


class _Target:
    def __init__(self, backend: Backend) -> None:
        buffers = Buffers(backend.memory)
        self.borrow, self.mailbox = buffers.borrow, buffers.make
        self._backend = backend
        self._libraries: dict[ptx.Module, LoadedModule] = {}

    def inspect(self, plain: Kernel) -> core.Kernel:
        return core.Kernel(plain.module, plain.name)

    def load(self, plain: Kernel, code: core.Kernel, probes: Sequence[core.Probe]) -> _Probed:
        instrumented = core.instrument([code], probes)
        libraries = [self._library(library) for probe in probes for library in probe.libraries]
        module = plain.loaded.variant(instrumented.module, libraries)
        kernel = module.kernel(plain.name)
        return _Probed(instrumented.layout, kernel, plain, self._storage(module, CONTEXT))

    def array_words(self, code: core.Kernel, launch: LaunchRecord) -> int:
        return MOST_ARRAY_WORDS

    def variable(self, library: ptx.Module, symbol: str) -> memoryview:
        return self._storage(self._library(library), symbol)

    def commit_variables(self) -> None:
        """They are changed in place."""

    def _storage(self, module: LoadedModule, symbol: str) -> memoryview:
        place = module.variable(symbol)
        storage = self._backend.memory.view(place.address, place.size)
        assert storage is not None
        return storage

    def _library(self, library: ptx.Module) -> LoadedModule:
        if library not in self._libraries:
            self._libraries[library] = self._backend.load(library)
        return self._libraries[library]


def prober_for(probes: Probes, backend: Backend) -> Prober[Kernel, _Probed]:
    return Prober(probes, _Target(backend))


class CpuLaunch(ProbedLaunch["Kernel", _Probed], LateLaunch):
    """Its version is chosen only when it runs, so callbacks see launches in their real order."""

    def __init__(
        self,
        prober: Prober[Kernel, _Probed],
        outlet: Outlet,
        plain: Kernel,
        record: LaunchRecord,
        prepare: Callable[[Kernel], Launch],
        keeps_records: bool = False,
    ) -> None:
        """`prepare` makes the launch, for whichever version of the kernel."""
        super().__init__(prober, outlet, plain, record, keeps_records)
        self._prepare = prepare

    def run(self) -> engine.Outcome:
        """The outcome is in the terms of the plain kernel."""
        probed = self.begin()
        try:
            outcome = self._run_as(self._prepare(probed.kernel if probed else self.plain))
        finally:
            self.end()
        return probed.fold(outcome) if probed else outcome
