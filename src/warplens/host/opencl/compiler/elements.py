"""Makes a statement about some elements of a vector touch only those.

For `v[i].x = a`, clang loads the whole vector and stores it again, which would undo what another
work-item has written to `v[i].y` meanwhile.
"""

import itertools
import math
import re
from collections.abc import Iterator

# Built-ins have no lines. They come optimised, and so may use a load more than once.
_LOAD = (
    r"^  (?P<old>%\d+) = load (?P<volatile>(?:volatile )?)"
    r"(?P<vector><\d+ x (?P<element>\w+)>), "
    r"(?P<pointer>(?P<space>ptr addrspace\([13]\)) .*), align (?P<align>\d+)(?P<notes>.*!dbg.*)\n"
)
_ASSIGNMENT = re.compile(
    _LOAD + r"(?P<edits>(?:  %\d+ = shufflevector .* poison, .*\n)?  (?P<new>%\d+) = "
    r"(?:insertelement (?P=vector) (?P=old), .*, (?P<index>i\d+ %?\d+)"
    r"|shufflevector (?P=vector) (?P=old), (?P=vector) %\d+, <\d+ x i32> <(?P<mask>.*)>)"
    r"(?:, !.*)?\n)"
    r"  store (?P=volatile)(?P=vector) (?P=new), (?P=pointer), align \d+(?P<store_notes>.*)\n",
    re.MULTILINE,
)
_SELECTION = re.compile(
    _LOAD + r"  (?P<new>%\d+) = extractelement (?P=vector) (?P=old), (?P<index>i\d+ %?\d+).*\n",
    re.MULTILINE,
)
_WIDENED = re.compile(
    r"(shufflevector (<3 x \w+>) %\d+, \2) poison(, <4 x i32> <i32 0, i32 1, i32 2, i32) poison"
    r"(?=>.*\n  store .*, ptr addrspace\([13]\))"
)
_BYTES = {"i8": 1, "i16": 2, "half": 2, "i32": 4, "float": 4, "i64": 8, "double": 8}


def apart(code: str) -> str:
    """For IR that is not yet optimised. The back end joins neighbours again."""
    names = (f"%element.{number}" for number in itertools.count())
    code = _ASSIGNMENT.sub(lambda found: "".join(_assignment(found, names)), code)
    code = _SELECTION.sub(lambda found: "".join(_selection(found, names)), code)
    # Or else LLVM computes the fourth element of a vector of three, from one that nothing wrote.
    return _WIDENED.sub(r"\1 zeroinitializer\3 3", code)


def _assignment(found: re.Match[str], names: Iterator[str]) -> Iterator[str]:
    yield f"  {found['old']} = freeze {found['vector']} zeroinitializer\n{found['edits']}"
    sources = re.findall(r"i32 (\w+)", found["mask"] or "")
    replaced = [f"i32 {at}" for at, source in enumerate(sources) if source != str(at)]
    for index in replaced if sources else [found["index"]]:
        value = next(names)
        address, place = _element(found, index, next(names))
        yield f"{address}  {value} = extractelement {found['vector']} {found['new']}, {index}\n"
        yield f"  store {found['volatile']}{found['element']} {value}, {place}"
        yield f"{found['store_notes']}\n"


def _selection(found: re.Match[str], names: Iterator[str]) -> Iterator[str]:
    """A wider element has a register of its own, which shows whether it is needed."""
    if _BYTES[found["element"]] >= 4:
        yield found[0]
        return
    address, place = _element(found, found["index"], next(names))
    yield f"  {found['old']} = freeze {found['vector']} zeroinitializer\n{address}"
    yield f"  {found['new']} = load {found['volatile']}{found['element']}, {place}"
    yield f"{found['notes']}\n"


def _element(access: re.Match[str], index: str, name: str) -> tuple[str, str]:
    """The instruction that finds an element, and the operands of an access to it."""
    element, position = access["element"], index.split()[1]
    offset = _BYTES[element] * (int(position) if position.isdigit() else 1)
    return (
        f"  {name} = getelementptr inbounds {element}, {access['pointer']}, {index}\n",
        f"{access['space']} {name}, align {math.gcd(int(access['align']), offset)}",
    )
