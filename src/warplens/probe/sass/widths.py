"""Shares out an instruction's registers among its operands, which name only their first."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from warplens import sass
from warplens.probe.sass.likeness import access_bytes
from warplens.sass import Registers
from warplens.sass.registers import NAME

REGISTER = re.compile(r"(?P<sign>[-~!]?)(?P<bar>\|?)(?P<name>U?[RP](?:\d+|Z|T))\|?(?:\.[\w.]+)?\|?")
_SHAPE = re.compile(r"\.(16|8)x?(8)x?(\d+)\b")
_IN_BRACKETS = re.compile(r"(?P<is_descriptor>desc\[)?(?P<name>U?R\d+)(?P<suffixes>[.\w]*)")
_TEXTURES = ("TEX", "TLD", "TLD4", "TXD", "TXQ", "TMML")
_PREDICATE_FIRST = ("LOP3", "ULOP3", "SHFL", "ATOM", "ATOMG", "QSPC", "MATCH", "ELECT")
_MOST_WORDS, _WARP_BITS = 4, 32 * 32


def results(
    instruction: sass.Instruction, texts: Sequence[str]
) -> tuple[list[tuple[str, list[str]]], Sequence[str]]:
    """Each result with its registers, and the operands that are left."""
    unwritten, found = instruction.writes, []
    most = 2 if instruction.mnemonic in _TEXTURES else 4 if "256" in instruction.modifiers else 256
    for place, text in enumerate(texts):
        if text in ("PR", "UPR") and not place:
            found += [(name, [name]) for name in unwritten]
            unwritten = Registers()
        elif (name := text.partition(".")[0]) in unwritten:
            found.append((text, words := _run(name, unwritten)[:most]))
            unwritten -= Registers.of(words)
        elif not _is_sink(instruction, texts, place, bool(unwritten)):
            return found, texts[place:]
    return found, ()


def sources(
    instruction: sass.Instruction, name: str, texts: Sequence[str], result_type: str, type_: str
) -> Iterator[tuple[str, str, list[str]]]:
    """Each with its type and its registers.

    Operands can overlap, so the opcode tells their widths. Where we do not know it, the registers
    that no other operand accounts for do.
    """
    types = [type_] * len(texts)
    if name == "wgmma":
        types = [result_type if text in instruction.writes else type_ for text in texts]
    elif len(texts) > 2 and (name == "mma" or "WIDE" in instruction.modifiers):
        types[2] = result_type
    elif len(texts) > 2 and instruction.opcode.startswith("IMAD.HI"):
        types[2] = f"{type_[0]}64"
    runs: list[list[str]] = []
    unclaimed = instruction.reads
    for place, text in enumerate(texts):
        found = REGISTER.fullmatch(text)
        if found and NAME.match(found["name"]):
            width = _width(instruction, name, place, types[place])
            runs.append(_run(found["name"], instruction.reads)[:width])
        else:
            runs.append([])
        unclaimed -= Registers.of(runs[-1] or _in_address(instruction, text, texts[place + 1 :]))
    for text, own_type, words in zip(texts, types, runs, strict=True):
        yield text, own_type, words and words[:-1] + _run(words[-1], unclaimed)


def _is_sink(instruction: sass.Instruction, texts: Sequence[str], place: int, more: bool) -> bool:
    """`more` says whether a register that it writes is still to come."""
    text, mnemonic = texts[place], instruction.mnemonic
    if text not in ("RZ", "URZ", "PT", "UPT") or (place == len(texts) - 1 and not more):
        return False
    if more or not place:
        return True
    if "P" in text:
        return place <= (2 if mnemonic.endswith("IADD3") else 1)
    return place == 1 and mnemonic in _PREDICATE_FIRST and "P" in texts[0]


def _width(instruction: sass.Instruction, name: str, place: int, type_: str) -> int:
    """A source's, in words."""
    if name in ("st", "atom", "red"):
        return min(max(access_bytes(instruction) // 4, 1), _MOST_WORDS)
    if name == "mma" and place < 3 and (shape := _SHAPE.search(instruction.opcode)):
        rows, columns, depth = map(int, shape.groups())
        stored = depth // 2 if "SP" in instruction.modifiers else depth
        elements = rows * stored, columns * depth, rows * columns
        return max(elements[place] * _bits(instruction, type_) // _WARP_BITS, 1)
    return 2 if type_.endswith(("64", "32x2")) else 1


def _bits(instruction: sass.Instruction, type_: str) -> int:
    """Of a matrix's element."""
    if type_[0] == "e":
        return 4 if instruction.mnemonic == "OMMA" else 8
    return int(type_.lstrip("bfstu"))


def _in_address(instruction: sass.Instruction, text: str, later: Sequence[str]) -> Iterator[str]:
    """Of a copy's two addresses, the first is in shared memory."""
    is_wide = "E" in instruction.modifiers and not any("[" in each for each in later)
    for term in _IN_BRACKETS.finditer(text if "[" in text else ""):
        is_pair = term["is_descriptor"] or (is_wide and "U32" not in term["suffixes"])
        yield from _run(term["name"], instruction.reads)[: 2 if is_pair else 1]


def _run(first: str, among: Registers) -> list[str]:
    """A register, and those that follow it with no gap."""
    file, number = first.rstrip("0123456789"), int(first.lstrip("URP"))
    words = [first]
    while "R" in file and (name := f"{file}{number + len(words)}") in among:
        words.append(name)
    return words
