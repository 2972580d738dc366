"""The verdict of a run with `--check`, in words."""

from collections import Counter
from collections.abc import Iterator

from warplens.trace import shorten
from warplens.trace.reader import Row
from warplens.view.findings import Places, without_repeats
from warplens.view.text import BOLD, DIM, GREEN, RED, YELLOW, Page, counted

_MOST_UNUSED = 10


def print_verdict(page: Page, check: Row, findings: list[Row]) -> None:
    severities = _severities(findings)
    is_clean = check["launches"] and not severities
    page.line()
    page.line(
        (verdict(check, findings), RED if severities["error"] else GREEN if is_clean else YELLOW)
    )
    for note in notes(check):
        page.paragraph((note, DIM))


def print_suppressed(page: Page, check: Row) -> None:
    if suppressed := without_repeats(check["suppressed"]):
        places = Places(suppressed)
        page.line()
        page.line(("Suppressed", BOLD))
        for row in suppressed:
            what = places(row), shorten(row["kernel"] or ""), row["kind"].replace("_", " ")
            page.heading(*what, (row["reason"] or "", DIM), indent=2)


def verdict(check: Row, findings: list[Row]) -> str:
    """`findings` are without repeats."""
    severities = _severities(findings)
    results = [counted(count, severity) for severity, count in sorted(severities.items())]
    results = results or ["no errors"]
    if suppressed := without_repeats(check["suppressed"]):
        results.append(f"{len(suppressed):,} suppressed")
    if not check["launches"]:
        return f"Checked no launch{', only for leaks' * check['leaks']}: {', '.join(results)}."
    launches = counted(check["launches"], "launch", "launches")
    subjects = "races, uninitialized reads" + (
        ", barriers and leaks" if check["leaks"] else " and barriers"
    )
    return f"Checked {launches} for {subjects}: {', '.join(results)}."


def notes(check: Row) -> Iterator[str]:
    unused = check["unused_suppressions"]
    for row in unused[:_MOST_UNUSED]:
        yield f"{row['file']}:{row['line']}: `{row['entry']}` suppressed nothing."
    if more := len(unused[_MOST_UNUSED:]):
        yield f"Nor did {counted(more, 'more entry', 'more entries')}."


def _severities(findings: list[Row]) -> Counter[str]:
    return Counter(row["severity"] for row in findings if row["cost"] is None)
