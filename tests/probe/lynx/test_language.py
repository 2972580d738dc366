"""C's expressions and statements, against Python."""

import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.kernels import source
from tests.probe.core.harness import assert_assembles
from tests.probe.lynx.harness import CAPACITY, run

WRAP = 2**64
THREADS = 35
BINARY = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda a, b: a << b if b < 64 else 0,
    ">>": lambda a, b: a >> b if b < 64 else 0,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
}
UNARY = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": operator.not_,
    "(bool)": bool,
    "(uint8_t)": lambda a: a % 256,
    "(short)": lambda a: (a + 2**15) % 2**16 - 2**15,
    "(int)": lambda a: (a + 2**31) % 2**32 - 2**31,
    "(unsigned)": lambda a: a % 2**32,
    "(long long)": operator.pos,
}
NAMES = {
    "threadIndexX()": lambda t: t,
    "big": lambda t: t * 0x9E3779B97F4A7C15 % WRAP,
    "leastActiveThreadInWarp()": lambda t: int(t % 32 == 0),
    "basicBlockCount()": lambda t: 1,
    "basicBlockId()": lambda t: 0,
}
EDGES = [0, 1, 2, 31, 32, 63, 64, 2**31, 2**32 - 1, 2**32, 2**63, WRAP - 1]
trees = st.recursive(
    st.sampled_from(list(NAMES)) | st.sampled_from(EDGES) | st.integers(0, WRAP - 1),
    lambda inner: (
        st.tuples(st.sampled_from(list(BINARY)), inner, inner)
        | st.tuples(st.sampled_from(list(UNARY)), inner)
        | st.tuples(st.just("?"), inner, inner, inner)
    ),
    max_leaves=8,
)


def spelled(tree):
    match tree:
        case ("?", *parts):
            return "({} ? {} : {})".format(*map(spelled, parts))
        case ("/" | "%" as symbol, a, b):  # a constant divisor of 0 is refused
            return f"({spelled(a)} {symbol} ({spelled(b)} + basicBlockId()))"
        case (symbol, a, b):
            return f"({spelled(a)} {symbol} {spelled(b)})"
        case (symbol, a):
            return f"({symbol}{spelled(a)})"
    return str(tree)


def evaluated(tree, t):
    if not isinstance(tree, tuple):
        return NAMES[tree](t) if tree in NAMES else tree
    symbol, values = tree[0], [evaluated(each, t) for each in tree[1:]]
    if symbol == "?":
        return values[1] if values[0] else values[2]
    return (BINARY if len(values) == 2 else UNARY)[symbol](*values) % WRAP


def check_expressions(batch):
    stores = (f"globalMem[{n * THREADS} + t] = {spelled(e)};" for n, e in enumerate(batch))
    start = "unsigned long t = threadIndexX(), big = t * 0x9E3779B97F4A7C15ULL;"
    result = run(start + "\n".join(stores), block=THREADS)
    wanted = [evaluated(tree, t) for tree in batch for t in range(THREADS)]
    assert result.cells[: len(wanted)].tolist() == wanted
    return result


@settings(max_examples=25)
@given(st.lists(trees, min_size=8, max_size=8))
def test_any_expression(batch):
    check_expressions(batch)


def test_every_operator_on_every_kind_of_operand():
    kinds = ["threadIndexX()", "big", "leastActiveThreadInWarp()", 33, WRAP - 1]
    batch = [(symbol, a, b) for symbol in BINARY for a in kinds for b in kinds]
    batch += [(symbol, a) for symbol in UNARY for a in kinds]
    assert_assembles(check_expressions(batch).module)


def collatz(n):
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


PROGRAMS = {
    "r = 010 + 0x10u + 0b11 + 'a' + '\\n' + true + sizeof(short);": lambda t: 137,
    "int wide = 1 << 40; r = wide;": lambda t: 2**40,
    "for (int i = 0; i < t; i++) { if (i % 3 == 0) continue; if (i > 20) break; r += i; }": (
        lambda t: sum(i for i in range(min(t, 21)) if i % 3)
    ),
    "for (t++; t != 1; ++r) t = t & 1 ? 3 * t + 1 : t / 2;": lambda t: collatz(t + 1),
    "do { r++; if (r & 1) continue; r += 2; } while (r < t);": (
        lambda t: next(r for r in range(1, 99) if r >= t and r % 4 < 2)
    ),
    "while (t--) for (int j = 0;; j++) { if (j == t) break; r++; }": lambda t: t * (t - 1) // 2,
    "if (t < 3) r = 1; else if (t < 33) r = 2; else { int r = 7; r++; }": (
        lambda t: 1 if t < 3 else 2 if t < 33 else 0
    ),
    "switch (t % 5) { case 1: r += 1; default: r += 10; break; case 2: case 1 + 2: r = 5; }": (
        lambda t: [10, 11, 5, 5, 10][t % 5]
    ),
    "for (int i = 0; i < 4; i++) { switch (i + t) { case 2: continue; case 3: break; } r++; }": (
        lambda t: 3 if t < 3 else 4
    ),
    "t & 1 && (r += 1); t & 2 || (r += 10); t & 4 ? r += 100 : 0;": (
        lambda t: (t & 1) + 10 * (not t & 2) + 25 * (t & 4)
    ),
    "int a = t++, b = ++t, c = t--; r = (a <<= 16, b *= 256, a | b | c | t << 24);": (
        lambda t: t << 16 | (t + 2) * 257 | (t + 1) << 24
    ),
    "r = t; r -= 1; r >>= 60; r ^= 5; r %= 7; r |= 8; r &= 13; r /= 2;": lambda t: 6 if t else 4,
    "r = 1; for (;;) if (t < 9) return; else break;": lambda t: int(t >= 9),
    "int at = t + 100; globalMem[at++]++; r = at - t + globalMem[t + 100]--;": lambda t: 102,
    "sharedMem[t] = t; sharedMem[t] += sharedMem[t ^ 1] * 100; r = sharedMem[t ^ 1];": (
        lambda t: (t ^ 1) + 100 * t
    ),
    "sharedMem[t] = t; syncThreads(); r = sharedMem[47 - t] + sharedMem[t + 1024];": (
        lambda t: 47 - t
    ),
    "unsigned long warpId = warpId() + 1; const int two = 2; r = warpId * two + warpId();": (
        lambda t: 3 * (t // 32) + 2
    ),
}


@pytest.mark.parametrize(("program", "wanted"), PROGRAMS.items(), ids=range(len(PROGRAMS)))
def test_statements(program, wanted):
    text = f"{{ unsigned long t = threadIndexX(), r; {program} globalMem[threadIndexX()] = r; }}"
    result = run(text, block=48)
    assert result.cells[:48].tolist() == list(map(wanted, range(48)))
    assert_assembles(result.module)


@pytest.mark.parametrize(
    "update",
    [
        "globalMem[1] += 6",
        "globalMem[i] = globalMem[i] + 7 - 1",
        "globalMem[i] = 2 + globalMem[i] + 4",
        "globalMem[i] += 7; globalMem[i]--",
    ],
)
def test_an_update_counts_once_for_each_warp_and_is_never_lost(update):
    result = run(f"int i = 1; {update};", grid=3, block=48)
    assert result.cells[:3].tolist() == [0, 6 * 6, 0]
    assert "ld.relaxed" not in result.module.text


@pytest.mark.parametrize(
    ("access", "greatest"),
    [
        (f"globalMem[{CAPACITY} + threadIndexX()] = 1", CAPACITY + 31),
        ("atomicIncrement(globalMem, -1)", WRAP - 1),
        ("globalMem[0] = globalMem[threadIndexX() - 32]", WRAP - 1),
    ],
)
def test_an_overrun_is_dropped_and_noted(access, greatest):
    result = run(f"{access};")
    assert (result.overrun, result.cells.any()) == (greatest, False)


def test_lanes_meet_before_and_after_a_write_to_shared_memory():
    text = "int seen = sharedMem[0]; if (threadIndexX() == 1) sharedMem[0] = seen;"
    body = run(text, source("")).module.functions["k"].body
    words = {"ld.volatile.shared.b64": "r", "st.volatile.shared.b64": "w", "bar.warp.sync": "|"}
    opcodes = (getattr(statement, "opcode", "") for statement in body)
    assert "".join((words | {"bra": "?"}).get(opcode, "") for opcode in opcodes) == "r|?|w||"
