"""Operators and collectives of the probe IR, against Python's own."""

import functools
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.kernels import source
from tests.probe.core.harness import assert_assembles, launch, rewritten
from warplens.probe.core import Hook, Table, Where, arithmetic, warp

LOADS = "mad.wide.u32 %rd1, %t, 16, %in; ld.global.v2.s64 {%rd2, %rd3}, [%rd1];"
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "min": min,
    "max": max,
}


def wrapped(number):
    return (number + 2**63) % 2**64 - 2**63


def evaluate(expressions, pairs, narrow=False, assemble=False):
    """Each expression, of a code and two values, for each pair. Returns a row for each pair."""
    results = Table("results", unit="thread")

    def build(site):
        a, b = (site.read(operand) for operand in site.instruction.results)
        if narrow:
            a, b = (arithmetic.convert(site.code, value, "u32") for value in (a, b))
        for index, expression in enumerate(expressions):
            results.update(site, expression(site.code, a, b), label=str(index))

    hook = Hook(Where.AFTER, build, lambda instruction: "v2" in instruction.modifiers)
    module, instrumented = rewritten(source(LOADS), hook)
    if assemble:
        assert_assembles(instrumented.module)
    _, cells = launch(module, instrumented, 1, len(pairs), None, np.array(pairs, np.int64))
    return cells[results][:, :, 0].tolist()


def binaries(second=None):
    return [
        lambda code, a, b, name=name: arithmetic.binary(code, name, a, second or b)
        for name in OPERATORS
    ]


@settings(max_examples=25)
@given(st.data(), st.booleans(), st.sampled_from([None, 8, 7, -4, 2**40]))
def test_integers_behave_as_pythons_do_in_64_bits(data, narrow, constant):
    numbers = st.integers(0, 2**32 - 1) if narrow else st.integers(-(2**63) + 1, 2**63 - 1)
    pairs = data.draw(st.lists(st.tuples(numbers, numbers.filter(bool)), min_size=8, max_size=32))
    expected = [[wrapped(f(a, constant or b)) for f in OPERATORS.values()] for a, b in pairs]
    assert evaluate(binaries(constant), pairs, narrow) == expected


@pytest.mark.parametrize("narrow", [False, True])
def test_shifts_tests_and_floats(narrow):
    def as_int(code, value):
        return arithmetic.convert(code, value, "s64")

    def single(code, value):
        return arithmetic.convert(code, value, "f32")

    binary, unary, compare = arithmetic.binary, arithmetic.unary, arithmetic.compare
    cases = [
        (lambda c, a, b: binary(c, "<<", a, b), lambda a, b: a << b),
        (lambda c, a, b: binary(c, ">>", a, b), lambda a, b: a >> b),
        (lambda c, a, b: unary(c, "~", a), lambda a, b: ~a),
        (lambda c, a, b: unary(c, "not", a), lambda a, b: not a),
        (lambda c, a, b: unary(c, "abs", binary(c, "-", b, a)), lambda a, b: abs(b - a)),
        (lambda c, a, b: unary(c, "bit_count", a), lambda a, b: a.bit_count()),
        (lambda c, a, b: unary(c, "bit_length", a), lambda a, b: a.bit_length()),
        (lambda c, a, b: compare(c, "<", -1, a), lambda a, b: True),
        (
            lambda c, a, b: arithmetic.select(c, compare(c, ">", a, b), a, -5),
            lambda a, b: a if a > b else -5,
        ),
        (
            lambda c, a, b: as_int(c, binary(c, "*", binary(c, "/", a, b), 10.5)),
            lambda a, b: int(a / b * 10.5),
        ),
        (
            lambda c, a, b: arithmetic.reinterpret(c, binary(c, "+", single(c, b), 0.5), "u32"),
            lambda a, b: int(np.float32(b + 0.5).view(np.uint32)),
        ),
    ]
    pairs = [(0, 1), (5, 3), (2**32 - 1, 20), (77, 31)]
    expected = [[int(python(a, b)) for _, python in cases] for a, b in pairs]
    assert evaluate([case for case, _ in cases], pairs, narrow, assemble=True) == expected


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), min_size=1, max_size=32))
def test_collectives_take_in_the_lanes_that_are_there(pairs):
    def among_chosen(collective):
        def expression(code, a, b):
            result = code.variable("s64")
            code.store(result, arithmetic.convert(code, 0, "s64"))
            with code.when(arithmetic.convert(code, b, "pred")):
                code.store(result, arithmetic.convert(code, collective(code, a), "s64"))
            return code.load(result)

        return expression

    collectives = [
        *(
            functools.partial(lambda name, code, a: warp.reduce(code, name, a), n)
            for n in ("+", "min")
        ),
        warp.ballot,
        warp.match,
        lambda code, a: warp.shuffle(code, a, warp.first_lane(code, code.lanes())),
    ]
    chosen = {lane: a for lane, (a, b) in enumerate(pairs) if b}

    def mask(test):
        return sum(1 << lane for lane, a in chosen.items() if test(a))

    expected = [
        [
            sum(chosen.values()),
            min(chosen.values()),
            mask(bool),
            mask(a.__eq__),
            chosen[min(chosen)],
        ]
        if b
        else [0] * 5
        for a, b in pairs
    ]
    assert evaluate(list(map(among_chosen, collectives)), pairs) == expected
