"""Kernel launches. A work-group is a block, and the number of groups is the grid."""

import math

from warplens import architectures
from warplens.architectures import LARGEST_BLOCK
from warplens.engine.environment import Environment, SharedArgument
from warplens.engine.memory import BASE
from warplens.engine.results import Dim3
from warplens.errors import WarplensError
from warplens.host import backend
from warplens.host.context import Configuration
from warplens.host.opencl.api.calls import Caller, InKernel, InQueue, Uint, api
from warplens.host.opencl.api.commands import InOrdering, Ordering, enqueue, require_context
from warplens.host.opencl.api.objects import Buffer, Command, CommandQueue, Kernel, LocalSize
from warplens.host.opencl.api.queries import words
from warplens.host.opencl.api.refusals import NO_IMAGES
from warplens.host.opencl.api.status import Failure, Status, require
from warplens.host.operations import Operation, Queue

_CHOSEN_GROUP = 256
_MOST_GROUPS = 2**31 - 1  # in each dimension
_ONE = (1, 1, 1)


@api("clEnqueueNDRangeKernel")
def launch_range(
    caller: Caller,
    queue: InQueue,
    kernel: InKernel,
    dimensions: Uint,
    offsets: int,
    sizes: int,
    group_sizes: int,
    ordering: InOrdering,
) -> None:
    def load(address: int, rest: int) -> Dim3:
        x, y, z, *_ = *caller.load_words(address, dimensions), rest, rest
        return x, y, z

    require_context(queue, kernel)
    require(1 <= dimensions <= len(LARGEST_BLOCK), Status.INVALID_WORK_DIMENSION)
    require(sizes, Status.INVALID_GLOBAL_WORK_SIZE)
    items, offset = load(sizes, 1), load(offsets, 0) if offsets else (0, 0, 0)
    if 0 in items:
        cause = f"the global size of {kernel.name} is {items[:dimensions]}"
        raise Failure(Status.INVALID_GLOBAL_WORK_SIZE, cause)
    require(max(map(sum, zip(items, offset, strict=True))) < 1 << 64, Status.INVALID_GLOBAL_OFFSET)
    group = load(group_sizes, 1) if group_sizes else None
    registers = (*(half for each in offset for half in divmod(each, 1 << 32)[::-1]), dimensions)
    _launch(caller, queue, kernel, Command.NDRANGE_KERNEL, ordering, items, group, registers)


@api("clEnqueueTask")
def launch_task(caller: Caller, queue: InQueue, kernel: InKernel, ordering: InOrdering) -> None:
    require_context(queue, kernel)
    _launch(caller, queue, kernel, Command.TASK, ordering, _ONE, _ONE, (0, 0, 0, 0, 0, 0, 1))


def _launch(
    caller: Caller,
    queue: CommandQueue,
    kernel: Kernel,
    command: Command,
    ordering: Ordering,
    items: Dim3,
    group: Dim3 | None,
    registers: tuple[int, ...],
) -> None:
    """`registers` are the low and high words of each offset, and then the number of dimensions."""
    context, executable = caller.context, kernel.executable
    if image := kernel.entry.image:
        context.journal.refuse(f"{kernel.name} cannot run: it takes `{image}`, and {NO_IMAGES}.")
        raise Failure(Status.INVALID_OPERATION)
    for index, value in enumerate(kernel.values):
        if value is None:
            name = kernel.entry.arguments[index].name
            cause = f"argument {index} of {kernel.name}, `{name}`, has not been set"
            raise Failure(Status.INVALID_KERNEL_ARGS, cause)
    configuration = Configuration(*_shape(kernel, items, group), kernel.local_argument_bytes)
    try:
        prepared = executable.module.kernel(kernel.entry.symbol)
    except WarplensError as error:
        record = context.announce(configuration, queue.oldest_lane)
        context.journal.unrunnable(record, kernel.name, str(error))
        raise Failure(Status.OUT_OF_RESOURCES) from None
    local_bytes, most = (
        prepared.shared_bytes + configuration.shared_bytes,
        architectures.SHARED_PER_BLOCK,
    )
    if local_bytes > most:
        cause = f"{kernel.name} needs {local_bytes:,} bytes of local memory, and there are {most:,}"
        raise Failure(Status.OUT_OF_RESOURCES, cause)
    arguments, local_arguments = _pack(kernel, prepared)
    configuration = configuration._replace(environment=Environment(registers, local_arguments))

    def make(lane: Queue) -> Operation:
        return context.launch(prepared, configuration, arguments, lane)

    uses = [value.uses for value in kernel.values if isinstance(value, Buffer)]
    enqueue(caller, queue, command, ordering, make, [executable.uses, *uses])


def _shape(kernel: Kernel, items: Dim3, group: Dim3 | None) -> tuple[Dim3, Dim3]:
    """The grid and the block."""

    def refusal(problem: str, status: Status = Status.INVALID_WORK_GROUP_SIZE) -> Failure:
        return Failure(status, f"the local size of {kernel.name}, {group or 'null'}, {problem}")

    if (required := kernel.entry.required_size) and group != required:
        raise refusal(f"is not its reqd_work_group_size, {required}")
    block = group or _choose_group(items)
    if math.prod(block) > architectures.THREADS_PER_BLOCK:
        raise refusal(f"is over {architectures.THREADS_PER_BLOCK:,} work-items")
    if any(size > most for size, most in zip(block, LARGEST_BLOCK, strict=True)):
        raise refusal(f"exceeds {LARGEST_BLOCK}", Status.INVALID_WORK_ITEM_SIZE)
    if any(not size or total % size for total, size in zip(items, block, strict=True)):
        raise refusal(f"does not divide the global size, {items}")
    x, y, z = (total // size for total, size in zip(items, block, strict=True))
    if max(x, y, z) > _MOST_GROUPS or x * y * z >= 1 << 63:
        problem = f"gives {(x, y, z)} work-groups, and a dimension may have {_MOST_GROUPS:,}"
        raise refusal(problem, Status.OUT_OF_RESOURCES)
    return (x, y, z), block


def _choose_group(items: Dim3) -> Dim3:
    """The largest divisors, from x on, and whole warps where that is possible."""
    chosen: list[int] = []
    for total, most in zip(items, LARGEST_BLOCK, strict=True):
        room = min(_CHOSEN_GROUP // math.prod(chosen), most, total)
        step = 1 if chosen or total % architectures.WARP_SIZE else architectures.WARP_SIZE
        chosen.append(next(size for size in range(room, 0, -step) if not total % size))
    x, y, z = chosen
    return x, y, z


def _pack(kernel: Kernel, prepared: backend.Kernel) -> tuple[bytes, tuple[SharedArgument, ...]]:
    """A buffer that has been released keeps its address, so that the kernel's use is reported."""
    packed, local_arguments = bytearray(prepared.parameter_bytes), []
    triples = zip(kernel.entry.arguments, kernel.values, prepared.parameters, strict=True)
    for argument, value, (offset, size) in triples:
        if isinstance(value, LocalSize):
            local_arguments.append(SharedArgument(f"local argument {argument.name}", offset, value))
            continue
        if isinstance(value, Buffer):
            alias = value.constant if argument.space == "constant" else None
            value = words(alias.address - BASE if alias else value.address)
        assert value is not None
        packed[offset : offset + size] = value[:size].ljust(size, b"\0")
    return bytes(packed), tuple(local_arguments)
