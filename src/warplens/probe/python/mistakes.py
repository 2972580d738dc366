"""Finds the line of a probe's mistake, and words for it."""

import difflib
import traceback
from collections.abc import Iterable

from warplens.errors import WarplensError
from warplens.probe.core import Mistake, ProbeError


class Unfit(Mistake):
    """The code may be right, but not for this instruction."""


class Failure(Exception):
    """An exception in a hook, and where it arose."""

    def __init__(self, file: str, line: int, error: Exception) -> None:
        self.file, self.line, self.error = file, line, error

    def report(self, context: str = "") -> ProbeError:
        return ProbeError(self.file, self.line, described(self.error) + context)


def described(error: BaseException) -> str:
    if isinstance(error, Mistake | WarplensError):
        return str(error)
    cause = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, AttributeError) and error.name and error.obj is not None:
        cause += nearest(error.name, public_names(error.obj))
    return cause


def located(error: BaseException, file: str, context: str = "") -> ProbeError:
    """For an exception from code that ran as plain Python: at the file's innermost frame."""
    if isinstance(error, ProbeError):
        return error
    return ProbeError(file, innermost_line(error, file), described(error) + context)


def innermost_line(error: BaseException, file: str) -> int | None:
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == file]
    return lines[-1] if lines else None


def one(kind: type) -> str:
    return f"{'an' if kind.__name__[0] in 'aeiouAEIOU' else 'a'} {kind.__name__}"


def public_names(thing: object) -> list[str]:
    return [name for name in dir(thing) if not name.startswith("_")]


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence to end a message with, if any of the known names is close."""
    return "".join(f". Is it {match}?" for match in difflib.get_close_matches(name, list(known), 1))


def require_one_of(what: str, name: object, known: Iterable[str]) -> None:
    names = sorted(known)
    if name not in names:
        advice = nearest(str(name).lower(), names) or f". Choose from {', '.join(names)}"
        raise Mistake(f"there is no {what} {name!r}{advice}")
