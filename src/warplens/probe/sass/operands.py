"""A machine instruction's operands, as probes see them."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from warplens import ptx, sass
from warplens.probe import core
from warplens.probe.sass import widths
from warplens.sass.stops import WORD, Constant, Value

_WORD = re.compile(r"(?:c\[\w+\] |\(.*\)|\S)+")  # `RET R20 0x0` has two, and `32@lo(f + 8)` one
_CONSTANT = re.compile(r"(?P<sign>[-~]?)(?P<bar>\|?)c\[(0x\w+)\] ?\[(0x\w+)\]\|?(?:\.[\w.]+)?\|?")
_INTEGER = re.compile(r"-?0x[0-9a-f]+")
_REAL = re.compile(r"[-+]?(\d[\d.]*(e[-+]?\d+)?|INF|[QS]?NAN)")
_SPECIALS = {
    **{f"SR_TID.{axis}": f"%tid.{axis.lower()}" for axis in "XYZ"},
    **{f"SR_CTAID.{axis}": f"%ctaid.{axis.lower()}" for axis in "XYZ"},
    **{f"SR_{word}MASK": f"%lanemask_{word.lower()}" for word in ("EQ", "LT", "LE", "GT", "GE")},
    "SR_LANEID": "%laneid",
    "SR_VIRTUALSMID": "%smid",
}
_ALWAYS = {"RZ": 0, "URZ": 0, "SRZ": 0, "PT": 1, "UPT": 1, "!PT": 0, "!UPT": 0}
_KINDS = {"UR": "uniform", "UP": "uniform"}


@dataclass(frozen=True)
class Operand(core.Operand):
    words: tuple[Value, ...] = ()
    """What holds it, from the low end."""
    sign: str = ""
    """`-`, `~` or `!`."""
    is_absolute: bool = False


def register(name: str, type_: str = "u32", is_result: bool = False) -> Operand:
    """`name` may be negated, if it is a predicate."""
    if name in _ALWAYS:
        return _fixed(name)
    own = name.removeprefix("!")
    return _held(name, [own], "pred" if "P" in own else type_, is_result, name[: -len(own)])


def operands_of(
    instruction: sass.Instruction, name: str, types: Sequence[str], has_address: bool
) -> Iterator[Operand]:
    """`name` and `types` are the nearest PTX's.

    A vector's registers come one by one. A result that is thrown away is left out.
    """
    texts = [word for each in instruction.operands for word in _WORD.findall(each)]
    if instruction.opcode.startswith("IMAD.MOV"):
        del texts[1:3]
    result_type, source_type = (types[0], types[-1]) if types else ("b32", "b32")
    if name == "match":
        result_type = "b32"
    elif "WIDE" in instruction.modifiers or instruction.mnemonic in ("CS2R", "LEPC"):
        result_type = f"{result_type[0]}64"

    results, sources = widths.results(instruction, texts)
    for text, words in results:
        yield from _split(text, words, result_type, is_result=True)
    for text, type_, words in widths.sources(instruction, name, sources, result_type, source_type):
        found = widths.REGISTER.fullmatch(text)
        if found and words:
            yield from _split(text, words, type_, False, found["sign"], bool(found["bar"]))
        elif found or text in _ALWAYS:
            yield _fixed(text)
        elif "[" in text and has_address:
            yield Operand(text, "address", "u64", False, ptx.Sink())
        else:
            yield _other(text, type_)


def _fixed(text: str) -> Operand:
    type_ = "pred" if "P" in text else "s64"
    return Operand(text, "immediate", type_, False, ptx.Integer(_ALWAYS.get(text, 0)))


def _split(
    text: str,
    words: list[str],
    type_: str,
    is_result: bool,
    sign: str = "",
    is_absolute: bool = False,
) -> Iterator[Operand]:
    size = 2 if type_.endswith("64") and len(words) % 2 == 0 else 1
    if "P" in words[0]:
        type_ = "pred"
    elif size == 1:
        type_ = _narrow(type_)
    for start in range(0, len(words), size):
        own = words[start : start + size]
        yield _held(own[0] if words[size:] else text, own, type_, is_result, sign, is_absolute)


def _narrow(type_: str) -> str:
    """What one word is taken for."""
    return "f32" if type_ in ("f32", "f32x2") else "s32" if type_[0] == "s" else "u32"


def _held(
    text: str,
    words: Sequence[Value],
    type_: str,
    is_result: bool,
    sign: str = "",
    is_absolute: bool = False,
) -> Operand:
    first = words[0]
    kind = "constant" if isinstance(first, Constant) else _KINDS.get(first.rstrip("0123456789"))
    kind = "stack" if "R1" in words else kind or "register"
    type_ = "u64" if type_ == "b64" else type_
    return Operand(text, kind, type_, is_result, ptx.Sink(), tuple(words), sign, is_absolute)


def _other(text: str, type_: str) -> Operand:
    if found := _CONSTANT.fullmatch(text):
        bank, offset = int(found[3], 16), int(found[4], 16)
        words = [Constant(bank, offset + WORD * n) for n in range(1 + type_.endswith("64"))]
        type_ = type_ if words[1:] else _narrow(type_)
        return _held(text, words, type_, False, found["sign"], bool(found["bar"]))
    if _INTEGER.fullmatch(text):
        return Operand(text, "immediate", "s64", False, ptx.Integer(int(text, 16)))
    if _REAL.fullmatch(text):
        (bits,) = struct.unpack("<Q", struct.pack("<d", float(re.sub("[QS]", "", text))))
        return Operand(text, "immediate", "f64", False, ptx.Real(bits, 64))
    if text in _SPECIALS:
        return Operand(text, "special", "u32", False, ptx.Special(_SPECIALS[text]))
    return Operand(text, "symbol", "u64", False, ptx.Sink())
