"""A kernel of the program's in one context, and its probed copies."""

from __future__ import annotations

import abc
import enum
import math
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from warplens import architectures, ptx
from warplens.engine import Dim3
from warplens.host.gpu.driver import WORD, Driver, DriverError, word_of
from warplens.host.probing.target import Unprobeable

if TYPE_CHECKING:
    from warplens.engine.results import Listed
    from warplens.host.gpu.binaries import Binary
    from warplens.host.gpu.memory import Memory
    from warplens.probe.core.layout import Layout


class Attribute(enum.IntEnum):
    """Of `CUfunction_attribute`."""

    MOST_THREADS = 0
    SHARED_BYTES = 1
    LOCAL_BYTES = 3
    REGISTERS = 4
    PTX_VERSION = 5
    MOST_DYNAMIC_BYTES = 8
    CARVEOUT = 9
    CLUSTER_WIDTH = 11
    CLUSTER_HEIGHT = 12
    CLUSTER_DEPTH = 13
    LARGE_CLUSTERS = 14
    CLUSTER_POLICY = 15


_INVALID_VALUE = 1
_SETTABLE = [attribute for attribute in Attribute if attribute >= Attribute.CARVEOUT]


class Shape(NamedTuple):
    """What a launch asks for."""

    function: int
    grid: Dim3
    block: Dim3
    shared_bytes: int
    may_follow_copies: bool = False
    """Whether it is in a graph that may first change constant memory."""


class Constant(NamedTuple):
    """A variable of which a probed copy has its own."""

    copy: int
    original: int
    size: int


def attribute_of(driver: Driver, function: int, attribute: Attribute) -> int:
    return driver.get("cuFuncGetAttribute", attribute, function)


class Original(abc.ABC):
    """The rest of what is known of it depends on the level that it is probed at."""

    name: str
    module: ptx.Module
    segments: list[Any]
    listing: list[Listed]
    may_wait: bool
    is_stack_open: bool
    shares_registers: bool
    """Whether its warps hand registers to each other, by `setmaxnreg`."""

    def __init__(self, driver: Driver, handle: int, binary: Binary) -> None:
        self.handle, self.binary = handle, binary
        self.registers: int | None = attribute_of(driver, handle, Attribute.REGISTERS)
        self.most_threads = attribute_of(driver, handle, Attribute.MOST_THREADS)
        self.settings: dict[Attribute, int] = {}
        self._changes = -1

    @property
    def most_registers(self) -> int:
        """With no more than these, a copy can run any block that the original can."""
        warps = math.ceil(self.most_threads / architectures.WARP_SIZE)
        fitting = (n for n in range(255, 0, -1) if architectures.warps_in_registers(n) >= warps)
        return next(fitting)

    @abc.abstractmethod
    def flops_by_pc(self) -> dict[int, int]:
        """For each lane."""

    def parameter_sizes(self, driver: Driver) -> list[int]:
        """A driver for CUDA 12.4 or later can say."""
        sizes: list[int] = []
        while True:
            asked = self.handle, len(sizes), bytearray(WORD), (size := bytearray(WORD))
            if (status := driver.attempt("cuFuncGetParamInfo", *asked)) == _INVALID_VALUE:
                return sizes
            if status:
                raise DriverError("cuFuncGetParamInfo", status, driver.name_of(status))
            sizes.append(word_of(size))

    def accepts(self, driver: Driver, shape: Shape, changes: int) -> bool:
        """A launch that it would refuse must not succeed as a copy.

        `changes` counts the program's calls that may have set an attribute.
        """
        if changes != self._changes:
            wanted = Attribute.MOST_DYNAMIC_BYTES, *_SETTABLE
            self.settings = {each: attribute_of(driver, self.handle, each) for each in wanted}
            self._changes = changes
        return (
            math.prod(shape.grid) > 0
            and 0 < math.prod(shape.block) <= self.most_threads
            and shape.shared_bytes <= self.settings[Attribute.MOST_DYNAMIC_BYTES]
        )


class Copy:
    """A probed kernel, in a module of its own."""

    def __init__(
        self, driver: Driver, memory: Memory, handle: int, layout: Layout, context: int | None
    ) -> None:
        self.handle, self.layout = handle, layout
        self.registers = attribute_of(driver, handle, Attribute.REGISTERS)
        self.constants: list[Constant] = []
        self._memory, self._context = memory, context
        self._words: Sequence[int] = ()
        wanted = Attribute.MOST_DYNAMIC_BYTES, *_SETTABLE
        self._settings = {each: attribute_of(driver, handle, each) for each in wanted}

    def fill(self, context: Sequence[int]) -> None:
        if self._context and context != self._words:
            self._memory.write(self._context, struct.pack(f"<{len(context)}Q", *context))
            self._words = context

    def imitate(self, driver: Driver, original: Original, shape: Shape) -> None:
        """Raises unless it can take the original's place in this launch."""
        dynamic = max(shape.shared_bytes, self._settings[Attribute.MOST_DYNAMIC_BYTES])
        for attribute, value in (
            original.settings | {Attribute.MOST_DYNAMIC_BYTES: dynamic}
        ).items():
            if value != self._settings[attribute]:
                if driver.attempt("cuFuncSetAttribute", self.handle, attribute, value):
                    raise Unprobeable(_refusal(attribute, value))
                self._settings[attribute] = value
        if self.constants and shape.may_follow_copies:
            raise Unprobeable("it reads constant memory, which a copy in its graph may change")
        if self.registers != original.registers and original.shares_registers:
            raise Unprobeable(
                f"its warps share out its {original.registers} registers among themselves, and "
                f"with probes it has {self.registers}"
            )

    def refresh(self, driver: Driver, stream: int) -> None:
        """In the launch's stream, as the program may have queued a change there."""
        for constant in self.constants:
            driver.call("cuMemcpyDtoDAsync_v2", *constant, stream)

    def check_residence(
        self, driver: Driver, original: Original, shape: Shape, multiprocessors: int
    ) -> None:
        """Blocks that wait for each other would do so for ever, if they no longer all fit."""
        given = math.prod(shape.block), shape.shared_bytes
        before, after = (
            multiprocessors
            * driver.get("cuOccupancyMaxActiveBlocksPerMultiprocessor", each, *given)
            for each in (original.handle, self.handle)
        )
        if after < math.prod(shape.grid) <= before:
            raise Unprobeable(
                f"its {math.prod(shape.grid):,} blocks wait for each other, and with probes only "
                f"{after:,} would fit on the GPU at once, as it would have {self.registers} "
                f"registers in place of {original.registers}"
            )


def _refusal(attribute: Attribute, value: int) -> str:
    if attribute is Attribute.MOST_DYNAMIC_BYTES:
        return f"its {value:,} bytes of dynamic shared memory leave no room for the probes' own"
    return f"the driver refuses its {attribute.name.lower().replace('_', ' ')} for a probed copy"
