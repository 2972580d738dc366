"""Beginning, inspecting and ending the capture of streams."""

from warplens.host.cuda.calls import Caller, Flags, InStream, Pointer, api
from warplens.host.cuda.graphs.arguments import (
    InGraph,
    both,
    lend,
    load_edges,
    require_no_loss,
    with_edge_data,
    without_edge_data,
    words,
)
from warplens.host.cuda.graphs.capture import Capture, Mode, blocking_captures
from warplens.host.cuda.graphs.model import Edges, Graph, Node
from warplens.host.cuda.runtime import Stream
from warplens.host.cuda.status import Failure, Status, require

_NONE, _ACTIVE, _INVALIDATED = range(3)
_REPLACE = 1


def _mode(number: int) -> Mode:
    require(number <= Mode.RELAXED)
    return Mode(number)


def _begin(caller: Caller, stream: Stream, mode: Mode, given: Graph | None, tips: Edges) -> None:
    runtime = caller.runtime
    require(stream is not runtime.legacy, Status.CAPTURE_UNSUPPORTED)
    require(not stream.capture, Status.ILLEGAL_STATE)
    graph = given or runtime.graphs.create()
    capture = Capture(runtime.new_handle(), graph, stream, mode, caller.thread, not given)
    capture.admit(caller, stream, tips)
    runtime.captures.append(capture)


@api("cudaStreamBeginCapture", "cuStreamBeginCapture_v2")
def begin(caller: Caller, stream: InStream, mode: Flags) -> None:
    _begin(caller, stream, _mode(mode), None, {})


@api("cuStreamBeginCapture")
def begin_globally(caller: Caller, stream: InStream) -> None:
    begin(caller, stream, Mode.GLOBAL)


@api(*both("StreamBeginCaptureToGraph"))
def begin_into(
    caller: Caller, stream: InStream, graph: InGraph, nodes: int, data: int, count: int, mode: Flags
) -> None:
    _begin(caller, stream, _mode(mode), graph, load_edges(caller, graph, nodes, data, count))


@api(*both("StreamEndCapture"), despite_fault=True)
def end(caller: Caller, stream: InStream, result: int) -> None:
    if not (capture := stream.capture):
        raise Failure(Status.ILLEGAL_STATE)
    if result:
        caller.store_word(result, 0)
    if stream is not capture.origin:
        raise capture.invalidate(caller, Status.CAPTURE_UNMATCHED, "it began in another stream")
    if capture.thread != caller.thread and capture.mode != Mode.RELAXED:
        cause = "it began in another thread"
        raise capture.invalidate(caller, Status.CAPTURE_WRONG_THREAD, cause)
    try:
        capture.check()
        if not _is_joined(capture):
            cause = "a stream that joined it has work that the first stream has not waited for"
            raise capture.invalidate(caller, Status.CAPTURE_UNJOINED, cause)
        require(result or not capture.made_graph)
    except Failure:
        capture.abandon(caller)
        raise
    capture.end(caller)
    if result:
        caller.store_word(result, capture.graph.handle)


def _is_joined(capture: Capture) -> bool:
    """Whether the first stream comes after all that the others have captured."""
    reached: set[Node] = set()
    pending = list(capture.tips[capture.origin])
    while pending:
        if (node := pending.pop()) not in reached:
            reached.add(node)
            pending += node.sources
    return all(node in reached for tips in capture.tips.values() for node in tips)


@api(*both("ThreadExchangeStreamCaptureMode"), despite_fault=True)
def exchange_mode(caller: Caller, address: Pointer) -> None:
    mode = _mode(int.from_bytes(caller.channel.load(address, 4), "little"))
    caller.store_int(address, caller.capture_mode)
    caller.capture_mode = mode


@api(*both("StreamIsCapturing"))
def is_capturing(caller: Caller, stream: InStream, result: Pointer) -> None:
    require(not blocking_captures(caller, stream), Status.CAPTURE_IMPLICIT)
    capture = stream.capture
    caller.store_int(result, (_ACTIVE if capture.is_valid else _INVALIDATED) if capture else _NONE)


@api("cudaStreamGetCaptureInfo", *both("StreamGetCaptureInfo_v3"))
def get_info(
    caller: Caller,
    stream: InStream,
    status: Pointer,
    id_: int,
    graph: int,
    nodes: int,
    data: int,
    count: int,
) -> None:
    is_capturing(caller, stream, status)
    if not (capture := stream.capture) or not capture.is_valid:
        return
    tips = capture.tips[stream]
    require_no_loss(nodes, data, tips.values())
    results = [(id_, capture.id), (graph, capture.graph.handle), (count, len(tips))]
    if nodes:
        arrays = words([*(node.handle for node in tips), *tips.values()])
        loan = capture.loans[stream] = lend(caller, capture.loans.get(stream), len(arrays))
        caller.store(loan.address, arrays)
        results += [(nodes, loan.address), (data, loan.address + 8 * len(tips))]
    for result, value in results:
        if result:
            caller.store_word(result, value)


@api(*both("StreamGetCaptureInfo_v2"))
def get_info_without_data(
    caller: Caller, stream: InStream, status: Pointer, id_: int, graph: int, nodes: int, count: int
) -> None:
    get_info(caller, stream, status, id_, graph, nodes, 0, count)


@api(*without_edge_data("StreamGetCaptureInfo"))
def get_id(caller: Caller, stream: InStream, status: Pointer, id_: int) -> None:
    get_info(caller, stream, status, id_, 0, 0, 0, 0)


@api(*with_edge_data("StreamUpdateCaptureDependencies"))
def update_tips(
    caller: Caller, stream: InStream, nodes: int, data: int, count: int, flags: Flags
) -> None:
    require(flags <= _REPLACE)
    if not (capture := stream.capture):
        raise Failure(Status.ILLEGAL_STATE)
    capture.check()
    kept = {} if flags == _REPLACE else capture.tips[stream]
    capture.tips[stream] = kept | load_edges(caller, capture.graph, nodes, data, count)


@api(*without_edge_data("StreamUpdateCaptureDependencies"))
def update_plain_tips(
    caller: Caller, stream: InStream, nodes: int, count: int, flags: Flags
) -> None:
    update_tips(caller, stream, nodes, 0, count, flags)
