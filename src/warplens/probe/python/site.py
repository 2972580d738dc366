"""What a hook is given."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from warplens import ptx
from warplens.probe import core
from warplens.probe.core import Block, Function, Instruction, Kernel, Mistake, Operand, warp
from warplens.probe.core.arithmetic import binary, compare, convert
from warplens.probe.core.inspection import SPACES
from warplens.probe.core.ir import BITS
from warplens.probe.core.site import FLOAT_BITS
from warplens.probe.python.evaluator import current_site
from warplens.probe.python.evaluator.operators import DeviceObject, integer, number
from warplens.probe.python.mistakes import Unfit, nearest, require_one_of
from warplens.ptx.lexicon import SPECIAL_REGISTERS, SPECIAL_VECTORS
from warplens.ptx.module import rank

Real = TypeVar("Real", int, float)

_SPECIALS = SPECIAL_REGISTERS | {f"{name}.{axis}" for name in SPECIAL_VECTORS for axis in "xyz"}


class Axes(NamedTuple):
    x: int
    y: int
    z: int


# To a probe's author and to a type checker, a value on the device is a plain int, float or bool.


def _int(value: core.Number) -> int:
    return cast(int, value)


def _bool(value: core.Number) -> bool:
    return cast(bool, value)


def _code() -> core.Code:
    return current_site().code


def _operand(operand: object) -> Operand:
    if not isinstance(operand, Operand):
        raise Mistake(
            f"an operand is needed here, not a {type(operand).__name__}. "
            "Take one from at.instruction.operands, or from at.register(name)"
        )
    return operand


def _fitting(action: Callable[..., object], *arguments: object) -> Any:
    try:
        return action(*arguments)
    except Mistake as mistake:
        raise Unfit(mistake) from None


def _axes(name: str) -> Axes:
    return Axes(*(_int(_code().special(f"%{name}.{axis}")) for axis in "xyz"))


class Access(DeviceObject):
    """One access to memory by the instruction at a site."""

    def __init__(self, access: core.Access) -> None:
        self._access = access
        self.space: str = access.space
        """As the instruction names it, so perhaps `generic`."""
        self.reads: bool = access.reads
        self.writes: bool = access.writes
        self.continues: bool = access.turn > 0
        """Whether it is the second half of a large `wmma` matrix, and so of the same request."""

    @property
    def address(self) -> int:
        """Within `space`. After the instruction, it is still the address that it used."""
        current_site()
        return _int(self._access.address)

    @property
    def size(self) -> int:
        """In bytes, for each lane. It is static for all but a bulk copy."""
        current_site()
        return _int(self._access.size)

    @property
    def active(self) -> bool:
        """Whether this lane makes the access: its guard holds, and it has bytes to move."""
        current_site()
        return self._access.is_certain or _bool(self._access.active)

    def is_in(self, space: str) -> bool:
        """Whether it points into a space, which for a generic address only the lane knows."""
        current_site()
        require_one_of("space", space, set(SPACES) - {"generic"})
        return _bool(self._access.is_in(space))


class Site(DeviceObject):
    """A thread that has come to a place in a kernel.

    The code there is static: known as the hook is compiled, and plain Python. The rest are numbers
    that only the thread knows.
    """

    def __init__(self, site: core.Site) -> None:
        self._site = site
        self.instruction: Instruction = site.instruction
        """The one that the site stands at: the first at an entry, and the last at an exit."""
        self.basic_block: Block = site.instruction.block
        self.function: Function = site.instruction.block.function
        """The kernel or device function that the site is in."""
        self.kernel: Kernel = site.kernel

    @property
    def segment(self) -> list[Instruction]:
        """The run of instructions around the site with no branch, call, barrier or collective."""
        return self._site.segment

    # The instruction

    @property
    def guard(self) -> bool:
        """Whether the instruction takes effect in this lane. Static if it has no guard."""
        return not self.instruction.is_guarded or _bool(current_site().guard)

    @property
    def accesses(self) -> tuple[Access, ...]:
        """What the instruction does to memory. A copy has two, as does a large `wmma` matrix."""
        return tuple(map(Access, self._site.accesses))

    @property
    def address(self) -> int:
        """The address of the first of `accesses`. It means nothing where `guard` is false."""
        if not self._site.accesses:
            raise Unfit('the instruction has no address. Filter the hook, as by kind="load"')
        return self.accesses[0].address

    def register(self, name: str) -> Operand:
        """Any register of the function, such as `%r5`, to read or write."""
        if name not in self.function.registers:
            advice = nearest(str(name), self.function.registers)
            raise LookupError(f"{self.function.name} has no register {name}{advice}")
        return self._site.register(name)

    def read(self, operand: Operand) -> Any:
        """An int, a float or a bool: a source as the instruction sees it, a result as it is now."""
        return _fitting(current_site().read, _operand(operand))

    def read_bits(self, operand: Operand) -> int:
        """An operand's raw bits, as an unsigned integer."""
        bits = _fitting(current_site().read_bits, _operand(operand))
        return _int(convert(_code(), bits, "u64" if BITS[bits.type] == 64 else "u32"))

    def read_floats(self, operand: Operand, type: str) -> tuple[float, ...]:
        """Its bits as `f16`, `bf16`, `f32` or `f64`: one, or as many as are packed in it."""
        require_one_of("type", type, FLOAT_BITS)
        return tuple(_fitting(current_site().read_floats, _operand(operand), type))

    def write(self, operand: Operand, value: float) -> None:
        """Change a register for good. The value is converted to the register's type."""
        _fitting(current_site().write, _operand(operand), number(value, "the value"))

    def write_bits(self, operand: Operand, bits: int) -> None:
        """Change a register's raw bits for good."""
        _fitting(current_site().write_bits, _operand(operand), integer(bits, "the bits"))

    def skip(self) -> None:
        """Keep the lanes that come here from carrying out the instruction. For `before` only."""
        site = current_site()
        if site.where is core.Where.BEFORE:
            _fitting(site.skip)
        else:
            site.skip()

    # The thread

    @property
    def lane(self) -> int:
        """The thread's place in its warp, from 0 to 31."""
        return _int(warp.lane(_code()))

    @property
    def thread(self) -> int:
        """The thread's place in its block, x fastest."""
        return _int(warp.thread_in_block(_code()))

    @property
    def warp(self) -> int:
        """The warp's place in its block."""
        return _int(warp.warp_in_block(_code()))

    @property
    def block(self) -> int:
        """The thread block's place in the grid, x fastest."""
        return _int(warp.block_in_grid(_code()))

    @property
    def global_thread(self) -> int:
        """The thread's place in the grid, block by block."""
        return _int(warp.thread_in_grid(_code()))

    @property
    def global_warp(self) -> int:
        """The warp's place in the grid, block by block."""
        return _int(warp.warp_in_grid(_code()))

    @property
    def thread_idx(self) -> Axes:
        """CUDA's `threadIdx`."""
        return _axes("tid")

    @property
    def block_idx(self) -> Axes:
        """CUDA's `blockIdx`."""
        return _axes("ctaid")

    @property
    def block_dim(self) -> Axes:
        """CUDA's `blockDim`."""
        return _axes("ntid")

    @property
    def grid_dim(self) -> Axes:
        """CUDA's `gridDim`."""
        return _axes("nctaid")

    @property
    def sm(self) -> int:
        """The multiprocessor that the thread is on."""
        return self.special("%smid")

    def clock(self) -> int:
        """The multiprocessor's cycle counter."""
        return _int(warp.clock(_code()))

    def special(self, name: str) -> int:
        """Any special register, such as `%nsmid` or `%globaltimer`, as it is now."""
        if name in SPECIAL_VECTORS:
            raise Mistake(f"{name} has three parts. Name one, such as {name}.x")
        require_one_of("special register", name, _SPECIALS)
        target = self.kernel.module.target
        if ("cluster" in name or name == "%aggr_smem_size") and rank(target) < rank("sm_90"):
            raise ValueError(f"{name} needs PTX for sm_90 or later, and this is for {target}")
        operand = self.function.operand(ptx.Special(name))
        if name == "%is_explicit_cluster":
            return _int(_code().fetch("mov.pred", "pred", operand.syntax))
        type_: core.Type = "s64" if operand.bits == 64 else "u32"
        return _int(_code().fetch(f"mov.{operand.type}", type_, operand.syntax))

    # The lanes that are here together: under an `if`, those that took it.

    @property
    def lanes(self) -> int:
        """The mask of the lanes that are here."""
        return _int(_code().lanes())

    @property
    def is_leader(self) -> bool:
        """True in the lowest of the lanes that are here."""
        code = _code()
        return _bool(warp.is_first(code, code.lanes()))

    def ballot(self, condition: bool) -> int:
        """The mask of the lanes here in which the condition holds."""
        return _int(warp.ballot(_code(), number(condition, "the condition")))

    def any(self, condition: bool) -> bool:
        """Whether the condition holds in some lane here."""
        return _bool(compare(_code(), "!=", self.ballot(condition), 0))

    def all(self, condition: bool) -> bool:
        """Whether the condition holds in every lane here."""
        return _bool(compare(_code(), "==", self.ballot(condition), self.lanes))

    def match(self, value: float) -> int:
        """The mask of the lanes here whose value has the same bits as this lane's."""
        return _int(warp.match(_code(), number(value, "the value")))

    def distinct(self, value: float, where: bool = True) -> int:
        """A mask of the lowest lane with each value, of the lanes here in which `where` holds."""
        code, among = _code(), self.lanes if where is True else self.ballot(where)
        is_first = warp.is_first(code, binary(code, "&", self.match(value), among))
        return _int(binary(code, "&", warp.ballot(code, is_first), among))

    def shuffle(self, value: Real, lane: int) -> Real:
        """The value in another lane, which must be here too."""
        return cast(
            Real, warp.shuffle(_code(), number(value, "the value"), integer(lane, "the lane"))
        )

    def warp_sum(self, value: Real) -> Real:
        """The sum over the lanes here."""
        return cast(Real, warp.reduce(_code(), "+", number(value, "the value")))

    def warp_min(self, value: Real) -> Real:
        """The least value in the lanes here."""
        return cast(Real, warp.reduce(_code(), "min", number(value, "the value")))

    def warp_max(self, value: Real) -> Real:
        """The greatest value in the lanes here."""
        return cast(Real, warp.reduce(_code(), "max", number(value, "the value")))

    def sync_warp(self) -> None:
        """Wait for the lanes here, and see what they wrote to a `SharedArray`."""
        warp.sync_warp(_code())

    def sync_block(self) -> None:
        """Wait for the block's threads, all of which must come here, as at the kernel's entry."""
        current_site().sync_block()
