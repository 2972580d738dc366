"""Writes the directives of PTX that clang leaves out or gets wrong."""

import re
from collections.abc import Iterator, Mapping, Sequence

from warplens.host.opencl.compiler.binary import Entry
from warplens.host.opencl.compiler.lines import Chain
from warplens.host.opencl.compiler.text import quoted

# clang puts some of its labels for debuggers inside statements, where ptxas takes none.
_FOR_DEBUGGERS = re.compile(
    r"^(?:\$L__(?:tmp|func_begin|func_end)\d+:|\t\.file\t.*|\t\.section\t\.debug_\w+\s*\{\s*\})\n",
    re.MULTILINE,
)
_MARK = re.compile(r"^(?:\t\.loc\t\d+ (\d+) .*\n|\$L__BB\w+:|\t(?:@!?%p\d+ )?bra\b)", re.MULTILINE)
_FILE = re.compile(r'^(\.file \d+ )(".*")$', re.MULTILINE)
_HEADER = re.compile(r"^(?:\.\w+ )*\.entry ([\w$]+)\([^)]*\)\n", re.MULTILINE)
_INLINED = "$L__inlined"


def with_positions(ptx: str, chains: Sequence[Chain]) -> str:
    """Put its chain in the place of each `.loc`, whose line is a number in `chains`."""
    ptx = _FOR_DEBUGGERS.sub("", ptx)
    files: dict[str, int] = {}
    numbers = iter(_filled([found[1] for found in _MARK.finditer(ptx)]))

    def spelt(found: re.Match[str]) -> str:
        number = next(numbers)
        return "".join(_locs(chains[number], files)) if found[1] else found[0]

    ptx = _MARK.sub(spelt, ptx)
    table = "".join(f".file {number} {quoted(path)}\n" for path, number in files.items())
    return f"{ptx}{table}.section .debug_str\n{{\n{_INLINED}:\n.b8 63, 0\n}}\n"


def with_paths(ptx: str, paths: Mapping[str, str]) -> str:
    moved = {quoted(old): quoted(new) for old, new in paths.items() if old != new}
    return _FILE.sub(lambda file: file[1] + moved.get(file[2], file[2]), ptx) if moved else ptx


def with_bounds(ptx: str, kernels: Mapping[str, Entry], most_registers: int | None) -> str:
    """ptxas gives a kernel no more registers than these leave it."""
    sizes = {entry.symbol: entry.required_size for entry in kernels.values()}

    def bounded(header: re.Match[str]) -> str:
        size = sizes.get(header[1])
        threads = ".reqntid {}, {}, {}\n".format(*size) if size else ""
        return header[0] + threads + (f".maxnreg {most_registers}\n" if most_registers else "")

    return _HEADER.sub(bounded, ptx)


def _filled(marks: list[str | None]) -> list[int]:
    """Code that the back end adds takes the next line of its block. None stands between blocks.

    A number that is still 0 writes no `.loc`, which leaves the line before it in force.
    """
    numbers, following = [], 0
    for mark in reversed(marks):
        following = int(mark) or following if mark else 0
        numbers.append(following)
    return numbers[::-1]


def _locs(chain: Chain, files: dict[str, int]) -> Iterator[str]:
    caller = ""
    for file, line, column in reversed(chain):
        place = f"{files.setdefault(file, len(files) + 1)} {line} {column}"
        yield f"\t.loc\t{place}{caller}\n"
        caller = f", function_name {_INLINED}, inlined_at {place}"
