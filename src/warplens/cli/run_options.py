"""What a run was asked for, and the mistakes that show before the program starts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from warplens import architectures
from warplens.cli import arguments
from warplens.cli.messages import say
from warplens.errors import WarplensError

if TYPE_CHECKING:
    from warplens.host.journal import Selection
    from warplens.host.probing.probes import Probes
    from warplens.probe.core import Probe
    from warplens.suppressions import Suppression

_FOR_THE_MODEL = ("settings", "sample_blocks", "stream_limit", "interval", "window", "cores")
_FOR_THE_CPU_DEVICE = {
    "threads": "",
    "arch": " Choose among GPUs with CUDA_VISIBLE_DEVICES.",
    "keep_going": "",
    "check": " NVIDIA's compute-sanitizer checks on a GPU.",
    "shuffle": "",
    "tasks": " A run on a GPU always has the graph of its calls, copies and kernels, for `whatif`.",
    "simulate": "",
}


class Options(NamedTuple):
    output: Path | None = None
    force: bool = False
    kernels: str | None = None
    launches: str | None = None
    device: str = "cpu"
    level: str = "ptx"
    arch: str | None = None
    threads: int | None = None
    keep_going: bool = False
    probes: Sequence[str] = ()
    sample: str | None = None
    check: bool = False
    suppressions: Sequence[Path] = ()
    sarif: Path | None = None
    shuffle: int | None = None
    tasks: bool = False
    split_for: int | None = None
    task_limit: int | None = None
    simulate: str | None = None
    settings: Sequence[str] = ()
    sample_blocks: int | None = None
    stream_limit: int | None = None
    interval: int | None = None
    window: str | None = None
    cores: str | None = None

    @property
    def tunes_the_model(self) -> bool:
        return any(map(self._has, _FOR_THE_MODEL))

    def refuse_conflicts(self) -> None:
        if self.device == "gpu":
            for name in filter(self._has, _FOR_THE_CPU_DEVICE):
                raise WarplensError(
                    f"{_flag(name)} is for the CPU device, so leave out either it or "
                    f"--device gpu.{_FOR_THE_CPU_DEVICE[name]}"
                )
        elif self.level == "sass":
            raise WarplensError(
                "--level sass needs --device gpu, as only a GPU runs machine code. To look at it "
                "or rewrite it without one, use `warplens sass` or `warplens instrument`."
            )
        if self.suppressions and not self.check:
            raise WarplensError("--suppressions is for the findings of --check, so add that.")
        if not self.tasks:
            for name in filter(self._has, ("split_for", "task_limit")):
                raise WarplensError(f"{_flag(name)} is for the task graph, so add --tasks.")
        if not self.tasks and self.simulate is None:
            for name in filter(self._has, _FOR_THE_MODEL):
                raise WarplensError(f"{_flag(name)} is for the cycle model, so add --simulate GPU.")

    def note_surprises(self) -> None:
        if (self.threads or 1) > 1 and (self.check or self.shuffle is not None):
            flag = "--check" if self.check else "--shuffle"
            say(
                f"{flag} runs each kernel on one CPU thread, so --threads {self.threads} has no "
                "effect."
            )
        if self.tasks and self.cores and self.simulate is None:
            say(
                "--cores chooses which of a modelled GPU's cores are logged. To predict the time "
                "on more CPU cores, give it to `warplens whatif`."
            )

    def architecture(self) -> architectures.Architecture:
        return architectures.lookup(architectures.DEFAULT if self.arch is None else self.arch)

    def selection(self) -> Selection:
        from warplens.host.journal import Selection

        return Selection(arguments.kernel_pattern(self.kernels), *_bounds(self.launches))

    def load_suppressions(self) -> Sequence[Suppression]:
        if not self.suppressions:
            return ()
        from warplens.suppressions import load

        return load(self.suppressions)

    def load_probes(self, own: Sequence[Probe]) -> Probes | None:
        """`own` are those that count on a GPU."""
        if not self.probes and not own:
            if self.sample is not None:
                raise WarplensError(
                    "--sample chooses the launches that are probed, so add a --probe."
                )
            return None
        from warplens.host.probing.choice import load_all
        from warplens.host.probing.probes import Probes

        every = re.fullmatch(r"\s*(?:0*([1-9]\d{,17})|shape)\s*", self.sample or "1", re.IGNORECASE)
        if not every:
            raise WarplensError(
                f"--sample {self.sample} is neither `shape` nor a number from 1. Write --sample 10 "
                "to probe every tenth launch of each kernel."
            )
        probes = load_all(self.probes)
        return (
            Probes(probes, int(every[1]) if every[1] else "shape", own) if probes or own else None
        )

    def _has(self, name: str) -> bool:
        return bool(getattr(self, name) != self._field_defaults[name])


def _flag(name: str) -> str:
    return "--set" if name == "settings" else f"--{name.replace('_', '-')}"


def _bounds(launches: str | None) -> tuple[int, int | None]:
    bounds = re.fullmatch(r"\s*(\d{,18})\s*:\s*(\d{,18})\s*", ":" if launches is None else launches)
    if not bounds:
        raise WarplensError(
            f"--launches {launches} is not FIRST:END. Write 2:5 for launches 2, 3 and 4; "
            "either number may be left out."
        )
    first, end = int(bounds[1] or 0), int(bounds[2]) if bounds[2] else None
    if end is not None and end <= first:
        raise WarplensError(
            f"--launches {launches} selects nothing, because END is not included. "
            f"For launch {first} alone, write {first}:{first + 1}."
        )
    return first, end
