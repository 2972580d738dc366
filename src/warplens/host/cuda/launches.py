"""Kernel launches. The shim turns every form of launch into one call."""

import ctypes
import math
import struct
from dataclasses import dataclass, field

from warplens import architectures, trace
from warplens.architectures import LARGEST_BLOCK, LARGEST_GRID
from warplens.host.context import Configuration
from warplens.host.cuda import events
from warplens.host.cuda.calls import Caller, Flags, InStream, api, look_up
from warplens.host.cuda.graphs.model import NodeType, Work
from warplens.host.cuda.modules import Function, Unusable
from warplens.host.cuda.runtime import Event, Stream
from warplens.host.cuda.status import Failure, Status
from warplens.host.operations import Operation

_LOW = 0xFFFFFFFF
COOPERATIVE, CLUSTER = 2, 4
_PROGRAMMATIC_EVENT, _COMPLETION_EVENT = 7, 12


class _Attribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int), ("value", ctypes.c_uint64 * 8))


@dataclass(slots=True)
class KernelLaunch(Work):
    type = NodeType.KERNEL
    handle: int
    function: Function
    configuration: Configuration
    arguments: bytes
    hints: dict[int, bytes] = field(default_factory=dict)
    """A node's attributes that have no effect here."""

    def check(self, caller: Caller) -> None:
        """Refuse it if a GPU would."""
        if refusal := _impossible(self.function, self.configuration, caller.context.architecture):
            name = self.function.kernel.name
            message = f"CUDA refuses a launch of {trace.demangle(name)}: {refusal[1]}"
            caller.context.journal.tell(message, topic=(name, refusal[0]))
            raise Failure(refusal[0])

    def submit(self, caller: Caller, stream: Stream, *after: Operation) -> Operation:
        kernel = self.function.kernel
        arguments = self.arguments.ljust(kernel.parameter_bytes, b"\0")
        launch = caller.context.launch(kernel, self.configuration, arguments, stream.queue)
        return caller.submit(stream, launch, *after)


@api("describeParameters", despite_fault=True)
def describe_parameters(caller: Caller, address: int) -> bytes:
    try:
        parameters = caller.function(address).kernel.parameters
    except Unusable as error:
        raise Failure(error.status) from None  # the launch will tell of it
    return b"".join(struct.pack("<II", *parameter) for parameter in parameters)


@api("launchKernel")
def launch_kernel(
    caller: Caller,
    address: int,
    first: int,
    second: int,
    third: int,
    shared_bytes: int,
    stream: InStream,
    cooperative: Flags,
    attributes: int,
    attribute_count: Flags,
) -> None:
    """`first` to `third` hold the six dimensions of the grid and the block."""
    grid = first & _LOW, first >> 32, second & _LOW
    block = second >> 32, third & _LOW, third >> 32
    signalled: list[Event] = []
    for index in range(attribute_count):
        attribute = caller.load(attributes + index * ctypes.sizeof(_Attribute), _Attribute)
        value, more = attribute.value[:2]
        if attribute.id == COOPERATIVE:
            cooperative = value & _LOW
        elif attribute.id in (_PROGRAMMATIC_EVENT, _COMPLETION_EVENT):
            signalled.append(look_up(caller.runtime.events, value))
        elif attribute.id == CLUSTER and max(value & _LOW, value >> 32, more & _LOW) > 1:
            raise caller.unsupported("a launch in clusters", "Leave out the cluster dimension.")
    configuration = Configuration(grid, block, shared_bytes, bool(cooperative))
    context = caller.context
    try:
        function = caller.function(address)
    except Unusable as error:
        record = context.announce(configuration, stream.queue)
        context.journal.unrunnable(record, error.name, error.cause)
        raise Failure(error.status) from None
    launch = KernelLaunch(address, function, configuration, caller.payload)
    if not caller.posted:
        launch.check(caller)
    caller.enqueue(stream, launch)
    for event in signalled:
        events.record(caller, event, stream)


def _impossible(
    function: Function, configuration: Configuration, architecture: architectures.Architecture
) -> tuple[Status, str] | None:
    """The error that a GPU would give, and its cause."""
    grid, block, shared_bytes, cooperative, _ = configuration
    threads = block[0] * block[1] * block[2]
    if not threads or 0 in grid:
        return Status.INVALID_CONFIGURATION, f"grid {grid} of block {block} has no threads"
    if threads > architectures.THREADS_PER_BLOCK or block[2] > LARGEST_BLOCK[2]:
        cause = f"block {block} is over 1,024 threads in all, or over 64 in z"
        return Status.INVALID_CONFIGURATION, cause
    if grid[0] > LARGEST_GRID[0] or grid[1] > LARGEST_GRID[1] or grid[2] > LARGEST_GRID[2]:
        return Status.INVALID_CONFIGURATION, f"grid {grid} exceeds {LARGEST_GRID}"
    if shared_bytes > function.most_dynamic_bytes:
        return Status.INVALID_VALUE, (
            f"it asks for {shared_bytes:,} bytes of dynamic shared memory, and may have "
            f"{function.most_dynamic_bytes:,} unless cudaFuncSetAttribute allows more"
        )
    if function.required_block and block != (*function.required_block, 1, 1)[:3]:
        return Status.INVALID_VALUE, f"block {block} is not its required {function.required_block}"
    if function.bound and threads > function.bound:
        return Status.INVALID_VALUE, f"{threads} threads exceed its __launch_bounds__"
    if not function.has_registers_for(threads):
        cause = f"{threads} threads of {function.registers} registers each do not fit in a block"
        return Status.LAUNCH_OUT_OF_RESOURCES, cause
    if cooperative and math.prod(grid) > architecture.multiprocessors:
        shared_bytes += function.kernel.shared_bytes
        resident = architectures.occupancy(architecture, threads, function.registers, shared_bytes)
        if math.prod(grid) > (most := resident.blocks * architecture.multiprocessors):
            cause = f"a cooperative grid must be resident at once, and only {most:,} blocks fit"
            return Status.COOPERATIVE_LAUNCH_TOO_LARGE, cause
    return None
