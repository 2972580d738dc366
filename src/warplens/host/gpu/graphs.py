"""Graphs. The program's own are never changed: a probed clone is launched in their place."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator, Sequence

from warplens.host.gpu import substitution
from warplens.host.gpu.calls import Call, watches
from warplens.host.gpu.context import Context
from warplens.host.gpu.driver import WORD, Argument, Driver, word_of, words_of
from warplens.host.gpu.kernels import Shape
from warplens.host.probing.target import Unprobeable

_KERNEL, _COPY, _FILL, _CHILD = 0, 1, 2, 4  # of CUgraphNodeType
_DEVICE_LAUNCH = 4
_NODE_PRIORITY = 8  # the one flag of instantiation that a clone needs
_DEVICE_UPDATABLE, _ATTRIBUTE_BYTES = 13, 64  # of CUlaunchAttributeID, and its value
_BUFFER, _BUFFER_SIZE = 1, 2  # the keys of `extra`
_PARAMETERS = struct.Struct("<Q7I4x4Q")  # CUDA_KERNEL_NODE_PARAMS_v2


class Shadow:
    """A graph that is kept the same as one of the program's executable ones."""

    def __init__(self, context: Context, graph: int, flags: int) -> None:
        self.context, self.flags = context, flags & _NODE_PRIORITY
        self._is_on_device = bool(flags & _DEVICE_LAUNCH)
        self.graph = 0
        self.nodes: dict[int, int] = {}
        """Ours, by the program's."""
        self.disabled: set[int] = set()
        """Of the program's."""
        self.excuse: str | None = None
        """Why it is no longer the same."""
        self.last_launch = 0
        """An event. The launches of one executable take turns, whatever their streams."""
        self.copy(graph)

    def copy(self, graph: int) -> None:
        self.discard()
        try:
            with self.context.errand() as driver:
                if self._is_on_device or _is_updatable(driver, graph):
                    self.excuse = "kernels can launch or change it, and would miss a probed clone"
                    return
                self.graph = driver.get("cuGraphClone", graph)
                self.nodes = {
                    node: driver.get("cuGraphNodeFindInClone", node, self.graph)
                    for node in _nodes(driver, graph)
                }
        except Unprobeable as error:
            self.excuse = f"it cannot be cloned, like any with memory or conditions ({error})"
        else:
            is_known = self.disabled <= self.nodes.keys()
            self.excuse = None if is_known else "it was updated while some nodes were disabled"

    def discard(self) -> None:
        if self.graph:
            with contextlib.suppress(Unprobeable), self.context.errand() as driver:
                driver.call("cuGraphDestroy", self.graph)
        self.graph, self.nodes = 0, {}


class _Flight:
    """One launch of a shadow's clone."""

    def __init__(self, call: Call, shadow: Shadow) -> None:
        self._call, self._shadow, self._executable = call, shadow, 0
        with shadow.context.errand() as driver:
            self._graph = driver.get("cuGraphClone", shadow.graph)
            self._disabled = [
                driver.get("cuGraphNodeFindInClone", shadow.nodes[node], self._graph)
                for node in shadow.disabled
            ]
            kinds = {n: kind for n, kind in _leaves(driver, self._graph) if n not in self._disabled}
            self._nodes = [(n, _parameters(driver, n)) for n in kinds if kinds[n] == _KERNEL]
        has_copies = _COPY in kinds.values() or _FILL in kinds.values()
        self.shapes = [_shape(given, has_copies) for _, given in self._nodes]

    def issue(self, copies: Sequence[int | None]) -> bool:
        context, modules = self._shadow.context, self._call.process.modules
        for (node, given), shape, copy in zip(self._nodes, self.shapes, copies, strict=True):
            if copy:
                function = modules.function(self._call.driver, shape.function)
                original = context.original(shape.function, function)
                with context.errand() as driver:
                    _redirect(driver, node, given, copy, original.parameter_sizes(driver))
        with context.errand() as driver:
            flags = self._shadow.flags
            self._executable = driver.get("cuGraphInstantiateWithFlags", self._graph, flags)
            for node in self._disabled:
                driver.call("cuGraphNodeSetEnabled", self._executable, node, 0)
        return self._call.forward({0: self._executable})

    def clean_up(self) -> None:
        with contextlib.suppress(Unprobeable), self._shadow.context.errand() as driver:
            if self._executable:
                driver.call("cuGraphExecDestroy", self._executable)
            driver.call("cuGraphDestroy", self._graph)


def _nodes(driver: Driver, graph: int) -> list[int]:
    driver.call("cuGraphGetNodes", graph, 0, count := bytearray(WORD))
    if nodes := bytearray(WORD * word_of(count)):
        driver.call("cuGraphGetNodes", graph, nodes, count)
    return words_of(nodes)


def _leaves(driver: Driver, graph: int) -> Iterator[tuple[int, int]]:
    """Its nodes and their kinds, with those of its child graphs."""
    for node in _nodes(driver, graph):
        driver.call("cuGraphNodeGetType", node, kind := bytearray(4))
        if word_of(kind) == _CHILD:
            driver.call("cuGraphChildGraphNodeGetGraph", node, child := bytearray(WORD))
            yield from _leaves(driver, word_of(child))
        else:
            yield node, word_of(kind)


def _shape(given: Sequence[int], has_copies: bool) -> Shape:
    function, x, y, z, width, height, depth, shared_bytes, _, _, kernel, _ = given
    return Shape(function or kernel, (x, y, z), (width, height, depth), shared_bytes, has_copies)


def _is_updatable(driver: Driver, graph: int) -> bool:
    """A driver that is older than the attribute refuses it, and leaves the 0."""
    value = bytearray(_ATTRIBUTE_BYTES)
    for node in (node for node, kind in _leaves(driver, graph) if kind == _KERNEL):
        driver.attempt("cuGraphKernelNodeGetAttribute", node, _DEVICE_UPDATABLE, value)
        if any(value[:4]):
            return True
    return False


def _parameters(driver: Driver, node: int) -> tuple[int, ...]:
    driver.call("cuGraphKernelNodeGetParams_v2", node, packed := bytearray(_PARAMETERS.size))
    return _PARAMETERS.unpack(packed)


def _redirect(driver: Driver, node: int, given: Sequence[int], copy: int, sizes: list[int]) -> None:
    """The arguments are passed afresh, as the node may free those that it has first."""
    load, (listed, packed) = driver.channel.load, given[8:10]
    arguments: Argument = 0
    extra: Argument = 0
    if listed:
        addresses = words_of(load(listed, WORD * len(sizes)))
        arguments = list(map(load, addresses, sizes))
    elif packed:
        options = {}
        while key := driver.word(packed):
            options[key], packed = driver.word(packed + WORD), packed + 2 * WORD
        size = driver.word(options[_BUFFER_SIZE])
        extra = [_BUFFER, load(options[_BUFFER], size), _BUFFER_SIZE, [size], 0]
    shape = words_of(struct.pack("<7I4x", *given[1:8]))
    driver.call("cuGraphKernelNodeSetParams_v2", node, [copy, *shape, arguments, extra, 0, 0])


@watches(r"cuGraphInstantiate\w*")
def instantiate(call: Call) -> None:
    if call.forward() and (current := call.driver.find("cuCtxGetCurrent")):
        _, graph, options, *_ = call.arguments
        flags = options if call.family.endswith("Flags") else 0
        flags = call.result(2) if call.family.endswith("Params") else flags
        context = call.process.context(call.driver, current)
        call.process.shadows[call.result()] = Shadow(context, graph, flags)


@watches("cuGraphExecDestroy")
def destroy(call: Call) -> None:
    if shadow := call.process.shadows.pop(call.arguments[0], None):
        shadow.discard()


@watches("cuGraphExecUpdate")
def update(call: Call) -> None:
    if call.forward() and (shadow := call.process.shadows.get(call.arguments[0])):
        shadow.copy(call.arguments[1])


@watches(r"cuGraphExec\w*NodeSet\w+|cuGraphNodeSetEnabled")
def change_node(call: Call) -> None:
    """Each call that changes an executable has a twin, without `Exec`, that changes a graph."""
    executable, node, value, *_ = call.arguments
    if not call.forward() or not (shadow := call.process.shadows.get(executable)):
        return
    if call.family.endswith("Enabled"):
        (shadow.disabled.discard if value & 0xFFFFFFFF else shadow.disabled.add)(node)
    if node not in shadow.nodes:
        shadow.excuse = shadow.excuse or f"{call.family} changed a node that warplens does not know"
    elif not call.family.endswith("Enabled"):
        with shadow.context.errand() as driver:
            if driver.attempt(call.name.replace("Exec", ""), shadow.nodes[node], value):
                shadow.excuse = f"warplens cannot follow what {call.family} did to it"


@watches("cuGraphLaunch")
def launch(call: Call) -> None:
    process, stream = call.process, call.stream(call.arguments[1])
    if not (context := process.context_of(call.driver, stream)):
        return
    shadow = process.shadows.get(call.arguments[0])
    if shadow and shadow.last_launch:
        call.driver.attempt("cuStreamWaitEvent", stream, shadow.last_launch, 0)
    if shadow and not shadow.excuse:
        flight = _Flight(call, shadow)
        issue, clean_up = flight.issue, flight.clean_up
        substitution.launch(call, shadow.context, stream, flight.shapes, issue, clean_up)
    elif call.forward() and process.logbook.probes:
        excuse = shadow.excuse if shadow else "warplens did not see it being instantiated"
        process.logbook.journal.warn(f"a graph's kernels ran without probes: {excuse}.")
        number = process.stream_number(stream, call.driver.channel.thread)
        context.backlog.add(call.driver, stream, number, may_wait=False)
    if shadow and not call.status:
        with contextlib.suppress(Unprobeable):  # after a fault
            shadow.last_launch = shadow.last_launch or shadow.context.new_event()
            call.driver.attempt("cuEventRecord", shadow.last_launch, stream)
