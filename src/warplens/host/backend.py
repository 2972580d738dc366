"""What the host needs of a device. `warplens.engine.Device` is one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, Self

from warplens import ptx
from warplens.engine.environment import PLAIN, Environment
from warplens.engine.memory import AddressSpace, Allocation
from warplens.engine.results import Dim3, Listed, Outcome
from warplens.engine.textures import Textures

if TYPE_CHECKING:
    from warplens.engine.capture import Capture


class Launch(Protocol):
    def run(self) -> Outcome:
        """Blocks. The other members are for other threads meanwhile."""

    def cancel(self) -> None: ...

    @property
    def progress(self) -> int:
        """Blocks that have finished."""

    @property
    def waiting(self) -> bool:
        """Whether it only spins on memory that someone else has to write."""


class Described(Protocol):
    """A kernel, on whichever device."""

    @property
    def name(self) -> str: ...

    @property
    def module(self) -> ptx.Module: ...


class Kernel(Described, Protocol):
    @property
    def loaded(self) -> LoadedModule: ...

    @property
    def function(self) -> ptx.Function: ...

    @property
    def parameters(self) -> Sequence[tuple[int, int]]:
        """The offset and size of each."""

    @property
    def parameter_bytes(self) -> int: ...

    @property
    def shared_bytes(self) -> int: ...

    @property
    def local_bytes(self) -> int: ...

    @property
    def listing(self) -> Sequence[Listed]: ...

    def launch(
        self,
        grid: Dim3,
        block: Dim3,
        arguments: bytes,
        shared_bytes: int,
        cooperative: bool,
        capture: Capture | None = None,
        environment: Environment = PLAIN,
    ) -> Launch: ...


class LoadedModule(Protocol):
    def variable(self, name: str) -> Allocation: ...

    def kernel(self, name: str) -> Kernel: ...

    def variant(self, edited: ptx.Module, libraries: Sequence[Self]) -> Self:
        """An edited form, with the same variables. Those of `libraries` stay theirs."""

    def unload(self) -> None: ...


class Backend(Protocol):
    stack_bytes: int
    heap_bytes: int
    multiprocessors: int
    compute_capability: int

    @property
    def memory(self) -> AddressSpace: ...

    @property
    def textures(self) -> Textures: ...

    def load(self, module: ptx.Module) -> LoadedModule: ...
