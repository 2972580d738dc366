"""What the compiler makes of a program."""

import enum
from dataclasses import dataclass, field
from typing import Literal


class Stage(enum.IntEnum):
    """The values are those of `cl_program_binary_type`."""

    OBJECT = 1
    LIBRARY = 2
    EXECUTABLE = 4


@dataclass(frozen=True, slots=True)
class Argument:
    name: str
    space: Literal["private", "global", "constant", "local"]
    type_name: str
    """As `CL_KERNEL_ARG_TYPE_NAME` gives it, such as `float4*`."""
    qualifiers: tuple[str, ...]
    """Any of `const`, `restrict` and `volatile`."""
    size: int
    """The type's `sizeof` in OpenCL C."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A kernel."""

    symbol: str
    """Its name in the PTX, where it has one parameter for each argument."""
    arguments: tuple[Argument, ...]
    required_size: tuple[int, int, int] | None
    attributes: str
    """As `CL_KERNEL_ATTRIBUTES` gives them."""
    image: str
    """The declaration of an argument that is an image or a sampler. It cannot run if it has one."""


@dataclass(frozen=True, slots=True)
class Binary:
    stage: Stage
    name: str
    """For its PTX in messages and traces."""
    ptx: str
    """Empty unless it is an executable."""
    kernels: dict[str, Entry]
    log: str
    objects: tuple[str, ...] = ()
    """The LLVM IR of an object, or of each member of a library."""
    texts: dict[str, str] = field(default_factory=dict)
    """What each file that the code names held. Bytes that are not UTF-8 are lone surrogates."""
    optimises: bool = True
    """Whether linking may optimise it."""
    most_registers: int | None = None
