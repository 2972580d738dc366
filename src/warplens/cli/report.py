"""`warplens report`."""

import contextlib
import json
import re
import sys
from pathlib import Path

import click

from warplens.cli import arguments
from warplens.cli.command import Command
from warplens.cli.messages import working
from warplens.errors import WarplensError
from warplens.view.text import Page, counted

_HTML = (".html", ".htm")


@click.command(
    cls=Command,
    examples={
        "warplens report app.warplens --kernels gemm": "One kernel of many",
        "warplens report app.warplens --html app.html": "A file to send to someone",
    },
)
@arguments.trace
@click.option("--kernels", metavar="REGEX", help="Show only kernels whose name has a match.")
@arguments.as_json
@click.option(
    "--html",
    type=arguments.PATH,
    metavar="FILE",
    help="Write the viewer's pages as one file that needs nothing else.",
)
@click.option(
    "--html-limit",
    type=click.IntRange(2, 500),
    default=20,
    metavar="MB",
    help="That file's greatest size. It says what it left out [default: 20]",
)
@click.option(
    "--print-suppressions",
    is_flag=True,
    help="Print only an entry for each finding of --check, to paste into a file of suppressions.",
)
def report(
    trace: Path,
    kernels: str | None,
    as_json: bool,
    html: Path | None,
    html_limit: int,
    print_suppressions: bool,
) -> None:
    """Show the findings, and each kernel's figures.

    A trace that has them also shows its probes' results, cycles and parallelism profile.
    """
    if print_suppressions and as_json:
        raise WarplensError("--print-suppressions and --json both print. Give one of them.")
    if kernels is not None and (html or print_suppressions):
        raise WarplensError("--kernels narrows only the printed report and --json.")
    if html:
        _write_page(trace, html, html_limit)
    if print_suppressions:
        _print_suppressions(trace)
    elif as_json or not html:
        _print(trace, arguments.kernel_pattern(kernels), as_json)


def _print(trace: Path, kernels: re.Pattern[str] | None, as_json: bool) -> None:
    from warplens.analysis import report as analysis
    from warplens.analysis.trace import open_reader
    from warplens.view.report import print_report

    with working(f"analysing {trace}"), contextlib.closing(open_reader(trace)) as reader:
        content = analysis.report(reader, kernels)
    if as_json:
        print(json.dumps(content, indent=2))
    else:
        print_report(Page(), content, reader.manifest)


def _print_suppressions(trace: Path) -> None:
    from warplens.analysis import checking
    from warplens.analysis.trace import open_reader
    from warplens.suppressions import entry_for

    with contextlib.closing(open_reader(trace)) as reader:
        if not checking.overview(reader):
            raise WarplensError(f"{trace} was not checked. Record it with `warplens run --check`.")
        defects = checking.defects(reader)
    entries = (entry_for(row["kind"], row["kernel"], row["file"], row["line"]) for row in defects)
    for entry in dict.fromkeys(entries):
        print(entry)


def _write_page(trace: Path, output: Path, limit_mb: int) -> None:
    from warplens.view.web import standalone
    from warplens.view.web.subjects import open_all
    from warplens.viewing import subject

    if output.is_file() and output.stat().st_size and output.suffix.lower() not in _HTML:
        raise WarplensError(
            f"{output} exists and is not an .html file, so it is never replaced. "
            "Choose another name."
        )
    if not output.parent.is_dir():
        raise WarplensError(f"cannot write {output}: there is no folder {output.parent}.")
    with working(f"writing {output}"), contextlib.ExitStack() as cleanup:
        html, left_out = standalone.report(open_all([subject(trace, cleanup)], cleanup), limit_mb)
    try:
        size = output.write_bytes(html.encode(errors="replace"))
    except OSError as error:
        raise WarplensError(f"cannot write {output}: {error.strerror}.") from None
    page = Page(sys.stderr)
    page.paragraph(f"Wrote {output} ({size / standalone.MEGABYTE:.1f} MB).")
    if left_out:
        states = counted(sum(map(len, left_out.values())), "state")
        page.paragraph(f"It leaves out {states} of {', '.join(left_out)}, and lists them.")
