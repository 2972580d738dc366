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
    "mma.s32": "IMMA BMMA",
    "mma.f32": "QMMA OMMA",
    "wgmma.f16": "HGMMA QGMMA",
    "wgmma.s32": "IGMMA BGMMA",
    "mov.b32": "MOV MOV32I UMOV S2R S2UR CS2R R2UR P2R R2P UP2UR UR2UP B2R",
    "prmt.b32": "PRMT UPRMT",
    "selp.b32": "SEL USEL",
    "selp.f32": "FSEL",
    "cvt.f32": "F2F F2FP FRND UF2FP",
    "cvt.s32.f32": "F2I F2IP",
    "cvt.f32.s32": "I2F I2FP",
    "cvt.s32": "I2I I2IP",
    "setp.s32": "ISETP UISETP",
    "setp.f32": "FSETP",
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
    "add.s32": "IADD IADD3 IADD32I UIADD3 VIADD",
    "mad.s32": "IMAD UIMAD LEA ULEA ISCADD",
    "mul.s32": "IMUL IMUL32I",
    "abs.s32": "IABS",
    "sad.s32": "VABSDIFF VABSDIFF4",
    "dp4a.s32": "IDP IDP4A",
    "min.s32": "IMNMX VIMNMX VIMNMX3 VIADDMNMX",
    "min.f32": "FMNMX FMNMX3",
    "min.f16x2": "HMNMX2",
    "add.f32": "FADD FADD32I",
    "mul.f32": "FMUL FMUL32I",
    "fma.f32": "FFMA FFMA32I",
    "add.f64": "DADD",
    "mul.f64": "DMUL",
    "fma.f64": "DFMA",
    "add.f16x2": "HADD2",
    "mul.f16x2": "HMUL2",
    "fma.f16x2": "HFMA2",
}
_OPCODES = {mnemonic: ptx for ptx, listed in _NEAREST.items() for mnemonic in listed.split()}
_FUNCTIONS = {"RSQ": "rsqrt", "RSQ64H": "rsqrt", "RCP64H": "rcp"}
_DISGUISES = {"IMAD.MOV": "mov.b32", "IMAD.IADD": "add.s32", "IMAD.SHL": "shl.b32"}
_WIDTH = re.compile(r"[USF]?(8|16|32|64|128|256)").fullmatch
_TYPE = re.compile(r"[USF](8|16|32|64)").fullmatch
_MOVES_MEMORY = re.compile(r"(ld|st|atom|red|cp\.async\.shared)\b").match


def nearest_ptx(instruction: sass.Instruction) -> str:
    """An opcode. One with no like has its own mnemonic, in small letters."""
    mnemonic, modifiers = instruction.mnemonic, instruction.modifiers
    if mnemonic == "MUFU":
        return f"{_FUNCTIONS.get(modifiers[0], modifiers[0].lower())}.f32"
    opcode = _DISGUISES.get(".".join([mnemonic, *modifiers[:1]])) or _OPCODES.get(mnemonic, "")
    types = [word.lower() for word in modifiers if _TYPE(word)]
    if _MOVES_MEMORY(opcode):
        size = access_bytes(instruction)
        bits = f"b{8 * size}" if size <= 8 else f"v{size // 4}.b32"
        return f"{opcode}.{types[0] if types else bits}"
    if opcode.startswith("cvt"):
        return _conversion(opcode, types)
    if opcode == "mbarrier" and "ARRIVE" in modifiers:
        return "mbarrier.arrive"
    if "U32" in modifiers:
        return opcode.replace(".s32", ".u32")
    return opcode or mnemonic.lower()


def access_bytes(instruction: sass.Instruction) -> int:
    """For each lane."""
    if instruction.mnemonic in ("LDSM", "STSM"):
        return 16
    return next((int(width[1]) // 8 for width in map(_WIDTH, instruction.modifiers) if width), 4)


def _conversion(opcode: str, types: list[str]) -> str:
    """Only the types that are not the usual ones are written."""
    _, *usual = opcode.split(".")
    if len(usual) == 1:
        return ".".join(["cvt", *(types or usual)])
    chosen = (next((t for t in types if (t[0] == "f") == (own[0] == "f")), own) for own in usual)
    return ".".join(["cvt", *chosen])
