"""Random kernels that always end: any instruction, under guards, branches, loops and barriers."""

import contextlib
import itertools
import random
import re

import numpy as np

from tests.engine import kernels
from tests.hardware.instructions import forms, inputs
from tests.hardware.instructions.kernels import body

WIDTHS = (1, 16, 32, 64)  # a predicate has 1 bit
VARIABLES = 3  # of each width
CELLS = 256
"""Indices are below this. Each memory has room for that many of the widest access, and a margin."""
MARGIN = 64
BYTES = 16 * CELLS + 2 * MARGIN

_PLAIN_FAMILIES = ("integer", "bits", "floating", "half", "compare", "move", "convert", "video")
_ACCESSES = {  # the bytes, and the width of each register
    "u8": (1, [16]),
    "s8": (1, [32]),
    "u16": (2, [16]),
    "s16": (2, [64]),
    "u32": (4, [32]),
    "f32": (4, [32]),
    "s32": (4, [64]),
    "u64": (8, [64]),
    "v2.u32": (8, [32, 32]),
    "v4.u32": (16, [32] * 4),
}


def width_of(kind):
    return 1 if kind.startswith("pred") else inputs.bits_of(kind)


def type_of(width):
    return "pred" if width == 1 else f"b{width}"


def _fits(form):
    return all(width_of(kind) in WIDTHS for kind in form.results + form.sources)


FAMILIES = [list(filter(_fits, forms.FAMILIES[name])) for name in _PLAIN_FAMILIES]


def contents(seed, size):
    """Bytes in which edge values of every type are common."""
    chance = random.Random(seed)
    pools = [
        np.array(edges, f"<u{bits // 8}")
        for bits, exponent in ((16, 5), (32, 8), (64, 11))
        for edges in (inputs.integer_edges(bits), inputs.float_edges(exponent, bits - 1 - exponent))
    ]
    data = bytearray()
    while len(data) < size:
        pool = chance.choice(pools)
        edges = b"".join(chance.choice(pool).tobytes() for _ in range(8 // pool.itemsize))
        data += edges if chance.random() < 0.7 else chance.randbytes(8)
    return np.frombuffer(data[:size], np.uint8)


class Program:
    """Each thread leaves its variables in `out`, and `in` is memory to read and write.

    Every result is mixed into a variable, so that none can be wrong unseen.
    """

    OUTPUT_BYTES = 8 * len(WIDTHS) * (VARIABLES + 1)

    def __init__(self, seed, statements, strays=False):
        self._chance, self._left, self._strays = random.Random(seed), statements, strays
        self._names, self._lines = itertools.count(), []
        self._counters, self._is_convergent = [], True
        self._variables = {w: [self._new(w) for _ in range(VARIABLES)] for w in WIDTHS}
        self._sums = {width: self._new(width) for width in WIDTHS}
        self._visible = {width: list(names) for width, names in self._variables.items()}
        self._begin()
        while self._left > 0:
            self._statement(depth=0)
        self._end()
        self.text = kernels.source("\n".join(self._lines), '.file 1 "k.cu"')

    def _emit(self, line):
        self._lines.append(f".loc 1 {len(self._lines) + 1} 0\n{line}")

    def _new(self, width, opcode=None, *sources):
        name = f"%x{next(self._names)}"
        self._lines.append(f".reg .{type_of(width)} {name};")
        if opcode:
            self._emit(f"{opcode} {', '.join(map(str, (name, *sources)))};")
        return name

    def _begin(self):
        self._lines += [
            f".{space} .align 16 .b8 {space}s[{BYTES}];" for space in ("shared", "local")
        ]
        size, offsets = self._new(32, "mov.u32", "%ntid.x"), itertools.count(0, 8)
        self._thread = self._new(32, "mad.lo.u32", "%block", size, "%t")
        own = self._new(64, "mad.wide.u32", "%t", 24, "%in")
        for width in WIDTHS[1:]:
            for name in *self._variables[width], self._sums[width]:
                self._emit(f"ld.global.b{width} {name}, [{own}+{next(offsets)}];")
        for name in *self._variables[1], self._sums[1]:
            self._emit(f"setp.lt.s32 {name}, {self._source(32)}, {self._source(32)};")
        self._visible[32] += ["%t", "%block", size]
        # What a warp finds in its registers and memories at first is not defined.
        self._lines += ["mov.u32 %r1, 0; clear:"]
        for space in "shared", "local":
            self._lines += [f"mov.u32 %r2, {space}s; add.u32 %r2, %r2, %r1;"]
            self._lines += [f"st.{space}.v4.u32 [%r2], {{%r1, %t, %r1, %block}};"]
        self._lines += [f"add.u32 %r1, %r1, 16; setp.lt.u32 %p1, %r1, {BYTES}; @%p1 bra clear;"]
        self._emit("bar.sync 0;")

    def _end(self):
        own = self._new(64, "mad.wide.u32", self._thread, self.OUTPUT_BYTES, "%out")
        kept = [(w, name) for w in WIDTHS for name in (*self._variables[w], self._sums[w])]
        for index, (width, name) in enumerate(kept):
            if width == 1:
                width, name = 32, self._new(32, "selp.b32", 1, 0, name)
            self._emit(f"st.global.b{width} [{own}+{8 * index}], {name};")

    def _statement(self, depth):
        self._left -= 1
        kinds = [self._compute] * 8 + [self._access] * 6 + [self._cooperate]
        if depth < 3 and self._chance.random() < 0.12:
            self._chance.choice([self._branch, self._branch, self._loop])(depth + 1)
        else:
            self._chance.choice(kinds)()

    def _source(self, width):
        names = self._visible[width]
        return self._chance.choice(names[-3:] if self._chance.random() < 0.5 else names)

    def _guard(self):
        if self._chance.random() < 0.2:
            return f"@{self._chance.choice(['', '!'])}{self._condition()} "
        return ""

    def _condition(self):
        if self._chance.random() < 0.4:
            return self._source(1)
        name = self._chance.choice(["%t", "%t", "%block", *self._counters])
        return self._new(1, "setp.lt.u32", name, self._chance.choice([0, 1, 2, 16, 32, 40, 99]))

    def _results(self, widths, is_guarded):
        """Under a guard some lanes keep their value, so they must have one."""
        if is_guarded or self._chance.random() < 0.25:
            unused = {w: self._chance.sample(self._variables[w], VARIABLES) for w in WIDTHS}
            return [unused[w].pop() if unused[w] else self._copy(w) for w in widths]
        return [self._new(width) for width in widths]

    def _copy(self, width):
        return self._new(width, f"mov.{type_of(width)}", self._source(width))

    def _keep(self, widths, names):
        for width, name in zip(widths, names, strict=True):
            self._emit(f"xor.{type_of(width)} {self._sums[width]}, {self._sums[width]}, {name};")
            self._visible[width].append(name)

    def _compute(self):
        form = self._chance.choice(self._chance.choice(FAMILIES))
        sources = [self._operand(width_of(kind)) for kind in form.sources]
        guard, widths = self._guard(), list(map(width_of, form.results))
        results = self._results(widths, guard)
        names = results + sources
        for line in body(form):
            line = re.sub(r"%v(\d+)", lambda found: names[int(found[1])], line)
            self._emit(guard + line.replace("%word", "%r3").replace("; ", f"; {guard}"))
        self._keep(widths, results)

    def _operand(self, width):
        if width == 1 or self._chance.random() < 0.8:
            return self._source(width)
        edges = inputs.integer_edges(width)
        if width > 16 and self._chance.random() < 0.5:
            edges = inputs.float_edges(*{32: (8, 23), 64: (11, 52)}[width])
        return self._new(width, f"mov.b{width}", self._chance.choice(edges[:24]))

    def _index(self):
        """Lanes side by side, alike, strided, backwards or anywhere; moving or not."""
        chance = self._chance
        index = chance.choice(
            [
                lambda: "%t",
                lambda: "%t",
                lambda: self._thread,
                lambda: "%block",
                lambda: self._new(32, "shr.u32", "%t", chance.choice([1, 3, 4, 5])),
                lambda: self._new(32, "mul.lo.u32", "%t", chance.choice([2, 17, 32, -1])),
                lambda: self._source(32),
            ]
        )()
        if chance.random() < 0.7:
            mover, step = chance.choice(["%block", *self._counters]), chance.choice([1, 3, 8, "%t"])
            index = self._new(32, "mad.lo.u32", mover, step, index)
        if self._strays and chance.random() < 0.4:  # valid at first
            step = chance.choice([-40, 230, 1 << 20, (1 << 31) - 40])
            return self._new(32, "mad.lo.u32", "%block", step, index)
        return self._new(32, "and.b32", index, CELLS - 1)

    def _address(self, size):
        """The space of the instruction, and its base."""
        chance, index = self._chance, self._index()
        space = chance.choice(["global", "global", "shared", "shared", "local"])
        scale = chance.choice([size, size, size, 16])
        if space != "global" and chance.random() < 0.5:
            start = self._new(32, "mov.u32", f"{space}s")
            return f".{space}", self._new(32, "mad.lo.u32", index, scale, start)
        start = "%in" if space == "global" else self._new(64, "mov.u64", f"{space}s")
        if is_generic := chance.random() < 0.3:
            start = self._new(64, f"cvta.{space}.u64", start)
        if chance.random() < 0.2:  # indices around 0
            index = self._new(32, "sub.s32", index, CELLS // 2)
            start, sign = self._new(64, "add.s64", start, CELLS // 2 * scale), "s"
        else:
            sign = chance.choice("su")
        way = chance.randrange(3)
        if way == 0:
            base = self._new(64, f"mad.wide.{sign}32", index, scale, start)
        elif way == 1:
            base = self._new(
                64, "add.s64", start, self._new(64, f"mul.wide.{sign}32", index, scale)
            )
        else:
            wide = self._new(64, f"cvt.{sign}64.{sign}32", index)
            base = self._new(
                64, "add.s64", self._new(64, "shl.b64", wide, scale.bit_length() - 1), start
            )
        return "" if is_generic else f".{space}", base

    def _access(self):
        chance = self._chance
        type_, (size, widths) = chance.choice([*_ACCESSES.items(), *[("u32", (4, [32]))] * 3])
        space, base = self._address(size)
        for _ in range(chance.choice([1, 1, 2, 3])):
            guard, place = self._guard(), f"[{base}+{MARGIN + size * chance.randint(-2, 2)}]"
            if type_ == "u32" and space in (".global", ".shared") and chance.random() < 0.4:
                amount, results = self._source(32), self._results(widths, guard)
                self._emit(f"{guard}atom{space}.add.u32 {results[0]}, {place}, {amount};")
                self._keep(widths, results)
            elif chance.random() < 0.6:
                results = self._results(widths, guard)
                self._emit(f"{guard}ld{space}.{type_} {_vector(results)}, {place};")
                self._keep(widths, results)
            else:
                self._emit(
                    f"{guard}st{space}.{type_} {place}, {_vector([*map(self._source, widths)])};"
                )

    def _cooperate(self):
        if self._is_convergent and self._chance.random() < 0.5:
            return self._emit("bar.sync 0;")
        lanes, value = self._new(32, "activemask.b32"), self._source(32)
        opcode, *sources = self._chance.choice(
            [
                ("vote.sync.ballot.b32", self._source(1)),
                ("redux.sync.add.u32", value),
                ("match.any.sync.b32", value),
                ("shfl.sync.idx.b32", value, self._new(32, "bfind.u32", lanes), 31),
            ]
        )
        return self._keep([32], [self._new(32, opcode, *sources, lanes)])

    @contextlib.contextmanager
    def _scope(self, is_convergent):
        outside = (
            {width: list(names) for width, names in self._visible.items()},
            self._is_convergent,
        )
        self._is_convergent &= is_convergent
        yield f"L{next(self._names)}"
        self._visible, self._is_convergent = outside

    def _block(self, depth):
        for _ in range(self._chance.randint(1, 5)):
            self._statement(depth)

    def _branch(self, depth):
        condition = self._condition()
        with self._scope(False) as label:
            self._emit(f"@{condition} bra {label}_else;")
            self._block(depth)
            self._emit(f"bra {label}_end; {label}_else:")
        if self._chance.random() < 0.5:
            with self._scope(False):
                self._block(depth)
        self._lines.append(f"{label}_end:")

    def _loop(self, depth):
        is_convergent = self._chance.random() < 0.6
        trips = 4 if is_convergent else self._new(32, "and.b32", self._source(32), 3)
        self._counters.append(counter := self._new(32, "mov.u32", 0))
        with self._scope(is_convergent) as label:
            self._lines.append(f"{label}:")
            self._block(depth)
            self._emit(f"add.u32 {counter}, {counter}, 1;")
            self._emit(f"@{self._new(1, 'setp.lt.u32', counter, trips)} bra {label};")
        self._counters.pop()


def _vector(names):
    return f"{{{', '.join(names)}}}" if names[1:] else names[0]
