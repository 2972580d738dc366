"""What changed between two traces, by kernel, by line and by finding."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

from warplens.analysis import checking, report, summary, tasks
from warplens.analysis.sources import Sources
from warplens.trace import shorten
from warplens.trace.reader import Reader, Row
from warplens.trace.views import COUNTERS

Place = tuple[str | None, int | None]
Identity = tuple[str, str | None, frozenset[Place], str]

_NUMBER = re.compile(r"\b\d[\w,]*")  # addresses and sizes vary from run to run
_LEAST_LIKENESS = 0.5  # of an edited line to its original


class _Side:
    def __init__(self, reader: Reader) -> None:
        self.kernels = {row["kernel"]: row for row in summary.kernels(reader)}
        self.lines = report.lines(reader)
        self.findings = summary.findings(reader)
        self.sources = Sources(reader)
        self.suppressed = set(map(_identity, checking.defects(reader, suppressed=True)))
        self.has_leak_check = bool(reader.count("leak_checks"))

    def could_show(self, finding: Row, kernel: str | None) -> bool:
        """Whether a launch finished, and for waste was profiled too, so that silence clears it."""
        if not finding["kernel"]:
            return finding["kind"] != "leak" or self.has_leak_check
        if (row := self.kernels.get(kernel)) is None:
            return False
        if finding["is_defect"]:
            return bool(row["checked"])
        if finding["severity"] == "warning":  # it ran on a GPU, but could not be counted
            return bool(row["profiled"])
        return bool(row["launches"] - row["failed"] if finding["cost"] is None else row["judged"])

    def files(self, kernel: str) -> list[str]:
        """Those of a kernel's code, the busiest first."""
        ranked = sorted(self.lines[kernel], key=lambda line: -line["cost"])
        return list(dict.fromkeys(line["file"] for line in ranked if line["file"]))


def diff(before: Reader, after: Reader) -> dict[str, Any]:
    old, new = _Side(before), _Side(after)
    kernels, moved = [], {}
    for was, now in _pair_kernels(old, new):
        places = _follow_lines(old, was, new, now) if was and now else {}
        moved[was] = now, places
        kernels.append(
            {
                "before": _totals(old.kernels[was]) if was else None,
                "after": _totals(new.kernels[now]) if now else None,
                "lines": _changed_lines(old.lines[was], new.lines[now], places)
                if was and now and old.lines[was] and new.lines[now]
                else [],
            }
        )

    unmatched: defaultdict[Identity, list[Row]] = defaultdict(list)
    for finding in new.findings:
        unmatched[_identity(finding)].append(finding)
    fixed, remaining, unchecked = [], [], []
    for finding in old.findings:
        kind, kernel, own, subject = _identity(finding)
        now, places = moved.get(kernel, (None, {})) if kernel else (None, {})
        identity = kind, now, frozenset(places.get(at, (None, None)) for at in own), subject
        if successors := unmatched[identity]:
            remaining.append({"before": finding, "after": successors.pop(0)})
        elif identity in new.suppressed or not new.could_show(finding, now):
            unchecked.append(finding)
        else:
            fixed.append(finding)
    return {
        "gpus": {"before": before.manifest.gpu, "after": after.manifest.gpu},
        "kernels": kernels,
        "tasks": tasks.inflation_between(before, after),
        "findings": {
            "fixed": fixed,
            "new": [finding for alike in unmatched.values() for finding in alike],
            "remaining": remaining,
            "unchecked": unchecked,
        },
    }


def _pair_kernels(old: _Side, new: _Side) -> list[tuple[str | None, str | None]]:
    """By full name, then by name without parameters, then without template arguments.

    If just one kernel is then left on each side, it is taken to have been renamed.
    """
    was, now = list(old.kernels), list(new.kernels)
    pairs: list[tuple[str | None, str | None]] = []
    keys: list[Callable[[str], str]] = [
        str,
        lambda name: shorten(name, len(name)),
        lambda name: shorten(name, 0),
        lambda _: "",
    ]
    for key in keys:
        before, after = _unique(was, key), _unique(now, key)
        for shared in [name for name in after if name in before]:
            pairs.append((before[shared], after[shared]))
            was.remove(before[shared])
            now.remove(after[shared])
    return [*pairs, *((name, None) for name in was), *((None, name) for name in now)]


def _unique(names: list[str], key: Callable[[str], str]) -> dict[str, str]:
    keys = list(map(key, names))
    counts = Counter(keys)
    return {found: name for found, name in zip(keys, names, strict=True) if counts[found] == 1}


def _follow_lines(old: _Side, was: str, new: _Side, now: str) -> dict[Place, Place]:
    """Where each of a kernel's lines went, going by the text of its lines and not their numbers."""
    places: dict[Place, Place] = {}
    for source, target in _pair_files(old.files(was), new.files(now)):
        before, after = (
            [line for line in side.lines[kernel] if line["file"] == file and line["line"]]
            for side, kernel, file in ((old, was, source), (new, now, target))
        )
        for first, second in _align(before, after):
            places[source, first["line"]] = target, second["line"]
    return places | {(None, None): (None, None)}


def _pair_files(before: list[str], after: list[str]) -> list[tuple[str, str]]:
    pairs = []
    for key in (str, lambda file: PurePath(file).name):
        for file in list(before):
            if match := next((other for other in after if key(other) == key(file)), None):
                pairs.append((file, match))
                before.remove(file)
                after.remove(match)
    return [*pairs, *zip(before, after, strict=False)]


def _align(before: list[Row], after: list[Row]) -> Iterator[tuple[Row, Row]]:
    if any(line["source"] is None for line in [*before, *after]):
        yield from _align_blindly(before, after)
        return
    old, new = (["".join(line["source"].split()) for line in side] for side in (before, after))
    left: list[int] = []
    right: list[int] = []
    for change, a, a_end, b, b_end in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        if change == "equal":
            yield from zip(before[a:a_end], after[b:b_end], strict=True)
        else:
            left += range(a, a_end)
            right += range(b, b_end)
    # The rest were edited or reordered, if something like them is still there.
    candidates = {new[index]: index for index in right}
    for index in sorted(left, key=lambda index: old[index] not in candidates):
        for text in difflib.get_close_matches(old[index], candidates, 1, _LEAST_LIKENESS):
            yield before[index], after[candidates.pop(text)]


def _align_blindly(before: list[Row], after: list[Row]) -> Iterator[tuple[Row, Row]]:
    """With no source text, a line is known by its distance from the kernel's first."""
    if before and after:
        shifted = {line["line"] - after[0]["line"] + before[0]["line"]: line for line in after}
        yield from ((line, shifted[line["line"]]) for line in before if line["line"] in shifted)


def _changed_lines(before: list[Row], after: list[Row], places: dict[Place, Place]) -> list[Row]:
    unmatched = {_place(line): line for line in after}
    pairs: list[tuple[Row | None, Row | None]] = [
        (line, unmatched.pop(places[at], None) if (at := _place(line)) in places else None)
        for line in before
    ]
    pairs += [(None, line) for line in unmatched.values()]
    changed = [
        {"before": was, "after": now, "cost_change": _count(now, "cost") - _count(was, "cost")}
        for was, now in pairs
        if any(_count(was, name) != _count(now, name) for name in COUNTERS)
    ]
    return sorted(changed, key=_size_of_change, reverse=True)


def _size_of_change(change: Row) -> int:
    return abs(int(change["cost_change"]))


def _totals(kernel: Row) -> Row:
    counted = kernel["warp_instructions"] is not None
    return kernel | {"cost": report.cost(kernel) if counted else None}


def _count(line: Row | None, counter: str) -> int:
    return int(line[counter]) if line else 0


def _place(row: Row) -> Place:
    return (row["file"], row["line"]) if row["line"] else (None, None)


def _identity(finding: Row) -> Identity:
    """Only its words tell apart a finding of no kernel, such as a refused call."""
    subject = "" if finding["kernel"] else _NUMBER.sub("", finding["headline"])
    if finding["kind"] == "leak":  # whose line is the host's, and is not followed
        subject = finding["source"] or subject.rpartition(" from ")[2].rpartition(" w")[0]
        return "leak", None, frozenset(), subject
    places = frozenset(map(_place, checking.places(finding)))
    return finding["kind"], finding["kernel"], places, subject
