"""Kernels and their arguments."""

import math
import os

from warplens import architectures
from warplens.errors import WarplensError
from warplens.host import backend
from warplens.host.demands import Demands
from warplens.host.opencl.api.calls import Caller, InKernel, InProgram, Uint, api
from warplens.host.opencl.api.objects import Buffer, Kernel, LocalSize, Program
from warplens.host.opencl.api.queries import InQuery, numbered, text, uint, words
from warplens.host.opencl.api.status import Failure, Status, require
from warplens.host.opencl.compiler import Argument, Entry

_SPACES = {"global": 0x119B, "local": 0x119C, "constant": 0x119D, "private": 0x119E}
_QUALIFIERS = {"const": 1, "restrict": 2, "volatile": 4}
_NO_ACCESS_QUALIFIER = 0x11A3
_POINTER_BYTES = 8
_WORK_GROUP_SIZE, _LOCAL_MEM_SIZE, _PRIVATE_MEM_SIZE = 0x11B0, 0x11B2, 0x11B4


def _entries(program: Program) -> dict[str, Entry]:
    if not program.executable or not program.binary:
        raise Failure(Status.INVALID_PROGRAM_EXECUTABLE)
    return program.binary.kernels


def _add(caller: Caller, program: Program, name: str) -> int:
    entry = _entries(program)[name]
    assert program.executable
    kernel = Kernel(program.context, program, program.executable, name, entry, [])
    kernel.values += [None] * len(entry.arguments)
    return caller.add(kernel)


@api("clCreateKernel")
def create(caller: Caller, program: InProgram, address: int) -> int:
    entries = _entries(program)
    require(address)
    name = os.fsdecode(caller.channel.load_text(address))
    if name not in entries:
        cause = f"the program has no kernel {name}. It has: {', '.join(entries) or 'none'}"
        is_probing = name.startswith("_")  # PyOpenCL tries each missing attribute as a kernel
        raise Failure(Status.INVALID_KERNEL_NAME, "" if is_probing else cause)
    return _add(caller, program, name)


@api("clCreateKernelsInProgram")
def create_all(caller: Caller, program: InProgram, room: Uint, handles: int, count: int) -> None:
    entries = _entries(program)
    if handles:
        require(room >= len(entries))
        caller.store(handles, words(*(_add(caller, program, name) for name in entries)))
    caller.store(count, uint(len(entries)))


def _argument(kernel: Kernel, index: int) -> Argument:
    arguments = kernel.entry.arguments
    if index >= len(arguments):
        cause = f"{kernel.name} has {len(arguments)} arguments, so none has index {index}"
        raise Failure(Status.INVALID_ARG_INDEX, cause)
    return arguments[index]


@api("clSetKernelArg")
def set_argument(caller: Caller, kernel: InKernel, index: Uint, size: int, address: int) -> None:
    argument = _argument(kernel, index)

    def refusal(status: Status, problem: str) -> Failure:
        declared = f"{argument.space} {argument.type_name}".removeprefix("private ")
        which = f"argument {index} of {kernel.name}, `{declared} {argument.name}`"
        return Failure(status, f"{which}, {problem}")

    if argument.space == "local":
        if address:
            raise refusal(Status.INVALID_ARG_VALUE, "takes a size and a null value")
        if not size:
            raise refusal(Status.INVALID_ARG_SIZE, "needs a size")
        kernel.values[index] = LocalSize(size)
        return
    is_value = argument.space == "private"
    if is_value and not address:
        raise refusal(Status.INVALID_ARG_VALUE, "needs a value")
    if size != (wanted := argument.size if is_value else _POINTER_BYTES):
        raise refusal(Status.INVALID_ARG_SIZE, f"takes {wanted} bytes, not {size:,}")
    value = caller.load(address, size) if address else bytes(size)
    if is_value or not any(value):
        kernel.values[index] = value
        return
    buffer = caller.runtime.objects.get(int.from_bytes(value, "little"))
    if not isinstance(buffer, Buffer) or buffer.context is not kernel.context:
        raise refusal(Status.INVALID_MEM_OBJECT, "needs a live buffer of the kernel's context")
    with caller.runtime.lock:
        if argument.space == "constant" and not buffer.constant:
            memory, origin = caller.context.memory, buffer.allocation.origin
            buffer.constant = memory.as_constant(buffer.address, buffer.size, origin)
    kernel.values[index] = buffer


@api("clGetKernelInfo")
def info(caller: Caller, kernel: InKernel, query: InQuery) -> None:
    query.answer(
        numbered(
            0x1190,
            FUNCTION_NAME=text(kernel.name),
            NUM_ARGS=uint(len(kernel.values)),
            REFERENCE_COUNT=uint(kernel.references),
            CONTEXT=words(kernel.context.handle),
            PROGRAM=words(kernel.program.handle),
            ATTRIBUTES=text(kernel.entry.attributes),
        )
    )


@api("clGetKernelArgInfo")
def argument_info(caller: Caller, kernel: InKernel, index: Uint, query: InQuery) -> None:
    argument = _argument(kernel, index)
    query.answer(
        numbered(
            0x1196,
            ADDRESS_QUALIFIER=uint(_SPACES[argument.space]),
            ACCESS_QUALIFIER=uint(_NO_ACCESS_QUALIFIER),
            TYPE_NAME=text(argument.type_name),
            TYPE_QUALIFIER=words(sum(_QUALIFIERS.get(each, 0) for each in argument.qualifiers)),
            NAME=text(argument.name),
        )
    )


@api("clGetKernelWorkGroupInfo")
def group_info(caller: Caller, kernel: InKernel, device: int, query: InQuery) -> None:
    require(device in (0, caller.runtime.device), Status.INVALID_DEVICE)
    most_items = local_bytes = private_bytes = 0
    if query.name in (_WORK_GROUP_SIZE, _LOCAL_MEM_SIZE, _PRIVATE_MEM_SIZE):  # which are slow
        try:
            prepared = kernel.executable.module.kernel(kernel.entry.symbol)
        except WarplensError as error:
            raise Failure(Status.OUT_OF_RESOURCES, str(error)) from None
        local_bytes, private_bytes = prepared.shared_bytes, prepared.local_bytes
        if query.name == _WORK_GROUP_SIZE:
            most_items = _largest_group(caller, kernel, prepared)
    query.answer(
        numbered(
            0x11B0,
            WORK_GROUP_SIZE=words(most_items),
            COMPILE_WORK_GROUP_SIZE=words(*kernel.entry.required_size or (0, 0, 0)),
            LOCAL_MEM_SIZE=words(min(local_bytes + kernel.local_argument_bytes, (1 << 64) - 1)),
            PREFERRED_WORK_GROUP_SIZE_MULTIPLE=words(architectures.WARP_SIZE),
            PRIVATE_MEM_SIZE=words(private_bytes),
        )
    )


def _largest_group(caller: Caller, kernel: Kernel, prepared: backend.Kernel) -> int:
    most, known = architectures.THREADS_PER_BLOCK, kernel.executable.demands
    if required := kernel.entry.required_size:
        return min(math.prod(required), most)
    demands = known.setdefault(kernel.name, Demands(prepared, caller.context.architecture))
    return most if demands.has_registers_for(most) else demands.most_threads
