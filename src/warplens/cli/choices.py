"""What an argument can be, for a shell to complete. Nothing here imports much."""

import contextlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import click
from click.shell_completion import CompletionItem

Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]


def is_trace(path: Path) -> bool:
    from warplens.trace import manifest

    return os.path.isfile(path / manifest.NAME)  # noqa: PTH113, as Path raises where it may not look


def traces_in(folder: Path) -> list[str]:
    with contextlib.suppress(OSError):
        return sorted(path.name for path in folder.iterdir() if is_trace(path))
    return []


def bundled_probes() -> dict[str, Path]:
    """Found without `warplens.probe`, which takes longer to import than a Tab should."""
    files = sorted((Path(__file__).parents[1] / "probe" / "bundled").glob("[a-z]*.py"))
    return {path.stem.replace("_", "-"): path for path in files}


def traces(typed: str, otherwise: str) -> list[CompletionItem]:
    """The traces whose path begins so. If there is none, the shell offers any `dir` or `file`."""
    folder = typed[: typed.rfind("/") + 1]
    paths = (folder + name for name in traces_in(Path(folder)))
    found = [CompletionItem(path, is_path=True) for path in paths if path.startswith(typed)]
    return found or [CompletionItem(typed, otherwise)]


def _among(choices: Callable[[], Iterable[tuple[str, str]]], *, or_file: bool = False) -> Completer:
    def complete(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
        found = [
            CompletionItem(name, help=meaning or None)
            for name, meaning in choices()
            if name.startswith(typed)
        ]
        return found or [CompletionItem(typed, "file")] * or_file

    return complete


def _gpus() -> Iterable[tuple[str, str]]:
    from warplens.timing import gpu

    return ((name, "") for name in gpu.names())


def _architectures() -> Iterable[tuple[str, str]]:
    from warplens.architectures import ARCHITECTURES

    return ((name, each.card) for name, each in ARCHITECTURES.items())


def _settings() -> Iterable[tuple[str, str]]:
    from warplens.timing.settings import SETTINGS

    return ((f"{key}=", setting.help.partition(". ")[0]) for key, setting in SETTINGS.items())


def _probes() -> Iterable[tuple[str, str]]:
    return ((name, "") for name in bundled_probes())


gpus = _among(_gpus, or_file=True)
architectures = _among(_architectures)
settings = _among(_settings)
probes = _among(_probes, or_file=True)
probe_names = _among(_probes)
files = _among(tuple, or_file=True)
