"""The parts of a parsed PTX function. Names of types and spaces have no leading dot."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

INJECTED = "__warplens_"
"""Part of every name that a probe adds."""
COMPILERS_OWN = ("$", "__const", "__cudart", "__unnamed", "__PRETTY", "__T", "_$_")
"""How the names begin of strings and tables that nothing writes."""


@dataclass(frozen=True, slots=True)
class Register:
    """A declared register. Its name is unique in its function, whatever scope declared it."""

    name: str


@dataclass(frozen=True, slots=True)
class Special:
    """A predefined register, such as `%tid.x`."""

    name: str


@dataclass(frozen=True, slots=True)
class Integer:
    value: int


@dataclass(frozen=True, slots=True)
class Real:
    """A floating-point literal as IEEE bits: `0f...` has width 32, any other 64."""

    bits: int
    width: int


@dataclass(frozen=True, slots=True)
class Symbol:
    """A variable, parameter, function, label, prototype or table of targets, by name."""

    name: str
    offset: int = 0
    generic: bool = False


@dataclass(frozen=True, slots=True)
class Sink:
    """`_`: a result that is thrown away."""


@dataclass(frozen=True, slots=True)
class Negated:
    """`!p`."""

    register: Register


@dataclass(frozen=True, slots=True)
class Address:
    """`[base+offset]`. Texture and surface instructions put more operands in the brackets."""

    base: Register | Symbol | None
    offset: int = 0
    coordinates: tuple[Operand, ...] = ()


@dataclass(frozen=True, slots=True)
class Group:
    """Several operands in one place: `{a, b}`, `(a, b)` or `a|b`, told apart by `mark`."""

    mark: str
    items: tuple[Operand, ...]


Operand = Register | Special | Integer | Real | Symbol | Sink | Negated | Address | Group


class Position(NamedTuple):
    """A place in the source. Line 0 means that the compiler knows none."""

    file: str
    line: int
    column: int


@dataclass(slots=True, eq=False)
class Instruction:
    opcode: str
    """With all its modifiers: `ld.global.v2.f32`."""
    operands: tuple[Operand, ...]
    guard: Register | Negated | None = None
    positions: tuple[Position, ...] = ()
    """Where it comes from, innermost first, then each place where that was inlined."""
    line: int = 0
    """Its line in the PTX text."""
    injected: bool = False
    """Whether a probe put it here. Such code has no pc and is never counted."""
    is_tally: bool = False
    """Whether it is a probe's `red` whose effect nothing needs to see before the launch ends."""
    original: Instruction | None = None
    """What it was before a probe changed its guard or its arguments."""
    pragmas: tuple[str, ...] = ()
    """Advice to ptxas that stands before it, such as `nounroll`."""

    @property
    def last_operand(self) -> Operand | None:
        """Faulty PTX may have none where one belongs."""
        return self.operands[-1] if self.operands else None


@dataclass(frozen=True, slots=True)
class Label:
    name: str


@dataclass(frozen=True, slots=True)
class Relocation:
    """An address within an initialiser: `size` bytes of it, from byte `shift`, go at `offset`."""

    offset: int
    size: int
    symbol: Symbol
    shift: int = 0


@dataclass(slots=True, eq=False)
class Variable:
    """A variable or a parameter. A function's `.reg` parameters have the space `reg`."""

    name: str
    space: str
    type: str
    size: int
    """In bytes; 0 for an array of unstated length, such as dynamic shared memory."""
    align: int
    linkage: str = ""
    managed: bool = False
    data: bytes = b""
    """The first bytes of its initial value; the rest are zero."""
    relocations: tuple[Relocation, ...] = ()
    is_array: bool = False
    pointee: str = ""
    """What a kernel's parameter is said to point at, as written: `.ptr .global .align 16`."""


@dataclass(slots=True, eq=False)
class Signature:
    results: tuple[Variable, ...]
    parameters: tuple[Variable, ...]
    noreturn: bool = False


@dataclass(slots=True, eq=False)
class Function:
    """A kernel or a device function, with nested scopes flattened by renaming."""

    name: str
    is_kernel: bool
    signature: Signature
    linkage: str = ""
    directives: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """`maxntid`, `reqntid`, `minnctapersm` and their kin."""
    registers: dict[str, str] = field(default_factory=dict)
    """The type of each register that is used, `.reg` parameters included."""
    variables: dict[str, Variable] = field(default_factory=dict)
    """Those declared in the body: local, shared, and the parameters of calls."""
    prototypes: dict[str, Signature] = field(default_factory=dict)
    targets: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """`.branchtargets` and `.calltargets`."""
    body: list[Instruction | Label] = field(default_factory=list)
    pragmas: tuple[str, ...] = ()
    """Advice to ptxas that holds for the whole kernel."""
    original: Function | None = None
    """What it was before probes were put in."""
