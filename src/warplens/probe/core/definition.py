"""A probe, whichever front end it came from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from warplens import ptx
from warplens.probe.core.inspection import Instruction, Kernel, Where

if TYPE_CHECKING:
    from warplens.probe.core.site import Site
    from warplens.probe.core.state import Setting
    from warplens.probe.core.streams import Stream
    from warplens.probe.core.tables import Array, Ratio, Table


@dataclass(frozen=True)
class Hook:
    where: Where
    build: Callable[[Site], None]
    """Writes the code for one site."""
    selects: Callable[[Instruction], bool] = lambda _: True
    """Is asked about the instruction that the site stands at."""


@dataclass
class Callbacks:
    """Functions that run on the host."""

    load: list[Callable[[Kernel], object]] = field(default_factory=list)
    launch_begin: list[Callable[[Any], object]] = field(default_factory=list)
    launch_end: list[Callable[[Any], object]] = field(default_factory=list)
    api_call: list[Callable[[Any], object]] = field(default_factory=list)
    exit: list[Callable[[], object]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass(eq=False)
class Probe:
    name: str
    file: str
    summary: str = ""
    hooks: list[Hook] = field(default_factory=list)
    outputs: list[Table | Array | Stream] = field(default_factory=list)
    ratios: list[Ratio] = field(default_factory=list)
    settings: list[Setting] = field(default_factory=list)
    libraries: list[ptx.Module] = field(default_factory=list)
    """Functions that its code calls. Their names must differ from any that a program has."""
    callbacks: Callbacks = field(default_factory=Callbacks)
