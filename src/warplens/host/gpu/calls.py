"""A call of the program's, and the table of what to do about each."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from warplens.host.gpu.driver import Argument, Driver

if TYPE_CHECKING:
    from warplens.host.gpu.process import Process

Handler = Callable[["Call"], object]

_SUFFIXES = re.compile(r"(_v\d+)?(_pt..)?$")
_PER_THREAD_STREAM = 2
_HANDLERS: list[tuple[re.Pattern[str], Handler]] = []


class Call:
    """Unless its handler has, the call is made as it came once that returns."""

    def __init__(self, process: Process, driver: Driver, name: str, arguments: list[int]) -> None:
        self.process, self.driver, self.name, self.arguments = process, driver, name, arguments
        self.family = _SUFFIXES.sub("", name)
        self.status: int | None = None

    def forward(self, changes: dict[int, Argument] | None = None) -> bool:
        """Make it, perhaps with other arguments at some places. Returns whether it succeeded."""
        given = [(changes or {}).get(place, word) for place, word in enumerate(self.arguments)]
        self.status = self.driver.attempt(self.name, *given, is_the_programs=True)
        return not self.status

    def result(self, place: int = 0) -> int:
        """The word that it has stored through an argument."""
        return self.driver.word(self.arguments[place])

    def stream(self, handle: int) -> int:
        """The handle that names the same stream in a call without `_ptsz`."""
        return _PER_THREAD_STREAM if not handle and self.name.endswith("_ptsz") else handle


def watches(families: str) -> Callable[[Handler], Handler]:
    """`families` is a regular expression."""

    def register(handler: Handler) -> Handler:
        _HANDLERS.append((re.compile(families), handler))
        return handler

    return register


def handler_of(family: str) -> Handler:
    return next(handler for pattern, handler in _HANDLERS if pattern.fullmatch(family))
