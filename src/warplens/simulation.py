"""Replays a trace on a GPU, and writes what the model finds into a trace."""

from __future__ import annotations

import contextlib
import json
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warplens.errors import WarplensError
from warplens.timing import gpu as gpus
from warplens.timing.detail import Detail
from warplens.timing.gpu import Gpu
from warplens.timing.player import SUMMED, Player, Say, Timed, by_kernel, total, watched
from warplens.timing.registers import registers
from warplens.timing.workload import Registers, Workload
from warplens.trace import Writer, cycle_schema, manifest, shorten, stored

if TYPE_CHECKING:
    from warplens.timing.model import Job, Replay
    from warplens.timing.pricing import Suspect
    from warplens.timing.sweep import Point

_COMMIT_S = 1.0
_CYCLES, _NS = SUMMED.index("cycles"), SUMMED.index("modelled_ns")


class NothingToReplay(WarplensError):
    pass


def own_gpu(trace: Path) -> Gpu:
    """The one that the trace was simulated on, or else the nearest to the one it was made on."""
    about = manifest.load(trace)
    for row in stored.rows(trace, about, "gpus"):
        with manifest.interpreting(trace):
            name, description = str(row["gpu"]), row["description"]
            return gpus.restore(name, description, f"the GPU stored in {trace}")
    return gpus.nearest(about.arch)


@dataclass(frozen=True)
class Simulation:
    trace: Path
    gpu: Gpu
    say: Say
    workload: Workload

    @classmethod
    def of(cls, trace: Path, gpu: Gpu, say: Say) -> Simulation:
        about = manifest.load(trace)
        probes = {row["probe"] for row in stored.rows(trace, about, "probes")}
        if "traced_code" in about.tables and probes & {"instruction-trace", "memory-trace"}:
            raise NothingToReplay(
                f"{trace} has a probe's records of machine code, which the cycle model takes in "
                f"Accel-Sim's format. Run `warplens export {shlex.quote(str(trace))} --to accelsim "
                "-o FOLDER` and `warplens import FOLDER -o NEW`, and then simulate NEW."
            )
        if own := about.gpu:
            raise NothingToReplay(
                f"{trace} was recorded on {own}, and the cycle model replays only what the CPU "
                "device has run. Record the program with `warplens run --simulate GPU`, without "
                "--device gpu, or on the GPU with `--level sass --probe instruction-trace`."
            )
        workload = Workload.load(trace)
        if not workload.launches and not _has_copies_among_tasks(trace):
            raise NothingToReplay(
                f"{trace} holds no stream for the cycle model to replay. Record the program with "
                "`warplens run --simulate GPU`, or import an Accel-Sim trace."
            )
        return cls(trace, gpu, say, workload)

    def registers(self, architecture: str | None = None) -> Registers:
        with manifest.interpreting(self.trace):
            wanted = architecture or self._architecture
            return registers(self.trace, self.workload, wanted, self.say)

    def replay(self) -> list[Timed]:
        """Changes nothing."""
        player = Player(self.workload, self.gpu.values, self.registers())
        with manifest.interpreting(self.trace):
            return watched(player, lambda: list(player.play()), self.say)

    @contextlib.contextmanager
    def writing(self, output: Path, *, force: bool) -> Iterator[Writer]:
        """A copy of the trace without earlier results. New ones appear when the context ends."""
        dropped = cycle_schema.MODELLED | cycle_schema.OVER_TIME
        writer = Writer.revising(self.trace, output, dropped, force=force)
        with contextlib.closing(writer), manifest.interpreting(self.trace):
            yield writer
            writer.publish()

    def record(self, writer: Writer, detail: Detail) -> list[Timed]:
        """Replay, and write every table of the model's."""
        from warplens.timing.pricing import Pricer
        from warplens.timing.tables import Tables

        workload, counts = self.workload, self.registers()
        if detail.launch is not None and detail.launch not in workload.launches:
            self.say(f"--window names launch {detail.launch}, which has no stream to log")
        intervals, windows = detail.intervals(workload), detail.windows(workload)
        player = Player(workload, self.gpu.values, counts)
        tables, pricer = Tables(writer, self.gpu.values), Pricer(workload, self._suspects())

        def replay(job: Job) -> Replay:
            pricer.rehearse(player, job)
            interval, window = intervals.get(job.launch), windows.get(job.launch)
            tables.add(job, result := player.replay(job, interval=interval, window=window))
            logged, cycles = result.outcome["window_end"], result.outcome["cycles"]
            if window and window.begin <= logged < min(window.end, cycles):
                self.say(
                    f"the log of launch {job.launch} is full at cycle {logged:,}. "
                    "Choose a later --window, or fewer --cores, to see the rest."
                )
            return result

        launches = watched(player, lambda: list(_committing(writer, player.play(replay))), self.say)
        self._describe(writer, counts)
        figures = {each.launch: each.figures for each in launches if each.figures}
        for each in launches:
            if each.problem:
                writer.add_row("unreplayed", (each.launch, self._complaint(each)))
        for price in pricer.rows({launch: own[_CYCLES] for launch, own in figures.items()}):
            writer.add_row("prices", price)
        self._lay_out(writer, {launch: own[_NS] for launch, own in figures.items()})
        return launches

    def complain(self, launches: Sequence[Timed]) -> bool:
        """Name each kernel that could not be replayed. Returns whether there is one."""
        failed = {each.kernel: each for each in reversed(launches) if each.problem}
        for each in reversed(failed.values()):
            self.say(f"{shorten(each.kernel)}: {self._complaint(each)}")
        return bool(failed)

    def stored_results(self) -> tuple[str | None, dict[int, int]]:
        """The GPU of the cycles that the trace holds, and those by launch."""
        about = manifest.load(self.trace)
        names = [row["gpu"] for row in stored.rows(self.trace, about, "gpus", ["gpu"])]
        timings = stored.rows(self.trace, about, "timings", ["launch", "cycles"])
        cycles = {row["launch"]: row["cycles"] for row in timings}
        return names[0] if names and cycles else None, cycles

    @property
    def _architecture(self) -> str:
        return str(self.gpu.values["architecture"])

    def _complaint(self, launch: Timed) -> str:
        return f"no cycles on {self.gpu.name}: {launch.problem}"

    def _suspects(self) -> list[Suspect]:
        from warplens.analysis import suspects
        from warplens.analysis.trace import open_reader
        from warplens.timing.pricing import Suspect

        with contextlib.closing(open_reader(self.trace)) as reader:
            return [Suspect(**row) for row in suspects.suspects(reader)]

    def _describe(self, writer: Writer, counts: Registers) -> None:
        from warplens.timing import peaks

        values = self.gpu.values
        writer.add(
            "gpus",
            gpu=self.gpu.name,
            description=self.gpu.toml(),
            cores=values["core.count"],
            flops_per_s=peaks.flops_per_s(values),
            double_flops_per_s=peaks.flops_per_s(values, "double"),
            tensor_flops_per_s=peaks.tensor_flops_per_s(values),
            dram_bytes_per_s=peaks.dram_bytes_per_s(values),
        )
        for kernel_id, count in counts.items():
            writer.add_row("register_counts", (kernel_id, self._architecture, count))

    def _lay_out(self, writer: Writer, kernel_ns: dict[int, int]) -> None:
        from warplens.timing import timeline

        for row in timeline.rows(self.trace, self.workload, self.gpu.values, kernel_ns):
            writer.add_row("timeline", row)


def _has_copies_among_tasks(trace: Path) -> bool:
    about = manifest.load(trace)
    activities = stored.rows(trace, about, "activities", ["kind", "origin"])
    copies = (row for row in activities if row == {"kind": "copy", "origin": "emulated"})
    return "strands" in about.tables and any(copies)


def finish(trace: Path, gpu: Gpu, detail: Detail, say: Say) -> bool:
    """Add results to a trace that has just been recorded. Returns whether a launch failed."""
    try:
        simulation = Simulation.of(trace, gpu, say)
    except NothingToReplay:
        return False
    with simulation.writing(trace, force=True) as writer:
        return simulation.complain(simulation.record(writer, detail))


def comparison(
    gpu: Gpu, launches: Sequence[Timed], stored_gpu: str | None, stored_cycles: dict[int, int]
) -> dict[str, Any]:
    """New results beside the stored ones, in the types that JSON has."""
    rows = [each.row() | {"stored_cycles": stored_cycles.get(each.launch)} for each in launches]
    of_kernel: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        of_kernel.setdefault(str(row["kernel"]), []).append(row)
    kernels = [
        kernel | {"stored_cycles": total(of_kernel[kernel["kernel"]], "stored_cycles")}
        for kernel in by_kernel(launches)
    ]
    return {
        "origin": "modelled",
        "gpu": gpu.name,
        "stored_gpu": stored_gpu,
        **{name: total(kernels, name) for name in ("cycles", "modelled_ns", "stored_cycles")},
        "kernels": kernels,
        "launches": rows,
    }


def point_results(points: Sequence[Point]) -> list[dict[str, Any]]:
    """In the types that JSON has."""
    return [
        {
            "point": point.number,
            "settings": point.settings,
            **{name: total(point.kernels, name) for name in SUMMED},
            "estimated": any(kernel["estimated"] for kernel in point.kernels),
            "kernels": point.kernels,
        }
        for point in points
        if point.kernels is not None
    ]


def store_points(writer: Writer, points: Sequence[Point]) -> None:
    for point in points:
        for kernel in point.kernels or ():
            writer.add("sweep", point=point.number, settings=json.dumps(point.settings), **kernel)


def _committing(writer: Writer, launches: Iterator[Timed]) -> Iterator[Timed]:
    """Commit now and then, as rows are held in memory until then."""
    due = time.monotonic() + _COMMIT_S
    for launch in launches:
        yield launch
        if time.monotonic() >= due:
            writer.commit()
            due = time.monotonic() + _COMMIT_S
