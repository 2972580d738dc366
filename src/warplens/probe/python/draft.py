"""The probe whose file is running, which its declarations add to."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from warplens.probe.core import Mistake, Probe

if TYPE_CHECKING:
    from warplens.probe.python.hooks import PythonHook

Option = TypeVar("Option", bool, int, float, str)

_TRUTHS = dict.fromkeys(("1", "true", "yes", "on"), True)
_TRUTHS |= dict.fromkeys(("0", "false", "no", "off"), False)


@dataclass
class Draft:
    probe: Probe
    given: Mapping[str, str]
    """The options on the command line."""
    options: set[str] = field(default_factory=set)
    """Those that the probe has asked for."""
    hooks: list[PythonHook] = field(default_factory=list)
    names: set[str] = field(default_factory=set)

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def claim(self, name: str) -> str:
        """Names become those of SQL views, in which letter case does not count."""
        require_name(name)
        if name.lower() in self.names:
            raise Mistake(f"the name {name} is already taken in this probe")
        self.names.add(name.lower())
        return name


_current: ContextVar[Draft] = ContextVar("draft")


def current() -> Draft:
    try:
        return _current.get()
    except LookupError:
        raise Mistake(
            "this belongs at the top level of a probe, which `warplens run --probe FILE` loads"
        ) from None


def require_name(name: object) -> None:
    if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
        raise Mistake(f"{name!r} is no name: use letters, digits and _, with no digit first")


def option(name: str, default: Option) -> Option:
    """The value that `--probe PROBE:name=value` gives, as the type of `default`."""
    draft = current()
    draft.options.add(name)
    if not isinstance(default, bool | int | float | str):
        raise Mistake(f"the default of the option {name} must be a bool, int, float or str")
    if name not in draft.given:
        return default
    text = draft.given[name]
    try:
        if isinstance(default, bool):
            return _TRUTHS[text.lower()]
        if isinstance(default, int):
            return int(text, 10 if text.isdecimal() else 0)
        return type(default)(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "an integer", float: "a number"}[type(default)]
        raise Mistake(f"the option {name} must be {wanted}, not {text!r}") from None
