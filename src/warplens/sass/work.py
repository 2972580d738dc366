"""The floating-point operations of machine instructions."""

import re

_FLOPS = {
    **dict.fromkeys(["FADD", "FMUL", "DADD", "DMUL"], 1),
    **dict.fromkeys(["FFMA", "DFMA", "HADD2", "HMUL2"], 2),
    "HFMA2": 4,
}
_MATRIX = re.compile(r"[HD]MMA\.(16|8)x?(8)x?(\d\d?)\b")
_WARPGROUP_MATRIX = re.compile(r"[HQ]GMMA\.(?:SP\.)?(\d+)x(\d+)x(\d+)\b")
_VOLTA_STEP_FLOPS = 16  # for each lane: an HMMA.884 step is a sixteenth of a 16x16x16 product


def flops(opcode: str, reads_registers: bool) -> int:
    """For each lane, with a multiply-add as two."""
    mnemonic = opcode.partition(".")[0]
    if opcode.startswith("HMMA.884"):
        return _VOLTA_STEP_FLOPS
    for pattern, lanes in (_MATRIX, 32), (_WARPGROUP_MATRIX, 128):
        if shape := pattern.match(opcode):
            rows, columns, depth = map(int, shape.groups())
            return 2 * rows * columns * depth // lanes
    if mnemonic == "HFMA2" and not reads_registers:  # how ptxas loads a constant
        return 0
    return _FLOPS.get(mnemonic.removesuffix("32I").rstrip("_"), 0)
