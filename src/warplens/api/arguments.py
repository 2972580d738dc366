"""Passing Python values to a kernel."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warplens import engine, ptx
from warplens.errors import WarplensError

_POINTER_BYTES = 8
_WIDEST_ATOMIC = 16


class _Mismatch(Exception):
    pass


@contextlib.contextmanager
def packed(kernel: engine.Kernel, name: str, values: Sequence[object]) -> Iterator[bytes]:
    """The kernel's arguments. Arrays are device memory until the context ends."""
    formals = kernel.function.signature.parameters
    if len(values) != len(formals):
        raise WarplensError(f"{name} takes {len(formals)} arguments, not {len(values)}")
    block = bytearray(kernel.parameter_bytes)
    with contextlib.ExitStack() as stack:
        for index, (value, formal) in enumerate(zip(values, formals, strict=True)):
            label = f"argument {index}"
            try:
                if isinstance(value, np.ndarray) and formal.size == _POINTER_BYTES:
                    value = np.uint64(stack.enter_context(_lent(kernel, value, label)))
                data = _scalar(value, formal)
            except _Mismatch as mismatch:
                raise WarplensError(f"{label} of {name} {mismatch}") from None
            offset, size = kernel.parameters[index]
            block[offset : offset + size] = data
        yield bytes(block)


@contextlib.contextmanager
def _lent(kernel: engine.Kernel, array: NDArray[Any], label: str) -> Iterator[int]:
    if array.dtype.hasobject:
        raise _Mismatch("holds Python objects; give it a numeric dtype")
    if not array.flags.forc:
        raise _Mismatch("is not contiguous; pass numpy.ascontiguousarray of it")
    content = array.ravel("K").view(np.uint8)
    # The CPU's atomics need the alignment that the kernel believes the array to have.
    is_aligned = content.ctypes.data % _WIDEST_ATOMIC == 0
    storage = content if is_aligned else content.copy()
    storage.flags.writeable = content.flags.writeable
    memory = kernel.device.memory
    allocation = memory.attach(storage.data, label)
    try:
        yield allocation.address
    finally:
        memory.free(allocation)
        if not is_aligned and content.flags.writeable:
            content[:] = storage


def _scalar(value: object, formal: ptx.Variable) -> bytes:
    kind, size = formal.type[0], formal.size
    declared = f".{formal.type}" + (f"[{size}]" if formal.type == "b8" else "")
    if isinstance(value, np.generic | bytes):
        data = bytes(value) if isinstance(value, bytes) else value.tobytes()
        if len(data) != size:
            raise _Mismatch(f"has {len(data)} bytes, but the parameter is {declared}")
        if (kind == "f" and isinstance(value, np.integer)) or (
            kind in "us" and size > 2 and isinstance(value, np.floating)
        ):
            raise _Mismatch(f"is a {value.dtype}, but the parameter is {declared}")
        return data
    if value is None and size == _POINTER_BYTES:
        return bytes(size)
    is_real = kind in "fb" if isinstance(value, float) else isinstance(value, int) and kind == "f"
    if is_real and size in (4, 8):
        return np.array(value, f"<f{size}").tobytes()
    if isinstance(value, int):
        if not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
            raise _Mismatch(f"is {value}, which does not fit in {declared}")
        return (value % (1 << 8 * size)).to_bytes(size, "little")
    raise _Mismatch(f"is a {type(value).__name__}, but the parameter is {declared}")
