"""The probes of one run, which all of its processes share."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from warplens.host.probing.outlet import Outlet, Problem
from warplens.host.probing.sampling import Sample, Sampler
from warplens.probe import core, host
from warplens.probe.python.mistakes import located


class Probes:
    def __init__(
        self, probes: Sequence[core.Probe], sample: Sample = 1, own: Sequence[core.Probe] = ()
    ) -> None:
        """`own` are those that warplens adds for itself, which a trace does not list."""
        self.asked = list(probes)
        self.all = [*probes, *own]
        self.sampler = Sampler(sample)
        self.lock = threading.RLock()
        """Held while any of the probes' own Python runs, and while the sampler is used."""
        self.watch_api = any(probe.callbacks.api_call for probe in probes)

    def call(
        self, probe: core.Probe, callbacks: Iterable[Callable[..., object]], *arguments: Any
    ) -> Problem | None:
        """Stops at the first that raises."""
        try:
            with self.lock:
                for callback in callbacks:
                    callback(*arguments)
        except (Exception, SystemExit) as error:
            return blame(probe, error)
        return None

    def api_call(self, outlet: Outlet, name: str, process: int, thread: int, status: int) -> None:
        call = host.ApiCall(name, process, thread, status)
        for probe in self.all:
            if problem := self.call(probe, probe.callbacks.api_call, call):
                outlet.probe_problem(problem)

    def finish(self, outlet: Outlet) -> None:
        for probe in self.all:
            if problem := self.call(probe, probe.callbacks.exit):
                outlet.probe_problem(problem)


def blame(probe: core.Probe, error: BaseException) -> Problem:
    return Problem("not_profiled", located(error, probe.file))
