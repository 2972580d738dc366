"""Memory that graphs allocate and free.

It has one address for all launches, so it stays on the device for as long as a graph refers to it.
Allocating and freeing decide whether the program has it as a buffer, and kernels may use it.
"""

from dataclasses import dataclass

from warplens.engine.memory import Kind
from warplens.host.cuda.calls import Caller, DeviceNumber, Int, Pointer, api
from warplens.host.cuda.graphs.model import Graph, NodeType, Resource, Work
from warplens.host.cuda.runtime import Buffer, Runtime, Stream
from warplens.host.cuda.status import Status, require
from warplens.host.operations import Operation

_USED, _MOST_USED, _RESERVED, _MOST_RESERVED = range(4)


class GraphMemory(Resource):
    def __init__(self, runtime: Runtime, size: int, origin: str) -> None:
        super().__init__(self._discard)
        self._runtime = runtime
        self.allocation = runtime.context.allocate(size, Kind.DEVICE, origin)
        runtime.context.memory.note_undefined(self.allocation)
        self.address, self.size = self.allocation.address, size
        self.home: Graph | None = None
        self.freed_in: set[Graph] = set()
        runtime.graphs.memory[self.address] = self

    @property
    def is_allocated(self) -> bool:
        return self.address in self._runtime.buffers

    def resume(self) -> None:
        self._runtime.context.memory.resume(self.allocation)

    def suspend(self) -> None:
        self._runtime.context.memory.suspend(self.allocation)

    def _discard(self) -> None:
        del self._runtime.graphs.memory[self.address]
        self._runtime.context.free(self.allocation)


@dataclass(frozen=True, slots=True)
class Allocate(Work):
    type = NodeType.MEM_ALLOC
    memory: GraphMemory

    def enter(self, graph: Graph) -> None:
        self.memory.home = graph
        graph.hold(self.memory)

    def submit(self, caller: Caller, stream: Stream, *after: Operation) -> Operation:
        memory, graphs = self.memory, caller.runtime.graphs
        if not memory.is_allocated:
            memory.retain()
            buffer = Buffer(memory.address, memory.size, memory.allocation, keeper=memory)
            caller.runtime.buffers[memory.address] = buffer
        graphs.most_used_bytes = max(graphs.most_used_bytes, _used_bytes(caller))
        return caller.submit(stream, Operation(work=memory.resume, essential=True), *after)


@dataclass(frozen=True, slots=True)
class Free(Work):
    type = NodeType.MEM_FREE
    memory: GraphMemory

    def enter(self, graph: Graph) -> None:
        """It is freed once in a graph, and either in its own or in others."""
        memory = self.memory
        require(not memory.freed_in & {graph, memory.home})
        require(not (memory.freed_in and graph is memory.home))
        memory.freed_in.add(graph)
        graph.hold(memory)

    def submit(self, caller: Caller, stream: Stream, *after: Operation) -> Operation:
        require(caller.runtime.buffers.pop(self.memory.address, None))
        self.memory.release()  # the launch still has a reference
        return caller.submit(stream, Operation(work=self.memory.suspend, essential=True), *after)


def allocation(caller: Caller, size: int) -> Allocate:
    require(size)
    memory = GraphMemory(caller.runtime, size, caller.client.new_origin(caller.public_name))
    caller.note_origin(memory.allocation)
    return Allocate(memory)


def freeing(caller: Caller, address: int) -> Free:
    require(address in caller.runtime.graphs.memory)
    return Free(caller.runtime.graphs.memory[address])


def capture_allocation(caller: Caller, stream: Stream, result: int, size: int) -> None:
    require(stream.capture and stream.capture.is_valid, Status.CAPTURE_INVALIDATED)
    caller.store_word(result, 0)
    if size:
        caller.enqueue(stream, work := allocation(caller, size))
        caller.store_word(result, work.memory.address)


def _used_bytes(caller: Caller) -> int:
    return sum(
        each.size for each in list(caller.runtime.graphs.memory.values()) if each.is_allocated
    )


@api("cudaDeviceGetGraphMemAttribute", "cuDeviceGetGraphMemAttribute")
def get_attribute(caller: Caller, device: DeviceNumber, attribute: Int, result: Pointer) -> None:
    require(_USED <= attribute <= _MOST_RESERVED)
    is_current = attribute in (_USED, _RESERVED)
    size = _used_bytes(caller) if is_current else caller.runtime.graphs.most_used_bytes
    caller.store_word(result, size)


@api("cudaDeviceSetGraphMemAttribute", "cuDeviceSetGraphMemAttribute")
def set_attribute(caller: Caller, device: DeviceNumber, attribute: Int, value: Pointer) -> None:
    require(attribute in (_MOST_USED, _MOST_RESERVED) and not any(caller.channel.load(value, 8)))
    caller.runtime.graphs.most_used_bytes = _used_bytes(caller)


@api("cudaDeviceGraphMemTrim", "cuDeviceGraphMemTrim")
def trim(caller: Caller, device: DeviceNumber) -> None:
    """None is kept in reserve."""
