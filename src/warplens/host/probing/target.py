"""What probes need of the device that they run on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from warplens.errors import WarplensError

if TYPE_CHECKING:
    from warplens import ptx
    from warplens.host.journal import LaunchRecord
    from warplens.probe import core
    from warplens.probe.core.layout import Layout

Integers = NDArray[np.int64]

MOST_TABLE_WORDS = 1 << 28
"""For all tables of a launch."""
MOST_ARRAY_WORDS = 1 << 30


class Unprobeable(WarplensError):
    """Why a kernel cannot have probes on this device. That is no mistake of theirs."""


class Busy(Unprobeable):
    """It may have them at a later launch."""


class Words(NamedTuple):
    """Those of a buffer that are not 0, in order."""

    indices: Integers
    values: Integers


class Buffer(Protocol):
    """Zeroed 64-bit words that one launch has to itself."""

    address: int

    def take(self, length: int) -> Words:
        """What the first `length` words hold, which are all that were written. Gives it back."""


class Mailbox(Protocol):
    """Words that the host reads and writes while a kernel does."""

    address: int

    def read(self, start: int, count: int) -> Integers:
        """Perhaps a view."""

    def write(self, index: int, word: int) -> None: ...


class Loaded(Protocol):
    """A kernel with probes in it."""

    layout: Layout

    def fill(self, context: Sequence[int]) -> None:
        """Set the words of `layout.context` for the next launch."""


Plain = TypeVar("Plain", contravariant=True)
Probed = TypeVar("Probed", bound=Loaded, covariant=True)


class Target(Protocol[Plain, Probed]):
    def inspect(self, plain: Plain) -> core.Kernel: ...

    def load(self, plain: Plain, code: core.Kernel, probes: Sequence[core.Probe]) -> Probed: ...

    def borrow(self, words: int) -> Buffer: ...

    def mailbox(self, words: int) -> Mailbox: ...

    def array_words(self, code: core.Kernel, launch: LaunchRecord) -> int:
        """The room for an array that a probe indexes itself."""

    def variable(self, library: ptx.Module, symbol: str) -> memoryview:
        """One of a probe's CUDA file. Changes take effect by the next `commit_variables`."""

    def commit_variables(self) -> None: ...
