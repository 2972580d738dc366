"""`warplens run` and its options."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from warplens import architectures
from warplens.cli import arguments, choices
from warplens.cli.messages import say
from warplens.cli.run_options import Options
from warplens.cli.run_steps import profile

_MOST_THREADS = 1024
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


@click.command(
    cls=arguments.TakesProbes,
    context_settings={"allow_interspersed_args": False},
    sections={
        "--device": "The device",
        "--probe": "Probes",
        "--check": "Races and other defects",
        "--tasks": "What is worth speeding up",
        "--simulate": "Cycles",
        "--interval": "The cycle model's detail, for the viewer",
    },
    examples={
        "warplens run app.cu": "Compile it, run it, and write app.warplens",
        "warplens run -o before -- ./app --size 512": "Name the trace, to compare it later",
        "warplens run --probe zeros.py -- python train.py": "Probe Numba's, CuPy's or Triton's "
        "kernels",
        "warplens run --check -- ./tests": "Fail if a kernel has a race",
        "warplens run --tasks -- ./app": "Work, span and what to fix first",
        "warplens run --simulate a100 -- ./app": "Bottlenecks, and the price of each finding",
    },
    instead={"--gpu": "--simulate GPU models one, and --device gpu runs on a real one."},
)
@click.argument("command", nargs=-1, metavar="-- PROGRAM [ARG]...", shell_complete=choices.files)
@arguments.output_trace(
    "The trace to write [default: PROGRAM.warplens, then PROGRAM.2.warplens and so on]"
)
@arguments.force
@click.option("--kernels", metavar="REGEX", help="Profile only kernels whose name has a match.")
@click.option(
    "--launches",
    metavar="FIRST:END",
    help="Profile only these launches, counted from 0 and without END: 2:5 is 2, 3 and 4. The "
    "others still run.",
)
@click.option(
    "--device",
    type=click.Choice(["cpu", "gpu"], case_sensitive=False),
    default="cpu",
    help="Run kernels on the CPU, or on a real GPU, where probes do the counting and `--probe "
    "none` gives clean times [default: cpu]",
)
@click.option(
    "--level",
    type=click.Choice(["ptx", "sass"], case_sensitive=False),
    default="ptx",
    help="Put probes in PTX, or in the machine code of an sm_90 GPU, which needs no PTX. Rewritten "
    "machine code has never run on hardware [default: ptx]",
)
@click.option(
    "--arch",
    metavar="sm_XX",
    shell_complete=choices.architectures,
    help=f"The compute capability that the device reports [default: {architectures.DEFAULT}, or "
    "the simulated GPU's if that is newer]",
)
@click.option(
    "--threads",
    type=click.IntRange(1, _MOST_THREADS),
    metavar="N",
    help="CPU threads for each kernel; with 1, runs repeat exactly [default: all cores]",
)
@click.option(
    "--keep-going",
    is_flag=True,
    help="Report an invalid access and carry on: loads give 0, stores are dropped.",
)
@arguments.probes
@click.option(
    "--sample",
    metavar="shape|N",
    help="Probe one launch of each kernel and shape, or every Nth of each kernel, and estimate "
    "the others.",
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
    shell_complete=choices.gpus,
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
def run(command: Sequence[str], **options: Any) -> None:
    """Run a program, record a trace, and summarise it.

    PROGRAM uses CUDA or OpenCL, or is a script that starts such programs, or a .cu file to
    compile. With --tasks, it may be any parallel program.

    The summary goes to standard error. The exit status is the program's, or 1 if that was 0 and a
    kernel faulted, could not run, or failed --check.
    """
    if not command:
        raise click.UsageError(_why_no_program(options["simulate"]))
    _note_misplaced_option(command)
    # Arrow's own allocator keeps what it has freed. The program does not inherit this.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports and queued launches make many objects and little garbage.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = profile(command, Options(**options))
    gc.freeze()  # or Python would comb through them all once more as it exits
    sys.exit(status)


def _why_no_program(gpu: str | None) -> str:
    if gpu and os.path.lexists(gpu) and not gpu.endswith(".toml"):
        return f"--simulate takes a GPU before the program, as in: --simulate a100 {gpu}"
    return "Name the program to run, as in: warplens run -- ./app"


def _note_misplaced_option(command: Sequence[str]) -> None:
    ours = {name for option in run.params for name in option.opts if name.startswith("-")}
    ours.remove("-f")  # too many programs have one
    if "--" not in sys.argv and command[1:] and (word := command[1].partition("=")[0]) in ours:
        say(
            f"{word} comes after {command[0]}, so it goes to the program. Put it before to give "
            "it to warplens, or write -- before the program to silence this."
        )
