"""The values that all threads of a block share: the launch's shape, arguments and constants."""

import struct

from warplens.engine import _native, environment
from warplens.engine.steps import Step, Uniform

BLOCK_NUMBER = "block number"
DYNAMIC_SHARED = "start of dynamic shared memory"
_AXES = ("x", "y", "z")

# The engine fills in the first four for each block, and a launch the others.
_HEADER = (
    *(f"%ctaid.{axis}" for axis in _AXES),
    BLOCK_NUMBER,
    *(f"%{name}.{axis}" for name in ("ntid", "nctaid") for axis in _AXES),
    *("%dynamic_smem_size", "%total_smem_size", "%nsmid", "%envreg1", "%envreg2", DYNAMIC_SHARED),
    *environment.REGISTERS,
    "padding",
    *("%gridid", "high word of %gridid"),
)
_LAUNCH_HEADER = struct.Struct(f"<16x{len(_HEADER) - 7}I4xQ")
HEADER = {name: Uniform(_native.UNIFORM + 4 * index) for index, name in enumerate(_HEADER)}
PARAMETERS = 256
"""Where the kernel's arguments start."""


class Uniforms:
    """Lays them out, and collects the steps that run when a block starts and when it ends."""

    def __init__(self, parameter_bytes: int) -> None:
        self.prologue: list[Step] = []
        self.epilogue: list[Step] = []
        self.constants: dict[int, Uniform] = {}
        self._copies: dict[tuple[int, int], Uniform] = {}
        self._parameter_bytes = parameter_bytes
        self._tail = bytearray(-parameter_bytes % 8)

    def parameter(self, offset: int) -> Uniform:
        return Uniform(_native.UNIFORM + offset)

    def constant(self, bits: int) -> Uniform:
        if bits not in self.constants:
            self.constants[bits] = self.reserve(bits)
        return self.constants[bits]

    def reserve(self, bits: int = 0, size: int = 8) -> Uniform:
        offset = PARAMETERS + self._parameter_bytes + len(self._tail)
        self._tail += (bits % (1 << 64)).to_bytes(size, "little")
        return Uniform(_native.UNIFORM + offset)

    def copy_of(self, pointer: int, size: int) -> Uniform:
        """Of bytes in the host that no kernel changes."""
        if (pointer, size) not in self._copies:
            copy = self._copies[pointer, size] = self.reserve(size=max(size, 8))
            literals = size, pointer & 0xFFFFFFFF, pointer >> 32
            self.prologue.append(Step("fetch", (copy,), literals=literals))
        return self._copies[pointer, size]

    def image(self, arguments: bytes, *header: int) -> bytes:
        """Their first contents. `header` has the values that a launch fills in, in order."""
        return b"".join(
            (
                _LAUNCH_HEADER.pack(*header).ljust(PARAMETERS, b"\0"),
                arguments[: self._parameter_bytes].ljust(self._parameter_bytes, b"\0"),
                self._tail,
            )
        )
