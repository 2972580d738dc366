"""Building, compiling and linking. Each ends before its call returns, even with a callback."""

import contextlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from warplens import ptx
from warplens.errors import WarplensError
from warplens.host.opencl import compiler
from warplens.host.opencl.api import lifetimes
from warplens.host.opencl.api.calls import (
    Caller,
    DeviceCount,
    InCallback,
    InContext,
    InProgram,
    Uint,
    api,
)
from warplens.host.opencl.api.objects import BuildStatus, Callback, Executable, Program
from warplens.host.opencl.api.status import Failure, Status, require
from warplens.host.opencl.compiler import Binary, Stage


class _Errors(NamedTuple):
    options: Status
    failure: Status
    no_compiler: Status = Status.COMPILER_NOT_AVAILABLE


_BUILD = _Errors(Status.INVALID_BUILD_OPTIONS, Status.BUILD_PROGRAM_FAILURE)
_COMPILE = _Errors(Status.INVALID_COMPILER_OPTIONS, Status.COMPILE_PROGRAM_FAILURE)
_LINK = _Errors(
    Status.INVALID_LINKER_OPTIONS, Status.LINK_PROGRAM_FAILURE, Status.LINKER_NOT_AVAILABLE
)


@api("clBuildProgram")
def build(
    caller: Caller, program: InProgram, _: DeviceCount, options: int, callback: InCallback
) -> None:
    source, given, gpu = program.source, program.binary, caller.context.architecture

    def make(flags: str) -> Binary:
        if source is not None:
            return compiler.build(_source(caller, source, {}), flags, gpu)
        assert given
        compiler.check_options(flags)
        return given if given.stage is Stage.EXECUTABLE else compiler.link([given], "", gpu)

    require(source is not None or given, Status.INVALID_OPERATION)
    _make(caller, program, make, options, callback, _BUILD)


@api("clCompileProgram")
def compile_(
    caller: Caller,
    program: InProgram,
    _: DeviceCount,
    options: int,
    count: Uint,
    programs: int,
    names: int,
    callback: InCallback,
) -> None:
    headers: dict[str, bytes] = {}
    pairs = zip(caller.load_list(count, programs), caller.load_list(count, names), strict=True)
    for handle, name in pairs:
        header = caller.runtime.find(handle, Program).source
        require(name)
        require(header is not None, Status.INVALID_OPERATION)
        headers.setdefault(os.fsdecode(caller.channel.load_text(name)), header or b"")
    require(program.source is not None, Status.INVALID_OPERATION)
    source, gpu = _source(caller, program.source or b"", headers), caller.context.architecture

    def make(flags: str) -> Binary:
        return compiler.compile_object(source, flags, gpu)

    _make(caller, program, make, options, callback, _COMPILE)


@api("clLinkProgram")
def link(
    caller: Caller,
    context: InContext,
    _: DeviceCount,
    options: int,
    count: Uint,
    programs: int,
    callback: InCallback,
) -> int:
    require(count)
    parts = [caller.runtime.find(each, Program) for each in caller.load_words(programs, count)]
    inputs = [p.binary for p in parts if p.binary and p.binary.stage is not Stage.EXECUTABLE]
    require(len(inputs) == count, Status.INVALID_OPERATION)

    def make(flags: str) -> Binary:
        return compiler.link(inputs, flags, caller.context.architecture)

    program = Program(context)
    caller.result = caller.add(program)  # a link that fails has a program too, for its log
    try:
        _make(caller, program, make, options, callback, _LINK)
    except Failure as failure:
        if failure.status is not _LINK.failure:
            caller.result = program.references = 0
            caller.runtime.collect(program)
        raise
    return program.handle


@api("clUnloadCompiler")
def unload_compiler(caller: Caller) -> None:
    """It is only a hint, and no compiler stays loaded."""


@api("clUnloadPlatformCompiler")
def unload_platform_compiler(caller: Caller, platform: int) -> None:
    require(platform == caller.runtime.platform, Status.INVALID_PLATFORM)


def _source(caller: Caller, text: bytes, headers: Mapping[str, bytes]) -> compiler.Source:
    process, folder, arguments = Path(f"/proc/{caller.context.process}"), Path.cwd(), []
    with contextlib.suppress(OSError):  # a process can make itself unreadable
        folder = (process / "cwd").readlink()
        arguments = (process / "cmdline").read_bytes().split(b"\0")[1:]
    hints = [caller.client.executable, *map(os.fsdecode, filter(None, arguments))]
    return compiler.Source(text, folder, [folder / hint for hint in hints], headers)


def _make(
    caller: Caller,
    program: Program,
    make: Callable[[str], Binary],
    options: int,
    callback: Callback | None,
    errors: _Errors,
) -> None:
    if program.holders:
        raise Failure(Status.INVALID_OPERATION, "the program still has kernels")
    require(program.lock.acquire(blocking=False), Status.INVALID_OPERATION)
    try:
        failure = _attempt(caller, program, make, options, errors)
    finally:
        if program.status is BuildStatus.IN_PROGRESS:
            program.status = BuildStatus.ERROR
        program.lock.release()
    if callback and (not failure or failure.status is errors.failure):
        caller.channel.call(callback.function, program.handle, callback.data)
    if failure:
        raise failure


def _attempt(
    caller: Caller, program: Program, make: Callable[[str], Binary], options: int, errors: _Errors
) -> Failure | None:
    program.options = caller.channel.load_text(options) if options else b""
    program.status = BuildStatus.IN_PROGRESS
    if program.executable:
        lifetimes.unload(caller, program.executable)
    program.executable = None
    if program.source is not None:
        program.binary = None
    try:
        binary = make(os.fsdecode(program.options))
        if binary.stage is Stage.EXECUTABLE:
            module = ptx.Module(binary.ptx, binary.name)
            program.executable = Executable(caller.context.backend.load(module))
    except compiler.NoCompiler as error:
        program.log = str(error)
        caller.context.journal.refuse(program.log)
        return Failure(errors.no_compiler)
    except WarplensError as error:
        program.log = str(error)
        status = errors.options if isinstance(error, compiler.InvalidOptions) else errors.failure
        return Failure(status, _first_error(program.log))
    program.binary, program.log, program.status = binary, binary.log, BuildStatus.SUCCESS
    return None


def _first_error(log: str) -> str:
    lines = log.splitlines()
    return next((line for line in lines if "error" in line), "".join(lines[:1]))
