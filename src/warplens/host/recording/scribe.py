"""Makes a trace's rows from the engine's results."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from warplens import languages, ptx
from warplens.host.recording.assembler import Assembler
from warplens.host.recording.defects import Record, Register
from warplens.host.recording.listing import (
    Place,
    describe,
    describe_machine_code,
    locate,
    machine_operands,
)
from warplens.host.recording.profiles import Profiles
from warplens.trace import Writer, demangle
from warplens.trace.columns import Blobs
from warplens.trace.schema import SHAPE

if TYPE_CHECKING:
    from warplens.engine import Kernel
    from warplens.engine.results import Dim3, Fault, Outcome
    from warplens.host.journal import LaunchRecord
    from warplens.host.recording.probes import ProbeScribe
    from warplens.probe.core import Probe

    Where = tuple[int, int, Dim3, Dim3]
    """A launch's process, stream, grid and block."""

_LARGEST_SOURCE = 16 << 20
_PIECE_BYTES = 4 << 20
_LIBRARY_NAME = re.compile(r"(void )?(cub|thrust|cuda)::")  # for builds with no line info
_STATUSES = {"unsupported": "not_run", "cancelled": "cancelled"}
_demangle = functools.lru_cache(1024)(demangle)


@dataclass(slots=True)
class _Known:
    id: int
    name: str
    places: list[Place]
    """By pc."""
    library: bool
    profiles: Profiles | None = None
    has_operands: bool = False


class Scribe:
    """Used by one thread. What it is told reaches the writer by the next `settle`."""

    def __init__(self, writer: Writer, arch: str, defects: Register, device: str) -> None:
        self._device = device
        self._registers: dict[int, int] = {}
        """What a GPU's driver has said, until ptxas has said the rest."""
        self._writer = writer
        self._defects = defects
        self._assembler = Assembler(arch)
        self._kernels: weakref.WeakKeyDictionary[Kernel, _Known] = weakref.WeakKeyDictionary()
        self._unlisted: dict[str, int] = {}
        self._unsettled: set[Profiles] = set()
        self._sources: set[str] = set()
        self._ids = itertools.count()

    def launch(
        self,
        kernel: Kernel,
        outcome: Outcome | None,
        launch: int,
        where: Where,
        shared_bytes: int,
        profiled: bool,
        recorded: bytes | None,
    ) -> None:
        known = self._kernels.get(kernel) or self._introduce(kernel)
        profile = footprint = None
        status = self._file_faults(launch, known, outcome.faults) if outcome else "not_run"
        if outcome and outcome.defects:
            for record, count in self._defects.count(kernel, outcome.defects).items():
                self.defect(launch, record, count)
        if outcome and profiled and status != "not_run":
            profiles = known.profiles or self._start_profiling(kernel, known)
            profile, footprint = profiles.id_of(outcome), profiles.footprint_of(outcome)
            self._unsettled.add(profiles)
            if recorded is not None and status == "ok":
                self._store_stream(launch, kernel, known, recorded)
        process, stream, grid, block = where
        duration = outcome and outcome.duration_ns
        row = launch, known.id, profile, footprint, process, self._device, stream, *grid, *block
        checked = outcome and outcome.is_checked
        self._writer.add_row("launches", (*row, shared_bytes, duration, None, status, checked))

    def unlisted(self, name: str, record: LaunchRecord, status: str, excuse: str | None) -> None:
        if name not in self._unlisted:
            self._unlisted[name] = kernel_id = next(self._ids)
            self._writer.add("kernels", kernel_id=kernel_id, kernel=_demangle(name), mangled=name)
        self._writer.add(
            "launches",
            launch=record.number,
            kernel_id=self._unlisted[name],
            process=record.process,
            device=self._device,
            stream=record.stream,
            **dict(zip(SHAPE, record.grid + record.block, strict=True)),
            dynamic_shared_bytes=record.shared_bytes,
            status=status,
        )
        if excuse:
            self.finding(record.number, "not_profiled", name, None, None, excuse)

    def finding(
        self,
        launch: int | None,
        kind: str,
        kernel: str | None,
        file: str | None,
        line: int | None,
        message: str,
        occurrences: int = 1,
        pc: int | None = None,
    ) -> None:
        self.keep_source(file)
        row = launch, kind, kernel and _demangle(kernel), file, line, message, occurrences, pc
        self._writer.add_row("findings", row)

    def defect(self, launch: int | None, record: Record, count: int) -> None:
        for file, line in record.place, record.other:
            self.keep_source(file if line else None)  # a leak's may be a binary
        pc, other_pc = record.pcs
        row = launch, record.kind, record.kernel, *record.place, record.message, count, pc
        rest = record.number, *record.other, other_pc, record.suppression
        self._writer.add_row("findings", row + rest)

    def source(self, file: str, text: str) -> None:
        if file not in self._sources:
            self._sources.add(file)
            self._writer.add("sources", file=file, text=text)

    def activity(
        self,
        row: tuple[Any, ...],
        details: tuple[Any, ...],
        dependencies: tuple[tuple[int, str], ...],
    ) -> None:
        id, process, track, kind, name, *rest = row
        row = id, process, track, kind, _demangle(name), *rest, "emulated", *details
        self._writer.add_row("activities", row)
        for source, edge in dependencies:
            self._writer.add_row("dependencies", (source, id, edge))

    def probes(self, probes: Iterable[Probe]) -> None:
        for probe in probes:
            self._probe_scribe.introduce(probe)

    def probe_results(self, launch: int, kernel: Kernel, *results: Any) -> None:
        self._probe_scribe.results(launch, self._listed(kernel), *results)

    def probe_records(self, launch: int, kernel: Kernel, *records: Any) -> None:
        self._probe_scribe.records(launch, self._listed(kernel), *records)
        if kernel.level == "sass" and not (known := self._kernels[kernel]).has_operands:
            for offset, row in machine_operands(kernel):
                self._writer.add_row("operands", (known.id, *row))
                self._writer.add("traced_code", kernel_id=known.id, pc=row[0], address=offset)
            known.has_operands = True

    def settle(self) -> None:
        while self._unsettled:
            self._unsettled.pop().settle()
        for kernel_id, resources in self._assembler.results():
            self._writer.add(
                "resources",
                kernel_id=kernel_id,
                registers=self._registers.pop(kernel_id, resources.registers),
                stack_bytes=resources.stack_bytes,
                spill_store_bytes=resources.spill_store_bytes,
                spill_load_bytes=resources.spill_load_bytes,
            )

    def await_resources(self) -> None:
        self._assembler.wait()
        self.settle()
        for kernel_id, registers in self._registers.items():
            self._writer.add("resources", kernel_id=kernel_id, registers=registers)

    def close(self) -> None:
        self._assembler.stop()

    @functools.cached_property
    def _probe_scribe(self) -> ProbeScribe:
        from warplens.host.recording.probes import ProbeScribe

        return ProbeScribe(self._writer)

    def _listed(self, kernel: Kernel) -> int:
        """The id of a kernel, once its code is stored."""
        known = self._kernels.get(kernel) or self._introduce(kernel)
        if not known.profiles:
            self._start_profiling(kernel, known)
        return known.id

    def _store_stream(self, launch: int, kernel: Kernel, known: _Known, stream: bytes) -> None:
        if not known.has_operands:
            from warplens.engine.capture import operands

            for row in operands(kernel):
                self._writer.add_row("operands", (known.id, *row))
            known.has_operands = True
        if len(stream) <= _PIECE_BYTES:
            self._writer.add_row("streams", (launch, stream))
            return
        for start in range(0, len(stream), _PIECE_BYTES):
            piece = memoryview(stream)[start : start + _PIECE_BYTES]
            uncopied = Blobs(np.array([0, len(piece)], np.int32), piece)
            self._writer.add_columns("streams", {"launch": [launch], "piece": uncopied})

    def _file_faults(self, launch: int, known: _Known, faults: list[Fault]) -> str:
        """Store them as findings, and return the launch's status."""
        status = "ok"
        for fault in faults:
            place = Place() if fault.pc is None else known.places[fault.pc]
            kind = "not_profiled" if fault.kind == "unsupported" else fault.kind
            self.finding(launch, kind, known.name, *place, fault.message, fault.count, fault.pc)
            if fault.fatal:
                status = _STATUSES.get(fault.kind, "failed")
        return status

    def _introduce(self, kernel: Kernel) -> _Known:
        places = locate(kernel)
        home = Place(kernel.module.name) if ptx.is_library(kernel.module.name) else Place()
        name, first = _demangle(kernel.name), next((p for p in places if p.line), home)
        library = first.in_library or _LIBRARY_NAME.match(name) is not None
        known = _Known(next(self._ids), name, places, library)
        self._writer.add(
            "kernels",
            kernel_id=known.id,
            kernel=known.name,
            mangled=kernel.name,
            level=kernel.level,
            file=first.file,
            line=first.line,
            library=library,
            debug="debug" in kernel.module.options,
            may_wait=kernel.may_wait,
            static_shared_bytes=kernel.shared_bytes,
            local_array_bytes=kernel.local_bytes,
            language=languages.of_target(kernel.module.options).name,
        )
        if kernel.registers is not None:
            self._registers[known.id] = kernel.registers
        self._kernels[kernel] = known
        return known

    def _start_profiling(self, kernel: Kernel, known: _Known) -> Profiles:
        if kernel.level == "ptx":
            text = ptx.extract(kernel.module, kernel.name)
            self._assembler.submit(known.id, text, kernel.name, urgent=not known.library)
            self._writer.add("assembly", kernel_id=known.id, text=text)
            rows = describe(kernel, known.places)
        else:
            rows = describe_machine_code(kernel, known.places)
        for row in rows:
            self._writer.add_row("code", (known.id, *row))
        for place in known.places:
            self.keep_source(place.file)
        known.profiles = Profiles(self._writer, known.id, self._ids)
        return known.profiles

    def keep_source(self, file: str | None) -> None:
        if file is None or file in self._sources:
            return
        path = Path(file)
        with contextlib.suppress(OSError, ValueError):  # often the program was built elsewhere
            if path.is_file() and path.stat().st_size <= _LARGEST_SOURCE:
                self.source(file, path.read_text(encoding="utf-8-sig", errors="replace"))
        self._sources.add(file)
