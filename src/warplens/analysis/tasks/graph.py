"""A trace's task graph, and the questions that it answers."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from warplens.analysis.tasks import _graph, loading
from warplens.analysis.tasks.targets import ON_THE_GPU, Target, Targets
from warplens.trace.reader import Reader

ByLabel = NDArray[np.float64]

_CASES_AT_ONCE = 64


class TaskGraph:
    """A change to the program is a weight for each label, by which its nodes' work is scaled."""

    def __init__(self, reader: Reader) -> None:
        self.loaded = loaded = loading.load(reader)
        self.targets = Targets(loaded)
        self._native = native = loaded.native
        kinds = np.array([owner.kind for owner in self.targets.owners], str)
        self.is_work = kinds != "latency"
        self.needs_core = self.is_work & ~np.isin(kinds, ON_THE_GPU)
        self.work = np.array(native.label_work, np.float64) * self.is_work
        self.nodes = np.array(native.label_nodes, np.int64)
        self.sites = np.array([label.site for label in native.labels], np.int64)
        """That of each label's own task, or -1."""
        is_timeline = reader.count("imports") or reader.manifest.gpu
        cores = None if is_timeline else loaded.facts.get("cores")
        self.cores = int(cores) if cores else None
        """Those that the run had. With none, each of its threads has its own."""

    def __len__(self) -> int:
        return len(self._native)

    def unchanged(self) -> ByLabel:
        return np.ones(len(self.work))

    def only(self, target: Target) -> ByLabel:
        weights = np.zeros(len(self.work))
        weights[target.labels] = 1
        return weights

    @cached_property
    def critical_path(self) -> _graph.Path:
        return self._native.longest_path(self.unchanged())

    @cached_property
    def critical_work(self) -> ByLabel:
        return self._by_label(self.critical_path)

    @property
    def span(self) -> float:
        return float(self.critical_work.sum())

    def critical_work_under(self, weights: ByLabel) -> ByLabel:
        return self._by_label(self._native.longest_path(weights)) * weights

    def spans(self, cases: Iterable[ByLabel]) -> list[float]:
        """The span under each of several weightings. They share passes over the graph."""
        spans: list[float] = []
        held: list[ByLabel] = []
        for weights in cases:
            held.append(weights)
            if len(held) == _CASES_AT_ONCE:
                spans, held = spans + self._spans(held), []
        return spans + self._spans(held)

    def replay(self, weights: ByLabel, factors: ByLabel, cores: int) -> float:
        """The time on `cores`, if each label's nodes can be spread `factors` wide."""
        durations = np.where(self.needs_core, weights, weights / factors)
        return self._native.replay(durations, factors * self.needs_core, cores)

    def _spans(self, cases: Sequence[ByLabel]) -> list[float]:
        return self._native.spans(np.stack(cases, axis=1)) if cases else []

    def _by_label(self, path: _graph.Path) -> ByLabel:
        return np.bincount(path.labels, path.work, len(self.work)).astype(np.float64)


def graph_of(reader: Reader) -> TaskGraph:
    if "graph" not in reader.derived:
        reader.derived["graph"] = TaskGraph(reader)
    graph: TaskGraph = reader.derived["graph"]
    return graph
