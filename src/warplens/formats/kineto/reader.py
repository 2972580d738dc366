"""Reads Kineto's events. Each file is one process."""

import re
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any

from warplens.formats.kineto.document import Document
from warplens.formats.reading import FormatError, Malformed, blaming, quote
from warplens.formats.sink import Sink
from warplens.formats.timeline.events import (
    GpuWork,
    HostEvent,
    Role,
    StreamLabel,
    Wait,
    collective,
)
from warplens.formats.timeline.store import Process, Store

Json = dict[str, Any]

# Each with the name that it had before PyTorch 1.13, in lower case.
_CALLS = {"cuda_runtime", "runtime", "cuda_driver"}
_REGIONS = {"cpu_op", "operator", "user_annotation", ""}
_KERNELS = {"kernel"}
_COPIES = {"gpu_memcpy", "memcpy"}
_FILLS = {"gpu_memset", "memset"}
_ON_STREAMS = {"cuda_sync", "gpu_user_annotation", "cuda_profiler_range"}
_SESSION = "trace"

_SIDES = {"H": "host", "D": "device", "A": "device", "P": "device"}
_DIRECTION = re.compile(r"\b([HDAP])to([HDAP])\b")
_NUMBER = re.compile(r"-?\d{1,18}$")
_NO_STREAM = (-1, 2**32 - 1)
_LATEST_NS = 1 << 62
_LARGEST = 1 << 63


def read_ranks(paths: list[Path], store: Store, sink: Sink) -> None:
    ranks = [_Rank(path, key, store) for key, path in enumerate(paths)]
    for rank in ranks:
        rank.read(sink)
    bases = [rank.facts.get("base_ns", 0) for rank in ranks]
    for key, (rank, number) in enumerate(zip(ranks, _numbers(ranks), strict=True)):
        store.processes[key] = Process(number, bases[key] - min(bases), rank.thread_names)
        sink.credit(rank.path, f"{'rank' if 'rank' in rank.facts else 'process'} {number}")


def _numbers(ranks: list["_Rank"]) -> list[int]:
    """Ranks on different machines may have the same process id."""
    if all("rank" in rank.facts for rank in ranks):
        owners: dict[int, _Rank] = {}
        for rank in ranks:
            if (other := owners.setdefault(rank.facts["rank"], rank)) is not rank:
                raise FormatError(
                    f"{other.path} and {rank.path} are both of rank {rank.facts['rank']}. A trace "
                    "holds one run, so name one file for each rank."
                )
        return list(owners)
    pids = [rank.pid for rank in ranks]
    return pids if len(set(pids)) == len(pids) else list(range(len(ranks)))


class _Rank:
    def __init__(self, path: Path, key: int, store: Store) -> None:
        self.path, self.pid = path, 0
        self.facts: dict[str, int] = {}
        self.thread_names: dict[int, str] = {}
        self._key, self._store = key, store
        self._names: dict[object, int] = {}
        self._skipped: Counter[str] = Counter()
        self._taken = 0

    def read(self, sink: Sink) -> None:
        document = Document(self.path)
        with blaming(self.path):
            for number, event in enumerate(document.events(), 1):
                try:
                    self._take(event)
                except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
                    raise Malformed(_fault(number, event, error)) from None
            self._store.flush()
        self.facts = document.facts
        if not self._taken:
            cause = "is cut short before its first event" if document.cut else "has no events"
            raise FormatError(
                f"{self.path} {cause}. Export it again, after the profiler has stopped."
            )
        if document.cut:
            sink.whole = False
            sink.warn(
                self.path,
                f"The file is cut short at line {document.line:,}. The {self._taken:,} events "
                "before that were imported, but they may be from any part of the run.",
            )
        for cause, count in self._skipped.items():
            sink.warn(self.path, f"Events that were left out, as they {cause}: {count:,}.")

    def _take(self, event: Json) -> None:
        phase = event.get("ph")
        if phase == "M" and event.get("name") == "thread_name":
            self.thread_names[self._number(event.get("tid"))] = str(event["args"].get("name"))
        elif phase in ("B", "E"):
            self._skipped["are in two halves, which PyTorch does not write"] += 1
        if phase != "X" or (category := event.get("cat", "").lower()) == _SESSION:
            return
        name, arguments = str(event["name"]), event.get("args") or {}
        begin = _nanoseconds(event["ts"])
        end = begin + max(0, _nanoseconds(event["dur"]))
        correlation = _optional(arguments.get("correlation"))
        if category in _KERNELS | _COPIES | _FILLS | _ON_STREAMS:
            if not begin and not end and self._taken and correlation:
                self._skipped["have no time"] += 1
                return
            device = self._number(arguments.get("device", event.get("pid")))
            stream = self._number(arguments.get("stream", event.get("tid")))
            work = GpuWork(self._key, device, stream, begin, end, name, correlation)
            self._on_gpu(category, work, arguments)
        else:
            role = Role.CALL if category in _CALLS else Role(category not in _REGIONS)
            self.pid = self.pid or self._number(event.get("pid"))
            thread = self._number(event.get("tid"))
            self._store.add(HostEvent(self._key, thread, begin, end, name, role, correlation))
        self._taken += 1

    def _on_gpu(self, category: str, work: GpuWork, arguments: Json) -> None:
        if category in _KERNELS:
            self._store.add(_kernel(work, arguments))
        elif category in _ON_STREAMS:
            stream = None if work.stream < 0 else work.stream
            flag = "sync" if category == "cuda_sync" else None
            times = work.begin_ns, work.end_ns
            self._store.add(StreamLabel(self._key, work.device, stream, *times, work.name, flag))
            if flag and work.correlation is not None:
                event_stream = _optional(arguments.get("wait_on_stream"))
                record = _optional(arguments.get("wait_on_cuda_event_record_corr_id"))
                stream = None if stream in _NO_STREAM else stream
                event = (None, None) if event_stream in _NO_STREAM else (event_stream, record)
                self._store.add(Wait(self._key, work.correlation, work.device, stream, *event))
        else:
            self._store.add(
                work._replace(
                    direction="fill" if category in _FILLS else _direction(work.name),
                    bytes=_optional(arguments.get("bytes")),
                    pageable="Pageable" in work.name,
                )
            )

    def _number(self, name: object) -> int:
        """A process, thread or stream. Old traces write those as text, such as `stream 7`."""
        if isinstance(name, int):
            return name
        if name not in self._names:
            found = _NUMBER.search(str(name))
            self._names[name] = int(found[0]) if found else -2 - len(self._names)
        return self._names[name]


def _kernel(work: GpuWork, arguments: Json) -> GpuWork:
    """Kineto gives static and dynamic shared memory only as their sum."""
    grid, block = (
        [*map(_whole, shape), 1, 1][:3] if (shape := arguments.get(key)) else [None] * 3
        for key in ("grid", "block")
    )
    group = arguments.get("Process Group Name", ""), arguments.get("Process Group Ranks", "")
    return GpuWork._make(
        (
            *work[: GpuWork._fields.index("grid_x")],
            *grid,
            *block,
            _optional(arguments.get("registers per thread")),
            *(None, None, None),
            collective(work.name, arguments.get("Collective name", ""), str(group)),
            *(None, False),
        )
    )


def _direction(name: str) -> str:
    found = _DIRECTION.search(name)
    return f"{_SIDES[found[1]]}_to_{_SIDES[found[2]]}" if found else "unknown"


def _nanoseconds(microseconds: int | Decimal | str) -> int:
    """A double would lose the last digits."""
    exact = microseconds if isinstance(microseconds, int) else Decimal(microseconds)
    if not -_LATEST_NS < exact * 1000 < _LATEST_NS:
        raise ValueError(f"{quote(str(microseconds))} is no time in microseconds")
    return round(exact * 1000)


def _optional(value: Any) -> int | None:
    return None if value is None else _whole(value)


def _whole(value: Any) -> int:
    """Spelling out 1e999999999 would take hours."""
    if isinstance(value, Decimal) and not -_LARGEST < value < _LARGEST:
        raise ValueError(f"{quote(str(value))} is too large")
    return int(value)


def _fault(number: int, event: object, error: Exception) -> str:
    if not isinstance(event, dict):
        return f"event {number:,} is not a JSON object"
    cause = f"has no {error}" if isinstance(error, KeyError) else f"has an invalid value ({error})"
    if isinstance(error, ArithmeticError):
        cause = "has a time that is no number"
    return f"event {number:,}, {quote(str(event.get('name', '')))}, {cause}"
