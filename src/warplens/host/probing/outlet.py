"""Where the results of probes go."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from warplens.host.backend import Described
    from warplens.host.probing.harvest import Harvest
    from warplens.host.probing.packing import Packed
    from warplens.host.probing.variants import Version
    from warplens.probe.core import Probe, ProbeError, Stream


class Problem(NamedTuple):
    kind: str
    """That of the finding."""
    error: ProbeError


class Basis(NamedTuple):
    """The sampled launch that an estimate is made from."""

    launch: int
    scale: float


class Outlet(Protocol):
    """Any thread may call these. `kernel` is always the plain one."""

    def probe_records(
        self, launch: int, kernel: Described, version: Version, stream: Stream, packed: Packed, /
    ) -> None:
        """It may block, which holds up the kernel."""

    def probe_results(
        self,
        launch: int,
        kernel: Described,
        harvest: Harvest | None,
        probes: dict[Probe, Basis | None],
        /,
    ) -> None:
        """`probes` has None for those that were in the launch."""

    def probe_problem(
        self, problem: Problem, launch: int | None = None, kernel: Described | None = None
    ) -> None: ...
