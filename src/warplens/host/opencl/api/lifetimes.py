"""Retaining and releasing. What commands still use is freed once they have ended."""

import functools
from collections.abc import Callable

from warplens.host.opencl.api.calls import Caller, api
from warplens.host.opencl.api.objects import (
    Buffer,
    CommandQueue,
    Context,
    Event,
    Executable,
    Kernel,
    Object,
    Program,
)
from warplens.host.opencl.api.status import require

_KINDS: dict[str, type[Object]] = {
    "Context": Context,
    "CommandQueue": CommandQueue,
    "MemObject": Buffer,
    "Program": Program,
    "Kernel": Kernel,
    "Event": Event,
}


@api(*(f"clRetain{name}" for name in _KINDS))
def retain(caller: Caller, handle: int) -> None:
    with caller.runtime.lock:
        caller.runtime.find(handle, _KINDS[caller.name.removeprefix("clRetain")]).references += 1


@api(*(f"clRelease{name}" for name in _KINDS))
def release(caller: Caller, handle: int) -> None:
    runtime = caller.runtime
    with runtime.lock:
        released = runtime.find(handle, _KINDS[caller.name.removeprefix("clRelease")])
        require(released.references, released.invalid)
        released.references -= 1
        dead = runtime.collect(released)
    for each in dead:
        if isinstance(each, Buffer):
            _destroy(caller, each)
        elif isinstance(each, Program) and each.executable:
            unload(caller, each.executable)


def unload(caller: Caller, executable: Executable) -> None:
    if pending := executable.uses.pending:
        caller.runtime.after(pending, executable.module.unload)
    else:
        executable.module.unload()


def _destroy(caller: Caller, buffer: Buffer) -> None:
    runtime = caller.runtime
    if not buffer.parent and buffer.allocation in runtime.exposed:
        runtime.exposed.remove(buffer.allocation)
        caller.channel.protect(buffer.address, buffer.size, 0)

    def free() -> None:
        if buffer.constant:
            caller.context.memory.free(buffer.constant)
        if not buffer.parent:
            caller.context.free(buffer.allocation)
            with runtime.lock:
                runtime.frees.pop(buffer.allocation, None)

    def announce(call: Callable[[int, int, int], object]) -> None:
        for function, data in reversed(buffer.destructors):
            call(function, buffer.handle, data)

    if not (pending := buffer.uses.pending):
        free()
        announce(caller.channel.call)
        return
    with runtime.lock:
        freeing = runtime.after(pending, free)
        if not buffer.parent:
            runtime.frees[buffer.allocation] = freeing
    if buffer.destructors:
        caller.client.expect_callbacks(caller.channel)
        runtime.after([freeing], functools.partial(announce, caller.client.call_back))
