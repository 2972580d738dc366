"""The nearest PTX to each machine instruction, so that one probe's filters serve both levels."""

import re

from warplens import sass

_NEAREST = {
    "ld.global": "LDG",
    "ld.shared": "LDS",
    "ld.local": "LDL",
    "ld": "LD",
    "ld.const": "LDC ULDC LDCU",
    "st.global": "STG",
    "st.shared": "STS",
    "st.local": "STL",
    "st": "ST",
    "atom.global": "ATOMG",
    "atom.shared": "ATOMS",
    "atom": "ATOM",
    "red.global": "RED REDG",
    "ldmatrix.shared": "LDSM",
    "stmatrix.shared": "STSM",
    "cp.async.shared.global": "LDGSTS",
    "cp.async.bulk": "UBLKCP UBLKRED UBLKPF",
    "cp.async.bulk.tensor": "UTMALDG UTMASTG UTMAREDG UTMAPF",
    "bra": "BRA JMP",
    "brx": "BRX BRXU JMX JMXU",
    "call": "CALL",
    "ret": "RET",
    "exit": "EXIT",
    "trap": "BPT",
    "bar": "BAR",
    "bar.warp.sync": "WARPSYNC",
    "barrier.cluster": "UCGABAR_ARV UCGABAR_WAIT",
    "mbarrier": "SYNCS",
    "membar": "MEMBAR",
    "fence": "FENCE",
    "nanosleep": "NANOSLEEP",
    "shfl": "SHFL",
    "vote": "VOTE VOTEU",
    "match": "MATCH",
    "redux": "REDUX CREDUX",
    "elect": "ELECT",
    "movmatrix": "MOVM",
    "tex": "TEX TLD TXD",
    "tld4": "TLD4",
    "txq": "TXQ TMML",
    "suld": "SULD",
    "sust": "SUST",
    "sured": "SURED SUATOM",
    "isspacep": "QSPC",
    "mma.f16": "HMMA",
    "mma.f64": "DMMA",
    "mma.s8": "IMMA",
    "mma.b1": "BMMA",
    "mma.e4m3": "QMMA",
    "mma.e2m1": "OMMA",
    "wgmma.f16": "HGMMA",
    "wgmma.e4m3": "QGMMA",
    "wgmma.s8": "IGMMA",
    "wgmma.b1": "BGMMA",
    "tcgen05.mma": "UTCHMMA UTCIMMA UTCQMMA UTCOMMA",
    "tcgen05.ld": "LDTM",
    "tcgen05.st": "STTM",
    "mov.b32": "MOV MOV32I UMOV S2R S2UR CS2R R2UR P2R R2P UP2UR UR2UP B2R",
    "prmt.b32": "PRMT UPRMT",
    "selp.b32": "SEL USEL",
    "selp.f32": "FSEL UFSEL",
    "cvt.f32": "F2F FRND UF2F UFRND",
    "cvt.s32.f32": "F2I F2IP UF2I UF2IP",
    "cvt.f32.s32": "I2F I2FP UI2F UI2FP",
    "cvt.s32": "I2I I2IP",
    "setp.s32": "ISETP UISETP",
    "setp.f32": "FSETP UFSETP",
    "setp.f64": "DSETP",
    "setp.f16x2": "HSETP2",
    "set.f32": "FSET",
    "set.f16x2": "HSET2",
    "testp.f32": "FCHK",
    "lop3.b32": "LOP LOP3 LOP32I ULOP ULOP3",
    "lop3.pred": "PLOP3 UPLOP3 PSETP UPSETP",
    "shf.b32": "SHF USHF",
    "shl.b32": "SHL USHL",
    "shr.b32": "SHR USHR",
    "popc.b32": "POPC UPOPC",
    "bfind.u32": "FLO UFLO",
    "brev.b32": "BREV UBREV",
    "bmsk.b32": "BMSK UBMSK",
    "szext.s32": "SGXT USGXT",
    "add.s32": "IADD IADD3 IADD32I UIADD3 VIADD UVIADD",
    "mad.s32": "IMAD UIMAD LEA ULEA ISCADD",
    "mul.s32": "IMUL IMUL32I",
    "abs.s32": "IABS UIABS",
    "sad.s32": "VABSDIFF VABSDIFF4",
    "dp4a.s32": "IDP IDP4A",
    "min.s32": "IMNMX VIMNMX VIMNMX3 VIADDMNMX UIMNMX UVIMNMX",
    "min.f32": "FMNMX FMNMX3 UFMNMX",
    "min.f16x2": "HMNMX2",
    "add.f32": "FADD FADD32I UFADD",
    "mul.f32": "FMUL FMUL32I UFMUL",
    "fma.f32": "FFMA FFMA32I UFFMA",
    "add.f32x2": "FADD2",
    "mul.f32x2": "FMUL2",
    "fma.f32x2": "FFMA2",
    "add.f64": "DADD",
    "mul.f64": "DMUL",
    "fma.f64": "DFMA",
    "add.f16x2": "HADD2",
    "mul.f16x2": "HMUL2",
    "fma.f16x2": "HFMA2",
}
_OPCODES = {mnemonic: ptx for ptx, listed in _NEAREST.items() for mnemonic in listed.split()}
_FUNCTIONS = {"RSQ": "rsqrt", "RSQ64H": "rsqrt", "RCP64H": "rcp"}
_VARIANTS = {
    "IMAD.MOV": "mov.b32",
    "IMAD.IADD": "add.s32",
    "IMAD.SHL": "shl.b32",
    "HADD2.F32": "cvt.f32.f16",
    "BAR.SYNC": "bar.sync",
    "BAR.ARV": "bar.arrive",
    "BAR.RED": "bar.red",
}
_WITH_MODES = ("atom", "red", "shfl", "vote", "match")
_MODES = re.compile(r"ADD|MIN|MAX|INC|DEC|AND|OR|XOR|EXCH|CAS|IDX|UP|DOWN|BFLY|ANY|ALL").fullmatch
_WIDTH = re.compile(r"(?:[USF]|BF)?(8|16|32|64|128|256)(?:x([248]))?").fullmatch
_TYPE = re.compile(r"[USF](8|16|32|64)|BF16").fullmatch
_ELEMENT = re.compile(r"[US][48]|[BT]?F16|TF32|E\dM\d").fullmatch
_MOVES_MEMORY = re.compile(r"(ld|st|atom|red|cp\.async\.shared)\b").match
_CAN_BE_WIDE = ("mov", "selp", "add", "setp", "min")  # from sm_100 on


def nearest_ptx(instruction: sass.Instruction) -> str:
    """An opcode. One with no like has its own mnemonic, in small letters."""
    mnemonic, modifiers = instruction.mnemonic, instruction.modifiers
    if mnemonic == "MUFU" and modifiers:
        type_ = "f16" if "F16" in modifiers else "f32"
        return f"{_FUNCTIONS.get(modifiers[0], modifiers[0].lower())}.{type_}"
    if mnemonic in ("F2FP", "UF2FP"):
        return _packing(modifiers)
    if variant := _VARIANTS.get(".".join([mnemonic, *modifiers[:1]])):
        return variant.replace(".s32", ".u32") if "U32" in modifiers else variant
    opcode = _OPCODES.get(mnemonic, mnemonic.lower())
    name, types = opcode.partition(".")[0], [word.lower() for word in modifiers if _TYPE(word)]
    if name in _WITH_MODES:
        opcode = ".".join([opcode, *(word.lower() for word in modifiers if _MODES(word))])
    if _MOVES_MEMORY(opcode):
        return f"{opcode}.{types[0] if types else _moved(instruction)}"
    if name == "cvt":
        return _conversion(opcode, types)
    if name in ("mma", "wgmma"):
        return _product(opcode, modifiers)
    if name == "match":
        return f"{opcode}.b{64 if 'U64' in modifiers else 32}"
    if name == "mbarrier" and "ARRIVE" in modifiers:
        return "mbarrier.arrive"
    if name in _CAN_BE_WIDE and {"64", "S64", "U64"} & set(modifiers):
        opcode = opcode.replace("32", "64")
    if name == "min" and instruction.operands[-1:] in (("!PT",), ("!UPT",)):
        opcode = opcode.replace("min", "max")
    if {"U32", "U64"} & set(modifiers):
        return opcode.replace(".s32", ".u32").replace(".s64", ".u64")
    return opcode.replace(".f16", ".bf16") if "BF16_V2" in modifiers else opcode


def access_bytes(instruction: sass.Instruction) -> int:
    """For each lane."""
    if instruction.mnemonic in ("LDSM", "STSM"):
        return 16
    width = next(filter(None, map(_WIDTH, instruction.modifiers)), None)
    return int(width[1]) // 8 * int(width[2] or 1) if width else 4


def _moved(instruction: sass.Instruction) -> str:
    """The type of an access that is not of one number."""
    size, width = (
        access_bytes(instruction),
        next(filter(None, map(_WIDTH, instruction.modifiers)), None),
    )
    if width and width[2]:
        type_ = "f32" if width[1] == "32" else f"{width[0].partition('x')[0].lower()}x2"
    else:
        type_ = f"b{8 * size}" if size <= 8 else "b32"
    return f"v{size // 4}.{type_}" if size > 4 and type_ != "b64" else type_


def _packing(modifiers: list[str]) -> str:
    """Halves are the usual result, and floats the usual sources."""
    named = [word.lower() for word in modifiers if _ELEMENT(word)] or ["f16"]
    types = [type_ if type_ == "tf32" else f"{type_}x2" for type_ in named]
    return ".".join(["cvt", *types, "f32"][:3])


def _product(opcode: str, modifiers: list[str]) -> str:
    """The type of the sums, and then that of the factors."""
    name, usual = opcode.split(".")
    named = [word.lower() for word in modifiers if _ELEMENT(word) or word == "F32"]
    if usual == "f64" or usual[0] not in "fe":
        return f"{name}.{'f64' if usual == 'f64' else 's32'}.{next(iter(named), usual)}"
    sums, factors = [*(named or ["f32"]), usual][:2]
    return f"{name}.{sums}.{factors}"


def _conversion(opcode: str, types: list[str]) -> str:
    """Only the types that are not the usual ones are written."""
    _, *usual = opcode.split(".")
    if len(usual) == 1:
        return ".".join(["cvt", *(types or usual)])
    chosen = (next((t for t in types if ("f" in t) == ("f" in own)), own) for own in usual)
    return ".".join(["cvt", *chosen])
