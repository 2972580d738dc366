"""Probes in launches that are made from Python."""

from __future__ import annotations

import itertools
import os
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from warplens import engine
from warplens.errors import WarplensError
from warplens.host import backend
from warplens.host.journal import LaunchRecord
from warplens.host.probing.choice import load_all
from warplens.host.probing.cpu import CpuLaunch, prober_for
from warplens.host.probing.outlet import Problem
from warplens.host.probing.probes import Probes
from warplens.host.recording import Recorder
from warplens.probe import core, host


class Probing:
    """One module's probes. They exit when it and its kernels are collected, or when Python does."""

    def __init__(
        self, module: engine.LoadedModule, specifications: Iterable[str | os.PathLike[str]]
    ) -> None:
        self._prober = prober_for(Probes(load_all(specifications)), module.device)
        self._numbers = itertools.count()
        weakref.finalize(self, _finish, self._prober.probes)

    def launch(
        self,
        kernel: engine.Kernel,
        grid: engine.Dim3,
        block: engine.Dim3,
        shared_bytes: int,
        prepare: Callable[[backend.Kernel], backend.Launch],
        numbers: dict[Recorder, int],
    ) -> Probed:
        record = LaunchRecord(next(self._numbers), os.getpid(), 0, grid, block, shared_bytes)
        outlet = _Traces(numbers)
        launch = CpuLaunch(self._prober, outlet, kernel, record, prepare, keeps_records=True)
        return Probed(launch, outlet.errors)


class Probed:
    """A launch, and its probes' results by name."""

    def __init__(self, launch: CpuLaunch, errors: list[core.ProbeError]) -> None:
        self.launch, self.errors = launch, errors

    def results(self, name: str, probe: str | None) -> host.Results:
        return self.launch.results(self._find(name, probe, "counter", core.Table, core.Array))

    def records(self, name: str, probe: str | None) -> list[host.Record]:
        try:
            return self.launch.records(self._find(name, probe, "stream", core.Stream))
        except core.Mistake as mistake:
            raise WarplensError(str(mistake)) from None

    def ratio(self, name: str, probe: str | None) -> float | None:
        ratio = self._find(name, probe, "ratio", core.Ratio)
        denominator = self.launch.results(ratio.denominator).total
        return self.launch.results(ratio.numerator).total / denominator if denominator else None

    def _find(self, name: str, owner: str | None, what: str, *kinds: type) -> Any:
        known = {
            (probe.name, each.name): each
            for probe in self.launch.chosen
            for each in itertools.chain[Any](probe.outputs, probe.ratios)
            if type(each) in kinds
        }
        found = [key for key in known if key[1] == name and owner in (None, key[0])]
        if len(found) == 1:
            return known[found[0]]
        listed = ", ".join(f"{own} of {probe}" for probe, own in found or known) or "none"
        if found:
            raise WarplensError(f"several {what}s are called {name}: {listed}. Name the probe too.")
        raise WarplensError(
            f"there is no {what} {name}{f' of {owner}' * bool(owner)}, but {listed}"
        )


class _Traces:
    """An outlet to the open traces, each of which has its own number for the launch."""

    def __init__(self, numbers: dict[Recorder, int]) -> None:
        self._numbers = numbers
        self.errors: list[core.ProbeError] = []

    def probe_records(self, launch: int, *records: Any) -> None:
        for recorder, number in self._numbers.items():
            recorder.probe_records(number, *records)

    def probe_results(self, launch: int, *results: Any) -> None:
        for recorder, number in self._numbers.items():
            recorder.probe_results(number, *results)

    def probe_problem(
        self, problem: Problem, launch: int | None = None, kernel: backend.Described | None = None
    ) -> None:
        self.errors.append(problem.error)
        for recorder, number in self._numbers.items():
            recorder.probe_problem(problem, number, kernel)


def _finish(probes: Probes) -> None:
    probes.finish(outlet := _Traces({}))
    if outlet.errors:
        raise outlet.errors[0]
