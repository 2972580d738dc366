"""The table of calls, and the loop that answers one thread's. native/opencl is the other end.

A handler takes the `Caller`, then the C function's parameters but for `errcode_ret`. Their
annotations say how to read them, and one may take several words. It returns the function's
pointer, if there is one, and fails by raising `Failure`.
"""

import functools
import struct
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple, TypeVar

from warplens.engine.memory import OutOfMemory
from warplens.host import caller as core
from warplens.host.channel import Channel
from warplens.host.opencl.api import objects
from warplens.host.opencl.api.runtime import HandleTable, Runtime
from warplens.host.opencl.api.status import Failure, Status, require
from warplens.host.operations import Queue

_ARGUMENTS = struct.Struct("<14Q")
_ENCLOSURE = struct.Struct("<2Q")
_MOST_IN_LIST = 1 << 24

Words = Iterator[int]
Handler = TypeVar("Handler", bound=Callable[..., int | None])


class Caller(core.Caller):
    def __init__(self, runtime: Runtime, channel: Channel, thread: int) -> None:
        super().__init__(runtime.client, channel, thread)
        self.runtime = runtime
        self.result = 0
        """The pointer to return, even if the call goes on to fail."""
        self._enclosed: dict[tuple[int, int], bytes] = {}

    @functools.cached_property
    def own_queue(self) -> Queue:
        """For the copies that are no commands, such as a new buffer's."""
        return self.context.new_queue()

    def receive(self) -> Words:
        name, self.site, _, table, payload = self.channel.receive()
        self.name, self.result = name.rstrip(b"\0").decode(), 0
        if not self.runtime.table.address:
            self.runtime.table = HandleTable(*table[:3])
        self._enclosed.clear()
        cursor = _ARGUMENTS.size
        while cursor < len(payload):
            address, size = _ENCLOSURE.unpack_from(payload, cursor)
            cursor += _ENCLOSURE.size + size
            self._enclosed[address, size] = payload[cursor - size : cursor]
        return iter(_ARGUMENTS.unpack_from(payload))

    def add(self, new: objects.Object) -> int:
        return self.runtime.add(self.channel, new)

    def load(self, address: int, size: int) -> bytes:
        require(address)
        return self._enclosed.get((address, size)) or self.channel.load(address, size)

    def load_words(self, address: int, count: int) -> tuple[int, ...]:
        require(count <= _MOST_IN_LIST, Status.OUT_OF_HOST_MEMORY)
        return struct.unpack(f"<{count}Q", self.load(address, 8 * count))

    def load_list(
        self, count: int, address: int, otherwise: Status = Status.INVALID_VALUE
    ) -> tuple[int, ...]:
        """One that may be left out, but only by both its count and its pointer."""
        require(bool(count) == bool(address), otherwise)
        return self.load_words(address, count) if count else ()

    def load_properties(self, address: int) -> list[tuple[int, int]]:
        """Pairs of a name and a value, up to a zero."""
        pairs: list[tuple[int, int]] = []
        while address and (name := self.load_words(address, 1)[0]):
            pairs.append((name, self.load_words(address + 8, 1)[0]))
            address += 16
            if len(dict(pairs)) < len(pairs):
                break  # a repeated name is an error, and the list may have no end
        return pairs

    def store(self, address: int, data: bytes) -> None:
        """Unless the program has passed null, as it may for most results."""
        if address:
            self.channel.store(address, data)

    def check(self, context: objects.Context) -> None:
        """After a wait, pass on kernels' output and faults."""
        self.client.deliver_output(self.channel)
        require(not self.context.fault and not context.is_lost, Status.OUT_OF_RESOURCES)


def as_word(number: int) -> int:
    return number % (1 << 64)


def _word(_: Caller, words: Words) -> int:
    return next(words)


def read_uint(_: Caller, words: Words) -> int:
    return next(words) & 0xFFFFFFFF


def _int(caller: Caller, words: Words) -> int:
    return (read_uint(caller, words) ^ 0x80000000) - 0x80000000


def _platform(caller: Caller, words: Words) -> int:
    require(next(words) in (0, caller.runtime.platform), Status.INVALID_PLATFORM)
    return caller.runtime.platform


def _device(caller: Caller, words: Words) -> int:
    require(next(words) == caller.runtime.device, Status.INVALID_DEVICE)
    return caller.runtime.device


def _devices(caller: Caller, words: Words) -> int:
    devices = caller.load_list(read_uint(caller, words), next(words))
    require(set(devices) <= {caller.runtime.device}, Status.INVALID_DEVICE)
    return len(devices)


def _callback(_: Caller, words: Words) -> objects.Callback | None:
    callback = objects.Callback(next(words), next(words))
    require(callback.function or not callback.data)
    return callback if callback.function else None


def _handle_of(kind: type[objects.Object]) -> Callable[[Caller, Words], objects.Object]:
    return lambda caller, words: caller.runtime.find(next(words), kind)


# A plain `int` is a whole word: a size, a set of flags, or a pointer that may be null.
Uint = Annotated[int, read_uint]
Int = Annotated[int, _int]
InPlatform = Annotated[int, _platform]
InDevice = Annotated[int, _device]
DeviceCount = Annotated[int, _devices]
"""A count and a list, in which each must be our device."""
InCallback = Annotated[objects.Callback | None, _callback]
InContext = Annotated[objects.Context, _handle_of(objects.Context)]
InQueue = Annotated[objects.CommandQueue, _handle_of(objects.CommandQueue)]
InBuffer = Annotated[objects.Buffer, _handle_of(objects.Buffer)]
InProgram = Annotated[objects.Program, _handle_of(objects.Program)]
InKernel = Annotated[objects.Kernel, _handle_of(objects.Kernel)]
InEvent = Annotated[objects.Event, _handle_of(objects.Event)]


class _Entry(NamedTuple):
    handler: Callable[..., int | None]
    readers: list[Callable[[Caller, Words], Any]]


_entries: dict[str, _Entry] = {}


def api(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _entries.update(dict.fromkeys(names, _Entry(handler, core.readers_of(handler, _word))))
        return handler

    return register


def serve(runtime: Runtime, channel: Channel, thread: int) -> None:
    """Answer a thread's calls, until it ends."""
    caller = Caller(runtime, channel, thread)
    while True:
        words = caller.receive()
        caller.begin_call(caller.name)
        status = _answer(caller, words)
        caller.end_call(caller.name, status)
        channel.finish(as_word(status), caller.result.to_bytes(8, "little"))


def _answer(caller: Caller, words: Words) -> int:
    handler, readers = _entries.get(caller.name) or _entries["*"]
    try:
        caller.result = handler(caller, *[read(caller, words) for read in readers]) or 0
    except Failure as failure:
        if failure.cause:
            message = f"{caller.name} fails with CL_{failure.status.name}: {failure.cause}"
            caller.context.journal.tell(message, topic=(caller.name, caller.site, failure.status))
        return failure.status
    except OutOfMemory:
        return Status.MEM_OBJECT_ALLOCATION_FAILURE
    except MemoryError:
        return Status.OUT_OF_HOST_MEMORY
    except ConnectionError:
        raise
    except Exception:
        caller.report_bug()
        return Status.OUT_OF_RESOURCES
    return Status.SUCCESS
