"""The counters and findings of the launches in a `with` block."""

from __future__ import annotations

import contextlib
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from warplens.defects import Defect
from warplens.errors import WarplensError
from warplens.profiling import sources

Place = tuple[str | None, int | None]

_NOT_SERVED = (
    "warplens.profile saw no launch. It sees those of CUDA only in a process that warplens has "
    "started, as in `warplens run -- pytest`, and this is not one."
)
_NOT_CHECKED = "was not checked. Use `warplens run --check`, or pass check=True to load_ptx."
_STILL_OPEN = "a profile has no results until its `with` block has ended"
_NO_LAUNCHES = (
    "no kernel was launched in the `with warplens.profile()` block, so it has nothing to assert "
    "on. Launches of other processes do not count, nor do those that a graph only captured."
)


class Finding(NamedTuple):
    """A row of the view `findings`."""

    kind: str
    kernel: str
    file: str | None
    line: int | None
    message: str


class ProfiledLaunch:
    """One launch of a `Profile`."""

    def __init__(self, source: sources.Source, index: int) -> None:
        about: dict[str, Any] = source.summary["launches"][index]
        self.kernel: str = about["kernel"]
        self.number: int | None = about["number"] if isinstance(source, sources.Served) else None
        """In the trace of `warplens run`."""
        self.grid: tuple[int, ...] = tuple(about["grid"])
        self.block: tuple[int, ...] = tuple(about["block"])
        self._source, self._index, self._about = source, index, about

    @property
    def counters(self) -> dict[str, int]:
        return _summed(self.lines.values())

    @property
    def lines(self) -> dict[Place, dict[str, int]]:
        """The counters by source file and line."""
        if failure := self._about["failure"]:  # part of a count would pass an upper bound
            raise WarplensError(f"{self} has no counters, as it {failure}")
        rows = self._source.summary["counts"][self._about["counts"]]
        return {(file, line): dict(counts) for (file, line), counts in rows}

    @property
    def findings(self) -> list[Finding]:
        rows = self._source.findings.get(self._index, ())
        return [Finding._make(map(row.get, Finding._fields)) for row in rows]

    @property
    def defects(self) -> list[Defect]:
        """What checking found, errors first."""
        if failure := self._about["failure"]:  # what it never came to would pass for clean
            raise WarplensError(f"{self} was not checked to its end, as it {failure}")
        if not self._about["checked"]:
            raise WarplensError(f"{self} {_NOT_CHECKED}")
        rows = self._source.findings.get(self._index, ())
        found = (
            Defect._make(map(row.get, Defect._fields)) for row in rows if row["defect"] is not None
        )
        return sorted(found, key=lambda defect: defect.severity)

    def __repr__(self) -> str:
        number = "" if self.number is None else f" {self.number}"
        return f"<launch{number} of {self.kernel}>"


class Profile:
    """Made by `warplens.profile`. Reading it waits for its launches.

    docs/metrics.md defines the counters.
    """

    def __init__(self, collect: Callable[[], list[ProfiledLaunch]]) -> None:
        self._collect = functools.cache(collect)

    @property
    def launches(self) -> list[ProfiledLaunch]:
        """In the order in which they were made."""
        return self._collect().copy()

    @property
    def counters(self) -> dict[str, int]:
        return _summed(self.lines.values())

    @property
    def lines(self) -> dict[Place, dict[str, int]]:
        """The counters by source file and line."""
        totals: defaultdict[Place, Counter[str]] = defaultdict(Counter)
        for launch in self._some_launches():
            for place, counts in launch.lines.items():
                totals[place].update(counts)
        return {place: dict(counts) for place, counts in totals.items()}

    @property
    def findings(self) -> list[Finding]:
        """Those of every launch, with exact repeats left out."""
        found = (finding for launch in self._some_launches() for finding in launch.findings)
        return list(dict.fromkeys(found))

    @property
    def defects(self) -> list[Defect]:
        """Those of every launch, each once, with its total count."""
        totals: Counter[Defect] = Counter()
        for launch in self._some_launches():
            for defect in launch.defects:
                totals[defect._replace(occurrences=0)] += defect.occurrences
        found = (defect._replace(occurrences=count) for defect, count in totals.items())
        return sorted(found, key=lambda defect: defect.severity)

    def only(self, kernels: str) -> Profile:
        """The launches of the kernels whose names hold a match of a regular expression."""
        try:
            pattern = re.compile(kernels)
        except re.error as error:
            raise WarplensError(f"{kernels!r} is not a regular expression: {error}") from None
        launches = self._some_launches()
        if chosen := [launch for launch in launches if pattern.search(launch.kernel)]:
            return Profile(lambda: chosen)
        names = ", ".join(dict.fromkeys(launch.kernel for launch in launches))
        raise WarplensError(f"no kernel of the block matches {kernels!r}. It launched: {names}")

    def _some_launches(self) -> list[ProfiledLaunch]:
        """A sum over none would pass any test of an upper bound."""
        if not (launches := self.launches):
            raise WarplensError(_NO_LAUNCHES)
        return launches


@contextlib.contextmanager
def profile(*, this_thread: bool = False) -> Iterator[Profile]:
    """Collect the launches that this process makes within the `with` block.

    It sees those of `load_ptx`, and under `warplens run` those of any CUDA client. With
    `this_thread`, it leaves out other threads' launches.
    """
    served = [sources.Served(this_thread)] if sources.is_served() else []
    opened = [*served, own := sources.InProcess(this_thread)]

    def collect() -> list[ProfiledLaunch]:
        if own.is_open:
            raise WarplensError(_STILL_OPEN)
        launches = (ProfiledLaunch(each, index) for each in opened for index in range(each.count))
        return sorted(launches, key=lambda launch: launch._about["made_ns"])

    try:
        try:
            yield Profile(collect)
        finally:
            for source in reversed(opened):
                source.close()
    except Exception as error:  # most likely a client's, which found no driver
        if not served and not own.count:
            error.add_note(_NOT_SERVED)
        raise
    if not served and not own.count:
        raise WarplensError(_NOT_SERVED)


def _summed(rows: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for row in rows:
        total.update(row)
    return dict(total)
