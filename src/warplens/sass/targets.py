"""What the rewriter knows of each architecture. Another one is another row in `TARGETS`."""

from collections.abc import Mapping
from typing import NamedTuple

from warplens.sass.errors import Unsafe

Field = tuple[tuple[int, int], ...]
"""The first bit and the width of each piece of a number, from its least significant."""


class Displacement(NamedTuple):
    """A signed distance from the next instruction."""

    field: Field
    unit: int


class Target(NamedTuple):
    number: int
    forms: Mapping[str, int]
    """The instructions that trampolines are made of, with no guard, operands or control."""
    fields: Mapping[str, Field]
    displacements: Mapping[str, Displacement]
    """By mnemonic, for all whose meaning depends on where they are."""
    absolute_bit: int
    """Makes `RET.REL` a `RET.ABS`."""
    movable: frozenset[str]
    """The mnemonics that mean the same anywhere."""
    decoupled: frozenset[str]
    """Those whose time varies, so that only a scoreboard tells when they are done."""
    stack_top: int
    """The offset in constant bank 0 of what a thread's stack pointer starts as."""


def _words(low: int, high: int = 0) -> int:
    return high << 64 | low


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SPLIT = Displacement(((16, 8), (34, 48)), 4)
_HOPPER_DECOUPLED = _names("""
    ATOM ATOMG ATOMS B2R BAR BMOV BREV CCTL CCTLL CCTLT DMMA F2F F2I FCHK FLO FRND I2F LD LDC LDG
    LDGMC LDGSTS LDL LDS LDSM MATCH MOVM MUFU POPC QSPC RED REDAS REDG REDUX S2R S2UR SHFL ST STAS
    STG STL STS STSM SUATOM SULD SURED SUST SYNCS TEX TLD TLD4 TMML TXD TXQ
""")
_HOPPER_OTHERS = _names("""
    ACQBULK ARRIVES BGMMA BMMA BMSK BPT BREAK BSYNC CGAERRBAR CS2R DADD DEPBAR DFMA DMUL DSETP ELECT
    ENDCOLLECTIVE ERRBAR EXIT F2FP F2IP FADD FADD32I FENCE FFMA FFMA32I FMNMX FMUL FMUL32I FSEL FSET
    FSETP FSWZADD GETLMEMBASE HADD2 HADD2_32I HFMA2 HFMA2_32I HGMMA HMMA HMNMX2 HMUL2 HMUL2_32I
    HSET2 HSETP2 I2FP I2I I2IP IABS IADD IADD3 IADD32I IDP IDP4A IGMMA IMAD IMMA IMNMX IMUL IMUL32I
    ISCADD ISCADD32I ISETP LDGDEPBAR LEA LOP LOP3 LOP32I MEMBAR MOV MOV32I NANOSLEEP NOP P2R PLOP3
    PMTRIG PREEXIT PRMT PSETP QGMMA R2P R2UR SEL SGXT SHF SHL SHR UBLKCP UBLKPF UBLKRED UBMSK UBREV
    UCGABAR_ARV UCGABAR_WAIT UCLEA UF2FP UFLO UIADD3 UIMAD UISETP ULDC ULEA ULOP ULOP3 ULOP32I UMOV
    UP2UR UPLOP3 UPOPC UPRMT UPSETP UR2UP USEL USETMAXREG USETSHMSZ USGXT USHF USHL USHR UTMACCTL
    UTMACMDFLUSH UTMALDG UTMAPF UTMAREDG UTMASTG VABSDIFF VABSDIFF4 VHMNMX VIADD VIADDMNMX VIMNMX
    VIMNMX3 VOTE VOTEU WARPGROUP WARPGROUPSET WARPSYNC YIELD
""")

TARGETS = {
    90: Target(
        number=90,
        forms={
            "NOP": _words(0x918),
            "MOV immediate": _words(0x802, 0xF00),
            "MOV register": _words(0x202, 0xF00),
            "MOV uniform": _words(0xC02, 0x8000F00),
            "IADD3": _words(0x810, 0x7FFE0FF),
            "LDC": _words(0xFF000B82, 0x800),
            "LDL": _words(0x983, 0x100800),
            "STL": _words(0x387, 0x100800),
            "P2R": _words(0xFF000803),
            "R2P": _words(0x804),
            "PLOP3 uniform": _words(0x81C, 0x3F0F008),
            "R2UR": _words(0x2CA, 0xE0000),
            "VOTEU": _words(0x3F0886, 0x100),
            "BRA": _words(0x947, 0x3800000),
            "BSSY": _words(0x945, 0x3800000),
            "BSYNC": _words(0x941, 0x3800000),
            "CALL": _words(0x944, 0x3C00000),
        },
        fields={
            "guard": ((12, 4),),
            "result": ((16, 8),),
            "barrier": ((16, 4),),
            "first": ((24, 8),),
            "saved_barrier": ((24, 4),),
            "second": ((32, 8),),
            "immediate": ((32, 32),),
            "offset": ((40, 24),),
            "constant": ((38, 16),),
            "bank": ((54, 5),),
            "uniform_predicate": ((68, 3),),
            "voted_predicate": ((81, 3),),
            "stall": ((105, 4),),
            "stays": ((109, 1),),
            "write_scoreboard": ((110, 3),),
            "read_scoreboard": ((113, 3),),
            "wait": ((116, 6),),
            "reuse": ((122, 4),),
        },
        displacements={
            **dict.fromkeys(["BRA", "BRX", "BRXU", "CALL", "RET", "WARPSYNC"], _SPLIT),
            "BSSY": Displacement(((34, 30),), 4),
            "LEPC": Displacement(((24, 58),), 1),
        },
        absolute_bit=85,
        movable=_HOPPER_DECOUPLED | _HOPPER_OTHERS,
        decoupled=_HOPPER_DECOUPLED,
        stack_top=0x28,
    )
}


def target_for(architecture: int) -> Target:
    if architecture not in TARGETS:
        known = ", ".join(f"sm_{number}" for number in TARGETS)
        raise Unsafe(
            f"its machine code is for sm_{architecture}, and only {known} can be rewritten"
        )
    return TARGETS[architecture]
