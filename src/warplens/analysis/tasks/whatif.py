"""What the program would gain if pieces of it were faster or parallel, and which to fix first."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from warplens.analysis.tasks import basis, naming
from warplens.analysis.tasks.graph import ByLabel, TaskGraph, graph_of
from warplens.analysis.tasks.loading import GraphError
from warplens.analysis.tasks.profile import Doubts, figures, identity, share
from warplens.analysis.tasks.targets import Target
from warplens.errors import WarplensError
from warplens.trace.reader import Reader, Row

Changes = Iterable[tuple[str, float]]

RANKING_FACTOR = 100
MOST_CORES = 1_000_000
LEAST_SPEEDUP, MOST_FACTOR = 0.001, 1e15

_MOST_RANKED = 10
_MOST_CANDIDATES = 64
# Each place in the ranking costs two passes over the graph, so a huge one gets fewer.
_HUGE_NODES, _HUGE_RANKED, _HUGE_CANDIDATES = 5_000_000, 3, 8
_LEAST_SHARE = 0.01


class ChangeError(WarplensError):
    pass


def whatif(
    reader: Reader, speedup: Changes = (), parallelize: Changes = (), cores: int | None = None
) -> dict[str, Any]:
    """With no change, `after` is like `before`, and `ranking` says what to try."""
    if cores is not None and not (isinstance(cores, int) and 1 <= cores <= MOST_CORES):
        raise ChangeError(f"cores must be a whole number from 1 to {MOST_CORES:,}, not {cores}.")
    graph = graph_of(reader)
    if not len(graph) and reader.manifest.gpu:
        raise GraphError(
            f"{reader.path} has no measured times, so no task graph. On a GPU they come from "
            "CUPTI, and `warplens doctor` says whether it is there."
        )
    if not len(graph):
        raise GraphError(
            f"{reader.path} has no task graph. Record one with `warplens run --tasks`, or import "
            "a trace of the PyTorch profiler or Nsight Systems."
        )
    cores, doubts = cores or graph.cores, Doubts(reader)
    faster, wider = resolve(graph, speedup, LEAST_SPEEDUP), resolve(graph, parallelize, 1)
    before = after = _outcome(graph, graph.span, graph.unchanged(), graph.unchanged(), cores)
    if faster or wider:
        after = predict(graph, faster, wider, cores)
    return {
        "before": before,
        "after": after,
        "cores": cores,
        "changes": [
            identity(target) | {"change": change, "factor": factor}
            for change, changes in (("speedup", faster), ("parallelize", wider))
            for target, factor in changes.items()
        ],
        "ranking": None if faster or wider else ranking(graph, doubts, _MOST_RANKED, cores),
        "basis": basis.sentences(reader, graph),
        "doubts": doubts.about(None),
        "caveats": doubts.caveats,
    }


def predict(
    graph: TaskGraph,
    speedup: dict[Target, float],
    parallelize: dict[Target, float],
    cores: int | None = None,
) -> Row:
    """Where targets overlap, speed-ups multiply, and the widest parallelisation holds."""
    weights = graph.unchanged()
    for target, factor in speedup.items():
        weights[target.labels] /= factor
    factors = _widened(graph.unchanged(), parallelize.items())
    (span,) = graph.spans([weights / factors])
    return _outcome(graph, span, weights, factors, cores)


def ranking(graph: TaskGraph, doubts: Doubts, most: int, cores: int | None = None) -> list[Row]:
    """Each entry shortens the span most, once those above it are fixed. Its figures assume so."""
    most = min(most, _HUGE_RANKED) if len(graph) > _HUGE_NODES else most
    known, factors, critical = graph.targets.all(), graph.unchanged(), graph.critical_work
    rows: list[Row] = []
    useful = 0
    while len(rows) < most and (candidates := _candidates(graph, known, critical, factors)):
        before = float(critical.sum())
        least = _LEAST_SHARE * before
        spans = graph.spans(1 / _fixed(factors, target) for target in candidates)
        # Where several paths are about as long, no one fix gains, and the heaviest goes first.
        best = int(np.argmin(np.round(spans))) if before - min(spans) >= least else 0
        span, target = spans[best], candidates[best]
        factors = _fixed(factors, target)
        rows.append(
            identity(target)
            | {
                "target": naming.spelling(known, target),
                "description": target.description,
                "critical_share": share(graph, graph.critical_work[target.labels].sum()),
                "gain_ns": round(before - span),
                "after": _outcome(graph, span, graph.unchanged(), factors, cores),
                "doubts": doubts.about(None),
            }
        )
        # Against today's span: beside what the fixes above leave, any trifle looks large.
        if before - span >= _LEAST_SHARE * graph.span:
            useful = len(rows)
        if len(rows) < most:
            critical = graph.critical_work_under(1 / factors)
    return rows[: useful or None]


def _candidates(
    graph: TaskGraph, known: list[Target], critical: ByLabel, factors: ByLabel
) -> list[Target]:
    """The targets with most of the path. One that mostly wraps others leaves the place to them."""
    unfixed = critical * (factors == 1)
    own = dict.fromkeys(known, 0.0)
    for label in np.flatnonzero(unfixed):
        if (owner := graph.targets.owners[label]) in own:
            own[owner] += unfixed[label]
    least = max(_LEAST_SHARE * critical.sum(), 1)
    heavy = sorted((t for t in known if own[t] >= least), key=lambda target: -own[target])
    narrow = [t for t in heavy if 2 * own[t] >= unfixed[t.labels].sum()] or heavy[:1]
    return narrow[: _HUGE_CANDIDATES if len(graph) > _HUGE_NODES else _MOST_CANDIDATES]


def _fixed(factors: ByLabel, target: Target) -> ByLabel:
    return _widened(factors, [(target, RANKING_FACTOR)])


def _widened(factors: ByLabel, changes: Iterable[tuple[Target, float]]) -> ByLabel:
    factors = factors.copy()
    for target, factor in changes:
        factors[target.labels] = np.maximum(factors[target.labels], factor)
    return factors


def _outcome(
    graph: TaskGraph, span: float, weights: ByLabel, factors: ByLabel, cores: int | None
) -> Row:
    time = span if cores is None else graph.replay(weights, factors, cores)
    return figures(float(graph.work @ weights), span) | {"time_ns": round(time)}


def resolve(graph: TaskGraph, changes: Changes, least: float) -> dict[Target, float]:
    """The targets that the texts name, with factors that are at least `least`."""
    resolved = {}
    for text, factor in changes:
        target = naming.find(graph.targets, text)
        if not factor >= least:
            raise ChangeError(
                f"the factor for {text!r} is {factor:g}. It must be at least {least:g}, "
                "and 2 means twice as fast."
            )
        if target in resolved:
            raise ChangeError(f"{target.name!r} is given twice. Give it one factor.")
        resolved[target] = min(factor, MOST_FACTOR)
    return resolved
