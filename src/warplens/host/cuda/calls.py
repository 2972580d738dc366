"""The table of calls, and the loop that answers one thread's.

A handler takes the `Caller`, then the C function's parameters. Their annotations say how to read
each machine word. It succeeds by returning and fails by raising `Failure`.
"""

import ctypes
import functools
import os
import re
import struct
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar

from warplens import trace
from warplens.engine.memory import OutOfMemory
from warplens.host import caller as core
from warplens.host.channel import Channel, Structure
from warplens.host.cuda.graphs import capture
from warplens.host.cuda.graphs.model import Work
from warplens.host.cuda.modules import Function, Unusable
from warplens.host.cuda.owners import Owner
from warplens.host.cuda.runtime import Event, Runtime, Stream
from warplens.host.cuda.status import Failure, Status, for_driver, require, status_of
from warplens.host.operations import Operation

LEGACY_STREAM, PER_THREAD_STREAM = 1, 2

_PER_THREAD = re.compile("_pt(sz|ds)")
_VERSION = re.compile(r"_v\d$")
# Other calls of the driver find their context in a handle, or need none.
_NEEDS_CONTEXT = re.compile(
    "cu(Mem(Alloc(Host|Managed|Pitch)?_|AllocManaged|Host(Alloc|Register)|GetInfo)|EventCreate"
    "|LinkCreate|Ctx(Synchronize$|[GS]et(Limit|Cache|Shared)))"
)

Handler = TypeVar("Handler", bound=Callable[..., bytes | None])


class Caller(core.Caller):
    def __init__(self, runtime: Runtime, channel: Channel, thread: int) -> None:
        super().__init__(runtime.client, channel, thread)
        self.runtime = runtime
        self.is_driver = False
        """Whether the call is of the driver API."""
        self.owners: list[Owner] = []
        """The thread's stack of contexts."""
        self.payload = b""
        self.per_thread = False
        """Whether the null stream is the thread's own in this call."""
        self.capture_mode = capture.Mode.GLOBAL

    @functools.cached_property
    def _own_stream(self) -> Stream:
        return Stream(self.context.new_queue())

    @property
    def public_name(self) -> str:
        """The call's name as the program's source has it."""
        return _VERSION.sub("", self.name)

    @property
    def owner(self) -> Owner:
        """The current context."""
        self.require_context()
        return self.owners[-1]

    def require_context(self) -> None:
        require(self.owners, Status.INVALID_CONTEXT)
        require(self.owners[-1].is_alive, Status.CONTEXT_IS_DESTROYED)

    def stream(self, handle: int = 0) -> Stream:
        if self.is_driver and handle <= PER_THREAD_STREAM and not self.posted:
            self.require_context()
        if handle == PER_THREAD_STREAM or (not handle and self.per_thread):
            return self._own_stream
        if handle <= LEGACY_STREAM:
            return self.runtime.legacy
        return look_up(self.runtime.streams, handle)

    def function(self, address: int) -> Function:
        if function := self.runtime.modules.function(self.channel, address):
            return function
        raise Failure(Status.INVALID_RESOURCE_HANDLE if address else Status.INVALID_DEVICE_FUNCTION)

    def enqueue(self, stream: Stream, work: Work) -> None:
        """Submit it, or make a node of it if the stream is being captured."""
        if stream.capture:
            stream.capture.add(self, stream, work)
            return
        if self.runtime.captures:
            capture.check_stream(self, stream)  # before a launch has taken a number
        work.submit(self, stream)

    def submit(self, stream: Stream, operation: Operation, *after: Operation) -> Operation:
        if self.runtime.captures:
            capture.check_stream(self, stream)
        self.before_submitting(stream.queue, operation)
        self.runtime.submit(stream, operation, *after)
        self.after_submitting(stream.queue, operation)
        return operation

    def synchronize(self, operation: Operation | None = None) -> None:
        """Wait for an operation, or for all, and then pass on kernels' output and faults."""
        self.wait(operation)
        self.check()

    def check(self) -> None:
        self.client.deliver_output(self.channel)
        if self.context.fault:
            raise Failure(status_of(self.context.fault))

    def load(self, address: int, kind: type[Structure]) -> Structure:
        require(address)
        return self.channel.load_structure(address, kind)

    def load_words(self, address: int, count: int) -> tuple[int, ...]:
        require(address)
        return struct.unpack(f"<{count}Q", self.channel.load(address, 8 * count))

    def load_name(self, address: int) -> str:
        require(address)
        return os.fsdecode(self.channel.load_text(address))

    def store(self, address: int, value: ctypes.Structure | ctypes.c_float | bytes) -> None:
        require(address)
        self.channel.store(address, bytes(value))

    def store_int(self, address: int, value: int) -> None:
        self.store(address, (value & 0xFFFFFFFF).to_bytes(4, "little"))

    def store_word(self, address: int, value: int) -> None:
        """A pointer, a handle or a size."""
        self.store(address, value.to_bytes(8, "little"))

    def unsupported(self, what: str, remedy: str) -> Failure:
        self.context.journal.refuse(f"{what} is not supported, so the call failed. {remedy}")
        return Failure(Status.NOT_SUPPORTED)

    def refusal(self, cause: str, status: Status = Status.INVALID_VALUE) -> Failure:
        """Says why CUDA would fail the call, as an unchecked status shows only much later."""
        self.context.journal.tell(f"CUDA refuses a {self.public_name}: {cause}")
        return Failure(status)


Item = TypeVar("Item")


def look_up(table: dict[int, Item], handle: int) -> Item:
    if (found := table.get(handle)) is None:
        raise Failure(Status.INVALID_RESOURCE_HANDLE)
    return found


def signed(word: int) -> int:
    """The C `int` in a word's low half."""
    return (word & 0x7FFFFFFF) - (word & 0x80000000)


def _device(_: Caller, word: int) -> int:
    require(signed(word) == 0, Status.INVALID_DEVICE)
    return 0


def _pointer(_: Caller, word: int) -> int:
    require(word)
    return word


# A plain `int` is a whole word: a size, or a pointer that may be null.
Int = Annotated[int, lambda _, word: signed(word)]
Flags = Annotated[int, lambda _, word: word & 0xFFFFFFFF]
Pointer = Annotated[int, _pointer]
DeviceNumber = Annotated[int, _device]
InStream = Annotated[Stream, Caller.stream]
InEvent = Annotated[Event, lambda caller, word: look_up(caller.runtime.events, word)]
InFunction = Annotated[Function, Caller.function]


class _Entry(NamedTuple):
    handler: Callable[..., bytes | None]
    readers: list[Callable[[Caller, int], Any] | None]
    despite_fault: bool


_entries: dict[str, _Entry] = {}
_twins: dict[str, str] = {}


def api(*names: str, despite_fault: bool = False) -> Callable[[Handler], Handler]:
    """Register a handler. Once a kernel has faulted, most calls fail without reaching theirs."""

    def register(handler: Handler) -> Handler:
        entry = _Entry(handler, core.readers_of(handler), despite_fault)
        _entries.update(dict.fromkeys(names, entry))
        return handler

    return register


def add_twins(**twins: str) -> None:
    """Serve each name with the handler of another, unless it has its own."""
    _twins.update(twins)


def is_served(name: str) -> bool:
    return name in _entries or name in _twins


class _Call(NamedTuple):
    name: str
    per_thread: bool
    is_driver: bool
    needs_context: bool
    public: str | None
    """None for what the shim asks on its own behalf."""
    entry: _Entry


@functools.cache
def _find(padded_name: bytes) -> _Call:
    name, per_thread = _PER_THREAD.subn("", padded_name.rstrip(b"\0").decode())
    is_driver = bool(re.match("cu[A-Z]", name))
    public = _VERSION.sub("", name) if is_driver else name if name[:4] == "cuda" else None
    return _Call(
        name,
        bool(per_thread),
        is_driver,
        bool(_NEEDS_CONTEXT.match(name)),
        "cudaLaunchKernel" if name == "launchKernel" else public,
        _entries.get(name) or _entries.get(_twins.get(name, "*")) or _entries["*"],
    )


def serve(runtime: Runtime, channel: Channel, thread: int) -> None:
    """Answer a thread's calls. Returns if it offers to run callbacks instead."""
    caller, context = Caller(runtime, channel, thread), runtime.context
    while True:
        name, caller.site, caller.posted, words, caller.payload = channel.receive()
        caller.name, caller.per_thread, caller.is_driver, needs_context, public, entry = _find(name)
        handler, readers, despite_fault = entry
        if caller.name == "awaitCallbacks":
            return
        status, result = 0, None
        if public and not caller.is_driver:  # the runtime sees to its own context
            runtime.primary.is_used_by_runtime = True
            caller.owners = caller.owners or [runtime.primary]
        caller.begin_call(public)
        try:
            if context.fault and not despite_fault and not caller.posted:
                caller.check()
            if runtime.captures:
                capture.check_call(caller)
            if needs_context:
                caller.require_context()
            pairs = zip(readers, words, strict=False)
            result = handler(
                caller, *[read(caller, word) if read else word for read, word in pairs]
            )
        except Unusable as error:
            context.journal.refuse(f"{trace.demangle(error.name)} cannot be used: {error.cause}")
            status = error.status
        except Failure as failure:
            status = failure.status
        except (OutOfMemory, MemoryError):
            status = Status.MEMORY_ALLOCATION
        except ConnectionError:
            raise
        except Exception:
            caller.report_bug()
            status = Status.UNKNOWN
        if caller.is_driver:
            status = for_driver(status)
        if caller.entry and status == Status.NOT_READY:
            caller.entry.was_not_ready = True
        caller.end_call(public, status)
        if caller.posted:
            runtime.client.posted += 1
        else:
            channel.finish(status, result or b"")
