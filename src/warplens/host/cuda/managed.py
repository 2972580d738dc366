"""Advice about managed memory. It never moves here, so advice is only checked and remembered."""

import struct

from warplens.engine.memory import Kind
from warplens.host.cuda.calls import Caller, Flags, InStream, Int, Pointer, api, signed
from warplens.host.cuda.status import Failure, Status, require

_CPU, _NOWHERE = -1, -2
_READ_MOSTLY, _PREFERRED, _ACCESSED_BY, _LAST_PREFETCH = 1, 2, 3, 4
_LOCATION_TYPES = {5: _PREFERRED, 7: _LAST_PREFETCH}
_LOCATION_IDS = {6: _PREFERRED, 8: _LAST_PREFETCH}
_ATTACH_SINGLE = 4


def _hints(caller: Caller, address: int, size: int) -> dict[int, int]:
    """They are kept for a whole allocation, by the attribute that reads them."""
    allocation = caller.context.memory.find(address)
    if not (
        allocation and allocation.kind is Kind.MANAGED and 0 < size <= allocation.end - address
    ):
        raise Failure(Status.INVALID_VALUE)
    return caller.runtime.hints.setdefault(allocation, {})


def _device_at(location: int) -> int:
    """The device number for a `cudaMemLocation`, which is passed in one word."""
    kind, number = signed(location), signed(location >> 32)
    require(1 <= kind <= 4)
    return number if kind == 1 else _CPU


@api("cudaMemPrefetchAsync_v1")
def prefetch(caller: Caller, address: int, size: int, device: Int, stream: InStream) -> None:
    require(device in (0, _CPU), Status.INVALID_DEVICE)
    _hints(caller, address, size)[_LAST_PREFETCH] = device


@api("cudaMemPrefetchAsync", "cudaMemPrefetchAsync_v2")
def prefetch_to_location(
    caller: Caller, address: int, size: int, location: int, flags: Flags, stream: InStream
) -> None:
    require(flags == 0)
    prefetch(caller, address, size, _device_at(location), stream)


@api("cudaMemAdvise_v1")
def advise(caller: Caller, address: int, size: int, advice: Int, device: Int) -> None:
    """Advice comes in pairs that set and unset an attribute."""
    require(1 <= advice <= 6)
    attribute, sets = (advice + 1) // 2, advice % 2
    require(advice in (1, 2, 4) or device in (0, _CPU))
    hints = _hints(caller, address, size)
    if attribute == _ACCESSED_BY:
        bit = 1 << (device - _CPU)
        hints[attribute] = hints.get(attribute, 0) & ~bit | bit * sets
    else:
        hints[attribute] = sets if attribute == _READ_MOSTLY else device if sets else _NOWHERE


@api("cudaMemAdvise", "cudaMemAdvise_v2")
def advise_location(caller: Caller, address: int, size: int, advice: Int, location: int) -> None:
    advise(caller, address, size, advice, _device_at(location))


@api("cudaMemRangeGetAttribute")
def get_attribute(
    caller: Caller, result: Pointer, result_bytes: int, attribute: Int, address: int, size: int
) -> None:
    hints = _hints(caller, address, size)
    require(1 <= attribute <= 8 and result_bytes and result_bytes % 4 == 0)
    require(result_bytes == 4 or attribute == _ACCESSED_BY)
    if attribute == _READ_MOSTLY:
        values = [hints.get(attribute, 0)]
    elif attribute == _ACCESSED_BY:
        values = [device for device in (0, _CPU) if hints.get(attribute, 0) >> (device - _CPU) & 1]
    elif attribute in _LOCATION_TYPES:
        values = [{0: 1, _CPU: 2}.get(hints.get(_LOCATION_TYPES[attribute], _NOWHERE), 0)]
    else:
        values = [hints.get(_LOCATION_IDS.get(attribute, attribute), _NOWHERE)]
    count = result_bytes // 4
    caller.store(result, struct.pack(f"<{count}i", *(values + [_NOWHERE] * count)[:count]))


@api("cudaMemRangeGetAttributes")
def get_attributes(
    caller: Caller,
    results: Pointer,
    sizes: Pointer,
    attributes: Pointer,
    count: int,
    address: int,
    size: int,
) -> None:
    def array(start: int, code: str) -> tuple[int, ...]:
        layout = struct.Struct(f"<{count}{code}")
        return layout.unpack(caller.channel.load(start, layout.size))

    for query in zip(array(results, "Q"), array(sizes, "Q"), array(attributes, "i"), strict=True):
        get_attribute(caller, *query, address, size)


@api("cudaStreamAttachMemAsync")
def attach(caller: Caller, stream: InStream, address: int, size: int, flags: Flags) -> None:
    require(flags in (1, 2) or (flags == _ATTACH_SINGLE and stream is not caller.runtime.legacy))
    _hints(caller, address, size or 1)
