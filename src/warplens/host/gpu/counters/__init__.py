"""The counters of the CPU device, on a GPU: probes count, and their figures become an outcome."""

from warplens.engine import Outcome, Outline
from warplens.host.probing.harvest import Harvest
from warplens.probe import core, loading

_BUNDLED = ("instructions", "branch-divergence", "sectors", "bank-conflicts")


class Counters:
    def __init__(self) -> None:
        self.probes: list[core.Probe] = list(map(loading.load, _BUNDLED))

    def of(self, kernel: Outline, harvest: Harvest) -> Outcome | None:
        """None if the launch ran without `probes`."""
        return None
