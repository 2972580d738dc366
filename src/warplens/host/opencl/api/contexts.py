"""Contexts. All of a process's share its one device."""

import itertools

from warplens.host.opencl.api.calls import Caller, DeviceCount, InCallback, InContext, api
from warplens.host.opencl.api.device import require_type
from warplens.host.opencl.api.objects import CommandQueue, Context
from warplens.host.opencl.api.queries import InQuery, numbered, uint, words
from warplens.host.opencl.api.status import Status, require

_PLATFORM, _INTEROP_USER_SYNC = 0x1084, 0x1085


@api("clCreateContext")
def create(caller: Caller, properties: int, devices: DeviceCount, _: InCallback) -> int:
    require(devices)
    return _create(caller, properties)


@api("clCreateContextFromType")
def create_from_type(caller: Caller, properties: int, types: int, _: InCallback) -> int:
    require_type(caller, types)
    return _create(caller, properties)


def _create(caller: Caller, properties: int) -> int:
    pairs, platform = caller.load_properties(properties), caller.runtime.platform
    given = dict(pairs)
    require(len(given) == len(pairs), Status.INVALID_PROPERTY)
    require(given.keys() <= {_PLATFORM, _INTEROP_USER_SYNC}, Status.INVALID_PROPERTY)
    require(given.get(_PLATFORM, platform) == platform, Status.INVALID_PLATFORM)
    require(given.get(_INTEROP_USER_SYNC, 0) <= 1, Status.INVALID_PROPERTY)
    if caller.context.fault:
        _recover(caller)
    return caller.add(Context((*itertools.chain(*pairs), 0) if properties else ()))


def _recover(caller: Caller) -> None:
    """After a fault, the old contexts stay lost and a new one works, so a test suite can go on."""
    runtime = caller.runtime
    with runtime.lock:
        known = list(runtime.objects.values())
    for each in known:
        if isinstance(each, Context):
            each.is_lost = True
    runtime.abandon_user_events()
    for each in known:
        for last in each.lasts if isinstance(each, CommandQueue) else ():
            caller.context.scheduler.wait(last)
    caller.context.fault = None


@api("clGetContextInfo")
def info(caller: Caller, context: InContext, query: InQuery) -> None:
    query.answer(
        numbered(
            0x1080,
            REFERENCE_COUNT=uint(context.references),
            DEVICES=words(caller.runtime.device),
            PROPERTIES=words(*context.properties),
            NUM_DEVICES=uint(1),
        )
    )
