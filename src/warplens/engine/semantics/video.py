"""The video instructions, which compute on bytes and half-words picked out of registers."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .bits import blend, limit
from .compare import ORDERED
from .integer import extract, saturate
from .lanes import Lanes, Value
from .table import instruction

WORD = "u32 s32"
OPERATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "absdiff": lambda a, b: abs(a - b),
    "min": lambda a, b: a.ir.min(a, b),
    "max": lambda a, b: a.ir.max(a, b),
    "avrg": lambda a, b: a + b + (a + b >= 0).to("s32") >> 1,
}
PART = "(b[0-3]|h[01])"
SIZES = {"b": 8, "h": 16}


def locate(selector: str) -> tuple[int, int]:
    """The index and width of the part that a selector such as `b2` names."""
    return (int(selector[1]), SIZES[selector[0]]) if selector else (0, 32)


def part(word: Value, selector: str, type: str) -> Value:
    index, bits = locate(selector)
    return word.field(index, f"{type[0]}{bits}").to("s64")


def operation(name: str, cmp: str, mode: str) -> Callable[[Value, Value], Value]:
    if name == "set":
        return lambda a, b: a.compare(ORDERED[cmp], b).to(a.type.name)
    if name in ("shl", "shr"):
        return lambda a, b: a << limit(b, mode) if name == "shl" else a >> limit(b, mode)
    return OPERATIONS[name]


def scalar(
    name: str,
    ir: Lanes,
    a: Value,
    b: Value,
    *c: Value,
    selectors: list[str],
    atype: str,
    btype: str,
    dtype: str = "u32",
    sat: bool = False,
    then: str = "",
    cmp: str = "",
    mode: str = "",
) -> Value:
    result = operation(name, cmp, mode)(part(a, selectors[1], atype), part(b, selectors[2], btype))
    index, bits = locate(selectors[0])
    if sat:
        result = saturate(result, f"{dtype[0]}{bits}").to("s64")
    if then:
        return OPERATIONS[then](result, part(c[0], "", dtype)).to("b32")
    word = result.to("b32") << index * bits
    return blend(word.like((1 << bits) - 1 << index * bits), word, *c) if c else word


@instruction(
    "vmad.dtype.atype.btype{.po}{.sat}{.scale}",
    "b32 = b32 b32 b32",
    selectors=f",{PART}?,{PART}?,",
    dtype=WORD,
    atype=WORD,
    btype=WORD,
    scale="shr7 shr15",
)
def multiply_add(
    ir: Lanes,
    a: Value,
    b: Value,
    c: Value,
    *,
    selectors: list[str],
    atype: str,
    btype: str,
    po: bool = False,
    sat: bool = False,
    scale: str = "shr0",
) -> Value:
    kind = "s" if "s32" in (atype, btype) else "u"
    total = part(a, selectors[1], atype) * part(b, selectors[2], btype) + part(c, "", kind) + po
    total = total.view(f"{kind}64") >> int(scale.removeprefix("shr"))
    return saturate(total, f"{kind}32") if sat else total.to("b32")


def simd(
    name: str,
    count: int,
    ir: Lanes,
    a: Value,
    b: Value,
    c: Value,
    *,
    selectors: list[str],
    atype: str,
    btype: str,
    dtype: str = "u32",
    sat: bool = False,
    add: bool = False,
    cmp: str = "",
) -> Value:
    """Selectors number the parts of `a` and then those of `b`, and list the highest first."""
    bits = 32 // count
    written, from_a, from_b = (
        [int(digit) for digit in reversed(selector[1:])] or range(first, first + count)
        for selector, first in zip(selectors, (0, 0, count), strict=False)
    )

    def pick(index: int, type: str) -> Value:
        return extract((a, b)[index // count].view(type), index % count, bits).signed

    for n in written:
        result = operation(name, cmp, "")(pick(from_a[n], atype), pick(from_b[n], btype))
        if sat:
            result = saturate(result, f"{dtype[0]}{bits}").to("s32")
        c = c + result if add else blend(c.like((1 << bits) - 1 << n * bits), result << n * bits, c)
    return c


enter = partial(instruction, dtype=WORD, atype=WORD, btype=WORD, cmp=" ".join(ORDERED))

for name in "add", "sub", "absdiff", "min", "max", "shl", "shr", "set":
    syntax = f"v{name}.atype.btype.cmp" if name == "set" else f"v{name}.dtype.atype.btype{{.sat}}"
    choices: dict[str, Any] = {"then": "add min max"}
    if name in ("shl", "shr"):
        syntax, choices = f"{syntax}.mode", choices | {"mode": "clamp wrap", "btype": "u32"}
    for tail, c, selectors in [
        ("", "", f",{PART}?,{PART}?"),
        (".then", "b32", f",{PART}?,{PART}?,"),
        ("", "b32", f"{PART},{PART}?,{PART}?,"),
    ]:
        entry = enter(syntax + tail, f"b32 = b32 b32 {c}", selectors=selectors, **choices)
        entry(partial(scalar, name))

SIMD_SELECTORS = {
    2: "(h1|h0|h10)?,(h[0-3]{2})?,(h[0-3]{2})?,",
    4: "(b(?=[0-3])3?2?1?0?)?,(b[0-7]{4})?,(b[0-7]{4})?,",
}
for count, selectors in SIMD_SELECTORS.items():
    for name in *OPERATIONS, "set":
        types = "atype.btype.cmp" if name == "set" else "dtype.atype.btype"
        for tail in ".add", "" if name == "set" else "{.sat}":
            entry = enter(f"v{name}{count}.{types}{tail}", "b32 = b32 b32 b32", selectors=selectors)
            entry(partial(simd, name, count))
