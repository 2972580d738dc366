"""CUDA's error codes."""

import enum


class Status(enum.IntEnum):
    """As the runtime numbers them. `for_driver` gives the few that the driver lacks."""

    INVALID_VALUE = 1
    MEMORY_ALLOCATION = 2
    INVALID_CONFIGURATION = 9
    INVALID_PITCH_VALUE = 12
    INVALID_SYMBOL = 13
    INVALID_CHANNEL_DESCRIPTOR = 20
    INVALID_MEMCPY_DIRECTION = 21
    INVALID_FILTER_SETTING = 26
    INVALID_NORM_SETTING = 27
    INVALID_DEVICE_FUNCTION = 98
    INVALID_DEVICE = 101
    INVALID_CONTEXT = 201
    NO_KERNEL_IMAGE_FOR_DEVICE = 209
    UNSUPPORTED_LIMIT = 215
    PEER_ACCESS_UNSUPPORTED = 217
    INVALID_PTX = 218
    FILE_NOT_FOUND = 301
    OPERATING_SYSTEM = 304
    INVALID_RESOURCE_HANDLE = 400
    NOT_FOUND = 500
    ILLEGAL_STATE = 401
    LOSSY_QUERY = 402
    NOT_READY = 600
    ILLEGAL_ADDRESS = 700
    LAUNCH_OUT_OF_RESOURCES = 701
    CONTEXT_IS_DESTROYED = 709
    ASSERT = 710
    HOST_MEMORY_ALREADY_REGISTERED = 712
    HOST_MEMORY_NOT_REGISTERED = 713
    ILLEGAL_INSTRUCTION = 715
    MISALIGNED_ADDRESS = 716
    INVALID_PC = 718
    LAUNCH_FAILURE = 719
    COOPERATIVE_LAUNCH_TOO_LARGE = 720
    NOT_SUPPORTED = 801
    CAPTURE_UNSUPPORTED = 900
    CAPTURE_INVALIDATED = 901
    CAPTURE_MERGE = 902
    CAPTURE_UNMATCHED = 903
    CAPTURE_UNJOINED = 904
    CAPTURE_ISOLATION = 905
    CAPTURE_IMPLICIT = 906
    CAPTURED_EVENT = 907
    CAPTURE_WRONG_THREAD = 908
    GRAPH_UPDATE_FAILURE = 910
    UNKNOWN = 999


_FAULTS = {
    "out_of_bounds": Status.ILLEGAL_ADDRESS,
    "use_after_free": Status.ILLEGAL_ADDRESS,
    "bad_handle": Status.ILLEGAL_ADDRESS,
    "stack_overflow": Status.ILLEGAL_ADDRESS,
    "misaligned": Status.MISALIGNED_ADDRESS,
    "assert": Status.ASSERT,
    "bad_target": Status.INVALID_PC,
    "unsupported": Status.ILLEGAL_INSTRUCTION,
}


_IN_DRIVER: dict[int, Status] = {
    Status.INVALID_CONFIGURATION: Status.INVALID_VALUE,
    Status.INVALID_PITCH_VALUE: Status.INVALID_VALUE,
    Status.INVALID_SYMBOL: Status.NOT_FOUND,
    Status.INVALID_MEMCPY_DIRECTION: Status.INVALID_VALUE,
    Status.INVALID_FILTER_SETTING: Status.INVALID_VALUE,
    Status.INVALID_DEVICE_FUNCTION: Status.INVALID_RESOURCE_HANDLE,
}


class Failure(Exception):
    """Ends a call with a status."""

    def __init__(self, status: int) -> None:
        self.status = status


def status_of(fault: str) -> Status:
    return _FAULTS.get(fault, Status.LAUNCH_FAILURE)


def for_driver(status: int) -> int:
    return _IN_DRIVER.get(status, status)


def require(condition: object, otherwise: Status = Status.INVALID_VALUE) -> None:
    if not condition:
        raise Failure(otherwise)
