"""Reads the parameters of each type of node from the program, and gives them back.

A reader takes the words that follow the node's place in a call, and returns checked work.
"""

import ctypes
import struct
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_uint

from warplens.host.context import Configuration
from warplens.host.cuda import copies, events
from warplens.host.cuda.calls import Caller, look_up, signed
from warplens.host.cuda.driver import copies as driver_copies
from warplens.host.cuda.graphs import memory
from warplens.host.cuda.graphs.arguments import find, lend, words
from warplens.host.cuda.graphs.model import Child, Node, Work
from warplens.host.cuda.launches import KernelLaunch
from warplens.host.cuda.status import Status, require
from warplens.host.cuda.streams import HostCall
from warplens.host.cuda.transfers import Copy, Fill
from warplens.host.shapes import Extent, Pitched

Reader = Callable[..., Work]

_END, _BUFFER, _BUFFER_SIZE = range(3)
_PINNED = _ON_DEVICE = 1
_MOVE = 1


class _Kernel(ctypes.Structure):
    """The start of either API's structure. The driver's later ones add a CUkernel and a context."""

    _fields_ = (
        ("function", c_size_t),
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("arguments", c_size_t),
        ("extra", c_size_t),
    )


class _Fill(ctypes.Structure):
    _fields_ = (
        ("address", c_size_t),
        ("pitch", c_size_t),
        ("value", c_uint),
        ("element_bytes", c_uint),
        ("width", c_size_t),
        ("height", c_size_t),
    )


class _Allocation(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("type", "handles", "location", "device")),
        ("other_properties", c_size_t * 9),
        *((name, c_size_t) for name in ("peers", "peer_count", "size", "address")),
    )


def read_kernel(caller: Caller, address: int, *_: int) -> KernelLaunch:
    given = caller.load(address, _Kernel)
    handle = given.function
    if not handle and caller.is_driver and _names_context(caller):
        (handle,) = caller.load_words(address + ctypes.sizeof(_Kernel), 1)
    function = caller.function(handle)
    arguments = _buffer_of(caller, given.extra, function.kernel.parameter_bytes)
    if arguments is None:
        packed = bytearray(function.kernel.parameter_bytes)
        layout = function.kernel.parameters
        pointers = caller.load_words(given.arguments, len(layout)) if layout else ()
        for (offset, size), pointer in zip(layout, pointers, strict=True):
            require(pointer)
            packed[offset : offset + size] = caller.channel.load(pointer, size)
        arguments = bytes(packed)
    else:
        require(not given.arguments)
    grid, block = ((x, y, z) for x, y, z in (given.grid, given.block))
    configuration = Configuration(grid, block, given.shared_bytes)
    launch = KernelLaunch(handle, function, configuration, arguments)
    launch.check(caller)
    return launch


def _names_context(caller: Caller) -> bool:
    """Whether a driver's call has the longer structure of a kernel node."""
    return caller.name.endswith("_v2") or "Kernel" not in caller.name


def _buffer_of(caller: Caller, extra: int, most_bytes: int) -> bytes | None:
    """`extra` lists pairs of a key and a value, which give the arguments as one buffer."""
    given: dict[int, int] = {}
    while extra and (key := caller.load_words(extra, 1)[0]) != _END:
        require(key in (_BUFFER, _BUFFER_SIZE) and key not in given)
        (given[key],) = caller.load_words(extra + 8, 1)
        extra += 16
    if not given:
        return None
    require(given.get(_BUFFER))
    (size,) = caller.load_words(given.get(_BUFFER_SIZE, 0), 1)
    return caller.channel.load(given[_BUFFER], min(size, most_bytes))


def read_copy(caller: Caller, address: int, *_: int) -> Copy:
    if caller.is_driver:
        given = caller.load(address, driver_copies.Copy3D)
        return _checked(caller, driver_copies.described(caller, given))
    return _checked(caller, copies.described(caller, caller.load(address, copies.Parameters3D)))


def read_copy_1d(caller: Caller, to: int, source: int, size: int, way: int, *_: int) -> Copy:
    return _checked(caller, Copy(Pitched(to), Pitched(source), Extent(size), signed(way)))


def read_copy_to_symbol(
    caller: Caller, to: int, source: int, size: int, offset: int, way: int
) -> Copy:
    return read_copy_1d(caller, copies.within_symbol(caller, to, offset, size), source, size, way)


def read_copy_from_symbol(
    caller: Caller, to: int, source: int, size: int, offset: int, way: int
) -> Copy:
    return read_copy_1d(caller, to, copies.within_symbol(caller, source, offset, size), size, way)


def _checked(caller: Caller, copy: Copy) -> Copy:
    require(copy.extent.size)
    copy.reach(caller)
    return copy


def read_fill(caller: Caller, address: int, *_: int) -> Fill:
    given = caller.load(address, _Fill)
    extent = Extent(given.width * given.element_bytes, given.height)
    require(given.element_bytes in (1, 2, 4) and extent.size)
    require(given.height == 1 or extent.width <= given.pitch)
    to = Pitched(given.address, given.pitch)
    fill = Fill(to, given.value, extent, given.element_bytes)
    fill.reach(caller)
    return fill


def read_host_call(caller: Caller, address: int, *_: int) -> HostCall:
    function, data = caller.load_words(address, 2)
    require(function)
    return HostCall(function, data)


def read_child(caller: Caller, handle: int, *_: int) -> Child:
    graph = find(caller.runtime.graphs.graphs, handle)
    require(not graph.manages_memory, Status.NOT_SUPPORTED)
    return Child(graph)


def read_child_or_move(caller: Caller, address: int) -> Child:
    handle, ownership = caller.load_words(address, 2)
    if signed(ownership) != _MOVE:
        return read_child(caller, handle)
    graph = find(caller.runtime.graphs.graphs, handle)
    require(not graph.is_child)
    return Child(graph, moves=True)


def read_record(caller: Caller, handle: int, *_: int) -> events.Record:
    return events.Record(look_up(caller.runtime.events, handle))


def read_wait(caller: Caller, handle: int, *_: int) -> events.Wait:
    return events.Wait(look_up(caller.runtime.events, handle))


def read_allocation(caller: Caller, address: int, *_: int) -> memory.Allocate:
    given = caller.load(address, _Allocation)
    require(given.type and given.location and not given.handles)
    if (given.type, given.location) != (_PINNED, _ON_DEVICE):
        raise caller.unsupported("a node of host or managed memory", "Allocate it beforehand.")
    require(given.device == 0, Status.INVALID_DEVICE)
    work = memory.allocation(caller, given.size)
    caller.store_word(address + _Allocation.address.offset, work.memory.address)
    return work


def read_free(caller: Caller, address: int, *_: int) -> memory.Free:
    return memory.freeing(caller, address)


def describe(caller: Caller, node: Node) -> bytes:
    """A node's parameters, as its getter gives them."""
    match work := node.work:
        case KernelLaunch():
            return _describe_kernel(caller, node, work)
        case Copy():
            return bytes((driver_copies if caller.is_driver else copies).description(caller, work))
        case Fill(to, value, extent, size):
            return bytes(_Fill(to.address, to.pitch, value, size, extent.width // size, extent[1]))
        case HostCall(function, data):
            return words([function, data])
        case Child(graph):
            return words([graph.handle])
        case events.Record(event) | events.Wait(event):
            handles = (handle for handle, each in caller.runtime.events.items() if each is event)
            return words([next(handles, 0)])
        case memory.Allocate(made):
            given = _Allocation(_PINNED, 0, _ON_DEVICE, size=made.size, address=made.address)
            return bytes(given)
        case memory.Free(freed):
            return words([freed.address])
    return b""


def _describe_kernel(caller: Caller, node: Node, launch: KernelLaunch) -> bytes:
    """The loan holds the arguments, and then a pointer to each."""
    kernel = launch.function.kernel
    arguments = launch.arguments.ljust(-(-kernel.parameter_bytes // 8) * 8, b"\0")
    node.loan = loan = lend(caller, node.loan, len(arguments) + 8 * len(kernel.parameters))
    pointers = [loan.address + offset for offset, _ in kernel.parameters]
    caller.store(loan.address, arguments + words(pointers))
    grid, block, shared_bytes, *_ = launch.configuration
    given = bytes(_Kernel(launch.handle, grid, block, shared_bytes, loan.address + len(arguments)))
    if caller.is_driver and _names_context(caller):
        given += struct.pack("<2Q", launch.handle, caller.runtime.primary.handle)
    return given
