"""`warplens run`: run a program and record a trace."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import gc
import itertools
import os
import re
import shlex
import signal
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from warplens import architectures
from warplens.cli import arguments
from warplens.cli.messages import say
from warplens.errors import WarplensError

if TYPE_CHECKING:
    from warplens.host.gpu.passage import Passage
    from warplens.host.probing.probes import Probes
    from warplens.host.recording.streams import Streams
    from warplens.host.session import Settings
    from warplens.probe.core import Probe
    from warplens.suppressions import Suppression
    from warplens.timing.detail import Detail

_MOST_THREADS = 1024
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_INSTEAD_ON_A_GPU = {
    "tasks": " A run on a GPU always has the graph of its calls, copies and kernels, for `whatif`.",
    "check": " NVIDIA's compute-sanitizer checks on a GPU.",
    "arch": " Choose among GPUs with CUDA_VISIBLE_DEVICES.",
}


@click.command(cls=arguments.TakesProbes, context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- PROGRAM [ARG]...")
@click.option(
    "-o",
    "--output",
    type=arguments.PATH,
    metavar="TRACE",
    help="The trace to write [default: PROGRAM.warplens]",
)
@arguments.force
@click.option(
    "--device",
    type=click.Choice(["cpu", "gpu"], case_sensitive=False),
    default="cpu",
    help="Where kernels run. On a GPU, probes count, and `--probe none` gives clean times.",
)
@click.option(
    "--level",
    type=click.Choice(["ptx", "sass"], case_sensitive=False),
    default="ptx",
    help="Put probes in PTX, or in the machine code of an sm_90 GPU, which needs no PTX. Rewritten "
    "machine code has never run on hardware.",
)
@click.option(
    "--threads",
    type=click.IntRange(1, _MOST_THREADS),
    metavar="N",
    help="CPU threads for each kernel; with 1, runs repeat exactly [default: all cores]",
)
@click.option("--kernels", metavar="REGEX", help="Profile only kernels whose name has a match.")
@click.option(
    "--launches",
    metavar="FIRST:END",
    help="Profile only these launches, counted from 0 and without END. Others still run.",
)
@arguments.probes
@click.option(
    "--sample",
    metavar="shape|N",
    help="Probe one launch of each kernel and shape, or every Nth of each kernel, and estimate "
    "the others.",
)
@click.option(
    "--arch",
    metavar="sm_XX",
    help=f"The compute capability that the device reports [default: {architectures.DEFAULT}, or "
    "the simulated GPU's if that is newer]",
)
@click.option(
    "--keep-going",
    is_flag=True,
    help="Report an invalid access and carry on: loads give 0, stores are dropped.",
)
@click.option(
    "--check",
    is_flag=True,
    help="Find races, reads of unwritten memory, skipped barriers and leaks. Kernels get one CPU "
    "thread.",
)
@click.option(
    "--suppressions",
    type=arguments.PATH,
    multiple=True,
    metavar="FILE",
    help="Findings of --check that are known, and do not fail the run. `warplens report "
    "--print-suppressions` writes entries.",
)
@click.option(
    "--sarif",
    type=arguments.PATH,
    metavar="FILE",
    help="Write faults and what --check finds as SARIF, for code review.",
)
@click.option(
    "--shuffle",
    type=click.IntRange(0, (1 << 63) - 1),
    metavar="SEED",
    help="Run warps and blocks in another order, which repeats for the same seed.",
)
@click.option(
    "--tasks",
    is_flag=True,
    help="Record the graph of tasks (oneTBB, OpenMP, threads, processes, Python, CUDA and "
    "OpenCL), for the parallelism profile and `whatif`. The program need not use a device.",
)
@click.option(
    "--split-for",
    type=click.IntRange(1, _MOST_THREADS),
    metavar="N",
    help="Have oneTBB split its loops as it would for N cores. The program can see this.",
)
@click.option(
    "--task-limit",
    type=click.IntRange(1, 1 << 15),
    metavar="MB",
    help="Log no more tasks than fit in this much of TMPDIR [default: 4096]",
)
@click.option(
    "--simulate",
    metavar="GPU",
    help="Model the profiled launches cycle by cycle, on a bundled GPU (see `warplens gpus`) or "
    "on one in a TOML file.",
)
@arguments.settings
@click.option(
    "--sample-blocks",
    type=click.IntRange(1, 1 << 62),
    metavar="N",
    help="Model only about N blocks of a large grid, but enough to fill the GPU three times, and "
    "estimate the whole.",
)
@click.option(
    "--stream-limit",
    type=click.IntRange(1, 1 << 30),
    metavar="MB",
    help="Record no more than this for the model [default: 1024]",
)
@arguments.detail
def run(command: Sequence[str], output: Path | None, **options: Any) -> None:
    """Run a CUDA or OpenCL program, record a trace, and summarise it.

    PROGRAM may also be a script that starts such programs, or a .cu file to compile. With
    --tasks, it may be any parallel program.
    """
    _note_misplaced_option(command)
    # Arrow's own allocator keeps what it has freed. The program does not inherit this.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports and queued launches make many objects and little garbage.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = profile(command, output, **options)
    gc.freeze()  # or Python would comb through them all once more as it exits
    sys.exit(status)


def profile(
    command: Sequence[str],
    output: Path | None = None,
    *,
    force: bool = False,
    device: str = "cpu",
    level: str = "ptx",
    threads: int | None = None,
    kernels: str | None = None,
    launches: str | None = None,
    arch: str | None = None,
    keep_going: bool = False,
    check: bool = False,
    suppressions: Sequence[Path] = (),
    sarif: Path | None = None,
    shuffle: int | None = None,
    probes: Sequence[str] = (),
    sample: str | None = None,
    tasks: bool = False,
    split_for: int | None = None,
    task_limit: int | None = None,
    **modelling: Any,
) -> int:
    """Do all that `warplens run` does, and return its exit status."""
    from warplens.host import compilation, program, session
    from warplens.host.journal import Selection
    from warplens.host.recording import Recorder

    name, *rest = command
    if device == "gpu":
        _refuse_on_a_gpu(
            threads=threads, arch=arch, keep_going=keep_going, check=check, shuffle=shuffle,
            tasks=tasks, simulate=modelling.get("simulate"),
        )  # fmt: skip
    elif level == "sass":
        raise WarplensError(
            "--level sass needs --device gpu, as only a GPU runs machine code. To look at it or "
            "rewrite it without one, use `warplens sass` or `warplens instrument`."
        )
    suppressed = _suppressions(suppressions, check)
    if sarif:
        from warplens.formats.sarif import check_place

        check_place(sarif)
    if (threads or 1) > 1 and (check or shuffle is not None):
        flag = "--check" if check else "--shuffle"
        say(f"{flag} runs each kernel on one CPU thread, so --threads {threads} has no effect.")
    with contextlib.ExitStack() as cleanup:
        # Probes may print, and standard output is the program's.
        cleanup.enter_context(contextlib.redirect_stdout(sys.stderr))
        if tasks and not modelling.get("simulate") and any(modelling.values()):
            blocks = modelling.get("sample_blocks") or 1
            modelling |= {"simulate": _nearest_gpu(arch), "sample_blocks": blocks}
        streams, detail = _modelling(**modelling)
        gpu = _passage(level, probes, cleanup) if device == "gpu" else None
        usual = architectures.lookup(architectures.DEFAULT if arch is None else arch)
        settings = session.Settings(
            gpu.machine.architecture
            if gpu
            else streams.architecture
            if streams and arch is None
            else usual,
            threads or len(os.sched_getaffinity(0)),
            keep_going,
            Selection(arguments.kernel_pattern(kernels), *_bounds(launches)),
            _probes(probes, sample, gpu.counters.probes if gpu and gpu.counters else ()),
            check=check,
            shuffle=shuffle,
            gpu=gpu,
        )
        if name.lower().endswith(".cu"):
            scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="warplens-")))
            name = str(
                compilation.build(Path(name), settings.architecture, scratch, say, host_lines=check)
            )
        program.check(name)
        if tasks:
            from warplens.host.recording.streams import Streams
            from warplens.host.tasks.capture import Capture

            capture = Capture([name, *rest], say, task_limit, split_for)
            cleanup.callback(capture.close)
            settings = dataclasses.replace(settings, tasks=capture)
            streams = streams or Streams(settings.architecture.name, sample_blocks=1)
        elif split_for or task_limit:
            flag = "--split-for" if split_for else "--task-limit"
            raise WarplensError(f"{flag} is for the task graph, so add --tasks.")
        path = output or _default_trace(command[0], force)
        recorder = Recorder(
            path,
            list(command),
            settings.architecture.name,
            force,
            streams,
            checked=check,
            shuffle=shuffle,
            suppressions=suppressed,
            gpu=gpu.machine.gpu if gpu else None,
        )
        status = session.record([name, *rest], recorder, settings, say)
        if gpu:
            _add_times(path, gpu, settings)
    if streams and (not settings.tasks or settings.tasks.ledger.has_work):
        failed = _simulate(path, streams, detail, status)
        status = status or int(failed)

    from warplens.view.terminal import print_summary

    try:
        print_summary(path)
    except (WarplensError, OSError) as error:  # the program's own status matters more
        say(f"no summary: {error}")
    if sarif and not _write_sarif(path, sarif):
        status = status or 1
    return status


def _refuse_on_a_gpu(**options: object) -> None:
    for name, value in options.items():
        if value is not None and value is not False:
            raise WarplensError(
                f"--{name.replace('_', '-')} is for the CPU device, so leave out either it or "
                f"--device gpu.{_INSTEAD_ON_A_GPU.get(name, '')}"
            )


def _passage(level: str, probes: Sequence[str], cleanup: contextlib.ExitStack) -> Passage:
    from warplens.host.gpu import machine
    from warplens.host.gpu.passage import Passage

    found, counters = machine.find(), None
    if level == "sass":
        from warplens import sass

        sass.require_tools()
        say(sass.UNTRIED)
    if "none" not in map(str.lower, probes):
        from warplens.host.gpu.counters import Counters

        counters = Counters()
    scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="warplens-"))
    return Passage(found, level, counters, Path(scratch))


def _add_times(path: Path, gpu: Passage, settings: Settings) -> None:
    from warplens.formats.cupti import add_times

    takes_kernel = functools.cache(settings.selection.takes_kernel)

    def selects(kernel: str, launch: int) -> bool:
        return takes_kernel(kernel) and settings.selection.takes_launch(launch)

    try:
        add_times(path, gpu.scratch, selects if settings.probes else None, say)
    except (WarplensError, OSError) as error:  # the program's own status matters more
        say(f"no times were added to the trace: {error}")


def _suppressions(paths: Sequence[Path], check: bool) -> Sequence[Suppression]:
    if not paths:
        return ()
    if not check:
        raise WarplensError("--suppressions is for the findings of --check, so add that.")
    from warplens.suppressions import load

    return load(paths)


def _write_sarif(trace: Path, output: Path) -> bool:
    from warplens.formats.sarif import export

    try:
        for note in export(trace, output, force=True):
            say(note)
    except WarplensError as error:
        say(f"no SARIF: {error}")
        return False
    return True


def _modelling(simulate: str | None = None, **options: Any) -> tuple[Streams | None, Detail | None]:
    if simulate is None:
        for name in (name for name, value in options.items() if value not in (None, ())):
            flag = "set" if name == "settings" else name.replace("_", "-")
            raise WarplensError(f"--{flag} is for the cycle model, so add --simulate GPU.")
        return None, None
    from warplens.host.recording.streams import Streams
    from warplens.timing import gpu as gpus
    from warplens.timing.detail import Detail

    gpu = gpus.load(simulate).changed(gpus.assignments(options.get("settings", ())))
    return (
        Streams(gpu, options.get("sample_blocks"), options.get("stream_limit")),
        Detail.parse(gpu, *map(options.get, ("interval", "window", "cores"))),
    )


def _nearest_gpu(arch: str | None) -> str:
    from warplens.timing.gpu import nearest

    return nearest(architectures.lookup(architectures.DEFAULT if arch is None else arch).name).name


def _simulate(path: Path, streams: Streams, detail: Detail | None, status: int) -> bool:
    """Returns whether it failed."""
    if status - 128 in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        return False  # the user wants to stop, and the summary says how to go on
    try:
        from warplens import simulation
        from warplens.timing.detail import Detail

        if not streams.is_chosen:
            say(
                f"modelling kernels and copies on the {streams.gpu.name}, the nearest to --arch, "
                "from a sample of each large grid. Choose another GPU with --simulate."
            )
        detail = detail or Detail.parse(streams.gpu, None, None, None)
        return simulation.finish(path, streams.gpu, detail, say)
    except (WarplensError, OSError) as error:
        say(f"no cycles were modelled: {error}")
        return True
    except KeyboardInterrupt:
        trace = shlex.quote(str(path))
        say(f"interrupted. To finish the replay: warplens simulate {trace} -o {trace} --force")
        raise


def _note_misplaced_option(command: Sequence[str]) -> None:
    ours = {name for option in run.params for name in option.opts if name.startswith("-")}
    if "--" not in sys.argv and command[1:] and (word := command[1].partition("=")[0]) in ours:
        say(
            f"{word} comes after {command[0]}, so it goes to the program. Put it before to give "
            "it to warplens, or write -- before the program to silence this."
        )


def _default_trace(program: str, force: bool) -> Path:
    """`app.warplens`, or else the first of `app.2.warplens` and so on that is free."""
    stem = Path(program).stem
    later = (Path(f"{stem}.{number}.warplens") for number in itertools.count(2))
    names = itertools.chain([Path(f"{stem}.warplens")], later)
    return next(path for path in names if force or not os.path.lexists(path))


def _probes(names: Sequence[str], sample: str | None, own: Sequence[Probe]) -> Probes | None:
    if not names and not own:
        if sample is not None:
            raise WarplensError("--sample chooses the launches that are probed, so add a --probe.")
        return None
    from warplens.host.probing.choice import load_all
    from warplens.host.probing.probes import Probes

    every = re.fullmatch(r"\s*(?:0*([1-9]\d{,17})|shape)\s*", sample or "1", re.IGNORECASE)
    if not every:
        raise WarplensError(
            f"--sample {sample} is neither `shape` nor a number from 1. Write --sample 10 to "
            "probe every tenth launch of each kernel."
        )
    probes = load_all(names)
    return Probes(probes, int(every[1]) if every[1] else "shape", own) if probes or own else None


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
