"""The code of the sites at one stop. It reaches the thread's registers through a frame."""

from __future__ import annotations

from collections.abc import Hashable

from warplens import ptx, sass
from warplens.probe.core import Code, Scope, Value
from warplens.probe.core.arithmetic import binary, compare, convert
from warplens.probe.core.ir import PREFIX, Flattener, Op, Type
from warplens.probe.core.state import STATE
from warplens.sass import stops

_FRAME, _STATE, _CONTEXT, _NUMBER = (f"{PREFIX}{name}" for name in ("f", "s", "c", "n"))


class Body(Code):
    """What differs from site to site comes as arguments, so that most sites share a body."""

    def __init__(self) -> None:
        super().__init__(ptx.Function("", False, ptx.Signature((), ()), "visible"))
        self.main = Scope(None)
        self.stop = stops.Stop("")

    @property
    def is_empty(self) -> bool:
        return not self.main.body.nodes

    @property
    def context(self) -> Value:
        return self._parameter(_CONTEXT, "u64")

    @property
    def has_context(self) -> Value:
        return self.once("has context", lambda: compare(self, "!=", self.context, 0))

    def identifier(self, number: int) -> Value:
        numbers = self.stop.numbers
        if len(numbers) == stops.MOST_NUMBERS:
            return self.lift(number)
        numbers.append(number)
        return self._parameter(f"{_NUMBER}{len(numbers) - 1}", "u32")

    def signed_identifier(self, number: int) -> Value:
        def widen() -> Value:
            return self.compute("cvt.s64.s32", "s64", self.identifier(number % 2**32))

        return self.once(("signed", number), widen)

    def row(self, table: Value, offset: int) -> ptx.Address:
        return self.address(binary(self, "+", table, self.identifier(offset)))

    def tally(self, opcode: str, address: ptx.Address, value: Value) -> None:
        with self.when(self.has_context):
            super().tally(opcode, address, value)

    def get(self, word: stops.Value) -> Value:
        """A predicate's value is 0 or 1."""
        if isinstance(word, str) and word.startswith("P"):
            self.stop.reads_predicates = True
            return self.compute("bfe.u32", "u32", self._load(0), int(word[1:]), 1)
        return self._load(self._slot(word))

    def set(self, name: str, bits: Value) -> None:
        self.stop.writes |= sass.Registers.of([name])
        slot = 0 if name.startswith("P") else self._slot(name)
        if not slot:
            bits = self.compute("bfi.b32", "u32", bits, self._load(0), int(name[1:]), 1)
        self.emit("st.local.b32", self._place(slot), bits)

    def finish(self) -> tuple[Hashable, ptx.Function]:
        """The function, with no name yet, and what tells it from others."""
        function, nodes = self.function, self.main.body.nodes
        function.registers[STATE.name] = "b64"
        with self.at(self.entry):
            self.emit("cvta.local.u64", STATE, self._local(_STATE))  # ptxas drops it if unused
        ending = Scope(None)
        with self.at(self.entry):
            lanes = self.lanes() if not all(isinstance(node, Op) for node in nodes) else None
        with self.at(ending):
            if lanes:
                self.emit("bar.warp.sync", lanes, effect="warp")
            self.emit("ret")
        function.body = Flattener().statements(
            self.entry.body.nodes + nodes + ending.body.nodes, ()
        )
        names = _FRAME, _STATE, _CONTEXT, *(f"{_NUMBER}{n}" for n in range(len(self.stop.numbers)))
        sizes = (8 if name == _CONTEXT else 4 for name in names)
        formals = (
            ptx.Variable(n, "param", f"b{8 * s}", s, s) for n, s in zip(names, sizes, strict=True)
        )
        function.signature = ptx.Signature((), tuple(formals))
        shape = (
            s if isinstance(s, ptx.Label) else (s.opcode, s.guard, s.operands)
            for s in function.body
        )
        return (len(names), *shape), function

    def _parameter(self, name: str, type_: Type) -> Value:
        place, opcode = ptx.Address(ptx.Symbol(name)), f"ld.param.{type_}"
        return self.once(name, lambda: self.fetch(opcode, type_, place))

    def _local(self, name: str) -> Value:
        return self.once((name, "wide"), lambda: convert(self, self._parameter(name, "u32"), "u64"))

    def _slot(self, word: stops.Value) -> int:
        if word not in self.stop.values:
            self.stop.values.append(word)
        return 1 + self.stop.values.index(word)

    def _place(self, slot: int) -> ptx.Address:
        return self.address(self._local(_FRAME), slot * stops.WORD)

    def _load(self, slot: int) -> Value:
        return self.fetch("ld.local.b32", "u32", self._place(slot), effect="none")
