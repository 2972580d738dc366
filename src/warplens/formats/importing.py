"""Finds out what the given files are, and has the right importer read them."""

import contextlib
import shlex
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from warplens.formats import accelsim, aerialvision, kineto, multi2sim, nsys
from warplens.formats.reading import FormatError, head
from warplens.formats.sink import Sink
from warplens.trace import Manifest, Writer, manifest

Files = defaultdict[str, list[Path]]
"""Files by the role that each has in its format."""


class Format(NamedTuple):
    name: str
    recognise: Callable[[Path, bytes], str | None]
    """A file's role, going by the start of its content."""
    read: Callable[[Files, Sink], None]
    extras: tuple[str, ...] = ()
    """Roles that are no reason for an import on their own."""


FORMATS = (
    Format("Nsight Systems", nsys.recognise, nsys.read),
    Format("PyTorch profiler", kineto.recognise, kineto.read),
    Format("Multi2Sim", multi2sim.recognise, multi2sim.read),
    Format("Accel-Sim", accelsim.recognise, accelsim.read),
    Format("AerialVision", aerialvision.recognise, aerialvision.read, aerialvision.EXTRAS),
)
_KNOWN = (
    "warplens imports SQLite exports of Nsight Systems, PyTorch profiler traces, "
    "AerialVision logs, Multi2Sim traces and Accel-Sim traces"
)
_MOST_NAMED = 4


class _Found(NamedTuple):
    format: Format
    role: str
    path: Path

    @property
    def leads(self) -> bool:
        return self.role not in self.format.extras


def import_files(paths: Sequence[Path], output: Path, *, force: bool = False) -> None:
    format, files = _identify(paths)
    about = Manifest(command=["warplens", "import", *map(str, paths)])
    with _staged(output, about, force) as writer:
        sink = Sink(writer, about, format.name)
        try:
            format.read(files, sink)
            sink.flush()
        except OverflowError:  # numbers that each fit a column may have a sum that does not
            raise FormatError(
                f"{_listed(paths)} has times or counts so large that they do not fit in 64 bits, "
                "so it is probably damaged. Copy or export it again."
            ) from None
        if sink.whole:
            writer.finish(None)
        writer.publish()


@contextlib.contextmanager
def _staged(path: Path, about: Manifest, force: bool) -> Iterator[Writer]:
    """A writer that leaves `path` as it found it, unless it gets to publish."""
    if force and manifest.is_trace(path) and not _opens(path):
        # Nothing can be staged within a damaged or newer trace, so it is done beside it.
        with tempfile.TemporaryDirectory(prefix=".warplens-", dir=path.resolve().parent) as draft:
            with _staged(Path(draft), about, force) as writer:
                yield writer
            with contextlib.closing(Writer.revising(Path(draft), path, (), force=True)) as copy:
                copy.publish()
        return
    with contextlib.ExitStack() as undo:
        if not _opens(path):
            is_new = not path.exists()
            Writer(path, Manifest(), force=force).close()
            undo.callback(_remove, path, is_new)
            force = True
        with contextlib.closing(Writer(path, about, force=force, staged=True)) as writer:
            yield writer
        undo.pop_all()


def _opens(path: Path) -> bool:
    try:
        manifest.load(path)
    except manifest.TraceError:
        return False
    return True


def _remove(trace: Path, with_folder: bool) -> None:
    with contextlib.suppress(OSError):
        (trace / manifest.PARTS).rmdir()
        (trace / manifest.NAME).unlink()
        if with_folder:
            trace.rmdir()


def _identify(paths: Sequence[Path]) -> tuple[Format, Files]:
    named = [_named(path) for path in paths if not path.is_dir()]
    found = [*named, *(file for path in paths if path.is_dir() for file in _within(path))]
    leaders = [file for file in found if file.leads]
    if not leaders:
        raise FormatError(f"{_listed(paths)}: there is no log or trace here. {_KNOWN}.")
    format = leaders[0].format
    if other := next((file for file in [*leaders, *named] if file.format != format), None):
        raise FormatError(
            f"{leaders[0].path} is for {format.name}, but {other.path} is for "
            f"{other.format.name}. A trace holds one run, so import each by itself."
        )
    files: Files = defaultdict(list)
    for file in {file.path.resolve(): file for file in found}.values():
        if file.format == format:
            files[file.role].append(file.path)
    return format, files


def _named(path: Path) -> _Found:
    if not path.exists():
        raise FormatError(f"{path} does not exist.")
    if not path.is_file():
        raise FormatError(f"{path} is a pipe or a device. Save its content to a file first.")
    try:
        if found := _recognise(path):
            return found
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}.") from None
    cause = "is in no known format" if head(path).strip() else "is empty"
    raise FormatError(f"{path} {cause}. {_KNOWN}. Text is UTF-8, and plain, gzip or xz.")


def _within(folder: Path) -> list[_Found]:
    """A folder's files, or else those of the one folder in it that holds a run."""
    if manifest.is_trace(folder):
        raise FormatError(f"{folder} is a warplens trace already. Try `warplens report` on it.")
    own = _in_folder(folder)
    if any(file.leads for file in own):
        return own
    inner = {path: _in_folder(path) for path in sorted(folder.iterdir()) if path.is_dir()}
    runs = [path for path, files in inner.items() if any(file.leads for file in files)]
    if len(runs) > 1:
        raise FormatError(f"{folder} holds several runs. Import one of them: {_listed(runs)}")
    return own + (inner[runs[0]] if runs else [])


def _in_folder(folder: Path) -> list[_Found]:
    files = (path for path in sorted(folder.iterdir()) if path.is_file())
    return list(filter(None, map(_recognise, files)))


def _recognise(path: Path) -> _Found | None:
    start = head(path).removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")
    for format in FORMATS:
        if role := format.recognise(path, start):
            return _Found(format, role, path)
    return None


def _listed(paths: Iterable[Path]) -> str:
    names = [shlex.quote(str(path)) for path in paths]
    return ", ".join(names[:_MOST_NAMED] + ["..."] * (len(names) > _MOST_NAMED))
