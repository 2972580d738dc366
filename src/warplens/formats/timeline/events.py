"""What the profilers have in common. Times are nanoseconds on their file's clock."""

import enum
import functools
import re
from typing import NamedTuple

# CUPTI's CUpti_ActivityMemcpyKind, and the kinds that Nsight Systems adds for unified memory.
DIRECTIONS = {
    **dict.fromkeys([1, 3, 11], "host_to_device"),
    **dict.fromkeys([2, 4, 12], "device_to_host"),
    **dict.fromkeys([5, 6, 7, 8, 10, 13], "device_to_device"),
    9: "host_to_host",
}


class Role(enum.IntEnum):
    REGION = 0
    """An annotation or an operator, which covers the work that is done or launched in it."""
    LABEL = 1
    """Only shown."""
    CALL = 2


class HostEvent(NamedTuple):
    process: int
    thread: int
    begin_ns: int
    end_ns: int | None
    """None for a range that was never closed."""
    name: str
    role: int
    correlation: int | None = None


class GpuWork(NamedTuple):
    process: int
    device: int
    stream: int
    begin_ns: int
    end_ns: int
    name: str
    correlation: int | None
    direction: str | None = None
    """None for a kernel."""
    bytes: int | None = None
    pageable: bool = False
    grid_x: int | None = None
    grid_y: int | None = None
    grid_z: int | None = None
    block_x: int | None = None
    block_y: int | None = None
    block_z: int | None = None
    registers: int | None = None
    static_shared_bytes: int | None = None
    dynamic_shared_bytes: int | None = None
    mangled: str | None = None
    collective: str | None = None
    """For a kernel that needs every rank of a group to begin: the group and the operation."""
    launch: int | None = None
    """For a kernel that the trace already has a launch for."""
    probed: bool = False


class Wait(NamedTuple):
    """What a call that synchronises, or makes a stream wait, was applied to."""

    process: int
    correlation: int
    device: int | None
    stream: int | None
    event_stream: int | None
    record: int | None
    """The correlation id of the call that recorded the event, in `event_stream`."""


class StreamLabel(NamedTuple):
    process: int
    device: int
    stream: int | None
    begin_ns: int
    end_ns: int
    name: str
    flag: str | None


class Effect(enum.Enum):
    """How a call bears on the order of things. The values find it in the call's name."""

    SYNC_DEVICE = "(Device|Thread|Ctx)Synchronize|DeviceReset"
    SYNC_STREAM = "StreamSynchronize"
    SYNC_EVENT = "EventSynchronize"
    WAIT_EVENT = "StreamWaitEvent"
    POLL = "(Stream|Event)Query"
    FREE = "(Free|FreeHost|HostFree|FreeArray)(_v2)?$"
    BLOCKING_COPY = "Memcpy(?!.*Async)"
    ENQUEUE = "Launch|Memcpy|Memset|EventRecord"
    NONE = ""


@functools.lru_cache(4096)
def effect_of(call: str) -> Effect:
    return next(effect for effect in Effect if re.search(effect.value, call))


_ALL_RANKS = re.compile("all_?(reduce|gather|to_?all)|reduce_?scatter", re.IGNORECASE)
COMMUNICATION = "^(void )?[nr]ccl"
"""Matches the names of kernels that talk to other GPUs."""


def collective(kernel: str, operation: str = "", group: str = "") -> str | None:
    """A send or a broadcast may end before some rank begins, so those do not count."""
    found = re.match(COMMUNICATION, kernel) and _ALL_RANKS.search(operation or kernel)
    return f"{group} {found[0].lower()}" if found else None
