"""A run from its options to its summary. Each optional part is imported only if it is asked for."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from warplens.cli.arguments import kernel_pattern
from warplens.cli.messages import say, working
from warplens.cli.run_naming import default_trace
from warplens.cli.run_options import Options
from warplens.errors import WarplensError

if TYPE_CHECKING:
    from warplens.architectures import Architecture
    from warplens.host.tasks.capture import Capture

_PLAIN = Options()
_COMPILERS = {".c": "cc", ".cc": "c++", ".cpp": "c++", ".cxx": "c++"}


def profile(command: Sequence[str], options: Options = _PLAIN) -> int:
    """Do all that `warplens run` does, and return its exit status."""
    options.refuse_conflicts()
    options.note_surprises()
    _refuse_source(command)
    if "WARPLENS_JIT" in os.environ:  # the device reads it only once the program runs
        from warplens.engine.jit import Mode

        Mode.chosen()
    if options.sarif:
        from warplens.formats.sarif import check_place

        check_place(options.sarif)
    path, earlier = (
        (options.output, None) if options.output else default_trace(command, options.force)
    )
    status = _record(command, path, options)

    from warplens.view.terminal import print_summary

    try:
        print_summary(
            path,
            earlier=earlier,
            pattern=kernel_pattern(options.kernels),
            reading=working(f"analysing {path}"),
        )
    except (WarplensError, OSError) as error:  # the program's own status matters more
        say(f"no summary: {error}")
    if options.sarif and not _write_sarif(path, options.sarif):
        status = status or 1
    return status


def _record(command: Sequence[str], path: Path, options: Options) -> int:
    from warplens.host import program, session
    from warplens.host.recording import Recorder

    suppressions = options.load_suppressions()
    architecture = options.architecture()
    streams = detail = passage = capture = None
    with contextlib.ExitStack() as cleanup:
        # Probes may print, and standard output is the program's.
        cleanup.enter_context(contextlib.redirect_stdout(sys.stderr))
        if options.simulate is not None or options.tunes_the_model:
            from warplens.cli import run_model

            streams, detail = run_model.prepare(options)
            architecture = streams.architecture if options.arch is None else architecture
        if options.device == "gpu":
            from warplens.cli import run_gpu

            passage = run_gpu.passage(options.level, options.probes, cleanup)
            architecture = passage.machine.architecture
        selection = options.selection()
        probes = options.load_probes(
            passage.counters.probes if passage and passage.counters else ()
        )

        name, *arguments = command
        if name.lower().endswith(".cu"):
            name = _compile(Path(name), path, architecture, options, cleanup)
        program.check(name)
        if options.tasks:
            from warplens.host.recording.streams import Streams

            capture = _capture([name, *arguments], options, cleanup)
            streams = streams or Streams(architecture.name, sample_blocks=1)
        settings = session.Settings(
            architecture,
            options.threads or len(os.sched_getaffinity(0)),
            options.keep_going,
            selection,
            probes,
            tasks=capture,
            check=options.check,
            shuffle=options.shuffle,
            gpu=passage,
        )
        recorder = Recorder(
            path,
            list(command),
            architecture.name,
            options.force,
            streams,
            checked=options.check,
            shuffle=options.shuffle,
            suppressions=suppressions,
            gpu=passage.machine.gpu if passage else None,
        )
        status = session.record([name, *arguments], recorder, settings, say)
        if passage:
            run_gpu.add_times(path, passage, settings)
    if streams and (not capture or capture.ledger.has_work):
        from warplens.cli import run_model

        has_failed = run_model.replay(path, streams, detail, status)
        status = status or int(has_failed)
    return status


def _refuse_source(command: Sequence[str]) -> None:
    """Only a .cu file is compiled for the user."""
    source = Path(name := command[0])
    if shutil.which(name) or not os.path.isfile(name):  # noqa: PTH113, as Path raises for a long name
        return
    if source.suffix == ".py":
        raise WarplensError(
            f"{name} needs its interpreter: warplens run -- python {shlex.join(command)}"
        )
    if compiler := _COMPILERS.get(source.suffix):
        build = shlex.join([compiler, "-O2", "-g", name, "-o", source.stem])
        raise WarplensError(
            f"{name} is source code, and warplens compiles only .cu files. Build it first, with "
            f"its libraries, as in: {build}"
        )


def _compile(
    source: Path,
    trace: Path,
    architecture: Architecture,
    options: Options,
    cleanup: contextlib.ExitStack,
) -> str:
    from warplens.host import compilation
    from warplens.trace.writer import check_place

    check_place(trace, force=options.force)
    scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="warplens-")))
    return str(compilation.build(source, architecture, scratch, say, host_lines=options.check))


def _capture(command: Sequence[str], options: Options, cleanup: contextlib.ExitStack) -> Capture:
    from warplens.host.tasks.capture import Capture

    capture = Capture(command, say, options.task_limit, options.split_for)
    cleanup.callback(capture.close)
    return capture


def _write_sarif(trace: Path, output: Path) -> bool:
    from warplens.formats.sarif import export

    try:
        for note in export(trace, output, force=True):
            say(note)
    except WarplensError as error:
        say(f"no SARIF: {error}")
        return False
    return True
