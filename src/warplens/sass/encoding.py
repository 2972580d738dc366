"""Makes and edits instructions, by the table of their architecture."""

from warplens.sass.errors import Unsafe
from warplens.sass.model import WIDTH, Instruction
from warplens.sass.targets import Field, Target

NO_SCOREBOARD = 7
ALL_SCOREBOARDS = 0b111111
_TRUE = 7
_PLAIN = {
    "guard": _TRUE,
    "write_scoreboard": NO_SCOREBOARD,
    "read_scoreboard": NO_SCOREBOARD,
    "stays": 1,
}
_LONGEST_STAY = 11  # a warp that stalls for longer, or not at all, must yield


class Encoder:
    def __init__(self, target: Target) -> None:
        self.target = target

    def make(self, form: str, stall: int, **fields: int) -> int:
        control = {"stall": stall, "stays": int(0 < stall <= _LONGEST_STAY)}
        return self.changed(self.target.forms[form], **(_PLAIN | control | fields))

    def field(self, bits: int, name: str) -> int:
        return _read(bits, self.target.fields[name])

    def changed(self, bits: int, **fields: int) -> int:
        for name, value in fields.items():
            bits = _written(bits, self.target.fields[name], value)
        return bits

    def set_immediate(self, code: bytearray, offset: int, value: int) -> None:
        bits = self.changed(
            int.from_bytes(code[offset : offset + WIDTH], "little"), immediate=value
        )
        code[offset : offset + WIDTH] = bits.to_bytes(WIDTH, "little")

    def aimed(self, bits: int, mnemonic: str, at: int, target: int) -> int:
        """For an instruction that will lie `at` an offset."""
        field, unit = self.target.displacements[mnemonic]
        return _written(bits, field, (target - at - WIDTH) // unit)

    def moved(self, instruction: Instruction, bits: int, to: int) -> int:
        """The same meaning at another offset. `bits` are its own, perhaps with other control."""
        mnemonic, modifiers = instruction.mnemonic, instruction.modifiers
        is_absolute = "ABS" in modifiers or (
            mnemonic == "WARPSYNC" and "COLLECTIVE" not in modifiers
        )
        if is_absolute or mnemonic not in self.target.displacements:
            return bits
        field, unit = self.target.displacements[mnemonic]
        return _written(bits, field, _read(bits, field) + (instruction.offset - to) // unit)

    def check(self, instruction: Instruction) -> None:
        """Raises unless all that it does is known, as far as the rewriter must know it."""
        mnemonic, target = instruction.mnemonic, self.target
        is_fixed = mnemonic in target.movable and not instruction.targets
        is_lost = mnemonic in ("BRX", "BRXU") and not instruction.targets
        if is_lost or not (is_fixed or mnemonic in target.displacements):
            raise Unsafe(f"it has `{instruction.text}`, which warplens cannot move safely")


def _read(bits: int, field: Field) -> int:
    value = 0
    for start, width in reversed(field):
        value = value << width | bits >> start & (1 << width) - 1
    return value


def _written(bits: int, field: Field, value: int) -> int:
    for start, width in field:
        mask = (1 << width) - 1
        bits = bits & ~(mask << start) | (value & mask) << start
        value >>= width
    return bits
