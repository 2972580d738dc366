"""The state of the evaluator while it builds one site."""

from __future__ import annotations

import builtins
import enum
from collections.abc import Callable, Collection
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar

from warplens.probe.core import Mistake, Scope, Site
from warplens.probe.python.mistakes import nearest

if TYPE_CHECKING:
    from warplens.probe.python.evaluator.calls import Closure

T = TypeVar("T")
Bindings = dict[str, Any]

RESULT = "<result>"
"""The variable that `return` sets."""
_REMEDIES = {"Counter": ". To count, call {}.add()", "PerThread": ". Set {}.value"}


class Flow(enum.Enum):
    """How a statement ends, if not by going on to the next one."""

    BREAK = enum.auto()
    CONTINUE = enum.auto()
    RETURN = enum.auto()
    GONE = enum.auto()
    """Every lane has jumped. With the others, the jump is still to be made, and may be spared."""


@dataclass(frozen=True, slots=True)
class Unknowable:
    """What a variable holds when that is no number, and depends on the way that a thread took."""

    reason: str


@dataclass(eq=False, slots=True)
class Target:
    """Where `break`, `continue` or `return` goes."""

    scope: Scope
    opened: int
    exits: list[tuple[Bindings, Scope]] = field(default_factory=list)
    """The variables at each jump to it, and the scope that the jump ends."""


class Run:
    def __init__(self, site: Site, closure_of: Callable[[FunctionType], Closure | None]) -> None:
        self.site, self.code, self.closure_of = site, site.code, closure_of
        self.calls: list[object] = []
        self.targets: list[Target] = []
        self.made: dict[int, tuple[object, int]] = {}
        """The containers that the hook has made, by id, and how many it had made before each."""
        self.condition_since: int | None = None
        """How many it had made when the innermost run-time condition began."""

    def own(self, container: T) -> T:
        self.made.setdefault(id(container), (container, len(self.made)))
        return container

    @property
    def is_conditional(self) -> bool:
        return self.condition_since is not None or any(target.exits for target in self.targets)

    def require_changeable(self, container: object) -> None:
        """Python's objects change once, as the code is built, whatever threads do later."""
        kind = type(container).__name__
        if id(container) not in self.made:
            raise Mistake(
                f"a hook cannot change a {kind} that it did not make, as it runs on the device. "
                "Use a probe.Counter, Records or PerThread"
            )
        starts = [self.condition_since or 0, *(t.opened for t in self.targets if t.exits)]
        if self.made[id(container)][1] < max(starts):
            raise Mistake(f"a {kind} cannot change under a condition that only a thread knows")


class Frame:
    """The variables of one call, or of one comprehension."""

    __slots__ = ("bindings", "function", "names", "outer", "run", "targets")

    def __init__(
        self, run: Run, function: FunctionType, names: Collection[str], outer: Frame | None
    ) -> None:
        self.run, self.function, self.names, self.outer = run, function, names, outer
        self.bindings: Bindings = {}
        self.targets: dict[Flow, Target] = {}

    @property
    def file(self) -> str:
        return self.function.__code__.co_filename

    def read(self, name: str) -> Any:
        if name not in self.names:
            return self.outer.read(name) if self.outer else free_variable(self.function, name)
        if name not in self.bindings:
            outside = type(self.function.__globals__.get(name)).__name__
            raise Mistake(f"{name} has not been set here{_REMEDIES.get(outside, '').format(name)}")
        value = self.bindings[name]
        if type(value) is Unknowable:
            raise Mistake(f"{name} {value.reason}")
        return value


def free_variable(function: FunctionType, name: str) -> Any:
    if name in (free := function.__code__.co_freevars) and function.__closure__:
        return function.__closure__[free.index(name)].cell_contents
    if name in function.__globals__:
        return function.__globals__[name]
    if hasattr(builtins, name):
        return getattr(builtins, name)
    known = [*function.__code__.co_varnames, *free, *function.__globals__, *dir(builtins)]
    raise Mistake(f"the name {name} is not defined{nearest(name, known)}")


building: ContextVar[Site | None] = ContextVar("building", default=None)


def current_site() -> Site:
    site = building.get()
    if site is None:
        raise Mistake(
            "this happens on the device, so only a hook and the helpers that it calls can do it"
        )
    return site
