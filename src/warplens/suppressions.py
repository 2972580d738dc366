"""The file that names findings of `--check` which are known, and are not to fail a run.

An entry is a line: `race kernel=reduce* file=src/sum.cu line=12  # why`.
"""

import difflib
import fnmatch
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from warplens.errors import WarplensError
from warplens.trace import shorten
from warplens.trace.schema import DEFECTS

Place = tuple[str | None, int | None]

_KEYS = ("kernel", "file", "line")
_EXAMPLE = "race kernel=reduce file=sum.cu line=12"
_KIND = re.compile(r"\s*([^\s#]*)")
_TERM = re.compile(r"""\s*(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'#=]*))(?=[\s#]|$)""")
_REST = re.compile(r"\s*(?:#\s*(.*?))?\s*")
_LINES = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


class SuppressionError(WarplensError):
    pass


@dataclass(frozen=True, slots=True)
class Suppression:
    origin: str
    """The file that has it."""
    number: int
    """Its line there."""
    text: str
    reason: str | None
    kind: str
    kernel: str | None = None
    file: str | None = None
    lines: range | None = None

    def matches(self, kind: str, kernel: str | None, places: Iterable[Place]) -> bool:
        """`kernel` is a demangled name. One of the `places` is enough."""
        names = (kernel, shorten(kernel, len(kernel)), _bare(kernel)) if kernel else ()
        return (
            _fits(kind, self.kind)
            and (self.kernel is None or any(_fits(name, self.kernel) for name in names))
            and any(self._covers(*place) for place in places)
        )

    def _covers(self, file: str | None, line: int | None) -> bool:
        if self.lines is not None and (line or 0) not in self.lines:
            return False
        if self.file is None:
            return True
        pattern = self.file.removeprefix("./")
        return file is not None and (_fits(file, pattern) or _fits(file, f"*/{pattern}"))


def load(paths: Sequence[Path]) -> list[Suppression]:
    return [entry for path in paths for entry in parse(_read(path), str(path))]


def parse(text: str, origin: str) -> list[Suppression]:
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if not _REST.fullmatch(line):
                entries.append(_entry(line, origin, number))
        except ValueError as error:
            raise SuppressionError(f"{origin}:{number}: {error}") from None
    return entries


def entry_for(kind: str, kernel: str | None, file: str | None, line: int | None) -> str:
    """One that matches this finding, wherever its sources are checked out."""
    values = kernel and _bare(kernel), file and PurePath(file).name, line and str(line)
    terms = (f"{key}={_quoted(value)}" for key, value in zip(_KEYS, values, strict=True) if value)
    return " ".join([kind, *terms])


def _read(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise SuppressionError(f"cannot read the suppressions {path}: {error.strerror}.") from None
    if "\0" in text:
        raise SuppressionError(f"{path}:1: this is not text in UTF-8. Save it as that.")
    return text


def _entry(line: str, origin: str, number: int) -> Suppression:
    first = _KIND.match(line)
    assert first
    kind, position = _kind(first[1]), first.end()
    terms: dict[str, str] = {}
    while not (rest := _REST.fullmatch(line, position)):
        if not (term := _TERM.match(line, position)):
            raise ValueError(
                f"`{line[position:].split()[0]}` is not KEY=VALUE. Put a value with spaces in a "
                f"pair of quotes. An entry is like `{_EXAMPLE}`."
            )
        key, position = term[1].lower(), term.end()
        if key not in _KEYS:
            raise ValueError(f"`{term[1]}` is no key. The keys are {', '.join(_KEYS)}.")
        if key in terms:
            raise ValueError(f"`{key}` is given twice. Write an entry for each.")
        terms[key] = term[2] or term[3] or term[4]
        if term[4] and term[4].endswith((",", ";")):  # which would quietly match nothing
            raise ValueError(
                f"`{term[0].strip()}` ends in `{term[4][-1]}`. Use spaces, not commas."
            )
        if not terms[key]:
            raise ValueError(f"`{key}` has no value. Leave it out to match any.")
    file, lines = terms.get("file"), terms.get("line")
    if file and not lines and (joined := re.fullmatch(rf"(.+):({_LINES.pattern})", file)):
        file, lines = joined[1], joined[2]  # as a finding shows it
    text, span = line[:position].strip(), _lines(lines) if lines else None
    return Suppression(origin, number, text, rest[1] or None, kind, terms.get("kernel"), file, span)


def _kind(word: str) -> str:
    if any(_fits(kind, word.lower()) for kind in DEFECTS):
        return word.lower()
    close = difflib.get_close_matches(word.lower(), DEFECTS, 1)
    raise ValueError(
        f"`{word}` is no kind that can be suppressed. "
        + (f"Did you mean {close[0]}? " if close else "")
        + f"An entry starts with {', '.join(DEFECTS)} or *, as in `{_EXAMPLE}`."
    )


def _lines(text: str) -> range | None:
    if text == "*":
        return None
    if (found := _LINES.fullmatch(text)) and 0 < int(found[1]) <= int(found[2] or found[1]):
        return range(int(found[1]), int(found[2] or found[1]) + 1)
    raise ValueError(f"`{text}` is neither a line, such as 12, nor a range, such as 10-20.")


def _fits(text: str, glob: str) -> bool:
    """Brackets are plain text, as C++ names and paths have them."""
    return fnmatch.fnmatchcase(text, glob.replace("[", "[[]"))


def _bare(kernel: str) -> str:
    """Without template arguments or parameters."""
    return shorten(kernel, len(kernel)).partition("<")[0] or kernel


def _quoted(value: str) -> str:
    value = re.sub(r'["\0-\x1f]|:(?=[0-9-]+$)', "?", value)
    return f'"{value}"' if re.search(r"[\s'#=,;]", value) else value
