"""Programs: making them, and asking about them. `builds` has the calls that compile."""

from warplens.host.opencl import compiler
from warplens.host.opencl.api.calls import (
    Caller,
    DeviceCount,
    InContext,
    InDevice,
    InProgram,
    Uint,
    api,
)
from warplens.host.opencl.api.objects import Program
from warplens.host.opencl.api.queries import InQuery, numbered, text, uint, words
from warplens.host.opencl.api.status import Failure, Status, require

_BINARY_SIZES, _BINARIES, _NUM_KERNELS, _KERNEL_NAMES = range(0x1165, 0x1169)
_MOST_BYTES = 1 << 30


@api("clCreateProgramWithSource")
def from_source(caller: Caller, context: InContext, count: Uint, strings: int, sizes: int) -> int:
    require(count)
    addresses = caller.load_words(strings, count)
    lengths = caller.load_words(sizes, count) if sizes else [0] * count
    require(all(addresses))
    require(sum(lengths) <= _MOST_BYTES, Status.OUT_OF_HOST_MEMORY)
    pieces = [
        caller.load(address, length).rstrip(b"\0") if length else caller.channel.load_text(address)
        for address, length in zip(addresses, lengths, strict=True)
    ]
    return caller.add(Program(context, source=b"".join(pieces)))


@api("clCreateProgramWithBinary")
def from_binary(
    caller: Caller, context: InContext, count: DeviceCount, sizes: int, images: int, statuses: int
) -> int:
    require(count)
    (size,), (address,) = caller.load_words(sizes, 1), caller.load_words(images, 1)
    status = Status.SUCCESS
    try:
        require(size and address)
        require(size <= _MOST_BYTES, Status.INVALID_BINARY)
        return caller.add(Program(context, binary=compiler.decode(caller.load(address, size))))
    except Failure as failure:
        status = failure.status
        raise
    except compiler.InvalidBinary as error:
        raise Failure(status := Status.INVALID_BINARY, str(error)) from None
    finally:
        caller.store(statuses, uint(status) * count)


@api("clCreateProgramWithBuiltInKernels")
def from_built_in_kernels(caller: Caller, _: InContext, __: DeviceCount) -> None:
    raise Failure(Status.INVALID_VALUE)  # the device lists none


@api("clGetProgramInfo")
def info(caller: Caller, program: InProgram, query: InQuery) -> None:
    binary, image = program.binary, b""
    if query.name in (_NUM_KERNELS, _KERNEL_NAMES):
        require(program.executable, Status.INVALID_PROGRAM_EXECUTABLE)
    if binary and query.name in (_BINARY_SIZES, _BINARIES):
        image = compiler.encode(binary)
    target = 0
    if query.name == _BINARIES and query.value:  # the program says where it should go
        require(query.room >= 8)
        (target,) = caller.load_words(query.value, 1)
        caller.store(target, image)
    kernels = binary.kernels if binary else {}
    query.answer(
        numbered(
            0x1160,
            REFERENCE_COUNT=uint(program.references),
            CONTEXT=words(program.context.handle),
            NUM_DEVICES=uint(1),
            DEVICES=words(caller.runtime.device),
            SOURCE=(program.source or b"") + b"\0",
            BINARY_SIZES=words(len(image)),
            BINARIES=words(target),
            NUM_KERNELS=words(len(kernels)),
            KERNEL_NAMES=text(";".join(kernels)),
        )
    )


@api("clGetProgramBuildInfo")
def build_info(caller: Caller, program: InProgram, _: InDevice, query: InQuery) -> None:
    query.answer(
        numbered(
            0x1181,
            BUILD_STATUS=uint(program.status),
            BUILD_OPTIONS=program.options + b"\0",
            BUILD_LOG=text(program.log),
            BINARY_TYPE=uint(program.binary.stage if program.binary else 0),
        )
    )
