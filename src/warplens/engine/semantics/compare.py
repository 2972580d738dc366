"""Comparison and selection."""

from .bits import LOGIC
from .datatypes import BITS, FLOATS, INTEGERS, SIGNED, TYPES, UNSIGNED
from .formats import flush, widen
from .lanes import Lanes, Value
from .table import instruction

ORDERED = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
RELATIONS = ORDERED | {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
# These hold for NaNs too, so each is the negation of an ordered relation.
UNORDERED = {"equ": "ne", "neu": "eq", "ltu": "ge", "leu": "gt", "gtu": "le", "geu": "lt"}
ANY_FLOAT = " ".join([*ORDERED, *UNORDERED, "num", "nan"])
SCALARS = f"{BITS} {INTEGERS} {FLOATS}"


def holds(relation: str, a: Value, b: Value) -> Value:
    if relation in UNORDERED:
        return ~holds(UNORDERED[relation], a, b)
    if relation in ("num", "nan"):
        return (a.is_nan | b.is_nan) ^ (relation == "num")
    return a.compare(RELATIONS[relation], b)


def outcomes(a: Value, b: Value, cmp: str, ftz: bool) -> list[Value]:
    """Whether a relation holds; for packed pairs, in each half."""
    pairs = [(a, b)]
    if half := a.type.element:
        pairs = [(a.field(n, half.name), b.field(n, half.name)) for n in range(2)]
    return [holds(cmp, *(widen(flush(x) if ftz else x) for x in pair)) for pair in pairs]


def combined(results: list[Value], combine: str, c: tuple[Value, ...]) -> tuple[Value, ...]:
    return tuple(LOGIC[combine](p.ir, p, *c) if combine else p for p in results)


def set_predicate(
    ir: Lanes, a: Value, b: Value, *c: Value, cmp: str, combine: str = "", ftz: bool = False
) -> tuple[Value, ...]:
    return combined(outcomes(a, b, cmp, ftz), combine, c)


def set_predicate_and_complement(
    ir: Lanes, a: Value, b: Value, *c: Value, cmp: str, combine: str = "", ftz: bool = False
) -> tuple[Value, ...]:
    [result] = outcomes(a, b, cmp, ftz)
    return combined([result, ~result], combine, c)


def set_register(
    ir: Lanes,
    a: Value,
    b: Value,
    *c: Value,
    dtype: str,
    cmp: str,
    combine: str = "",
    ftz: bool = False,
) -> Value:
    """True is 1.0 in a float, and all ones in an integer."""
    results = combined(outcomes(a, b, cmp, ftz), combine, c)
    target = TYPES[dtype.removesuffix("x2")]
    true = target.bias << target.fraction_bits if target.is_float else -1
    word = ir.constant("b16" if len(results) == 2 else f"b{target.bits}", true)
    return ir.pack(*(ir.select(result, word, 0) for result in results))


def enter(types: str, relations: str, flags: str, destinations: str) -> None:
    for combine, c in ("", ""), (".combine", "pred"):
        setp = f"setp.cmp{combine}{flags}"
        for result, function in (
            ("pred", set_predicate),
            ("pred|pred", set_predicate_and_complement),
        ):
            if types.endswith("x2"):
                result, function = "pred|pred", set_predicate
            instruction(setp, f"{result} = type type {c}", types=types, cmp=relations)(function)
        syntax, operands = f"set.cmp{combine}{flags}.dtype", f"dtype = type type {c}"
        instruction(syntax, operands, types=types, cmp=relations, dtype=destinations)(set_register)


ANY_RESULT = "u32 s32 f32 f16 bf16"
enter(BITS, "eq ne", "", ANY_RESULT)
enter(SIGNED, " ".join(ORDERED), "", ANY_RESULT)
enter(UNSIGNED, " ".join(RELATIONS), "", ANY_RESULT)
enter("f32", ANY_FLOAT, "{.ftz}", ANY_RESULT)
enter("f64", ANY_FLOAT, "", ANY_RESULT)
enter("f16", ANY_FLOAT, "{.ftz}", "u16 s16 u32 s32 f16 bf16")
enter("bf16", ANY_FLOAT, "", "u16 s16 u32 s32 bf16")
enter("f16x2", ANY_FLOAT, "{.ftz}", "u32 s32 f16x2")
enter("bf16x2", ANY_FLOAT, "", "u32 s32 bf16x2")


@instruction("selp", "type = type type pred", types=SCALARS)
def select(ir: Lanes, a: Value, b: Value, c: Value) -> Value:
    return ir.select(c, a, b)


@instruction("slct.dtype.s32", "dtype = dtype dtype s32", dtype=SCALARS)
@instruction("slct{.ftz}.dtype.f32", "dtype = dtype dtype f32", dtype=SCALARS)
def select_by_sign(ir: Lanes, a: Value, b: Value, c: Value, *, ftz: bool = False) -> Value:
    return ir.select((flush(c) if ftz else c) >= 0, a, b)
