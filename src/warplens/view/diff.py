"""The difference between two traces, for a terminal."""

import os
from collections.abc import Iterator
from typing import Any

from warplens.trace.reader import Row
from warplens.view import measured
from warplens.view.findings import Places, print_finding, without_repeats
from warplens.view.simulation import cycles_and_time
from warplens.view.text import BOLD, CYAN, DIM, GREEN, RED, Page, clip, counted, number

WHY_UNCHECKED = "the kernel did not run, failed, was not profiled or checked, or it is suppressed"

_MOST_LINES = 8
_LEAD = 24
_SIDES = ("before", "after")
_LEFT_OUT: dict[str, Row] = {"New": {}, "Fixed": {"advice": None, "cycles": None}}
_OF_KERNELS = (
    "launches",
    "warp_instructions",
    "thread_instructions",
    "divergent_branches",
    "global_requests",
    "global_sectors",
    "shared_requests",
    "shared_wavefronts",
    "local_requests",
    "cost",
    "cycles",
)
_OF_LINES = (
    "warp_instructions",
    "divergent_branches",
    "global_sectors",
    "shared_wavefronts",
    "local_requests",
)


def print_diff(page: Page, difference: dict[str, Any]) -> None:
    kernels, findings = difference["kernels"], grouped(difference)
    if difference["tasks"]:
        from warplens.view.tasks_changes import print_inflation

        print_inflation(page, difference["tasks"])
        measured.print_changes(page, kernels)
        sides = [kernel[side] for kernel in kernels for side in ("before", "after") if kernel[side]]
        if not any(side["profiled"] for side in sides) and not any(findings.values()):
            return
        page.line()
    elif any(kernel[side] and kernel[side]["timed"] for kernel in kernels for side in _SIDES):
        measured.print_changes(page, kernels)
        page.line()
    places = {side: _places(difference, side) for side in _SIDES}
    changed = [kernel for kernel in kernels if _differs(kernel)]
    for kernel in changed:
        _print_kernel(page, kernel, places)
        page.line()
    if not changed:
        page.line("No counter changed.")
    elif same := [kernel["after"]["name"] for kernel in kernels if not _differs(kernel)]:
        page.paragraph(f"Unchanged: {', '.join(same)}")
        page.line()
    _print_gpus(page, kernels)
    if note := devices(difference):
        page.paragraph(note)
        page.line()
    if {"ptx", "sass"} <= {
        k[side]["level"] for k in kernels for side in ("before", "after") if k[side]
    }:
        page.paragraph("One trace is of PTX and one of SASS, so instructions do not compare.")

    page.line((f"Findings: {tally(findings)}", BOLD))
    for title, style, side, group in (
        ("Fixed", GREEN, "before", findings["fixed"]),
        ("New", RED, "after", findings["new"]),
        ("Remaining", DIM, "after", findings["remaining"]),
        (f"Unchecked, as {WHY_UNCHECKED}", DIM, "before", findings["unchecked"]),
    ):
        names = {k[side]["kernel"]: k[side]["name"] for k in kernels if k[side]}
        if group:
            page.line()
            page.line((title, style))
        for finding in group:
            print_finding(
                page, finding | _LEFT_OUT.get(title, {"advice": None}), places[side], names
            )


def print_gate(page: Page, gate: Row) -> None:
    page.line()
    title = f"--fail-over {gate['percent']:g}%: {'passed' if gate['passed'] else 'FAILED'}"
    page.line(
        (title, GREEN if gate["passed"] else RED), f"{counted(gate['compared'], 'kernel')} compared"
    )
    places = Places(gate["regressions"])
    for each in gate["regressions"]:
        change = "{} -> {}  {}".format(*_comparison(each["before"], each["after"]))
        kernel = each["kernel"] or "all kernels"
        page.line((places(each), BOLD), (kernel, CYAN), each["figure"], change, indent=2)
        if each["source"]:
            page.line((clip(each["source"], page.width - 6), DIM), indent=6)
    for problem in gate["problems"]:
        page.paragraph(problem, indent=2)
    for note in gate["notes"]:
        page.paragraph((note, DIM), indent=2)


def tally(findings: dict[str, list[Row]]) -> str:
    sorts = ["fixed", "new", "remaining", *["unchecked"] * bool(findings["unchecked"])]
    return ", ".join(f"{len(findings[sort]):,} {sort}" for sort in sorts)


def devices(difference: dict[str, Any]) -> str:
    """A sentence, if the two programs ran on different ones."""
    before, after = (difference["gpus"][side] or "the CPU device" for side in _SIDES)
    return "" if before == after else f"Kernels ran on {before} before, and on {after} after."


def grouped(difference: dict[str, Any]) -> dict[str, list[Row]]:
    """The findings of each sort, with one for all kernels that one cause left unprofiled."""

    def joined(rows: list[Row]) -> list[Row]:
        omissions = without_repeats([row for row in rows if row["kind"] == "not_profiled"])
        return [row for row in rows if row["kind"] != "not_profiled"] + omissions

    found = difference["findings"]
    found = found | {"remaining": [pair["after"] for pair in found["remaining"]]}
    return {sort: joined(rows) for sort, rows in found.items()}


def _places(difference: dict[str, Any], side: str) -> Places:
    """Each trace's files are told apart from each other, not from their other versions."""
    findings = difference["findings"]
    pairs = [*findings["remaining"], *(line for k in difference["kernels"] for line in k["lines"])]
    own = findings["new"] if side == "after" else [*findings["fixed"], *findings["unchecked"]]
    return Places([*own, *(pair[side] for pair in pairs if pair[side])])


def _print_gpus(page: Page, kernels: list[Row]) -> None:
    before, after = (
        next((k[side]["model"]["gpu"] for k in kernels if k[side] and k[side]["model"]), None)
        for side in ("before", "after")
    )
    if before or after:
        sides = f"{before or 'no GPU'} before, and on {after or 'no GPU'} after"
        page.paragraph(f"Cycles are modelled on {before if before == after else sides}.")
        page.line()


def _differs(kernel: Row) -> bool:
    before, after = kernel["before"], kernel["after"]
    if not before or not after or kernel["lines"]:
        return True
    return _time(before) != _time(after) or any(before[name] != after[name] for name in _OF_KERNELS)


def _time(kernel: Row | None) -> int | None:
    return int(kernel["model"]["modelled_ns"]) if kernel and kernel["model"] else None


def _print_kernel(page: Page, kernel: Row, places: dict[str, Places]) -> None:
    before, after = kernel["before"] or {}, kernel["after"] or {}
    title = " -> ".join(dict.fromkeys(side["name"] for side in (before, after) if side))
    note = "" if before and after else "(only before)" if before else "(only after)"
    page.line((title, f"{BOLD};{CYAN}"), note)
    is_partial = any(0 < side["profiled"] < side["launches"] for side in (before, after) if side)
    page.table(
        ["", "before", "after", "change"],
        [
            *(
                [name, *_comparison(before.get(name), after.get(name))]
                for name in (_OF_KERNELS[0], *["profiled"] * is_partial, *_OF_KERNELS[1:])
                if before.get(name) or after.get(name)
            ),
            *_times(before, after),
        ],
        align="<>>>",
        indent=2,
    )
    for line in kernel["lines"][:_MOST_LINES]:
        page.line()
        _print_line(page, line, places)
    if len(kernel["lines"]) > _MOST_LINES:
        page.line(
            (f"and {len(kernel['lines']) - _MOST_LINES:,} more lines (--json)", DIM), indent=2
        )


def _times(before: Row, after: Row) -> Iterator[list[str]]:
    models = before.get("model"), after.get("model")
    if any(models):
        times = (cycles_and_time(model)[1] if model else "-" for model in models)
        yield ["modelled time", *times, _comparison(_time(before), _time(after))[2]]


def _print_line(page: Page, line: Row, places: dict[str, Places]) -> None:
    before, after = line["before"], line["after"]
    sides = [side for side in (before, after) if side]
    names = (places[s](line[s]) if line[s]["line"] else "(no line)" for s in _SIDES if line[s])
    title = " -> ".join(dict.fromkeys(names))
    note = "" if before and after else "(removed)" if before else "(added)"
    page.line((title, BOLD), note, indent=2)
    texts = list(dict.fromkeys(side["source"] for side in sides if side["source"]))
    same = len(os.path.commonprefix(texts))  # noqa: RUF071, as they are not paths
    if len(texts) == 2 and same > page.width - _LEAD:
        texts = [f"...{text[same - _LEAD // 2 :]}" for text in texts]  # or the edit is cut off
    for mark, text in zip("-+" if len(texts) == 2 else "  ", texts, strict=False):
        page.line((f"{mark} {clip(text, page.width - 6)}", DIM), indent=4)
    for name in _OF_LINES:
        was, now = (side[name] if side else 0 for side in (before, after))
        if was != now:
            page.line(name, "{} -> {}  {}".format(*_comparison(was, now)), indent=6)


def _comparison(before: int | None, after: int | None) -> tuple[str, str, str]:
    change = (
        f"{after / before - 1:+,.1%}" if before and after is not None and after != before else ""
    )
    return number(before), number(after), change
