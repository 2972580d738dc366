"""What a probe's compiled code does to the thread that calls it."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from warplens.sass.checker.faults import Broken
from warplens.sass.checker.listing import BARRIER, JUMPS, REGISTER, WIDTH, Line, Syntax, masked

_STACK_MOVE = re.compile(r"(?:IADD3|VIADD) R1, R1, (-?0x\w+)(?:, RZ)?")
_RESULT = re.compile(r"(U?R)(\d+|Z)")
_PREDICATE = re.compile(r"U?P[\dT]")
_NO_RESULT = {*JUMPS, "BAR", "BREAK", "CALL", "EXIT", "NANOSLEEP", "RET", "WARPSYNC"}
_GIVING_WAY = {*JUMPS, "BAR", "BSYNC", "NANOSLEEP", "WARPSYNC", "YIELD"}
_TWO_WORDS = re.compile(
    r"D(ADD|MUL|FMA)|LEPC|CS2R$|(F2F|I2F|FRND)\b.*?(?<!\d\d)\.F64|F2I.*\.[SU]64|U?IMAD.WIDE"
    r"|(ATOM|U?LD).*\.[FSU]?64|HMMA.*\.F16|.MMA\.88|LDSM.*\.2$"
)
_FOUR_WORDS = re.compile(r".*\.128|HMMA.*\.F32|[BDI]MMA\.16|DMMA|LDSM.*\.4$")


@dataclass
class Body:
    """With all that it calls."""

    writes: set[str] = field(default_factory=set)
    barriers: set[str] = field(default_factory=set)
    stack_bytes: int = 0
    gives_way: bool = False
    """Other lanes of the warp may run before it returns."""
    returns: set[tuple[str, int]] = field(default_factory=set)
    """A register, and the offset that is added to it."""


class Bodies:
    def __init__(self, lines: Sequence[Line], start: int) -> None:
        """They lie at or after `start`."""
        self.covered: set[int] = set()
        self._lines, self._start = lines, start
        self._known: dict[int, Body | None] = {}

    @property
    def writes(self) -> set[str]:
        return {name for body in self._known.values() if body for name in body.writes}

    def at(self, entry: int) -> Body:
        if entry not in self._known:
            self._known[entry] = None
            self._known[entry] = self._follow(entry)
        if (body := self._known[entry]) is None:
            raise Broken(entry, "a probe calls itself, so its stack has no bound")
        return body

    def _follow(self, entry: int) -> Body:
        body, depths, pending, calls = Body(), dict[int, int](), [(entry, 0)], []
        while pending:
            at, depth = pending.pop()
            if not self._start <= at < len(self._lines) * WIDTH or at % WIDTH:
                raise Broken(entry, f"a probe goes to {at:#x}, outside the probes' code")
            if at in depths:
                continue
            depths[at], line = depth, self._lines[at // WIDTH]
            syntax = line.syntax
            depth -= _note(body, line)
            body.stack_bytes = max(body.stack_bytes, depth)
            if syntax.mnemonic == "RET":
                if depth or not syntax.targets:
                    raise Broken(at, f"a probe's {line} does not return to its caller as it was")
                body.returns.add((syntax.operands[-1].split()[0], syntax.targets[0]))
            elif self._is_jump(line):
                pending += [(target, depth) for target in syntax.targets]
            elif syntax.mnemonic == "CALL":
                calls.append(line)
            is_end = syntax.mnemonic in ("BRA", "BPT", "EXIT", "RET") and not syntax.is_conditional
            pending += [] if is_end else [(at + WIDTH, depth)]
        self.covered.update(depths)
        moves = (self._lines[at // WIDTH].syntax for at in depths)
        numbers = {move.operands[-1] for move in moves if "MOV" in move.opcode}
        for call in calls:
            callee = self.at(call.syntax.targets[0])
            if any(hex(call.offset + WIDTH - base) not in numbers for _, base in callee.returns):
                raise Broken(call.offset, f"a probe's {call} has the wrong return address")
            body.writes |= callee.writes
            body.barriers |= callee.barriers
            body.gives_way |= callee.gives_way
            body.stack_bytes = max(body.stack_bytes, depths[call.offset] + callee.stack_bytes)
        return body

    def _is_jump(self, line: Line) -> bool:
        """ptxas leaves a long loop by a guarded call, just ahead of the branch that repeats it."""
        if line.syntax.mnemonic == "CALL" and line.syntax.guard:
            return self._lines[line.offset // WIDTH + 1].syntax.mnemonic == "BRA"
        return line.syntax.mnemonic == "BRA"


def stack_move(syntax: Syntax) -> int | None:
    """What an instruction adds to the stack pointer."""
    if not (found := _STACK_MOVE.fullmatch(syntax.text)):
        return None
    return (int(found[1], 16) + 2**31) % 2**32 - 2**31


@functools.lru_cache(1 << 14)
def results(syntax: Syntax) -> frozenset[str]:
    """They come first among the operands: predicates, a register, and then its carries."""
    mnemonic, opcode, operands = syntax.mnemonic, syntax.opcode, syntax.operands
    if mnemonic in ("R2P", "UR2UP"):
        return masked(syntax)
    if mnemonic in _NO_RESULT:
        return frozenset()
    if mnemonic.startswith("VOTE"):
        operands = operands[:-1]
    elif mnemonic.endswith(("SETP", "SETP2", "PLOP3", "FCHK")):
        operands = operands[: 1 if mnemonic == "FCHK" else 2]
    found, has_register = set(), False
    for operand in operands:
        if _PREDICATE.fullmatch(operand):
            found.add(operand)
        elif not has_register and (register := _RESULT.fullmatch(operand)):
            has_register, (file, first) = True, register.groups()
            words = 4 if _FOUR_WORDS.match(opcode) else 2 if _TWO_WORDS.match(opcode) else 1
            found |= {f"{file}{int(first) + n}" for n in range(words) if first != "Z"}
        else:
            break
    return frozenset(filter(REGISTER.fullmatch, found))


def _note(body: Body, line: Line) -> int:
    """Returns what it adds to the stack pointer."""
    syntax = line.syntax
    if (move := stack_move(syntax)) is not None:
        return move
    written = results(syntax)
    if any(name[0] == "U" for name in written):
        raise Broken(line.offset, f"a probe's {line} writes a uniform register")
    if "R1" in written:
        raise Broken(line.offset, f"a probe's {line} moves the stack by an unknown amount")
    is_far = syntax.mnemonic == "CALL" and not syntax.operands[-1].startswith("<")
    if is_far or syntax.mnemonic in JUMPS - {"BRA"}:
        raise Broken(line.offset, f"a probe's {line} goes to an unknown place")
    body.writes |= written
    body.barriers.update(BARRIER.findall(syntax.text))
    body.gives_way |= syntax.mnemonic in _GIVING_WAY
    return 0
