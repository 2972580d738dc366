"""Adding nodes, and getting and setting their parameters, in a graph or an executable one."""

import dataclasses
import graphlib
from collections.abc import Callable

from warplens.host.cuda.calls import Caller, Flags, Int, Pointer, api
from warplens.host.cuda.graphs import parameters
from warplens.host.cuda.graphs.arguments import (
    InExecutable,
    InGraph,
    InNode,
    both,
    find,
    load_edges,
    with_edge_data,
    without_edge_data,
)
from warplens.host.cuda.graphs.executable import Executable, Mismatch, Step
from warplens.host.cuda.graphs.model import Child, Edges, Graph, Node, NodeType, Work
from warplens.host.cuda.graphs.parameters import Reader
from warplens.host.cuda.launches import CLUSTER, COOPERATIVE, KernelLaunch
from warplens.host.cuda.status import Failure, Status, require
from warplens.host.cuda.transfers import Copy

_UNION = 16  # the offset of the parameters in `cudaGraphNodeParams`, and of a copy's in those
_ATTRIBUTE_BYTES = 64
_DEVICE_UPDATABLE = 13
_FIXED = (NodeType.MEM_ALLOC, NodeType.MEM_FREE)
_CAN_BE_DISABLED = (NodeType.KERNEL, NodeType.MEMCPY, NodeType.MEMSET)


def _add(caller: Caller, result: int, graph: Graph, sources: Edges, work: Work) -> None:
    caller.store_word(result, caller.runtime.graphs.add(graph, work, sources).handle)


def _succeeding(old: Work, new: Work) -> Work:
    """New parameters leave a node's type and attributes as they are."""
    require(new.type == old.type)
    if isinstance(old, KernelLaunch) and isinstance(new, KernelLaunch):
        configuration = new.configuration._replace(cooperative=old.configuration.cooperative)
        return dataclasses.replace(new, configuration=configuration, hints=old.hints)
    return new


def _set(caller: Caller, node: Node, work: Work) -> None:
    graphs, old = caller.runtime.graphs, node.work
    work = _succeeding(old, work)
    work.enter(node.graph)
    node.work = graphs.adopt(work)
    if isinstance(old, Child):
        graphs.destroy(caller, old.graph)


def _step(executable: Executable, node: Node) -> Step:
    return find(executable.steps, node.handle)


def _set_step(executable: Executable, node: Node, work: Work) -> None:
    step = _step(executable, node)
    require(not any(isinstance(w, Copy) and w.extent[1:] != (1, 1) for w in (step.work, work)))
    try:
        executable.update_step(step, _succeeding(step.work, work))
    except (Mismatch, graphlib.CycleError):
        raise Failure(Status.INVALID_VALUE) from None


def _serve(type_: NodeType, name: str, read: Reader, form: str = "", noun: str = "Params") -> None:
    """Register the calls for one type of node. Up to five words describe it."""

    def names(call: str, exists: bool = True) -> list[str]:
        if not exists:
            return []
        if form:  # only the runtime has these
            return [f"cuda{call}"]
        return [*both(call), f"cu{call}_v2"] if type_ is NodeType.KERNEL else both(call)

    has_parameters = type_ is not NodeType.EMPTY
    can_change = has_parameters and type_ not in _FIXED

    @api(*names(f"GraphAdd{name}Node{form}"))
    def add(
        caller: Caller,
        result: Pointer,
        graph: InGraph,
        nodes: int,
        count: int,
        a: int,
        b: int,
        c: int,
        d: int,
        e: int,
    ) -> None:
        sources = load_edges(caller, graph, nodes, 0, count)
        _add(caller, result, graph, sources, read(caller, a, b, c, d, e))

    @api(*names(f"Graph{name}NodeSet{noun}{form}", can_change and noun != "Graph"))
    def set_(caller: Caller, node: InNode, a: int, b: int, c: int, d: int, e: int) -> None:
        _set(caller, node, read(caller, a, b, c, d, e))

    @api(*names(f"GraphExec{name}NodeSet{'Params' if noun == 'Graph' else noun}{form}", can_change))
    def set_step(
        caller: Caller, graph: InExecutable, node: InNode, a: int, b: int, c: int, d: int, e: int
    ) -> None:
        _set_step(graph, node, read(caller, a, b, c, d, e))

    @api(*names(f"Graph{name}NodeGet{noun}", has_parameters and not form))
    def get(caller: Caller, node: InNode, result: Pointer) -> None:
        require(node.work.type == type_)
        caller.store(result, parameters.describe(caller, node))


_serve(NodeType.KERNEL, "Kernel", parameters.read_kernel)
_serve(NodeType.MEMCPY, "Memcpy", parameters.read_copy)
_serve(NodeType.MEMCPY, "Memcpy", parameters.read_copy_1d, "1D")
_serve(NodeType.MEMCPY, "Memcpy", parameters.read_copy_to_symbol, "ToSymbol")
_serve(NodeType.MEMCPY, "Memcpy", parameters.read_copy_from_symbol, "FromSymbol")
_serve(NodeType.MEMSET, "Memset", parameters.read_fill)
_serve(NodeType.HOST, "Host", parameters.read_host_call)
_serve(NodeType.GRAPH, "ChildGraph", parameters.read_child, noun="Graph")
_serve(NodeType.EMPTY, "Empty", lambda *_: Work())
_serve(NodeType.WAIT_EVENT, "EventWait", parameters.read_wait, noun="Event")
_serve(NodeType.EVENT_RECORD, "EventRecord", parameters.read_record, noun="Event")
_serve(NodeType.MEM_ALLOC, "MemAlloc", parameters.read_allocation)
_serve(NodeType.MEM_FREE, "MemFree", parameters.read_free)


def _by_reference(read: Reader) -> Reader:
    return lambda caller, address: read(caller, *caller.load_words(address, 1))


_IN_UNION: dict[int, Callable[[Caller, int], Work]] = {
    NodeType.KERNEL: parameters.read_kernel,
    NodeType.MEMCPY: lambda caller, address: parameters.read_copy(caller, address + _UNION),
    NodeType.MEMSET: parameters.read_fill,
    NodeType.HOST: parameters.read_host_call,
    NodeType.GRAPH: parameters.read_child_or_move,
    NodeType.EMPTY: lambda *_: Work(),
    NodeType.WAIT_EVENT: _by_reference(parameters.read_wait),
    NodeType.EVENT_RECORD: _by_reference(parameters.read_record),
    NodeType.MEM_ALLOC: parameters.read_allocation,
    NodeType.MEM_FREE: _by_reference(parameters.read_free),
}


def _read_any(caller: Caller, address: int, node: Node | None = None) -> Work:
    """The parameters of a new node, or new ones for `node`."""
    type_ = int.from_bytes(caller.channel.load(address, 4), "little")
    require(type_ <= max(NodeType))
    require(not node or (type_ == node.work.type and type_ not in _FIXED))
    if type_ not in _IN_UNION:
        what = f"a graph's node of type {NodeType(type_).name}"
        raise caller.unsupported(what, "Do that on the host, between launches of the graph.")
    return _IN_UNION[type_](caller, address + _UNION)


@api(*with_edge_data("GraphAddNode"), "cuGraphAddNode_v3")
def add_any(
    caller: Caller, result: Pointer, graph: InGraph, nodes: int, data: int, count: int, at: Pointer
) -> None:
    sources = load_edges(caller, graph, nodes, data, count)
    _add(caller, result, graph, sources, _read_any(caller, at))


@api(*without_edge_data("GraphAddNode"))
def add_any_plainly(
    caller: Caller, result: Pointer, graph: InGraph, nodes: int, count: int, address: Pointer
) -> None:
    add_any(caller, result, graph, nodes, 0, count, address)


@api(*both("GraphNodeGetParams"))
def get_any(caller: Caller, node: InNode, result: Pointer) -> None:
    type_ = node.work.type
    header = type_.to_bytes(2 * _UNION if type_ == NodeType.MEMCPY else _UNION, "little")
    caller.store(result, (header + parameters.describe(caller, node)).ljust(256, b"\0"))


@api(*both("GraphNodeSetParams"), "cuGraphNodeSetParams_v2")
def set_any(caller: Caller, node: InNode, address: Pointer) -> None:
    _set(caller, node, _read_any(caller, address, node))


@api(*both("GraphExecNodeSetParams"))
def set_any_step(caller: Caller, executable: InExecutable, node: InNode, address: Pointer) -> None:
    _set_step(executable, node, _read_any(caller, address, node))


@api(*both("GraphNodeSetEnabled"))
def set_enabled(caller: Caller, executable: InExecutable, node: InNode, is_enabled: Flags) -> None:
    require(node.work.type in _CAN_BE_DISABLED)
    _step(executable, node).is_enabled = bool(is_enabled)


@api(*both("GraphNodeGetEnabled"))
def get_enabled(caller: Caller, executable: InExecutable, node: InNode, result: Pointer) -> None:
    require(node.work.type in _CAN_BE_DISABLED)
    caller.store_int(result, _step(executable, node).is_enabled)


def _launch_of(node: Node) -> KernelLaunch:
    if not isinstance(node.work, KernelLaunch):
        raise Failure(Status.INVALID_VALUE)
    return node.work


@api(*both("GraphKernelNodeSetAttribute"))
def set_attribute(caller: Caller, node: InNode, attribute: Int, address: Pointer) -> None:
    launch, value = _launch_of(node), caller.channel.load(address, _ATTRIBUTE_BYTES)
    numbers = memoryview(value).cast("I")
    if attribute == CLUSTER and max(numbers[:3]) > 1:
        raise caller.unsupported("a launch in clusters", "Leave out the cluster dimension.")
    if attribute == _DEVICE_UPDATABLE and numbers[0]:
        raise caller.unsupported("updating a node from the device", "Update it from the host.")
    launch = dataclasses.replace(launch, hints=launch.hints | {attribute: value})
    if attribute == COOPERATIVE:
        launch.configuration = launch.configuration._replace(cooperative=bool(numbers[0]))
        launch.check(caller)
    node.work = launch


@api(*both("GraphKernelNodeGetAttribute"))
def get_attribute(caller: Caller, node: InNode, attribute: Int, result: Pointer) -> None:
    launch = _launch_of(node)
    default = attribute == COOPERATIVE and launch.configuration.cooperative
    caller.store(result, launch.hints.get(attribute, default.to_bytes(_ATTRIBUTE_BYTES, "little")))


@api(*both("GraphKernelNodeCopyAttributes"))
def copy_attributes(caller: Caller, to: InNode, source: InNode) -> None:
    to.work = _succeeding(_launch_of(source), _launch_of(to))
