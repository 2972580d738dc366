"""The full report, for a terminal."""

import math
import shlex
from collections.abc import Iterator
from typing import Any

from warplens import languages
from warplens.analysis.occupancy import limiter_in
from warplens.analysis.report import cost
from warplens.languages import Language
from warplens.trace import Manifest
from warplens.trace.reader import Row
from warplens.view import checking, imported, measured, modelled, terminal
from warplens.view.findings import Places, without_repeats
from warplens.view.probes import FULL, print_probes
from warplens.view.text import BOLD, CYAN, DIM, Page, clip, counted, number

_LONGEST_COMMAND = 300
_LABEL = 15
_ON_THE_CPU = (
    "Counts are of PTX, run on the CPU; they are not GPU times or SASS counts. Registers and "
    "spills come from ptxas, and occupancy is calculated from them."
)
_ON_A_GPU = (
    "Counts are of PTX, taken by probes on the GPU; they are not SASS counts, and idle lanes are "
    "estimated from them. Registers come from the driver and spills from ptxas, both without "
    "probes, and occupancy is calculated from them."
)
_IN_MACHINE_CODE = (
    "Counts are of SASS, taken by probes on the GPU. They do not say where lanes rejoin, so "
    "divergence is counted but gets no finding. Registers come from the driver, without probes, "
    "and occupancy is calculated from them."
)


def print_report(page: Page, report: dict[str, Any], about: Manifest) -> None:
    kernels, source, tasks = report["kernels"], report["imported"], report["tasks"]
    if source:
        imported.print_report(page, source)
        if not source["counted"]:
            if tasks:
                page.line()
                terminal.print_tasks(page, tasks, brief=False)
            return
    elif about.command:
        status = "" if about.exit_status is None else f"(exit status {about.exit_status})"
        page.heading((clip(shlex.join(about.command), _LONGEST_COMMAND), BOLD), status)
    if tasks:
        terminal.print_tasks(page, tasks, brief=False)
    if tasks and kernels:
        page.line()
    if kernels or not tasks:
        terminal.print_overview(page, kernels, len(kernels), about.gpu)
    findings = without_repeats(report["findings"])
    terminal.print_findings(page, findings, kernels)
    if check := report["check"]:
        checking.print_suppressed(page, check)
        checking.print_verdict(page, check, findings)
    print_probes(page, report["probes"], kernels, FULL)
    terminal.print_notes(page, kernels, about)
    places = Places(row for kernel in kernels for row in [kernel, *kernel["hottest_lines"]])
    for kernel in kernels:
        page.line()
        _print_kernel(page, kernel, places, about.arch)
    if any(kernel["profiled"] or not about.gpu for kernel in kernels):
        is_sass = any(kernel["level"] == "sass" for kernel in kernels)
        basis = _IN_MACHINE_CODE if is_sass else _ON_A_GPU if about.gpu else _ON_THE_CPU
        basis += " A line's cost weighs its instructions, sectors and wavefronts."
        page.line()
        page.paragraph((imported.SASS_NOTE if source else basis, DIM))


def _print_kernel(page: Page, kernel: Row, places: Places, arch: str | None) -> None:
    page.line(("-" * page.width, DIM))
    page.line((kernel["name"], f"{BOLD};{CYAN}"), places(kernel))
    if kernel["kernel"] != kernel["name"]:
        page.line((clip(kernel["kernel"], page.width - 2), DIM), indent=2)
    page.line()
    language = languages.named(kernel["language"])
    facts = [*_launches(kernel, language)]
    if kernel["timed"]:
        facts += measured.facts(kernel)
    if kernel["profiled"]:
        facts += _counters(kernel, language)
    if kernel["profiled"] or (kernel["timed"] and any(s["registers"] for s in kernel["shapes"])):
        facts += _resources(kernel["shapes"], arch, language)
    if kernel["model"]:
        facts += modelled.facts(kernel)
    for label, text in facts:
        page.labelled(label, text, width=_LABEL, indent=2)
    if kernel["traffic"]:
        page.line()
        _print_traffic(page, kernel["traffic"])
    if any(line["file"] or line["line"] for line in kernel["hottest_lines"]):
        page.line()
        _print_lines(page, kernel, places)
    if kernel["model"]:
        modelled.print_stalls(page, kernel["model"], places)


def _launches(kernel: Row, language: Language) -> Iterator[tuple[str, str]]:
    shapes = kernel["shapes"]
    for index, shape in enumerate(shapes):
        text = f"{shape['launches']:,} with grid {_extent(shape['grid'])}"
        yield "" if index else "launches", f"{text} and {language.block} {_extent(shape['block'])}"
    if others := kernel["launches"] - sum(shape["launches"] for shape in shapes):
        yield "", f"{others:,} of other shapes"
    if kernel["failed"]:
        yield "", f"{kernel['failed']:,} did not finish"
    if unprofiled := kernel["launches"] - kernel["profiled"]:
        yield "", f"{unprofiled:,} not profiled"


def _counters(kernel: Row, language: Language) -> Iterator[tuple[str, str]]:
    yield (
        "instructions",
        f"{kernel['warp_instructions']:,} by warps, {kernel['thread_instructions']:,} by "
        f"{language.thread}s ({_lanes_active(kernel)} of lanes)",
    )
    yield "branches", f"{kernel['branches']:,}, of which {kernel['divergent_branches']:,} diverge"
    if kernel["global_requests"]:
        yield "global memory", _transfers(kernel, "global", "sectors")
    if kernel["shared_requests"]:
        yield f"{language.shared} memory", _transfers(kernel, "shared", "wavefronts")
    if kernel["local_requests"]:
        requests = counted(kernel["local_requests"], "request")
        yield f"{language.local} memory", f"{requests}, {kernel['local_bytes']:,} bytes"
    if accesses := kernel["texture_accesses"]:
        text = f"{counted(accesses, 'request')} to textures and surfaces"
        yield "textures", f"{text}, whose bytes are not among the global ones"
    if copies := kernel["tensor_copies"]:
        yield "tensor copies", f"{copies:,} by warps, whose bytes are not among the global ones"
    yield "arithmetic", counted(kernel["flops"], "floating-point operation")
    ratio = kernel["flops_per_byte"]
    moved = f"{kernel['global_bytes']:,} global bytes"
    if not copies:
        yield "intensity", moved if ratio is None else f"{ratio:,.2f} FLOP a byte, over {moved}"


def _transfers(kernel: Row, space: str, unit: str) -> str:
    actual, merged = kernel[f"{space}_{unit}"], kernel[f"merged_{unit}"]
    text = f"{counted(kernel[f'{space}_requests'], 'request')}, {actual:,} {unit} "
    text += f"(ideally {kernel[f'ideal_{unit}']:,})"
    return text if merged == actual else f"{text}; {merged:,} once ptxas merges adjacent accesses"


def _resources(
    shapes: list[Row], arch: str | None, language: Language
) -> Iterator[tuple[str, str]]:
    assembled = next((shape for shape in shapes if shape["registers"] is not None), None)
    if assembled is None:
        yield "registers", "unknown, as ptxas is missing or refused the PTX (see `warplens doctor`)"
    else:
        stored, loaded = assembled["spill_store_bytes"], assembled["spill_load_bytes"]
        spills = f"spills store {stored:,} bytes and load {loaded:,}" if stored else "no spills"
        spills = "spills unknown" if stored is None else spills
        stack = f", {size:,} bytes of stack" if (size := assembled["stack_bytes"]) else ""
        each = f"{assembled['registers']} a {language.thread}"
        yield "registers", f"{each} on {arch}, {spills}{stack}"
    texts = [_occupancy(shape, language) for shape in shapes if shape["occupancy"] is not None]
    for index, text in enumerate(dict.fromkeys(texts)):
        yield "" if index else "occupancy", text


def _occupancy(shape: Row, language: Language) -> str:
    text = f"{shape['occupancy']:.0%}"
    if shape["registers"] is None:
        text = f"at most {text}"
    if shape["limited_by"] != "nothing":
        text += f", limited by {limiter_in(language, shape['limited_by'])}"
    blocks = counted(shape["blocks_per_multiprocessor"], language.block)
    text += f": {blocks} of {counted(math.prod(shape['block']), language.thread)} on each SM"
    if size := shape["shared_bytes"]:
        text += f", with {size:,} {language.shared} bytes a {language.block}"
    return text


def _print_traffic(page: Page, traffic: list[Row]) -> None:
    page.table(
        ["allocation", "size", "bytes read", "bytes written", "sectors"],
        [
            [
                row["name"] or row["origin"] or f"{row['kind']} #{row['allocation']}",
                *(number(row[key]) for key in ("size", "bytes_read", "bytes_written", "sectors")),
            ]
            for row in traffic
        ],
        align="<>>>>",
        indent=2,
    )


def _print_lines(page: Page, kernel: Row, places: Places) -> None:
    total = cost(kernel)
    lines = [line for line in kernel["hottest_lines"] if line["cost"] >= total / 100]
    page.table(
        ["hottest lines", "cost", "instructions", "lanes", "sectors", "wavefronts"],
        [
            [
                places(line) if line["line"] else "(no line)",
                f"{line['cost'] / total:.0%}",
                number(line["warp_instructions"]),
                _lanes_active(line),
                number(line["global_sectors"]),
                number(line["shared_wavefronts"]),
            ]
            for line in lines
        ],
        align="<>>>>>",
        indent=2,
        below=[line["source"] for line in lines],
    )


def _extent(size: list[int]) -> str:
    x, y, z = size
    return "x".join(map(str, size if z != 1 else [x, y] if y != 1 else [x]))


def _lanes_active(counters: Row) -> str:
    issued = counters["warp_instructions"]
    return f"{counters['thread_instructions'] / (32 * issued):.0%}" if issued else "-"
