"""Whether a trace is worse than an earlier one by more than a share: `diff --fail-over`.

Only figures that repeat from run to run count, so never a time on the CPU device.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from warplens.trace import Manifest
from warplens.trace.reader import Row

COUNTERS = (
    "warp_instructions",
    "divergent_branches",
    "global_sectors",
    "shared_wavefronts",
    "local_requests",
)


class _Verdict:
    def __init__(self, percent: Fraction) -> None:
        self.allowed = 1 + percent / 100
        self.regressions: list[Row] = []
        self.problems: list[str] = []
        """Other reasons to fail."""
        self.notes: list[str] = []
        self.compared = 0
        self.compared_totals = False

    def judge(self, kernel: Row) -> None:
        before, after = kernel["before"], kernel["after"]
        if not after:
            self.notes.append(f"{before['name']} no longer runs.")
        elif after["failed"]:
            self.problems.append(f"{after['name']} faulted or could not run.")
        elif not before and not _has_figures(after):
            self.notes.append(f"{after['name']} is new, and was not profiled.")
        elif not before:
            self.notes.append(f"{after['name']} is new, and counts only towards the total cost.")
        elif before["failed"] or not _has_figures(before):
            self.notes.append(f"{after['name']} has no figures from before to compare with.")
        elif not _has_figures(after):
            self.problems.append(f"{after['name']} was profiled before, but not after.")
        elif before["level"] != after["level"]:
            self.problems.append(
                f"{after['name']} is counted on PTX in one trace, SASS in the other."
            )
        else:
            self.compared += 1
            self._compare(kernel, before, after)

    def _compare(self, kernel: Row, before: Row, after: Row) -> None:
        name = after["name"]
        if any(0 < side["profiled"] < side["launches"] for side in (before, after)):
            self.notes.append(f"{name}'s figures are scaled up from the launches that have them.")
        grown = list(self._grown(kernel, COUNTERS)) or list(self._grown(kernel, ("cost",)))
        if grown and (_total(after, "cost") or 0) < (_total(before, "cost") or 0):
            figures = ", ".join(each["figure"] for each in grown)
            self.notes.append(f"{name} has more {figures}, but a lower cost in all.")
        else:
            self.regressions += grown
        if before["cycles"] is not None and after["cycles"] is None:
            self.notes.append(f"{name} has no modelled cycles after. Run it with --simulate.")
        elif before["cycles"] is not None and _gpu(before) != _gpu(after):
            self.notes.append(f"{name}'s cycles are modelled on two different GPUs.")
        else:
            self.regressions += self._grown(kernel, ("cycles",))

    def _grown(self, kernel: Row, figures: tuple[str, ...]) -> Iterator[Row]:
        for figure in figures:
            was, now = (_total(kernel[side], figure) for side in ("before", "after"))
            if was is not None and now is not None and now > was * self.allowed:
                line = _worst_line(kernel["lines"], "cost" if figure == "cycles" else figure)
                yield _regression(kernel["after"]["name"], figure, was, now, line)

    def judge_total(self, kernels: list[Row]) -> None:
        """Work that moves to a new kernel must not escape."""
        if all(each["before"] for each in kernels):
            return
        was, now = (
            sum(_total(each[side], "cost") or 0 for each in kernels if each[side])
            for side in ("before", "after")
        )
        if was and now:
            self.compared_totals = True
            if now > was * self.allowed:
                self.regressions.append(_regression(None, "cost", was, now, None))


def gate(difference: dict[str, Any], before: Manifest, after: Manifest, percent: Fraction) -> Row:
    """`difference` is what `diff` returns. A regression of the whole program has no `kernel`."""
    verdict = _Verdict(percent)
    for kernel in difference["kernels"]:
        verdict.judge(kernel)
    verdict.judge_total(difference["kernels"])
    problems = verdict.problems
    new = difference["findings"]["new"]
    if errors := _kinds(new, "error"):
        problems.append(f"The run after has new findings of the kind {errors}.")
    if warnings := _kinds(new, "warning"):
        verdict.notes.append(f"The run after has new warnings of the kind {warnings}.")
    if before.checked and not after.checked:
        verdict.notes.append("The run before had --check, but the run after did not.")
    if not after.complete:
        problems.append("The trace after is incomplete, so it may lack launches.")
    elif after.exit_status and not before.exit_status:
        problems.append(f"The run after ended with status {after.exit_status}.")
    if not before.complete:
        verdict.notes.append("The trace before is incomplete, so it may lack launches.")
    if not verdict.compared and not verdict.compared_totals and not problems:
        problems.append("No kernel has figures in both traces, so there is nothing to compare.")
    return {
        "percent": float(percent),
        "passed": not verdict.regressions and not problems,
        "compared": verdict.compared,
        "regressions": verdict.regressions,
        "problems": problems,
        "notes": verdict.notes,
    }


def _kinds(findings: list[Row], severity: str) -> str:
    return ", ".join(sorted({row["kind"] for row in findings if row["severity"] == severity}))


def _has_figures(kernel: Row) -> bool:
    return kernel["warp_instructions"] is not None or kernel["cycles"] is not None


def _gpu(kernel: Row) -> str | None:
    return kernel["model"]["gpu"] if kernel["model"] else None


def _total(kernel: Row, figure: str) -> Fraction | None:
    """Over all launches. Those that lack the figure are taken to be like the rest."""
    if kernel[figure] is None:
        return None
    having = kernel["profiled"]
    if figure == "cycles":
        having = kernel["model"]["launches"] if kernel["model"] else kernel["launches"]
    return Fraction(kernel[figure] * kernel["launches"], having or kernel["launches"])


def _worst_line(lines: list[Row], figure: str) -> Row | None:
    def growth(line: Row) -> int:
        return int(line["after"][figure] - (line["before"][figure] if line["before"] else 0))

    grown = [line for line in lines if line["after"] and line["after"]["line"] and growth(line) > 0]
    return max(grown, key=growth)["after"] if grown else None


def _regression(
    kernel: str | None, figure: str, was: Fraction | int, now: Fraction | int, line: Row | None
) -> Row:
    place = {key: line and line[key] for key in ("file", "line", "source")}
    return {"kernel": kernel, "figure": figure, "before": round(was), "after": round(now), **place}
