"""The file that makes a folder a trace. A part belongs to the trace once it is listed here."""

import json
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from warplens.errors import WarplensError
from warplens.trace.schema import FORMAT, TABLES

NAME = "manifest.json"
DRAFT = "manifest.draft"
PARTS = "tables"
PART_NAME = re.compile(r"[a-z_0-9]+-[0-9]+\.parquet")
_TYPE = "warplens trace"
_LARGEST_CHECKED_PART = 8 << 20  # beyond this only the size is checked, so that opening stays quick


class TraceError(WarplensError):
    """A trace that cannot be read, or may not be written."""


class _Damaged(TraceError):
    pass


class Unwritable(TraceError):
    """The place for a trace is read-only or full."""


class Part(NamedTuple):
    name: str
    rows: int
    size: int
    crc32: int

    def problem(self, parts: Path) -> str | None:
        """What is wrong with its file in the folder `parts`."""
        path = parts / self.name
        try:
            whole = path.stat().st_size == self.size and (
                self.size > _LARGEST_CHECKED_PART or zlib.crc32(path.read_bytes()) == self.crc32
            )
        except OSError as error:
            return f"{PARTS}/{self.name} cannot be read ({error.strerror})"
        return None if whole else f"{PARTS}/{self.name} was cut short or changed"


@dataclass
class Manifest:
    command: list[str] = field(default_factory=list)
    arch: str | None = None
    complete: bool = False
    """Whether recording reached the program's end."""
    exit_status: int | None = None
    tables: dict[str, list[Part]] = field(default_factory=dict)
    checked: bool = False
    """Whether the run had `--check`."""
    shuffle: int | None = None
    """The seed of `--shuffle`."""
    gpu: str | None = None
    """The name of the one that the program ran on."""

    def save(self, folder: Path) -> None:
        tables = {name: [part._asdict() for part in parts] for name, parts in self.tables.items()}
        content = {"type": _TYPE, "format": FORMAT, **vars(self), "tables": tables}
        (folder / DRAFT).write_text(json.dumps(content) + "\n")
        (folder / DRAFT).replace(folder / NAME)


def is_trace(folder: Path) -> bool:
    """Whether this is a trace of any format, even a damaged one."""
    try:
        _content(folder)
    except _Damaged:
        return _has_only_our_files(folder)
    except TraceError:
        return False
    return True


def _has_only_our_files(folder: Path) -> bool:
    return (
        {entry.name for entry in folder.iterdir()} - {DRAFT} == {NAME, PARTS}
        and (folder / PARTS).is_dir()
        and all(
            PART_NAME.fullmatch(part.name) and part.name.rpartition("-")[0] in TABLES
            for part in (folder / PARTS).iterdir()
        )
    )


def load(folder: Path) -> Manifest:
    content = _content(folder)
    try:
        if content["format"] > FORMAT:
            raise TraceError(
                f"{folder} is in trace format {content['format']}, which is newer than this "
                f"warplens reads (format {FORMAT}). Upgrade warplens to open it."
            )
        return Manifest(
            command=[str(word) for word in content["command"]],
            arch=content["arch"] and str(content["arch"]),
            complete=bool(content["complete"]),
            exit_status=content["exit_status"] and int(content["exit_status"]),
            tables={name: list(map(_part, parts)) for name, parts in content["tables"].items()},
            checked=bool(content.get("checked")),
            shuffle=None if (seed := content.get("shuffle")) is None else int(seed),
            gpu=None if (gpu := content.get("gpu")) is None else str(gpu),
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise damaged(folder, f"{NAME} has a missing or invalid entry ({error})") from None


def damaged(folder: Path, cause: str) -> TraceError:
    return _Damaged(f"the trace {folder} is damaged: {cause}. Copy or record it again.")


def _part(entry: dict[str, Any]) -> Part:
    if not PART_NAME.fullmatch(entry["name"]):
        raise ValueError(repr(entry["name"]))
    return Part(entry["name"], int(entry["rows"]), int(entry["size"]), int(entry["crc32"]))


def _content(folder: Path) -> dict[str, Any]:
    remedy = "A trace is the folder that `warplens run -o TRACE -- PROGRAM` writes."
    try:
        if not folder.exists():
            raise TraceError(f"{folder} does not exist. {remedy}")
        if not (folder / NAME).is_file():
            raise TraceError(f"{folder} is not a trace, as it holds no {NAME}. {remedy}")
        content = json.loads((folder / NAME).read_bytes())
    except OSError as error:
        raise TraceError(f"cannot read the trace {folder}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise damaged(folder, f"{NAME} is not valid JSON ({error})") from None
    if not isinstance(content, dict) or content.get("type") != _TYPE:
        raise TraceError(f"{folder} is not a trace: its {NAME} is not warplens's. {remedy}")
    return content
