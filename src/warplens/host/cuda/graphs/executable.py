"""An instantiated graph: its nodes in an order that can be queued, each on a branch.

A branch is a stream. A node follows another in its branch only if it depends on that one, so
queueing adds no order to the graph's own.
"""

import enum
import graphlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

from warplens.host.cuda.calls import Caller
from warplens.host.cuda.graphs.memory import Allocate, Free
from warplens.host.cuda.graphs.model import Child, Graph, Node, NodeType, Resource, Work
from warplens.host.cuda.launches import KernelLaunch
from warplens.host.cuda.runtime import Stream
from warplens.host.cuda.status import Failure
from warplens.host.cuda.transfers import Copy, Fill
from warplens.host.operations import Operation

AUTO_FREE = 1

_NON_BLOCKING = 1
_NOTHING = Work()
_NOT_FREED = (
    "{} is still allocated from the last launch. Free it, or instantiate the graph with "
    "cudaGraphInstantiateFlagAutoFreeOnLaunch"
)


class Update(enum.IntEnum):
    SUCCESS = 0
    TOPOLOGY_CHANGED = 2
    NODE_TYPE_CHANGED = 3
    PARAMETERS_CHANGED = 5
    ATTRIBUTES_CHANGED = 8


class Mismatch(Exception):
    """Why a graph cannot update an executable one, with the handles of the nodes at fault."""

    def __init__(self, result: Update, node: int = 0, source: int = 0) -> None:
        self.result, self.node, self.source = result, node, source


@dataclass(slots=True, eq=False)
class Step:
    node: int
    """The handle of the node that it was made from."""
    work: Work
    sources: list["Step"] = field(default_factory=list)
    branch: int = 0
    is_enabled: bool = True


class Plan(Work):
    """A graph as it was when this was made. Raises `graphlib.CycleError`."""

    type = NodeType.GRAPH

    def __init__(self, graph: Graph) -> None:
        steps = {node: Step(node.handle, _planned(node.work)) for node in graph.nodes.values()}
        for node, step in steps.items():
            step.sources = [steps[source] for source in node.sources]
        followed = {source for step in steps.values() for source in step.sources}
        self.exits = [step for step in steps.values() if step not in followed]
        self.steps = [steps[node] for node in _in_order(graph)]
        self._branches = _assign_branches(self.steps)

    def all_steps(self) -> Iterator[Step]:
        for step in self.steps:
            yield step
            if isinstance(step.work, Plan):
                yield from step.work.all_steps()

    def submit(self, caller: Caller, stream: Stream, *after: Operation) -> Operation:
        while len(stream.branches) < self._branches - 1:
            stream.branches.append(Stream(caller.context.new_queue(), _NON_BLOCKING))
        branches = [stream, *stream.branches]
        start = caller.submit(stream, Operation(), *after)
        queued: dict[Step, Operation] = {}
        for step in self.steps:
            work = step.work if step.is_enabled else _NOTHING
            sources = [queued[source] for source in step.sources] or [start]
            queued[step] = work.submit(caller, branches[step.branch], *sources)
        return caller.submit(stream, Operation(), *(queued[step] for step in self.exits))

    def replacements(self, other: "Plan") -> Iterator[tuple[Step, Work]]:
        """The work that each step takes over from another plan. Raises `Mismatch`."""
        for old, new in self._pair(other):
            yield from _replacements(old, new.work, new.node)

    def _pair(self, other: "Plan") -> list[tuple[Step, Step]]:
        """Each step with its like, going back from the exits in the order of the edges."""
        if len(self.steps) != len(other.steps):
            raise Mismatch(Update.TOPOLOGY_CHANGED)
        if len(self.exits) != len(other.exits):
            raise Mismatch(Update.TOPOLOGY_CHANGED, other.exits[-1].node)
        pairs = list(zip(self.exits, other.exits, strict=True))
        partners, taken = dict(pairs), set(other.exits)
        for old, new in pairs:  # grows
            if len(old.sources) != len(new.sources):
                raise Mismatch(Update.TOPOLOGY_CHANGED, new.node)
            for old_source, new_source in zip(old.sources, new.sources, strict=True):
                if old_source not in partners and new_source not in taken:
                    pairs.append((old_source, new_source))
                    partners[old_source] = new_source
                    taken.add(new_source)
                elif partners.get(old_source) is not new_source:
                    raise Mismatch(Update.TOPOLOGY_CHANGED, new.node, new_source.node)
        return pairs


def _planned(work: Work) -> Work:
    return Plan(work.graph) if isinstance(work, Child) else work


def _replacements(step: Step, work: Work, node: int) -> Iterator[tuple[Step, Work]]:
    match step.work, work:
        case old, new if old.type != new.type:
            raise Mismatch(Update.NODE_TYPE_CHANGED, node)
        case Plan() as old, Plan() as new:
            yield from old.replacements(new)
        case KernelLaunch(configuration=was), KernelLaunch(configuration=now) if (
            was.cooperative != now.cooperative
        ):
            raise Mismatch(Update.ATTRIBUTES_CHANGED, node)
        case Fill() as old, Fill() as new if _rows_of(old) != _rows_of(new):
            raise Mismatch(Update.PARAMETERS_CHANGED, node)
        case _:
            yield step, work


def _rows_of(fill: Fill) -> object:
    """What cannot change of a fill: its shape, if it has several rows."""
    return fill.extent.height > 1 and (fill.extent, fill.to.pitch, fill.element_bytes)


def _in_order(graph: Graph) -> list[Node]:
    """That of their making if the edges allow it, so that launches are numbered as captured."""
    nodes = list(graph.nodes.values())
    if all(source.handle < node.handle for node in nodes for source in node.sources):
        return nodes
    return list(graphlib.TopologicalSorter({node: node.sources for node in nodes}).static_order())


def _assign_branches(steps: list[Step]) -> int:
    """Put each step after a step that it depends on, or else in a new branch. Returns how many."""
    ends: set[Step] = set()
    ends_behind: dict[Step, set[Step]] = {}
    for step in steps:
        behind = {end for source in step.sources for end in (source, *ends_behind[source])} & ends
        if previous := min(behind, key=lambda end: end.branch, default=None):
            ends.remove(previous)
            behind.remove(previous)
        step.branch = previous.branch if previous else len(ends)
        ends.add(step)
        ends_behind[step] = behind
    return len(ends)


class Executable:
    def __init__(self, handle: int, graph: Graph, flags: int) -> None:
        self.handle, self.graph, self.flags = handle, graph, flags
        self.plan = Plan(graph)
        self.steps = {step.node: step for step in self.plan.all_steps()}
        self._resources: set[Resource] = set()
        self._last_launch: Operation | None = None
        self._lock = threading.Lock()
        self._apply([], graph.all_resources)

    def update(self, graph: Graph) -> None:
        """Launches that are queued already stay as they are."""
        self._apply(list(self.plan.replacements(Plan(graph))), graph.all_resources)

    def update_step(self, step: Step, work: Work) -> None:
        more = work.graph.all_resources if isinstance(work, Child) else set()
        self._apply(list(_replacements(step, _planned(work), step.node)), self._resources | more)

    def let_go(self) -> None:
        self._apply([], set())

    def _apply(self, changes: list[tuple[Step, Work]], resources: set[Resource]) -> None:
        with self._lock:
            for step, work in changes:
                step.work = work
            for resource in resources:
                resource.retain()
            for resource in self._resources:
                resource.release()
            self._resources = resources

    def launch(self, caller: Caller, stream: Stream) -> None:
        """It follows its own last launch too, in whichever stream that was."""
        with self._lock:
            self._check_memory(caller)
            resources = list(self._resources)
            for resource in resources:
                resource.retain()

            def release() -> None:
                for resource in resources:
                    resource.release()

            self._last_launch = self.plan.submit(caller, stream, *filter(None, [self._last_launch]))
            if resources:
                caller.submit(stream, Operation(work=release, essential=True))

    def _check_memory(self, caller: Caller) -> None:
        """Beforehand, so that a launch queues all of its work or none."""
        own = set()
        for step in self.steps.values():
            match work := step.work:
                case Allocate(memory) if memory.is_allocated and not self.flags & AUTO_FREE:
                    raise caller.refusal(_NOT_FREED.format(memory.allocation.origin))
                case Allocate(memory):
                    own.add(memory)
                case Free(memory) if memory not in own and not memory.is_allocated:
                    raise caller.refusal(f"{memory.allocation.origin} would be freed twice")
                case Copy() | Fill() if step.is_enabled:
                    try:
                        work.reach(caller)
                    except Failure:
                        cause = f"the memory of a {work.type.name.lower()} node has been freed"
                        raise caller.refusal(cause) from None
