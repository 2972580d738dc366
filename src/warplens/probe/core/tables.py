"""Results that are added up on the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from warplens import ptx
from warplens.probe.core import warp
from warplens.probe.core.arithmetic import binary, compare, convert, is_float, select
from warplens.probe.core.errors import Mistake
from warplens.probe.core.inspection import Instruction
from warplens.probe.core.ir import Number, Value
from warplens.probe.core.layout import WORD, Row, Span
from warplens.probe.core.site import Site

SIGN = 1 << 63
MOST_LINES = 1 << 17

_UNITS = {"block": warp.block_in_grid, "warp": warp.warp_in_grid, "thread": warp.thread_in_grid}


@dataclass(eq=False)
class Table:
    """Counters or histograms, in zeroed memory that is laid out as [unit or shard][row][bin].

    The context has its `"address"`, 0 for none, and its `"stride"` in bytes from unit to unit. A
    cell of sums holds a signed integer. One of maxima holds the value plus `SIGN`, and one of
    minima the complement of that, so that 0 means that there was none.
    """

    name: str
    by_site: bool = False
    unit: Literal["block", "warp", "thread"] | None = None
    bins: int | None = None
    combine: Literal["sum", "max", "min"] = "sum"
    is_sharded: bool = True
    """If not, one that has no unit is a single copy, for all multiprocessors."""

    def update(
        self,
        site: Site,
        amount: Number,
        bin: Number = 0,
        label: str | None = None,
        each: Sequence[Instruction] = (),
    ) -> None:
        """Each lane that comes here takes part. A bin out of range counts as the nearest one.

        In a table by site, `each` of some instructions can take the value in place of the site.
        """
        code = site.code
        if is_float(code.lift(amount).type) or is_float(code.lift(bin).type):
            raise Mistake(f"{self.name} counts in integers, so scale a float and take int() of it")
        cell, value = self.cell(site, bin, label, each), convert(code, amount, "u64")
        if self.combine != "sum":
            value = binary(code, "^", value, SIGN if self.combine == "max" else SIGN - 1)
        operation = "add" if self.combine == "sum" else "max"
        code.tally(f"red.global.{operation}.u64", cell, value)

    def cell(
        self, site: Site, bin: Number, label: str | None, each: Sequence[Instruction]
    ) -> ptx.Address:
        """The word of global memory that `update` changes."""
        code, bins = site.code, self.bins or 1
        rows = site.layout.rows.setdefault(self, {})
        row = rows.setdefault(self._key(site, label, each), len(rows))
        start = code.once(self, lambda: self._start(site))
        offset = row * bins * WORD
        if isinstance(bin, Value):
            index = binary(code, "min", binary(code, "max", bin, 0), bins - 1)
            start = code.compute("mad.wide.u32", "u64", convert(code, index, "u32"), WORD, start)
        else:
            offset += WORD * min(max(int(bin), 0), bins - 1)
        return code.row(start, offset)

    def _key(self, site: Site, label: str | None, each: Sequence[Instruction]) -> Row | Span:
        if not each:
            return Row(site.id if self.by_site else None, label)
        if not self.by_site:
            raise Mistake(f'{self.name} must be by "site" to count for each instruction')
        rows = tuple(Row(site.layout.site_id(site.where, one), label) for one in each)
        return Span(rows) if rows[1:] else rows[0]

    def _address(self, site: Site) -> Value:
        code, given = site.code, site.layout.word(site.code, (self, "address"))
        return select(code, given, given, site.layout.nowhere(code))

    def _start(self, site: Site) -> Value:
        if not (self.unit or self.is_sharded):
            return self._address(site)
        code = site.code
        unit = (
            _UNITS[self.unit](code)
            if self.unit
            else binary(code, "%", code.special("%smid"), site.layout.shards)
        )
        stride = site.layout.word(code, (self, "stride"))
        return binary(code, "+", self._address(site), binary(code, "*", unit, stride))


@dataclass(frozen=True)
class Ratio:
    """One sum over another, which the report works out for each kernel and source line."""

    name: str
    numerator: Table
    denominator: Table


@dataclass(eq=False)
class Array:
    """Zeroed 64-bit words that the probe indexes itself.

    The context has its `"address"` and its `"capacity"` in words. An access past that is dropped,
    or reads 0. The word at `capacity + line` keeps the greatest such index of that line of the
    probe, which is below `MOST_LINES`.
    """

    name: str

    def read(self, site: Site, line: int, index: Number) -> Value:
        code, result = site.code, site.code.variable("u64")
        code.store(result, convert(code, 0, "u64"))
        with code.when(self._check(site, line, index)):
            address = code.address(self._element(site, index))
            code.store(result, code.fetch("ld.relaxed.gpu.global.b64", "u64", address))
        return code.load(result)

    def write(self, site: Site, line: int, index: Number, number: Number) -> None:
        self._change(site, line, "st.relaxed.gpu.global.b64", index, number)

    def add(self, site: Site, line: int, index: Number, number: Number) -> None:
        self._change(site, line, "red.global.add.u64", index, number)

    def _change(self, site: Site, line: int, opcode: str, index: Number, number: Number) -> None:
        code = site.code
        with code.when(self._check(site, line, index)):
            code.emit(
                opcode, code.address(self._element(site, index)), convert(code, number, "u64")
            )

    def _check(self, site: Site, line: int, index: Number) -> Value:
        code, capacity = site.code, site.layout.word(site.code, (self, "capacity"))
        index = convert(code, index, "u64")
        fits = compare(code, "<", index, capacity)
        exists = compare(code, "!=", capacity, 0)
        with code.when(code.compute("xor.pred", "pred", exists, fits)):
            address = code.address(self._element(site, capacity), line * WORD)
            code.emit("red.global.max.u64", address, index)
        return fits

    def _element(self, site: Site, index: Number) -> Value:
        code = site.code
        start = site.layout.word(code, (self, "address"))
        return code.compute("mad.lo.u64", "u64", convert(code, index, "u64"), WORD, start)
