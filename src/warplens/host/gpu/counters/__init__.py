"""The counters of the CPU device, on a GPU: a probe counts, and its figures become an outcome."""

import weakref

from warplens.engine import Outcome, Outline
from warplens.host.gpu.counters.examples import ExampleReader, Examples
from warplens.host.gpu.counters.hooks import Hooks
from warplens.host.gpu.counters.idleness import Idleness
from warplens.host.gpu.counters.ledger import Ledger, LedgerReader
from warplens.host.gpu.kernels import Original
from warplens.host.probing.harvest import Harvest
from warplens.host.probing.variants import Version
from warplens.probe import core


class Counters:
    def __init__(self) -> None:
        self._ledger, self._examples = Ledger(), Examples()
        hooks = Hooks(self._ledger, self._examples).all
        tables = self._ledger.table, self._examples.table
        self.probes = [core.Probe("counters", __file__, hooks=hooks, outputs=list(tables))]
        self._readers: weakref.WeakKeyDictionary[
            Version, tuple[LedgerReader, ExampleReader, Idleness | None]
        ] = weakref.WeakKeyDictionary()

    def of(self, kernel: Original, harvest: Harvest) -> Outcome | None:
        """None if the launch ran without `probes`."""
        version = harvest.version
        if self._ledger.table not in version.owners:
            return None
        if version not in self._readers:
            self._readers[version] = (
                LedgerReader(self._ledger, kernel, version.layout),
                ExampleReader(self._examples, kernel, version.layout),
                Idleness(kernel) if isinstance(kernel, Outline) else None,
            )
        ledger, examples, idleness = self._readers[version]
        blocks, accesses, flops = ledger.read(harvest)
        if idleness:  # machine code does not say where lanes rejoin
            idleness.fill(blocks)
        return Outcome(None, blocks, accesses, flops, *examples.read(harvest), [], [], b"")
