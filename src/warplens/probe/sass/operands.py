"""A machine instruction's operands, as probes see them."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from warplens import ptx, sass
from warplens.probe import core
from warplens.sass.stops import WORD, Constant, Value

_REGISTER = re.compile(
    r"(?P<sign>[-~!]?)(?P<bar>\|?)(?P<name>U?[RP](?:\d+|Z|T))\|?(?:\.[\w.]+)?\|?"
)
_CONSTANT = re.compile(r"(?P<sign>[-~]?)(?P<bar>\|?)c\[(0x\w+)\] ?\[(0x\w+)\]\|?(?:\.[\w.]+)?\|?")
_INTEGER = re.compile(r"-?0x[0-9a-f]+")
_REAL = re.compile(r"[-+]?(\d[\d.]*(e[-+]?\d+)?|INF|Q?NAN)")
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
    instruction: sass.Instruction, result_type: str, source_type: str, has_address: bool
) -> Iterator[Operand]:
    """A vector's registers come one by one. A result that is thrown away is left out."""
    texts = [word for each in instruction.operands for word in each.split(" ") if word]
    if instruction.opcode.startswith("IMAD.MOV"):
        del texts[1:3]
    named = sass.Registers.named_in(" ".join(texts))
    unwritten = instruction.writes
    is_result = bool(unwritten)
    for place, text in enumerate(texts):
        found = _REGISTER.fullmatch(text)
        is_sink = text in _ALWAYS and (bool(unwritten) or (place == 1 and "PT" in text))
        is_result = is_result and (text in unwritten or is_sink)
        if is_result and not is_sink:
            others = sass.Registers.of(each for each in texts[place + 1 : place + 2] if "P" in each)
            words = _run(text, unwritten - others)
            unwritten -= sass.Registers.of(words)
            yield from _split(text, words, result_type, is_result=True)
        elif is_result:
            continue
        elif text in _ALWAYS or (found and found["name"] in _ALWAYS):
            yield _fixed(text)
        elif found:
            words = _run(found["name"], instruction.reads - named)
            yield from _split(text, words, source_type, False, found["sign"], bool(found["bar"]))
        elif "[" in text and has_address:
            yield Operand(text, "address", "u64", False, ptx.Sink())
        else:
            yield _other(text, source_type)


def _fixed(text: str) -> Operand:
    type_ = "pred" if "P" in text else "s64"
    return Operand(text, "immediate", type_, False, ptx.Integer(_ALWAYS.get(text, 0)))


def _run(first: str, among: sass.Registers) -> list[str]:
    """A register, and those after it that belong to it."""
    file, number = first.rstrip("0123456789"), int(first.lstrip("URP"))
    words = [first]
    while "R" in file and (name := f"{file}{number + len(words)}") in among:
        words.append(name)
    return words


def _split(
    text: str,
    words: list[str],
    type_: str,
    is_result: bool,
    sign: str = "",
    is_absolute: bool = False,
) -> Iterator[Operand]:
    if "P" in words[0]:
        yield _held(text, words, "pred", is_result, sign)
    elif len(words) == 2 and type_.endswith("64"):
        yield _held(text, words, type_, is_result, sign, is_absolute)
    else:
        narrow = type_ if type_ in ("f32", "s32") else "s32" if type_[0] == "s" else "u32"
        for word in words:
            yield _held(word if words[1:] else text, [word], narrow, is_result, sign, is_absolute)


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
        words = [Constant(bank, offset + WORD * n) for n in range(1 + (type_ == "f64"))]
        narrow = type_ if type_ in ("f32", "f64", "s32") else "u32"
        return _held(text, words, narrow, False, found["sign"], bool(found["bar"]))
    if _INTEGER.fullmatch(text):
        return Operand(text, "immediate", "s64", False, ptx.Integer(int(text, 16)))
    if _REAL.fullmatch(text):
        (bits,) = struct.unpack("<Q", struct.pack("<d", float(text.replace("Q", ""))))
        return Operand(text, "immediate", "f64", False, ptx.Real(bits, 64))
    if text in _SPECIALS:
        return Operand(text, "special", "u32", False, ptx.Special(_SPECIALS[text]))
    return Operand(text, "symbol", "u64", False, ptx.Sink())
