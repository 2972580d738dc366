"""`warplens import`."""

import contextlib
from pathlib import Path

import click

from warplens.cli import arguments
from warplens.cli.command import Command
from warplens.cli.messages import working


@click.command(
    "import",
    cls=Command,
    examples={
        "warplens import trace.json -o step": "A PyTorch profile, for report and whatif",
        "warplens import gpgpusim_visualizer.log.gz -o old": "A GPGPU-Sim run, for view",
    },
)
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=arguments.PATH)
@arguments.output_trace("The trace to write.", required=True)
@arguments.force
def import_(files: tuple[Path, ...], output: Path, force: bool) -> None:
    """Make a trace from a profiler's or a simulator's files.

    FILE is a PyTorch profiler trace (one for each rank), an SQLite export of Nsight Systems, an
    AerialVision log (with its statistics, PTX, sources and variables.txt), a Multi2Sim trace, an
    Accel-Sim kernelslist.g or .traceg, or a folder that holds them. Text may be compressed with
    gzip or xz.
    """
    from warplens.analysis.imported import overview
    from warplens.analysis.tasks import overview_of
    from warplens.analysis.trace import open_reader
    from warplens.formats.importing import import_files
    from warplens.view.imported import print_summary

    with working(f"importing {files[0] if len(files) == 1 else f'{len(files)} files'}"):
        import_files(files, output, force=force)
    with working(f"analysing {output}"), contextlib.closing(open_reader(output)) as reader:
        source, graph = overview(reader, brief=True), overview_of(reader)
    print_summary(source, output, graph)
