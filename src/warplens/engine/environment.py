"""What an OpenCL launch has beyond a CUDA one."""

from typing import NamedTuple

REGISTERS = tuple(f"%envreg{number}" for number in range(3, 10))


class SharedArgument(NamedTuple):
    """A parameter that points to a piece of dynamic shared memory, which the device places."""

    name: str
    offset: int
    """Of the pointer, within the arguments."""
    size: int


class Environment(NamedTuple):
    registers: tuple[int, ...] = (0,) * len(REGISTERS)
    shared_arguments: tuple[SharedArgument, ...] = ()


PLAIN = Environment()
