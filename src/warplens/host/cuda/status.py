"""CUDA's error codes."""

import enum

STICKY = 1 << 16
"""Tells the shim that a status will last until the device is reset."""


class Status(enum.IntEnum):
    INVALID_VALUE = 1
    MEMORY_ALLOCATION = 2
    INVALID_CONFIGURATION = 9
    INVALID_PITCH_VALUE = 12
    INVALID_SYMBOL = 13
    INVALID_MEMCPY_DIRECTION = 21
    INVALID_DEVICE_FUNCTION = 98
    INVALID_DEVICE = 101
    NO_KERNEL_IMAGE_FOR_DEVICE = 209
    UNSUPPORTED_LIMIT = 215
    PEER_ACCESS_UNSUPPORTED = 217
    INVALID_PTX = 218
    INVALID_RESOURCE_HANDLE = 400
    NOT_READY = 600
    ILLEGAL_ADDRESS = 700
    LAUNCH_OUT_OF_RESOURCES = 701
    ASSERT = 710
    HOST_MEMORY_ALREADY_REGISTERED = 712
    HOST_MEMORY_NOT_REGISTERED = 713
    HARDWARE_STACK_ERROR = 714
    ILLEGAL_INSTRUCTION = 715
    MISALIGNED_ADDRESS = 716
    INVALID_PC = 718
    LAUNCH_FAILURE = 719
    COOPERATIVE_LAUNCH_TOO_LARGE = 720
    NOT_SUPPORTED = 801
    UNKNOWN = 999


_FAULTS = {
    "out_of_bounds": Status.ILLEGAL_ADDRESS,
    "use_after_free": Status.ILLEGAL_ADDRESS,
    "stack_overflow": Status.ILLEGAL_ADDRESS,
    "misaligned": Status.MISALIGNED_ADDRESS,
    "assert": Status.ASSERT,
    "bad_target": Status.INVALID_PC,
    "unsupported": Status.ILLEGAL_INSTRUCTION,
}


class Failure(Exception):
    """Ends a call with a status."""

    def __init__(self, status: int) -> None:
        self.status = status


def status_of(fault: str) -> Status:
    return _FAULTS.get(fault, Status.LAUNCH_FAILURE)


def require(condition: object, otherwise: Status = Status.INVALID_VALUE) -> None:
    if not condition:
        raise Failure(otherwise)
