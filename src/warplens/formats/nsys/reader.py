"""Reads the CUDA and NVTX tables of Nsight Systems."""

import re
from pathlib import Path

from warplens.formats.nsys.database import Database, opened
from warplens.formats.reading import FormatError
from warplens.formats.sink import Sink
from warplens.formats.timeline.events import DIRECTIONS, GpuWork, HostEvent, Role, Wait, collective
from warplens.formats.timeline.store import Process, Store

_CUPTI = "CUPTI_ACTIVITY_KIND_"
_ON_GPU = "start end deviceId streamId"
_SHAPE = "gridX gridY gridZ blockX blockY blockZ"
_LIBRARIES = ("CUBLAS_EVENTS", "CUDNN_EVENTS")
_VERSION = re.compile(r"_v\d{4,}$")
_ID_BITS = 24  # a global id has the thread in its lowest bits, and the process above them
_NO_STREAM = (None, -1, 2**32 - 1)

_PAGEABLE = 0
_NVTX_MARKS = (34, 69)
_NVTX_RANGES = (59, 60, 70, 71)  # pushed, started, and the same from an NVTXT file


def read_exports(paths: list[Path], store: Store, sink: Sink) -> None:
    exports = []
    for path in paths:
        with opened(path) as database:
            before = store.events
            exports.append(export := _Export(database, store))
            export.read()
        if store.events == before:
            raise FormatError(
                f"{path} has none of the CUDA or NVTX events of Nsight Systems. Record with "
                "`nsys profile --trace cuda,nvtx`, and convert with `nsys export --type sqlite`."
            )
        sink.credit(path, "SQLite export")
    first = min(export.epoch_ns for export in exports)
    for export in exports:
        for key in export.keys.values():
            store.processes[key].shift_ns = export.epoch_ns - first
    processes = store.processes.values()
    if len({process.number for process in processes}) < len(processes):  # on several machines
        for number, process in enumerate(processes):
            process.number = number


class _Export:
    def __init__(self, database: Database, store: Store) -> None:
        self.keys: dict[int, int] = {}
        started = database.rows("TARGET_INFO_SESSION_START_TIME", "", "utcEpochNs")
        self.epoch_ns = int(next(started, [0])[0] or 0)
        self._database, self._store = database, store

    def read(self) -> None:
        self._calls()
        self._ranges()
        self._kernels()
        self._copies()
        self._waits()
        for thread, name in self._database.rows("ThreadNames", "", "globalTid @nameId"):
            if thread and name and thread >> _ID_BITS in self.keys:
                key, number = self._thread(thread)
                self._store.processes[key].thread_names[number] = name
        self._store.flush()

    def _process(self, global_id: int | None) -> int:
        """Work whose process is not given belongs to the first."""
        process = next(iter(self.keys), 0) if global_id is None else global_id >> _ID_BITS
        if process not in self.keys:
            key = self.keys[process] = len(self._store.processes)
            self._store.processes[key] = Process(process % (1 << _ID_BITS))
        return self.keys[process]

    def _thread(self, global_id: int | None) -> tuple[int, int]:
        return self._process(global_id), (global_id or 0) % (1 << _ID_BITS)

    def _calls(self) -> None:
        for table in "RUNTIME", "DRIVER":
            rows = self._database.rows(_CUPTI + table, "start end globalTid @nameId correlationId")
            for begin, end, thread, name, correlation in rows:
                name = _VERSION.sub("", name or "unknown call")
                times = begin, max(begin, end)
                self._store.add(
                    HostEvent(*self._thread(thread), *times, name, Role.CALL, correlation or None)
                )

    def _ranges(self) -> None:
        rows = self._database.rows("NVTX_EVENTS", "start end globalTid", "eventType text @textId")
        for begin, end, thread, kind, text, registered in rows:
            if kind in _NVTX_MARKS:
                role, end = Role.LABEL, begin
            elif kind in _NVTX_RANGES or (kind is None and end is not None):
                role, end = Role.REGION, None if end is None else max(begin, end)
            else:
                continue
            name = text or registered or "unnamed range"
            self._store.add(HostEvent(*self._thread(thread), int(begin), end, name, role))
        for table in _LIBRARIES:
            for begin, end, thread, name in self._database.rows(
                table, "start end globalTid @nameId"
            ):
                times = begin, max(begin, end)
                self._store.add(
                    HostEvent(*self._thread(thread), *times, name or table, Role.REGION)
                )

    def _work(
        self, row: tuple[int, ...], name: str
    ) -> tuple[int, int, int, int, int, str, int | None]:
        """The first fields of a `GpuWork`, from those that all tables of the GPU have."""
        begin, end, device, stream, correlation, process = row[:6]
        where = self._process(process), int(device), int(stream)
        return *where, begin, max(begin, end), name, correlation or None

    def _kernels(self) -> None:
        columns = (
            f"correlationId globalPid {_SHAPE} registersPerThread staticSharedMemory "
            "dynamicSharedMemory @mangledName @demangledName @shortName @name"
        )
        for table in "KERNEL", "CONCURRENT_KERNEL":
            for row in self._database.rows(_CUPTI + table, _ON_GPU, columns):
                *facts, demangled, short, oldest = row[6:]
                name = demangled or facts[-1] or short or oldest or "unknown kernel"
                start = *self._work(row, name), None, None, False
                self._store.add(GpuWork._make((*start, *facts, collective(name), None, False)))
        # By default a CUDA graph is traced as a whole.
        columns = "correlationId globalPid graphId"
        for row in self._database.rows(_CUPTI + "GRAPH_TRACE", _ON_GPU, columns):
            self._store.add(GpuWork(*self._work(row, f"CUDA graph {row[-1]}")))

    def _copies(self) -> None:
        columns = "correlationId globalPid bytes copyKind srcKind dstKind"
        for row in self._database.rows(_CUPTI + "MEMCPY", _ON_GPU, columns):
            size, kind, *sides = row[6:]
            direction = DIRECTIONS.get(kind, "unknown")
            name = f"copy {direction.replace('_', ' ')}"
            self._store.add(GpuWork(*self._work(row, name), direction, size, _PAGEABLE in sides))
        for row in self._database.rows(_CUPTI + "MEMSET", _ON_GPU, "correlationId globalPid bytes"):
            self._store.add(GpuWork(*self._work(row, "fill"), "fill", row[-1]))

    def _waits(self) -> None:
        """A wait refers to its event's latest record, and correlation ids are in calls' order."""
        columns = "correlationId globalPid deviceId streamId eventId"
        tables = _CUPTI + "CUDA_EVENT", _CUPTI + "SYNCHRONIZATION"
        parts = [
            f"SELECT *, {is_wait} FROM ({sql})"
            for is_wait, table in enumerate(tables)
            if (sql := self._database.select(table, "", columns))
        ]
        records: dict[tuple[int, int], tuple[int, int]] = {}
        rows = self._database.query(" UNION ALL ".join(parts) + " ORDER BY 1") if parts else []
        for correlation, process, device, stream, event, is_wait in rows:
            key = self._process(process)
            if not is_wait:
                records[key, event] = stream, correlation
            elif correlation:
                stream = None if stream in _NO_STREAM else stream
                record = records.get((key, event), (None, None))
                self._store.add(Wait(key, correlation, device, stream, *record))
