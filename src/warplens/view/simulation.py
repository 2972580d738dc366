"""What `warplens simulate` prints: one replay beside the stored one, or a sweep."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from warplens.trace import shorten
from warplens.trace.names import short_names
from warplens.view.text import BOLD, DIM, Page, counted, duration, number

Row = dict[str, Any]

ESTIMATE_NOTE = "~ marks an estimate, scaled up from a sample of the blocks."
_MOST_KERNEL_COLUMNS = 4


def print_comparison(comparison: Row, format: str) -> None:
    if format == "json":
        print(json.dumps(comparison, indent=2))
        return
    if format == "csv":
        _write_csv(comparison["launches"])
        return
    kernels, stored_gpu = comparison["kernels"], comparison["stored_gpu"]
    names = short_names([kernel["kernel"] for kernel in kernels])
    rows = [kernel | {"name": names[kernel["kernel"]]} for kernel in kernels]
    estimated = any(kernel["estimated"] for kernel in kernels)
    launches = len(comparison["launches"])
    if len(rows) > 1:
        rows.append(
            comparison | {"name": "all kernels", "launches": launches, "estimated": estimated}
        )
    columns = 6 if stored_gpu else 4
    page = Page()
    page.paragraph(
        (f"{counted(launches, 'launch', 'launches')}, modelled on {comparison['gpu']}", BOLD)
    )
    page.line()
    page.table(
        ["kernel", "launches", "cycles", "time", "stored\ncycles", "change"][:columns],
        [
            [
                row["name"],
                number(row["launches"]),
                *cycles_and_time(row),
                number(row["stored_cycles"]),
                _change(row["stored_cycles"], row["cycles"]),
            ][:columns]
            for row in rows
        ],
        align="<>>>>>"[:columns],
    )
    notes = [f"The stored cycles were modelled on {stored_gpu}."] * bool(stored_gpu)
    _print_notes(page, notes + [ESTIMATE_NOTE] * estimated)


def print_sweep(gpu: str, points: Sequence[Row], format: str) -> None:
    if format == "json":
        print(json.dumps(points, indent=2))
        return
    if format == "csv":
        _write_csv(
            [{"point": p["point"], **p["settings"], **k} for p in points for k in p["kernels"]]
        )
        return
    first = points[0]
    kernels = [kernel["kernel"] for kernel in first["kernels"]]
    shown = kernels if 1 < len(kernels) <= _MOST_KERNEL_COLUMNS else []
    titles = ["cycles", "time", "speed-up", *map(short_names(shown).__getitem__, shown)]
    page = Page()
    page.paragraph((f"{counted(len(points), 'point')}, modelled on {gpu}", BOLD))
    page.line()
    page.table(
        [*first["settings"], *titles],
        [
            [
                *(
                    json.dumps(value).strip('"').removesuffix(".0")
                    for value in point["settings"].values()
                ),
                *cycles_and_time(point),
                _speed_up(first["modelled_ns"], point["modelled_ns"]),
                *(cycles_and_time(kernel)[0] for kernel in point["kernels"][: len(shown)]),
            ]
            for point in points
        ],
        align="<" * len(first["settings"]) + ">" * len(titles),
    )
    problems = {
        kernel[
            "kernel"
        ]: f"- marks where {shorten(kernel['kernel'])} cannot run: {kernel['problem']}"
        for point in points
        for kernel in point["kernels"]
        if kernel["problem"]
    }
    notes = [*problems.values(), *[ESTIMATE_NOTE] * any(point["estimated"] for point in points)]
    if len(kernels) > _MOST_KERNEL_COLUMNS:
        notes.append("--format csv and --json give each kernel's figures.")
    _print_notes(page, notes)


def cycles_and_time(row: Row) -> tuple[str, str]:
    if row["cycles"] is None:
        return "-", "-"
    mark = "~" * bool(row["estimated"])
    return mark + number(row["cycles"]), mark + duration(row["modelled_ns"])


def _change(before: int | None, after: int | None) -> str:
    return f"{after / before - 1:+,.1%}" if before and after is not None else "-"


def _speed_up(before: int | None, after: int | None) -> str:
    return f"{before / after:,.2f}" if before and after else "-"


def _print_notes(page: Page, notes: Sequence[str]) -> None:
    if notes:
        page.line()
    for note in notes:
        page.paragraph((note, DIM))


def _write_csv(rows: Sequence[Row]) -> None:
    from warplens.analysis import Result
    from warplens.view.results import write_csv

    write_csv(Result(list(rows[0]), (tuple(row.values()) for row in rows)), sys.stdout)
