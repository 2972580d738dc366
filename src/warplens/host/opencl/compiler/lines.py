"""Gives each instruction its source line, with the chain of calls that were inlined to reach it.

LLVM drops the line of an instruction that it moves or merges, and writes no chains into PTX. So
accesses are tagged before they are optimised, and other instructions take a neighbour's line. Then
each chain gets a number, which passes through the back end in the place of a line.
"""

import functools
import posixpath
import re
from collections import defaultdict

from warplens.host.opencl.compiler import ir
from warplens.ptx.model import Position

Chain = tuple[Position, ...]
"""Innermost first."""

_LOCATION = re.compile(r"line: (\d+)(?:, column: (\d+))?, scope: !(\d+)(?:, inlinedAt: !(\d+))?")
_LOCATION_NODE = re.compile(r"^(!(\d+) = (?:distinct )?!DILocation\(line: )\d+", re.MULTILINE)
_INSTRUCTION = re.compile(r"^  (?:switch (?s:.*?)^  \].*|\S.*)", re.MULTILINE)
_DEBUG = re.compile(r", !dbg !(\d+)")
_VALUE = re.compile(r"(?<!label )%[\w.]+")
_ACCESS = re.compile(
    rf"^  (?:%\d+ = )?(?:(?:load|store) .*, |call [^@\n]*({ir.SYMBOL})\(.*)ptr addrspace\([134]\) "
    r".*, !dbg !(\d+).*",
    re.MULTILINE,
)
_SUBPROGRAM = re.compile(r"^!(\d+) = distinct !DISubprogram\(.*", re.MULTILINE)
_SCOPE_LINE = re.compile(r"(?<=scopeLine: )\d+")
_SITE = re.compile(r'!"site (\d+)"')


class Lines:
    """For one program: `tag` its IR, optimise that, and `number` the result."""

    def __init__(self) -> None:
        self._sites: dict[Position, int] = {}
        self._numbers: dict[Chain, int] = {(): 0}

    @property
    def chains(self) -> list[Chain]:
        """By number. Line 0 still means none."""
        return list(self._numbers)

    def tag(self, code: str) -> str:
        """Alias scopes outlive moves and add up in merges. These ones promise nothing."""
        debug = _DebugInfo(code)
        own = {each["symbol"] for each in ir.DEFINITION.finditer(code) if "!dbg" in each["head"]}

        def tagged(access: re.Match[str]) -> str:
            if access[1] in own or not (chain := debug.chain(access[2])) or not chain[0].line:
                return access[0]
            site = self._sites.setdefault(chain[0], len(self._sites))
            return f'{access[0]}, !alias.scope !{{!{{!"site {site}", !{{!"sites"}}}}}}'

        return _ACCESS.sub(tagged, code)

    def number(self, code: str) -> str:
        debug = _DebugInfo(code)
        starts: dict[str, int] = {}

        def function(found: re.Match[str]) -> str:
            if not (scope := ir.attachments(found["head"]).get("dbg")):
                return found[0]
            starts[scope] = self._number((start := debug.start(scope),))
            chains = iter(self._chains(_INSTRUCTION.findall(found["body"]), debug, start))

            def instruction(text: re.Match[str]) -> str:
                place = f"line: {self._number(next(chains))}, scope: !{scope}"
                return f"{_DEBUG.sub('', text[0])}, !dbg !DILocation({place})"

            return f"{found['head']} {{\n{_INSTRUCTION.sub(instruction, found['body'])}}}"

        def location(node: re.Match[str]) -> str:  # loops still refer to some
            return f"{node[1]}{self._number(_known(debug.chain(node[2])))}"

        code = _LOCATION_NODE.sub(location, ir.DEFINITION.sub(function, code))
        return _SUBPROGRAM.sub(lambda n: _SCOPE_LINE.sub(str(starts.get(n[1], 0)), n[0]), code)

    def _number(self, chain: Chain) -> int:
        return self._numbers.setdefault(chain, len(self._numbers))

    def _chains(self, instructions: list[str], debug: "_DebugInfo", start: Position) -> list[Chain]:
        sites = list(self._sites)
        chains: list[Chain] = []
        for text in instructions:
            chain = debug.chain(found[1]) if (found := _DEBUG.search(text)) else ()
            if not chain or not chain[0].line:
                site = debug.site(text)
                chain = () if site is None else (sites[site], *chain[1:])
            chains.append(_known(chain))
        _borrow(instructions, chains, (start,))
        return chains


def prefix(chain: Chain) -> str:
    """What a message about this place starts with."""
    return f"{chain[0].file}:{chain[0].line}:{chain[0].column or 1}: " if chain else ""


def _known(chain: Chain) -> Chain:
    return tuple(position for position in chain if position.line)


def _borrow(instructions: list[str], chains: list[Chain], start: Chain) -> None:
    """Fill each gap from what uses the result, or else made an operand, or else comes before."""
    makers: dict[str, int] = {}
    users: defaultdict[str, list[int]] = defaultdict(list)
    results, operands = [], []
    for index, text in enumerate(instructions):
        values = _VALUE.findall(text)
        results.append(values.pop(0) if text.startswith("  %") else "")
        operands.append(values)
        makers[results[-1]] = index
        for value in values:
            users[value].append(index)
    gaps = [index for index, chain in enumerate(chains) if not chain]
    for index in reversed(gaps):
        chains[index] = next(filter(None, (chains[at] for at in users[results[index]])), ())
    for index in gaps:
        made = (chains[makers[value]] for value in reversed(operands[index]) if value in makers)
        chains[index] = chains[index] or next(
            filter(None, made), chains[index - 1] if index else start
        )


class _DebugInfo:
    def __init__(self, code: str) -> None:
        self._nodes = ir.nodes(code)
        self.chain = functools.cache(self._chain)
        self._file = functools.cache(self._file_of)

    def start(self, subprogram: str) -> Position:
        line = re.search(r" line: (\d+)", self._nodes[subprogram])
        return Position(self._file(subprogram), int(line[1]) if line else 0, 0)

    def site(self, instruction: str) -> int | None:
        """The first of the tagged accesses that became this instruction."""
        scopes = self._nodes.get(ir.attachments(instruction).get("alias.scope", ""), "")
        texts = "".join(self._nodes[each] for each in re.findall(r"!(\d+)", scopes))
        return min(map(int, _SITE.findall(texts)), default=None)

    def _chain(self, location: str) -> Chain:
        if not (found := _LOCATION.search(self._nodes[location])):
            return ()
        line, column, scope, caller = found.groups()
        here = Position(self._file(scope), int(line), int(column or 0))
        return (here, *self.chain(caller)) if caller else (here,)

    def _file_of(self, scope: str) -> str:
        if not (file := re.search(r" file: !(\d+)", self._nodes[scope])):
            return ""
        name, folder = ir.strings(self._nodes[file[1]])[:2]
        return posixpath.normpath(posixpath.join("/", folder, name))
