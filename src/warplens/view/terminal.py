"""The summary that ends a run."""

import contextlib
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any, TextIO

from warplens import languages
from warplens.analysis import checking, probes, summary, tasks
from warplens.analysis.trace import open_reader
from warplens.trace import Manifest
from warplens.trace.reader import Row
from warplens.view import measured
from warplens.view.checking import print_verdict
from warplens.view.findings import Places, print_finding, without_repeats
from warplens.view.probes import BRIEF, print_probes
from warplens.view.text import BOLD, DIM, GREEN, RED, YELLOW, Page, counted, number

_MOST_KERNELS = 8
_MOST_FAULTS = 10
_MOST_WARNINGS = 5
_MOST_FINDINGS = 5
_QUIETLY = contextlib.nullcontext()
_LOSSES = ("dropped_records", "cut_short", "untimed")
_TITLES = {
    "error": ("Errors", RED),
    "warning": ("Warnings, which do not fail the run", YELLOW),
    "note": ("Performance", BOLD),
}


def print_summary(
    path: str | os.PathLike[str],
    stream: TextIO | None = None,
    *,
    offer_page: bool = True,
    earlier: Path | None = None,
    pattern: re.Pattern[str] | None = None,
    reading: contextlib.AbstractContextManager[None] = _QUIETLY,
) -> None:
    """A few kernels and the costliest findings, on standard error unless `stream` is given.

    `earlier` is a trace to compare it with, and `pattern` the run's --kernels. Nothing is printed
    within `reading`.
    """
    with reading, contextlib.closing(open_reader(Path(path))) as reader:
        kernels = summary.kernels(reader) if reader.count("launches") else []
        findings = without_repeats(summary.findings(reader))
        probed = probes.probes(reader)
        graph = tasks.overview_of(reader)
        check = checking.overview(reader)
    page = Page(stream or sys.stderr)
    page.line()
    caveats = graph.get("caveats", []) if graph else []
    if graph and any(row["kind"] == "probed" for row in caveats):  # its profile is of the probes
        from warplens.view.tasks_text import print_caveats

        print_overview(page, kernels, _MOST_KERNELS, reader.manifest.gpu)
        print_caveats(page, [row for row in caveats if row["kind"] in _LOSSES])
    else:
        if graph:
            print_tasks(page, graph, brief=True)
        if graph and kernels:
            page.line()
        if kernels or not graph:
            print_overview(page, kernels, _MOST_KERNELS, reader.manifest.gpu)

    shown = []
    for severity, most in (
        ("error", _MOST_FAULTS),
        ("warning", _MOST_WARNINGS),
        ("note", _MOST_FINDINGS),
    ):
        shown += [row for row in findings if row["severity"] == severity and not row["library"]][
            :most
        ]
    print_findings(page, shown, kernels, hidden=len(findings) - len(shown))
    print_probes(page, probed, kernels, BRIEF)
    print_notes(page, kernels, reader.manifest)
    if (
        pattern
        and kernels
        and not any(kernel["profiled"] or kernel["timed"] for kernel in kernels)
        and not summary.matching(kernels, pattern)
    ):
        page.paragraph(summary.why_none_match(kernels, pattern.pattern))
    if not (kernels or graph or findings or reader.manifest.exit_status):
        page.paragraph("For a program's threads and tasks on the CPU, add --tasks.")
    if check:
        print_verdict(page, check, findings)
    if kernels or graph:
        name = shlex.quote(os.fspath(path))
        page.line()
        page.line("More:", (f"warplens report {name}", BOLD))
        if offer_page:
            page.line((f"warplens view {name}", BOLD), indent=7)
        if graph:
            page.line((f"warplens whatif {name}", BOLD), indent=7)
        if earlier:
            page.line((f"warplens diff {shlex.quote(str(earlier))} {name}", BOLD), indent=7)


def print_tasks(page: Page, graph: dict[str, Any], *, brief: bool) -> None:
    from warplens.view import tasks as view  # only a trace with a task graph pays for this

    view.print_tasks(page, graph, view.BRIEF if brief else view.FULL)


def print_overview(page: Page, kernels: list[Row], most: int, gpu: str | None) -> None:
    """`gpu` is the one that the program ran on."""
    if not kernels:
        page.line(("warplens: no kernel was launched", BOLD))
        return
    launches = counted(sum(kernel["launches"] for kernel in kernels), "launch", "launches")
    basis = f"counted on {'SASS' if kernels[0]['level'] == 'sass' else 'PTX'}"
    is_timed = any(kernel["timed"] for kernel in kernels)
    is_counted = any(kernel["profiled"] for kernel in kernels)
    is_only_timed = is_timed and not is_counted
    if gpu:
        basis = basis if is_counted else "measured" if is_timed else "not counted,"
        basis += f" on the GPU ({gpu})"
    page.heading((f"warplens: {launches} of {counted(len(kernels), 'kernel')}, {basis}", BOLD))
    page.line()
    if is_only_timed:
        measured.print_overview(page, kernels, most)
        return
    page.table(
        [
            "kernel",
            "launches",
            "warp\ninstructions",
            "global\nsectors",
            "shared\nwavefronts",
        ],
        [
            [
                kernel["name"],
                number(kernel["launches"]),
                number(kernel["warp_instructions"]),
                number(kernel["global_sectors"]),
                number(kernel["shared_wavefronts"]),
            ]
            for kernel in kernels[:most]
        ],
        align="<>>>>",
    )
    if len(kernels) > most:
        page.line((f"and {len(kernels) - most:,} more", DIM))
    if is_timed:
        page.line()
        measured.print_overview(page, sorted(kernels, key=lambda k: -(k["measured_ns"] or 0)), most)
    if any(kernel["model"] for kernel in kernels):
        from warplens.view import modelled

        modelled.print_overview(page, kernels[:most])


def print_findings(page: Page, findings: list[Row], kernels: list[Row], hidden: int = 0) -> None:
    places = Places(findings)
    names = {kernel["kernel"]: kernel["name"] for kernel in kernels}
    titles = _TITLES.copy() if any(row["is_defect"] for row in findings) else {}
    for finding in findings:
        if title := titles.pop(finding["severity"], None):
            page.line()
            page.line(title)
        page.line()
        print_finding(page, finding, places, names)
    if hidden:
        page.line()
        rest = counted(hidden, "more finding" if findings else "finding")
        rest += "" if findings else " in libraries' code"
        page.paragraph(f"The report has {rest}.")
    elif not findings and any(kernel["judged"] for kernel in kernels):
        page.line()
        page.line(("No findings.", GREEN))


def print_notes(page: Page, kernels: list[Row], about: Manifest) -> None:
    for note in notes_on(kernels, about):
        page.line()
        page.paragraph(note)


def notes_on(kernels: list[Row], about: Manifest) -> list[str]:
    """What the trace lacks, and how to get it."""
    profiled = [kernel for kernel in kernels if kernel["profiled"] and kernel["level"] == "ptx"]
    notes = []
    if unplaced := [kernel["name"] for kernel in profiled if kernel["file"] is None]:
        others = f" and {len(unplaced) - 1:,} more" if len(unplaced) > 1 else ""
        notes.append(
            f"No line info for {unplaced[0]}{others}. Rebuild with `nvcc -lineinfo` to see "
            "counts and findings by source line."
        )
    debugged = [kernel for kernel in profiled if kernel["debug"]]
    if in_python := [each["name"] for each in debugged if (each["file"] or "").endswith(".py")]:
        notes.append(
            f"{in_python[0]} is a debug build, whose code is not optimised. Leave out debug=True "
            "for counts that reflect a release."
        )
    elif debugged:
        notes.append(
            "This is a debug build (-G), whose code is not optimised. Build with -lineinfo "
            "in its place for counts that reflect a release."
        )
    in_opencl = [kernel for kernel in profiled if kernel["language"] == languages.OPENCL.name]
    if any(kernel["shared_requests"] or kernel["local_requests"] for kernel in in_opencl):
        notes.append(
            "Counters have the GPU's names: `shared` is OpenCL's local memory, and `local` its "
            "private memory. A block is a work-group, and a warp is 32 of its work-items."
        )
    is_partial = any(k["profiled"] + k["failed"] + k["excused"] < k["launches"] for k in kernels)
    if is_partial and about.gpu:
        if profiled:
            notes.append(
                "Counts leave out the launches that --kernels, --launches or --sample did not "
                "select."
            )
        elif not any(kernel["timed"] for kernel in kernels):
            notes.append("No launch has counts: --probe none turns them off, or none was selected.")
    elif is_partial:
        what = "Counts and checks" if about.checked else "Counts"
        notes.append(f"{what} leave out the launches that --kernels or --launches did not select.")
    if about.checked and "tasks" in about.tables:
        notes.append("Measured times include checking. Record without --check to judge them.")
    if about.shuffle is not None:
        notes.append(f"Warps and blocks ran in the order of --shuffle {about.shuffle}.")
    if "streams" in about.tables and not {"timings", "unreplayed"} & about.tables.keys():
        notes.append(
            "The cycle model has yet to replay this trace. `warplens simulate TRACE -o TRACE "
            "--force` adds its results."
        )
    if not about.complete and "imports" not in about.tables:
        notes.append(
            "The recording is unfinished: the run is still going, was killed, or filled the "
            "disk. The trace holds the launches that were written until then."
        )
    return notes
