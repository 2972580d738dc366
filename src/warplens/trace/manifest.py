"""The file that makes a folder a trace. A part belongs to the trace once it is listed here."""

import contextlib
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import NoneType
from typing import Any, NamedTuple

from warplens.errors import WarplensError
from warplens.trace.schema import FORMAT, TABLES

NAME = "manifest.json"
DRAFT = "manifest.draft"
PARTS = "tables"
PART_NAME = re.compile(r"[a-z_0-9]+-[0-9]+\.parquet")
SEAL = "tables_crc32"
_TYPE = "warplens trace"
_LARGEST_CHECKED_PART = 8 << 20  # beyond this only the size is checked, so that opening stays quick
_CHECKED_AT_ONCE = 1 << 20
_LARGEST = 256 << 20  # a million parts take less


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

    def problem(self, parts: Path, *, thorough: bool = False) -> str | None:
        """What is wrong with its file in the folder `parts`."""
        path, trusted = parts / self.name, self.size > _LARGEST_CHECKED_PART and not thorough
        try:
            whole = path.stat().st_size == self.size and (trusted or _crc32(path) == self.crc32)
        except OSError as error:
            return f"{PARTS}/{self.name} cannot be read ({error.strerror})"
        return None if whole else f"{PARTS}/{self.name} was cut short or changed"


def _crc32(path: Path) -> int:
    crc32 = 0
    with path.open("rb", buffering=0) as file:
        while piece := file.read(_CHECKED_AT_ONCE):
            crc32 = zlib.crc32(piece, crc32)
    return crc32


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
        (folder / DRAFT).write_text(json.dumps(content | {SEAL: _seal(tables)}) + "\n")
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
        if (format := _entry(content, "format", int)) > FORMAT:
            raise TraceError(
                f"{folder} is in trace format {format}, which is newer than this "
                f"warplens reads (format {FORMAT}). Upgrade warplens to open it."
            )
        tables = _entry(content, "tables", dict)
        about = Manifest(
            command=[str(word) for word in _entry(content, "command", list)],
            arch=_entry(content, "arch", str, NoneType),
            complete=_entry(content, "complete", bool),
            exit_status=_entry(content, "exit_status", int, NoneType),
            tables={name: _parts(name, _entry(tables, name, list)) for name in tables},
            checked=bool(_entry(content, "checked", bool, NoneType)),
            shuffle=_entry(content, "shuffle", int, NoneType),
            gpu=_entry(content, "gpu", str, NoneType),
        )
    except ValueError as error:
        raise damaged(folder, f"{NAME} has a missing or invalid entry ({error})") from None
    # Tables refer to each other, so with a part less the figures would quietly be wrong.
    if SEAL in content and content[SEAL] != _seal(tables):
        raise damaged(folder, f"the list of its parts in {NAME} was changed")
    return about


def damaged(folder: Path, cause: str) -> TraceError:
    return _Damaged(f"the trace {folder} is damaged: {cause}. Copy or record it again.")


@contextlib.contextmanager
def interpreting(*folders: Path) -> Iterator[None]:
    """Around code that follows one table's values into another, and takes them to be sound."""
    try:
        yield
    except WarplensError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        names = " or ".join(map(str, folders))
        raise _Damaged(
            f"the trace {names} is damaged: its tables do not fit together ({error!r:.200}). "
            "Record it again. If only warplens has written to it, this is a bug in warplens."
        ) from error


def mistyped(table: str, column: str, found: object) -> str:
    return f"the column {column} of its table {table} holds {found}, not {TABLES[table][column]}"


def _seal(tables: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(tables, sort_keys=True).encode())


def _entry(content: object, key: str, *kinds: type) -> Any:
    value = content.get(key) if isinstance(content, dict) else None
    if type(value) not in kinds:
        raise ValueError(key)
    return value


def _parts(table: str, entries: list[object]) -> list[Part]:
    parts: dict[str, Part] = {}
    for entry in entries:
        name = _entry(entry, "name", str)
        part = Part(name, *(_entry(entry, key, int) for key in Part._fields[1:]))
        is_its_own = PART_NAME.fullmatch(name) and name.rpartition("-")[0] == table
        if not is_its_own or name in parts or not (0 <= part.rows < 1 << 63 and part.size > 0):
            raise ValueError(f"the part {name!r} of {table}")
        parts[name] = part
    return list(parts.values())


def _content(folder: Path) -> dict[str, Any]:
    remedy = "A trace is the folder that `warplens run -o TRACE -- PROGRAM` writes."
    foreign = TraceError(f"{folder} is not a trace: its {NAME} is not warplens's. {remedy}")
    try:
        if not folder.exists():
            raise TraceError(f"{folder} does not exist. {remedy}")
        if not (folder / NAME).is_file():
            raise _unlisted(folder, remedy)
        if (folder / NAME).stat().st_size > _LARGEST:
            raise foreign
        content = json.loads((folder / NAME).read_bytes())
    except OSError as error:
        raise TraceError(f"cannot read the trace {folder}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise damaged(folder, f"{NAME} is not valid JSON ({error})") from None
    if not isinstance(content, dict) or content.get("type") != _TYPE:
        raise foreign
    return content


def _unlisted(path: Path, remedy: str) -> TraceError:
    """Say what it is that has no manifest."""
    whole = path.parent.parent if path.parent.name == PARTS else path.parent
    if (path.name in (NAME, PARTS) or PART_NAME.fullmatch(path.name)) and (whole / NAME).is_file():
        return TraceError(f"{path} is not a trace, but a piece of one. Give the folder {whole}.")
    if not path.is_dir():
        cause = "but a file"
    elif any(PART_NAME.fullmatch(part.name) for part in path.glob(f"{PARTS}/*")):
        return TraceError(f"{path} is not a trace, as it has lost its {NAME}. Copy it again.")
    else:
        cause = f"as it holds no {NAME}"
    return TraceError(
        f"{path} is not a trace, {cause}. {remedy} `warplens import` makes one of another "
        "tool's files."
    )
