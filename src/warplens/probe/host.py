"""What a probe's host callbacks are given."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from warplens.probe.core import Array, Instruction, Kernel, Mistake, Probe, Setting, Stream, Table

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

Key = TypeVar("Key", bound=Hashable)

RECORDS_KEPT = 1 << 18
"""The most records of one launch that `Launch.records` gives."""

_COMBINE: dict[str, Callable[[int, int], int]] = {"sum": operator.add, "max": max, "min": min}


class Declared(Protocol):
    """A counter, a histogram, a stream or a setting, as a probe declares it."""

    @property
    def core(self) -> Table | Array | Stream | Setting: ...


@dataclass(frozen=True, slots=True)
class ApiCall:
    """A call of CUDA or OpenCL that has just been served."""

    name: str
    process: int
    thread: int
    status: int
    """Its error code, which is 0 for success."""


class Row(NamedTuple):
    """One figure. Whatever it is not keyed by is None."""

    value: int
    label: str | None = None
    bin: int | None = None
    instruction: Instruction | None = None
    site: str | None = None
    """The kind of site, such as `before` or `block_entry`."""
    block: int | None = None
    """Linear in the grid, x fastest."""
    warp: int | None = None
    """Within its block."""
    thread: int | None = None
    """Linear in its block, x fastest."""


class Record(NamedTuple):
    """What one warp sent to a stream."""

    instruction: Instruction
    label: str | None
    block: int
    warp: int
    lanes: tuple[int, ...]
    """Those that took part."""
    fields: dict[str, tuple[Any, ...]]
    """For each field, its values in those lanes."""


class Results:
    """A counter's or a histogram's figures. Sums that are 0 are left out."""

    def __init__(
        self,
        output: Table | Array,
        overall: Callable[[], Iterable[Row]],
        each: Callable[[], Iterable[Row]] | None = None,
    ) -> None:
        """`overall` gives the rows with all blocks, warps or threads taken together."""
        self._combine, self._overall, self._each = _combination(output), overall, each or overall

    def __repr__(self) -> str:
        return f"<Results: {self.total:,} in all>"

    @cached_property
    def rows(self) -> list[Row]:
        return list(self._each())

    @cached_property
    def total(self) -> int:
        """The sum of all figures, or else the greatest or the least. It is 0 if there are none."""
        return self._by(lambda _: None).get(None, 0)

    @cached_property
    def by_label(self) -> dict[str | None, int]:
        return self._by(lambda row: row.label)

    @cached_property
    def by_bin(self) -> dict[int | None, int]:
        return self._by(lambda row: row.bin)

    @cached_property
    def by_site(self) -> dict[Instruction | None, int]:
        """By the instruction that each site stands at."""
        return self._by(lambda row: row.instruction)

    @cached_property
    def by_line(self) -> dict[tuple[str | None, int | None], int]:
        """By source file and line."""
        return self._by(lambda r: (i.file, i.line) if (i := r.instruction) else (None, None))

    def _by(self, key_of: Callable[[Row], Key]) -> dict[Key, int]:
        found: dict[Key, int] = {}
        for row in self._overall():
            key = key_of(row)
            found[key] = self._combine(found[key], row.value) if key in found else row.value
        return found


_totals: weakref.WeakKeyDictionary[Table | Array, dict[Row, int]] = weakref.WeakKeyDictionary()


def totals(output: Declared) -> Results:
    """Over all instrumented launches so far, and so not by block, warp or thread."""
    table = _counted(output)
    rows = [key._replace(value=value) for key, value in _totals.get(table, {}).items()]
    return Results(table, lambda: rows)


def add_to_totals(output: Table | Array, rows: Iterable[Row]) -> None:
    """For warplens to call at the end of each launch."""
    known, combine = _totals.setdefault(output, {}), _combination(output)
    for row in rows:
        key = row._replace(value=0)
        known[key] = combine(known[key], row.value) if key in known else row.value


class Run(Protocol):
    """One launch, as all of its probes share it."""

    kernel: Kernel
    chosen: dict[Probe, bool]
    settings: dict[Setting, float]
    has_ended: bool

    def results(self, output: Table | Array) -> Results: ...

    def records(self, stream: Stream) -> list[Record]: ...

    def variable(self, probe: Probe, name: str) -> memoryview: ...


class Shape(Protocol):
    @property
    def number(self) -> int: ...

    @property
    def process(self) -> int: ...

    @property
    def stream(self) -> int: ...

    @property
    def grid(self) -> tuple[int, int, int]: ...

    @property
    def block(self) -> tuple[int, int, int]: ...


class Launch:
    """A launch that is about to start, or has just ended, as one probe sees it."""

    def __init__(self, probe: Probe, run: Run, shape: Shape) -> None:
        self._probe, self._run = probe, run
        self.number = shape.number
        """From 0, as in the trace."""
        self.kernel = run.kernel
        self.grid = shape.grid
        self.block = shape.block
        self.stream = shape.stream
        self.process = shape.process

    def __repr__(self) -> str:
        return f"<Launch {self.number} of {self.kernel.name}>"

    @property
    def instrumented(self) -> bool:
        """Whether this probe's code is in the launch. Set it when the launch begins."""
        return self._run.chosen[self._probe]

    @instrumented.setter
    def instrumented(self, wanted: bool) -> None:
        self._require_begin("whether it is instrumented")
        self._run.chosen[self._probe] = bool(wanted)

    def set(self, setting: Declared, value: float) -> None:
        """Give a setting another value than its default, for this launch alone."""
        self._require_begin("a setting")
        core = getattr(setting, "core", setting)
        if not isinstance(core, Setting):
            raise Mistake(f"only a setting can be set, and this is a {type(setting).__name__}")
        if core.type == "f64":
            value = float(value)
        elif value != int(value) or not -(1 << 63) <= value < 1 << 64:
            raise Mistake(f"the setting {core.name} holds 64-bit integers, and {value} is not one")
        self._run.settings[core] = value

    def results(self, output: Declared) -> Results:
        """What this launch counted, which is nothing if it was not instrumented."""
        self._require_end("results")
        return self._run.results(_counted(output))

    def totals(self, output: Declared) -> Results:
        """What all instrumented launches that have ended counted together."""
        return totals(output)

    def records(self, stream: Declared) -> list[Record]:
        """Those that this launch sent, which must be at most 262,144. The trace has no limit."""
        self._require_end("records")
        core = getattr(stream, "core", stream)
        if not isinstance(core, Stream):
            raise Mistake(f"only a stream has records, and this is a {type(stream).__name__}")
        return self._run.records(core)

    def variable(self, name: str, dtype: DTypeLike = "uint64") -> NDArray[Any]:
        """A `__device__` variable of the probe's CUDA file, to read or to write."""
        import numpy as np

        storage = self._run.variable(self._probe, name)
        if storage.nbytes % np.dtype(dtype).itemsize:
            raise Mistake(
                f"{name} has {storage.nbytes} bytes, which is no whole number of "
                f'{np.dtype(dtype)}. Give its type, such as dtype="int32"'
            )
        return np.frombuffer(storage, dtype)

    def _require_begin(self, what: str) -> None:
        if self._run.has_ended:
            raise Mistake(f"the launch has ended, so {what} can no longer be changed")

    def _require_end(self, what: str) -> None:
        if not self._run.has_ended:
            raise Mistake(f"the launch has not run yet, so it has no {what}. Ask at its end")


def _counted(output: Declared) -> Table | Array:
    core = getattr(output, "core", output)
    if not isinstance(core, Table | Array):
        raise Mistake(f"a counter or a histogram is needed here, not a {type(output).__name__}")
    return core


def _combination(output: Table | Array) -> Callable[[int, int], int]:
    return _COMBINE[output.combine if isinstance(output, Table) else "sum"]
