"""Gives PTX instructions the SASS opcodes and registers that Accel-Sim accepts.

Each gets an opcode that Accel-Sim sends to the same kind of unit. All are in its tables for Volta
and Ampere.
"""

from warplens.formats.accelsim.opcodes import GLOBAL, LOCAL, SHARED

EXIT = "EXIT"
MOST_SOURCES = 4  # and one destination, in Accel-Sim's parser
_REGISTERS = 255

# The opcodes for integers, for 32-bit and 64-bit floats, and for halves.
_ARITHMETIC = {
    **dict.fromkeys(["add", "sub", "addc", "subc", "neg", "abs"], "IADD3 FADD DADD HADD2"),
    **dict.fromkeys(["mul", "mul24"], "IMAD FMUL DMUL HMUL2"),
    **dict.fromkeys(["mad", "madc", "mad24", "fma"], "IMAD FFMA DFMA HFMA2"),
    **dict.fromkeys(["min", "max"], "IMNMX FMNMX DSETP HSET2"),
    **dict.fromkeys(["setp", "set", "testp"], "ISETP FSETP DSETP HSETP2"),
}
_OTHERS = {
    mnemonic: opcode
    for opcode, mnemonics in {
        "MUFU": "div rem rcp sqrt rsqrt sin cos lg2 ex2 tanh",
        "LOP3": "and or xor not cnot lop3 copysign",
        "SHF": "shl shr shf bfe bfi",
        "POPC": "popc",
        "FLO": "clz bfind fns",
        "BREV": "brev",
        "PRMT": "prmt",
        "SEL": "selp slct",
        "IDP": "dp2a dp4a",
        "VABSDIFF": "sad",
        "SHFL": "shfl redux movmatrix",
        "VOTE": "vote activemask",
        "MATCH": "match",
        "HMMA": "mma wmma wgmma",
        "BRA": "bra brx",
        "CALL": "call",
        "MEMBAR": "membar fence",
        "NANOSLEEP": "nanosleep",
        EXIT: "exit",
    }.items()
    for mnemonic in mnemonics.split()
}
_ACCESSES = {
    "load": {GLOBAL: "LDG.E", SHARED: "LDS", LOCAL: "LDL"},
    "store": {GLOBAL: "STG.E", SHARED: "STS", LOCAL: "STL"},
    "atom": {GLOBAL: "ATOMG.E", SHARED: "ATOMS", LOCAL: "LDL"},
    "red": {GLOBAL: "RED.E", SHARED: "ATOMS", LOCAL: "STL"},
}


def computing(opcode: str, in_kernel: bool) -> str:
    """For an instruction that does not reach memory. `in_kernel`: it is in no called function."""
    mnemonic, *modifiers = opcode.split(".")
    if mnemonic in _ARITHMETIC:
        integer, single, double, half = _ARITHMETIC[mnemonic].split()
        kind = modifiers[-1] if modifiers else ""
        return {"f32": single, "f64": double}.get(kind, half if "f16" in kind else integer)
    if mnemonic == "cvt":
        to, source = ("F" if "f" in kind[:2] else "I" for kind in ["", *modifiers][-2:])
        return f"{source}2{to}"
    if mnemonic in ("bar", "barrier"):
        return "WARPSYNC" if "warp" in modifiers else "NOP" if "arrive" in modifiers else "BAR.SYNC"
    if mnemonic == "ret":
        return EXIT if in_kernel else "RET"
    return _OTHERS.get(mnemonic, "MOV")


def accessing(opcode: str, space: str, size: int) -> str:
    mnemonic, *modifiers = opcode.split(".")
    stores = mnemonic in ("st", "stmatrix") or "store" in modifiers
    kind = mnemonic if mnemonic in ("atom", "red") else "store" if stores else "load"
    width = "" if size == 4 else f".{'U' * (size < 4)}{8 * size}"
    return _ACCESSES[kind][space] + width


def stated_space(opcode: str) -> str:
    """For an access that no lane made."""
    return next((space for space in (GLOBAL, SHARED, LOCAL) if f".{space}" in opcode), GLOBAL)


def fields(opcode: str, reads: list[int], writes: list[int], width: int) -> str:
    return " ".join([*_listed(writes[:1]), opcode, *_listed(reads[-MOST_SOURCES:]), str(width)])


def _listed(registers: list[int]) -> list[str]:
    return [str(len(registers)), *(f"R{register % _REGISTERS}" for register in registers)]
