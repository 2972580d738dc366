"""Writes a trace's faults and defects as SARIF 2.1.0, which code review tools read."""

import contextlib
import hashlib
import json
import os
from collections import Counter
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import quote

from warplens.analysis import checking, summary
from warplens.analysis.trace import open_reader
from warplens.formats.reading import FormatError
from warplens.trace import shorten
from warplens.trace.reader import Reader, Row
from warplens.trace.schema import WARNINGS

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_ROOT = "SRCROOT"
_ENDINGS = (".sarif", ".json")
# A title, what it means, and what to do.
_RULES = {
    "race": (
        "Data race",
        "Two threads reach the same memory, one of them writes, and nothing orders them.",
        "Put a barrier between the two accesses, make both atomic, or give each its own memory.",
    ),
    "uninitialized": (
        "Read of uninitialized memory",
        "A thread reads global or shared memory that nothing has written.",
        "Fill or write the memory first, or do not read that part of it.",
    ),
    "barrier": (
        "Barrier that a thread misses",
        "A live thread never reaches a barrier or a warp collective that others wait at.",
        "Move it out of the divergent code, or name in its mask only the lanes that come.",
    ),
    "same_value": (
        "Unordered writes of one value",
        "Threads write the same value to the same memory, and nothing orders them.",
        "The result is the same in any order. To silence it, let one thread write.",
    ),
    "leak": (
        "Memory leak",
        "Device memory was still allocated when the program ended.",
        "Free or release it before the program ends.",
    ),
    "out_of_bounds": (
        "Access out of bounds",
        "A thread reaches memory outside every allocation and variable.",
        "Test the index against the size, or allocate more.",
    ),
    "misaligned": (
        "Misaligned access",
        "An address is not a multiple of the size of the access.",
        "Align the pointer, or use a narrower type.",
    ),
    "use_after_free": (
        "Use of freed memory",
        "A thread reaches an allocation that has been freed.",
        "Free it only after the last launch that uses it.",
    ),
    "deadlock": (
        "Deadlock among threads",
        "Threads wait for something that no thread can do any more.",
        "See that every thread that is waited for can get there.",
    ),
}
_OF_OTHER_FAULTS = "A kernel could not go on.", "The message names the thread and the cause."


def check_place(output: Path) -> None:
    """Before a run, which replaces an earlier one's file."""
    if output.exists() and not output.is_file():
        raise FormatError(f"{output} is a folder or a device. Name a .sarif file.")
    if output.is_file() and output.stat().st_size and output.suffix.lower() not in _ENDINGS:
        raise FormatError(
            f"{output} exists and is not a .sarif file, so it is never replaced. "
            "Choose another name."
        )
    if not output.parent.is_dir():
        raise FormatError(f"cannot write {output}: there is no folder {output.parent}.")


def export(trace: Path, output: Path, force: bool) -> list[str]:
    """Returns what the user should know of the result."""
    check_place(output)
    if output.exists() and not force:
        raise FormatError(
            f"{output} already exists. Pass --force to replace it, or choose another name with -o."
        )
    with contextlib.closing(open_reader(trace)) as reader:
        log = _Log(reader, _repository(Path.cwd()))
        text = json.dumps(log.content(), indent=2)
    try:
        output.write_text(text + "\n")
    except OSError as error:
        raise FormatError(f"cannot write {output}: {error.strerror}.") from None
    notes = [] if log.check else ["The run had no --check, so the file has only faults."]
    if log.outside:
        notes.append(
            f"{min(log.outside)} is outside {log.root}, so a review cannot show its lines. "
            "Run warplens in the checkout that the program was built from."
        )
    return notes


def _repository(folder: Path) -> Path:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


class _Log:
    def __init__(self, reader: Reader, root: Path) -> None:
        self.root = root
        self.outside: set[str] = set()
        self.check = checking.overview(reader)
        self._about = reader.manifest
        self._findings = summary.failures(reader) + (self.check["suppressed"] if self.check else [])
        self._hashes: Counter[str] = Counter()

    def content(self) -> dict[str, Any]:
        omissions = [row for row in self._findings if row["kind"] in ("not_profiled", "cancelled")]
        results: dict[object, list[Row]] = {}
        for row in self._findings:
            if row["kind"] not in ("not_profiled", "cancelled"):
                lines = frozenset((each["file"], each["line"]) for each in checking.places(row))
                key = row["kind"], lines if row["line"] else row["headline"], "reason" in row
                results.setdefault(key, []).append(row)
        kinds = list(dict.fromkeys([*_RULES, *(rows[0]["kind"] for rows in results.values())]))
        driver = {
            "name": "warplens",
            "version": metadata.version("warplens"),
            "rules": list(map(_rule, kinds)),
        }
        invocation = {
            "executionSuccessful": self._about.complete and not omissions,
            "toolExecutionNotifications": [
                {"level": "error", "message": _message(row["headline"])} for row in omissions
            ],
        }
        run = {
            "tool": {"driver": driver},
            "invocations": [invocation],
            "originalUriBaseIds": {_ROOT: {"uri": self.root.as_uri().removesuffix("/") + "/"}},
            "results": [self._result(rows, kinds) for rows in results.values()],
        }
        return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}

    def _result(self, alike: list[Row], kinds: list[str]) -> dict[str, Any]:
        """Of one kind and pair of lines, in all the kernels that have them."""
        finding = alike[0]
        places = checking.places(finding)
        location, *related = map(self._location, places)
        kernels = [row["kernel"] for row in alike if row["kernel"]]
        if kernels:
            location["logicalLocations"] = [
                {"fullyQualifiedName": kernel, "kind": "function"}
                for kernel in dict.fromkeys(kernels)
            ]
        text = f"{finding['headline'].removesuffix('.')}. {finding['advice'] or ''}".strip()
        message = _message(f"In {shorten(kernels[0])}, {text}" if kernels else text)
        result = {
            "ruleId": finding["kind"],
            "ruleIndex": kinds.index(finding["kind"]),
            "level": finding["severity"],
            "message": message,
            "locations": [location],
            "partialFingerprints": {"primaryLocationLineHash": self._fingerprint(finding, places)},
            "occurrenceCount": max(sum(row["occurrences"] or 1 for row in alike), 1),
            "suppressions": [],
        }
        if related:
            message["text"] += " See [the other line](1)."  # a review shows only what is linked
            result["relatedLocations"] = [
                {"id": 1, "message": _message("The other line")} | related[0]
            ]
        if "reason" in finding:
            justification = {"justification": finding["reason"]} if finding["reason"] else {}
            result["suppressions"] = [{"kind": "external", "status": "accepted"} | justification]
        return result

    def _location(self, place: Row) -> dict[str, Any]:
        """GitHub refuses a result that has none, so one with no line is at the program's start."""
        file = place["file"] or next(iter(self._about.command), "program")
        region: dict[str, Any] = {"startLine": place["line"] or 1}
        if place["source"]:
            region["snippet"] = {"text": place["source"]}
        artifact = self._artifact(file)
        if place["line"] and "uriBaseId" not in artifact:
            self.outside.add(file)
        return {"physicalLocation": {"artifactLocation": artifact, "region": region}}

    def _artifact(self, file: str) -> dict[str, str]:
        plain = Path(os.path.abspath(file))  # noqa: PTH100, as a link may lead out of the checkout
        for path in plain, Path(os.path.realpath(file)):
            if path.is_relative_to(self.root):
                return {"uri": quote(os.fsencode(path.relative_to(self.root))), "uriBaseId": _ROOT}
        return {"uri": plain.as_uri()}

    def _fingerprint(self, finding: Row, places: list[Row]) -> str:
        """From the lines' text and not their numbers, so that it outlasts edits elsewhere."""
        texts = sorted(
            (Path(each["file"] or "").name, "".join((each["source"] or str(each["line"])).split()))
            for each in places
        )
        kernel = shorten(finding["kernel"] or "", 1 << 16).partition("<")[0]
        digest = hashlib.sha256(ascii([finding["kind"], kernel, texts]).encode()).hexdigest()[:16]
        self._hashes[digest] += 1
        return f"{digest}:{self._hashes[digest]}"


def _rule(kind: str) -> dict[str, Any]:
    title, meaning, remedy = _RULES.get(kind) or (
        f"Fault: {kind.replace('_', ' ')}",
        *_OF_OTHER_FAULTS,
    )
    is_warning = kind in WARNINGS
    return {
        "id": kind,
        "name": "".join(filter(str.isalpha, title.title())),
        "shortDescription": {"text": title},
        "fullDescription": {"text": meaning},
        "help": {"text": remedy},
        "defaultConfiguration": {"level": "warning" if is_warning else "error"},
        "properties": {
            "tags": ["correctness"],
            "problem.severity": "warning" if is_warning else "error",
        },
    }


def _message(text: str) -> dict[str, str]:
    """SARIF reads square brackets as links, and braces as placeholders."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": text.translate(str.maketrans(escapes))}
