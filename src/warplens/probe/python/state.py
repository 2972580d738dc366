"""What a probe keeps between sites, is told by the host, and calls in CUDA C++."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from warplens.probe import core
from warplens.probe.core import Mistake
from warplens.probe.core.arithmetic import convert
from warplens.probe.python import draft
from warplens.probe.python.evaluator import current_site
from warplens.probe.python.evaluator.operators import DeviceObject, integer, number
from warplens.probe.python.mistakes import nearest

if TYPE_CHECKING:
    from warplens.probe.library import Library

Scalar = TypeVar("Scalar", bool, int, float)
Real = TypeVar("Real", int, float)

MOST_SHARED_WORDS = 4096
_TYPES: dict[type, core.Type] = {bool: "pred", int: "s64", float: "f64"}


def _type_of(value: object, role: str) -> core.Type:
    if type(value) not in _TYPES:
        raise Mistake(f"{role} must be a number, not a {type(value).__name__}")
    if isinstance(value, int) and not -(1 << 63) <= value < 1 << 64:
        raise Mistake(f"{value} does not fit in 64 bits")
    return _TYPES[type(value)]


class PerThread(DeviceObject, Generic[Scalar]):
    """A variable that lasts as long as a thread, through calls too, with the type of `initial`."""

    def __init__(self, initial: Scalar) -> None:
        self.core = core.Local(_type_of(initial, "the first value"), initial)

    @property
    def value(self) -> Scalar:
        """For a hook to read and to set."""
        return cast(Scalar, self.core.read(current_site()))

    @value.setter
    def value(self, value: Scalar) -> None:
        check = number if self.core.type == "f64" else integer
        kind = "a float" if self.core.type == "f64" else "an integer or a bool"
        self.core.write(current_site(), check(value, f"the value of what started as {kind}"))


class SharedArray(DeviceObject):
    """Integers in each thread block's shared memory, which start with arbitrary values.

    Past its end, a read gives 0 and a write is dropped.
    """

    def __init__(self, length: int) -> None:
        if type(length) is not int or not 1 <= length <= MOST_SHARED_WORDS:
            raise Mistake(f"a shared array has 1 to {MOST_SHARED_WORDS:,} items, not {length!r}")
        self.core = core.SharedArray(length)

    def __len__(self) -> int:
        return self.core.length

    def __getitem__(self, index: int) -> int:
        site = current_site()
        return cast(
            int, convert(site.code, self.core.read(site, integer(index, "an index")), "s64")
        )

    def __setitem__(self, index: int, value: int) -> None:
        self.core.write(current_site(), integer(index, "an index"), integer(value, "an item"))

    def __iter__(self) -> Iterator[int]:
        return (self[index] for index in range(len(self)))


class Setting(DeviceObject, Generic[Real]):
    """A number that `Launch.set` can change for each launch, with no new rewrite."""

    def __init__(self, name: str, default: Real) -> None:
        is_float = _type_of(default, "the default") == "f64"
        self.core = core.Setting(draft.current().claim(name), "f64" if is_float else "s64", default)
        draft.current().probe.settings.append(self.core)

    @property
    def value(self) -> Real:
        """For a hook to read."""
        return cast(Real, self.core.read(current_site()))


class CudaLibrary(DeviceObject):
    """The `__device__` functions of a `.cu` file, as attributes that a hook can call."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def __dir__(self) -> list[str]:
        return self._library.functions

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in (known := self._library.functions):
            advice = nearest(name, known) or ". It must be __device__, and not static or inline"
            raise Mistake(f"{self._library.path} has no function {name}{advice}")
        return _CudaFunction(self._library, name).call


class _CudaFunction(DeviceObject):
    def __init__(self, library: Library, name: str) -> None:
        self._library, self._name = library, name

    def call(self, *arguments: float) -> Any:
        numbers = [number(each, f"each argument of {self._name}") for each in arguments]
        return self._library.call(current_site(), self._name, numbers)


def cuda(path: str | os.PathLike[str], flags: Sequence[str] = ()) -> CudaLibrary:
    """Compile a `.cu` file, which is looked for beside the probe. `flags` go to nvcc."""
    from warplens.probe.library import Library

    if isinstance(flags, str):
        raise Mistake(f"flags must be a list, such as {flags.split()}")
    probe = draft.current().probe
    file = Path(probe.file).parent / path
    if not file.is_file():
        raise Mistake(f"there is no file {file}")
    library = Library(file, flags)
    probe.libraries.append(library.module)
    return CudaLibrary(library)
