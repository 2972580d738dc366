"""Findings and places in the source, as every terminal view shows them."""

from collections.abc import Iterable, Mapping
from pathlib import PurePath

from warplens.analysis import checking
from warplens.trace import shorten
from warplens.trace.names import short_paths
from warplens.trace.reader import Row
from warplens.view.text import BOLD, CYAN, DIM, RED, YELLOW, Page, clip, counted


class Places:
    """Names a line by as little of its file's path as tells the trace's files apart."""

    def __init__(self, rows: Iterable[Row]) -> None:
        files = {row.get(key) for row in rows for key in ("file", "other_file")}
        self._names = short_paths({file for file in files if file})

    def file(self, path: str) -> str:
        return self._names.get(path) or PurePath(path).name

    def __call__(self, row: Row) -> str:
        file, line = row["file"], row["line"]
        if not file:  # a trace of SASS numbers lines, but names no file
            return f"line {line}" if line else ""
        return f"{self.file(file)}:{line}" if line else self.file(file)


def without_repeats(findings: list[Row]) -> list[Row]:
    """Join kernels that have one defect, or that could not run for one reason, such as no PTX."""
    joined: dict[object, Row] = {}
    for index, finding in enumerate(findings):
        key: object = index
        if finding["kind"] == "not_profiled" and not finding["file"]:
            key = finding["headline"]
        elif finding["is_defect"] and finding["kernel"] and finding["line"]:
            lines = frozenset((at["file"], at["line"]) for at in checking.places(finding))
            key = finding["kind"], lines
        if first := joined.get(key):
            first["others"] += 1
            first["launches"] += finding["launches"]
            first["occurrences"] += finding["occurrences"]
        else:
            joined[key] = finding | {"others": 0}
    return list(joined.values())


def print_finding(page: Page, finding: Row, places: Places, names: Mapping[str, str]) -> None:
    kernel = finding["kernel"] or ""
    is_fault = finding["cost"] is None
    headline = finding["headline"]
    if is_fault:
        headline = f"{finding['kind'].replace('_', ' ')}: {headline}"
    if times := how_often(finding):
        headline += f" ({times})"
    name = names.get(kernel) or shorten(kernel)
    if others := finding.get("others"):
        name += f" and {counted(others, 'more kernel')}"
    page.heading(
        (places(finding), BOLD),
        (name, CYAN),
        (headline, RED if finding["severity"] == "error" else YELLOW),
    )
    if len(lines := checking.places(finding)) > 1:
        width = max(len(places(each)) for each in lines)
        for each in lines:
            text = f"{places(each):{width}}  {each['source'] or ''}"
            page.line((clip(text, page.width - 4), DIM), indent=4)
    elif finding["source"]:
        page.line((clip(finding["source"], page.width - 4), DIM), indent=4)
    if finding["library"]:
        page.paragraph("This is in a library's code, not in yours.", indent=4)
    elif finding["advice"]:
        page.paragraph(finding["advice"], indent=4)
    if finding["cycles"] is not None:
        page.paragraph(price(finding), indent=4)


def how_often(finding: Row) -> str:
    """Nothing for once, or for a leak, whose words have it."""
    launches = counted(finding["launches"], "launch", "launches") if finding["launches"] > 1 else ""
    count = 0 if finding["kind"] == "leak" else finding["occurrences"] or 0
    if count > 1 and (finding["is_defect"] or not launches):
        return " in ".join(filter(None, [counted(count, "time"), launches]))
    return launches


def price(finding: Row) -> str:
    cycles = "~" * finding["estimated"] + counted(finding["cycles"], "modelled cycle")
    share = f"{finding['share_of_cycles']:.0%} of the kernel"
    if finding["kind"] == "divergence":
        return f"Costs at most {cycles} ({share}): a bound, from its share of the issue slots."
    if not finding["cycles"]:
        return "Mending this alone saves no modelled cycles, as something else limits the kernel."
    return f"Mending it saves {cycles} ({share})."
