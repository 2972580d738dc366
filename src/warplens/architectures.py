"""What each compute capability offers, and how many blocks fit on one multiprocessor."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from warplens.errors import WarplensError

DEFAULT = "sm_80"
WARP_SIZE = 32
THREADS_PER_BLOCK = 1024
LARGEST_BLOCK = (1024, 1024, 64)
LARGEST_GRID = (2**31 - 1, 65535, 65535)
REGISTERS = 65536
"""32-bit registers in a multiprocessor; one block may take them all."""
SHARED_PER_BLOCK = 48 << 10
"""What a block may use unless its kernel opts in to more."""
TENSOR_COSTS = {
    "f16": 1, "bf16": 1, "tf32": 2, "f64": 16,
    "s8": 1 / 2, "u8": 1 / 2, "s4": 1 / 4, "u4": 1 / 4, "b1": 1 / 16,
}  # fmt: skip
"""The time of a multiply-add on tensor cores, by its factors' type, as on an A100."""

_PARTITIONS = 4  # each has a quarter of the registers, and a warp lives in one
_REGISTER_UNIT = 256  # a warp's registers are a multiple of this

Limiter = Literal["threads", "blocks", "registers", "shared memory"]


@dataclass(frozen=True, slots=True)
class Architecture:
    """Limits are for one multiprocessor. From `card` on, figures are those of a typical GPU."""

    major: int
    minor: int
    threads: int
    blocks: int
    shared_kib: int
    card: str
    multiprocessors: int
    memory_gib: int
    l2_kib: int
    clock_mhz: int
    memory_clock_mhz: int
    memory_bus_bits: int
    registers: int = REGISTERS

    @property
    def number(self) -> int:
        return 10 * self.major + self.minor

    @property
    def name(self) -> str:
        return f"sm_{self.number}"

    @property
    def shared_bytes(self) -> int:
        return self.shared_kib << 10

    @property
    def reserved_shared_bytes(self) -> int:
        """What the driver takes from shared memory for each block."""
        return 1024 if self.major >= 8 else 0

    @property
    def optin_shared_bytes(self) -> int:
        """The most that one block can have."""
        return self.shared_bytes - self.reserved_shared_bytes


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture(7, 0, 2048, 32, 96, "V100", 80, 16, 6144, 1530, 877, 4096),
        Architecture(7, 5, 1024, 16, 64, "T4", 40, 16, 4096, 1590, 5001, 256),
        Architecture(8, 0, 2048, 32, 164, "A100", 108, 40, 40960, 1410, 1215, 5120),
        Architecture(8, 6, 1536, 16, 100, "RTX 3090", 82, 24, 6144, 1695, 9751, 384),
        Architecture(8, 9, 1536, 24, 100, "RTX 4090", 128, 24, 73728, 2520, 10501, 384),
        Architecture(9, 0, 2048, 32, 228, "H100", 132, 80, 51200, 1980, 2619, 5120),
        Architecture(10, 0, 2048, 32, 228, "B200", 148, 180, 129536, 1965, 3996, 7680),
        Architecture(12, 0, 1536, 24, 100, "RTX 5090", 170, 32, 98304, 2407, 14001, 512),
    )
}


class Occupancy(NamedTuple):
    """What is resident on one multiprocessor at once."""

    blocks: int
    warps: int
    fraction: float
    limiter: Limiter


def lookup(name: str) -> Architecture:
    """The architecture called `sm_90`, or `sm_90a`, `compute_90`, `90` or `9.0`."""
    spelling = re.fullmatch(r"(?:sm_?|compute_)?(\d+)\.?(\d)[af]?", name.strip().lower())
    if spelling and (found := ARCHITECTURES.get(f"sm_{spelling[1]}{spelling[2]}")):
        return found
    raise WarplensError(f"unknown architecture {name!r}: choose from {', '.join(ARCHITECTURES)}")


def warps_in_registers(registers: int, register_file: int = REGISTERS) -> int:
    """How many warps the register file holds when each thread takes `registers`."""
    per_warp = _round_up(registers * WARP_SIZE, _REGISTER_UNIT)
    return register_file // _PARTITIONS // per_warp * _PARTITIONS


def occupancy(
    architecture: Architecture, threads: int, registers: int | None, shared_bytes: int
) -> Occupancy:
    """For blocks of `threads` with `shared_bytes`, static and dynamic together.

    Unknown `registers` set no limit. Of limits that tie, the first in `Limiter` is named.
    """
    warps = -(-threads // WARP_SIZE)
    capacity = architecture.threads // WARP_SIZE
    limits: dict[Limiter, int] = {
        "threads": capacity // warps if threads <= THREADS_PER_BLOCK else 0,
        "blocks": architecture.blocks,
    }
    if registers:
        limits["registers"] = warps_in_registers(registers, architecture.registers) // warps
    if taken := shared_bytes + architecture.reserved_shared_bytes:
        unit = 128 if architecture.major >= 8 else 256
        limits["shared memory"] = architecture.shared_bytes // _round_up(taken, unit)
    limiter = min(limits, key=limits.__getitem__)
    blocks = limits[limiter]
    return Occupancy(blocks, blocks * warps, blocks * warps / capacity, limiter)


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
