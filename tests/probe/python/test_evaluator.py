"""A hook computes what CPython does."""

import textwrap

import numpy as np
import pytest
from hypothesis import given, settings

import warplens
from tests.engine.kernels import source
from tests.probe.core.harness import assert_assembles
from tests.probe.python.programs import functions
from warplens import ptx
from warplens.probe import core, loading

THREADS = 40
PRELUDE = """
import collections, itertools, math, typing

class Span(typing.NamedTuple):
    start: int
    end: int

    @property
    def length(self):
        return self.end - self.start or 1

    def holds(self, x):
        return self.start <= x < self.end
"""
HOOK = """
out = probe.Counter("out", by="thread")
trail = probe.PerThread(0)

def note(value):
    trail.value = (trail.value * 31 + value + 1) % 1000003
    return value

@probe.kernel_entry
def hook(at):
    out.add(int(main(at.thread - 9, at.thread * 7 % 11)), label="result")
    out.add(trail.value, label="trail")
"""


def in_cpython(text):
    def note(value):
        trail[0] = (trail[0] * 31 + value + 1) % 1000003
        return value

    exec(PRELUDE + text, names := {"note": note})
    found = {}
    for thread in range(THREADS):
        trail = [0]
        found[thread, "result"] = int(names["main"](thread - 9, thread * 7 % 11))
        found[thread, "trail"] = trail[0]
    return {key: value for key, value in found.items() if value}


def check(text, write_probe, assemble=False):
    path = write_probe(PRELUDE + text + HOOK)
    launch = warplens.load_ptx(source(""), threads=1, probes=[path])["k"].launch(
        1, THREADS, np.zeros(1), None
    )
    found = {(row.thread, row.label): row.value for row in launch.results("out").rows}
    assert found == in_cpython(text)
    if assemble:
        kernel = core.Kernel(ptx.Module(source("")), "k")
        assert_assembles(core.instrument([kernel], [loading.load(str(path))]).module)


@settings(max_examples=60)
@given(functions())
def test_random_functions(write_probe, text):
    check(text, write_probe)


@pytest.mark.slow
@settings(max_examples=400)
@given(functions())
def test_many_random_functions_also_through_ptxas(write_probe, text):
    check(text, write_probe, assemble=True)


CASES = {
    "an integer becomes a float in a loop": """
        total = 0
        for i in range(b):
            total += i / 2
        return total * 10
    """,
    "widening takes several rounds": """
        x = y = z = False
        while b:
            x, y, z, b = y, z, 1.5, b - 1
        return x * 2 + y * 20 + z * 200
    """,
    "widening in a nested loop that returns": """
        x = True
        for i in range(b):
            for j in range(i):
                if x > a > 3:
                    return x * 4
                x += 0.25
        return -x
    """,
    "a loop whose first turn always returns": """
        for _ in range(a, 0, -2):
            return 100
        return a
    """,
    "a long static range": """
        for i in range(5, 3000, 7):
            a = (a * 3 + i) % 101
        return a + i
    """,
    "a long static while": """
        i = 0
        while i < 1000:
            i += 3
            a ^= i
        return a
    """,
    "tuples through branches and loops": """
        pair = (a, 1) if b % 2 else (2, b)
        while pair[1] < 20:
            pair = (pair[1], pair[0] % 5 + pair[1] + 1)
        first, *rest = (*pair, 3)
        return first * 100 + rest[0] + (pair == (19, 21))
    """,
    "closures, defaults and keywords": """
        def scaled(x, /, *more, by=b, **named):
            return (x + sum(more) + named.get("extra", 0)) * by
        twice = lambda f, x: f(f(x))
        return scaled(a, 1, 2) + scaled(1, by=a, extra=b) + twice(lambda v: v * a + 1, b)
    """,
    "static containers of a thread's values": """
        values = [a * n for n in range(4) if n != 2]
        values.append(b)
        values += [1]
        named = {f"v{i:02}": v for i, v in enumerate(values)}
        named["v00"] += 5
        order = sorted(named, key=lambda name: -int(name[1:]))
        return max(named[name] - i for i, name in enumerate(order)) + sum(map(abs, values))
    """,
    "any, all, in and :=": """
        if (n := a * b) in range(-20, 50, 3) or any(n % p == 1 for p in (5, 7)):
            return n
        return all([a, b > 2]) + 2 * (a not in {1, 2}) + 4 * (3 in range(b))
    """,
    "built-in functions": """
        q, r = divmod(a, 4)
        x = a / 4
        rounded = round(x) + 10 * math.floor(x) + 100 * math.ceil(x) + int(math.sqrt(b) * 1e4)
        tests = math.isnan(x) + 2 * math.isfinite(x) + 4 * isinstance(x, float)
        return rounded + q * r + a**3 + 2**b + tests + abs(float(a))
    """,
    "a named tuple's methods and properties": """
        span = Span(a, b) if a < b else Span(b, a)
        return span.length * 100 + span.holds(3) + span.start
    """,
    "iterators and counters": """
        letters = collections.Counter("banana")
        total = sum(n * v for n, v in zip(itertools.count(1), (a, b)))
        return total + sum(itertools.islice(itertools.count(), 4)) + letters["a"] * a
    """,
    "short circuits": """
        return (a > 0 and note(a) % 2 or note(b)) + (0 < note(b) < note(a) <= note(20))
    """,
    "a variable that only one side sets, and uses": """
        if a < 3:
            return 1
        else:
            x = b
        for word in ("one", "three"):
            if a == len(word):
                break
            x += len(word)
        return x
    """,
}


@pytest.mark.parametrize("name", CASES)
def test_construct(name, write_probe):
    body = textwrap.indent(textwrap.dedent(CASES[name]), "    ")
    check(f"def main(a, b):{body}\n", write_probe, assemble=True)


def test_what_is_static_leaves_no_code(write_probe):
    path = write_probe("""
        @probe.before
        def hook(at):
            names = [operand.text for operand in at.instruction.operands]
            if at.guard and len(f"{names}") > 1000:
                at.skip()
    """)
    module = ptx.Module(source(""))
    rewritten = core.instrument([core.Kernel(module, "k")], [loading.load(str(path))]).module
    assert rewritten.functions["k"].body == module.functions["k"].body
