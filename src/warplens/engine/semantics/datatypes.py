"""PTX's data types, and the sets of them that instructions accept."""

from __future__ import annotations

from dataclasses import dataclass

SIGNED = "s16 s32 s64"
UNSIGNED = "u16 u32 u64"
INTEGERS = f"{UNSIGNED} {SIGNED}"
BITS = "b16 b32 b64"
FLOATS = "f32 f64"
HALVES = "f16 f16x2"
BFLOATS = "bf16 bf16x2"


@dataclass(frozen=True)
class Type:
    name: str
    bits: int
    fraction_bits: int = 0
    element: Type | None = None  # of a packed pair, such as f16x2

    @property
    def is_float(self) -> bool:
        return self.fraction_bits > 0

    @property
    def is_signed(self) -> bool:
        return self.name[0] == "s"

    @property
    def is_native_float(self) -> bool:
        """Whether the CPU computes with it. Narrower floats are held as their bits."""
        return self.name in ("f32", "f64")

    @property
    def least(self) -> int:
        return -self.sign_bit if self.is_signed else 0

    @property
    def greatest(self) -> int:
        return self.least + (1 << self.bits) - 1

    @property
    def sign_bit(self) -> int:
        return 1 << self.bits - 1

    @property
    def bias(self) -> int:
        return (self.sign_bit >> self.fraction_bits + 1) - 1

    @property
    def infinity(self) -> int:
        """The bit pattern after the greatest finite one. For e4m3 that is its only NaN."""
        return self.sign_bit - (1 if self.name == "e4m3" else 1 << self.fraction_bits)

    def resized(self, bits: int) -> str:
        return f"{self.name[0]}{bits}"


_SCALARS = [
    Type("pred", 1),
    *(Type(f"{kind}{bits}", bits) for kind in "bus" for bits in (8, 16, 32, 64, 128)),
    Type("e4m3", 8, 3),
    Type("e5m2", 8, 2),
    Type("f16", 16, 10),
    Type("bf16", 16, 7),
    Type("tf32", 19, 10),
    Type("f32", 32, 23),
    Type("f64", 64, 52),
]
TYPES = {scalar.name: scalar for scalar in _SCALARS} | {
    f"{half.name}x2": Type(f"{half.name}x2", 2 * half.bits, element=half)
    for half in _SCALARS
    if half.name in ("u16", "s16", "e4m3", "e5m2", "f16", "bf16")
}
