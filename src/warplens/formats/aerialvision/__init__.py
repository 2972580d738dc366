"""What GPGPU-Sim writes for AerialVision: a log of samples, and statistics by PTX line."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePath

from warplens.formats.aerialvision import keys, statistics
from warplens.formats.aerialvision.log import Log
from warplens.formats.aerialvision.program import SOURCE_SUFFIXES, Program
from warplens.formats.reading import head, is_file, only
from warplens.formats.sink import Sink

EXTRAS = ("ptx", "source", "variables")

_VARIABLES = "variables.txt"
_SIGNS = {
    "statistics": rb"\A\s*kernel\s+line\s*:",
    "log": rb"\A\s*(?:[^\s:]+[ \t]*:[-+\w., \t]*\n\s*)*?(?:cflog\d+|%s)[ \t]*:"
    % "|".join(keys.KEYS).encode(),
    "ptx": rb"\A[^\0]*?^[ \t]*\.version[ \t]+\d",
    "variables": rb"^[^#,\n]+,[ \t]*(?:%s)[ \t]*,[ \t]*[01]\b" % "|".join(keys.PLOTS).encode(),
}


def recognise(path: Path, start: bytes) -> str | None:
    if path.suffix.lower() in SOURCE_SUFFIXES:
        return "source"
    flags = re.IGNORECASE | re.MULTILINE
    roles = (role for role, sign in _SIGNS.items() if re.search(sign, start, flags))
    return next(roles, "variables" if path.name == _VARIABLES else None)


def read(files: Mapping[str, list[Path]], sink: Sink) -> None:
    log = only(files["log"], "AerialVision logs")
    table = only(files["statistics"], "per-line statistics") or (log and _statistics_beside(log))
    launches = []
    if log:
        sink.credit(log, "log")
        known = dict(keys.KEYS)
        for path in files["variables"] or filter(Path.is_file, [log.with_name(_VARIABLES)]):
            sink.credit(path, "user variables")
            known |= keys.user_keys(path)
        launches = Log(known, sink).read(log)

    program = Program(sink, files["source"])
    if table:
        sink.credit(table, "per-line statistics")
        figures = statistics.read(table, sink)
        for name, rows in figures.files.items():
            given = files["ptx"] if len(figures.files) == len(files["ptx"]) == 1 else []
            if ptx := _find_ptx(name, files["ptx"], table.parent) or next(iter(given), None):
                program.add(ptx, name, rows)
            else:
                remedy = "Import it too, to see kernels' names and statistics by source line."
                sink.warn(table, f"The PTX file {name} was not found. {remedy}")
        figures.store(sink, program.targets)
    else:
        for path in files["ptx"]:
            program.add(path, path.name, ())
    program.store_launches(launches)


def _statistics_beside(log: Path) -> Path | None:
    """Each run in a folder adds a log but replaces the statistics, so they must have one log."""
    path = log.with_name(statistics.NAME)
    others = [other for other in log.parent.glob("gpgpusim_visualizer*") if other.name != log.name]
    is_there = path.is_file() and recognise(path, head(path).removeprefix(b"\xef\xbb\xbf"))
    return path if is_there == "statistics" and not others else None


def _find_ptx(name: str, given: list[Path], folder: Path) -> Path | None:
    name = PurePath(name).name
    above = folder.parent if folder.name not in ("", "..") else folder / ".."
    places = [*(path for path in given if path.name == name), folder / name, above / name]
    return next((path for path in places if name.endswith(".ptx") and is_file(path)), None)
