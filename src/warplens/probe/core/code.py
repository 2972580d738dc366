"""Builds probe code for one function: values, variables and control flow.

A GPU does not run a warp's lanes in lockstep. So code that makes lanes part ends by bringing them
together again, and a collective names exactly the lanes that are known to be there.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from warplens import ptx
from warplens.probe.core.errors import Mistake
from warplens.probe.core.ir import BITS, PREFIX, Body, If, Jump, Node, Number, Op, Type, Value

Argument = Value | int | ptx.Operand
_MOST_GUARDED = 12  # a longer `if` gets a branch


@dataclass(frozen=True, slots=True)
class Variable:
    register: ptx.Register
    type: Type


@dataclass(eq=False, slots=True)
class Scope:
    """Code that some set of lanes runs."""

    parent: Scope | None
    body: Body = field(default_factory=Body)
    has_parents_lanes: bool = False
    lanes: Value | None = None
    known: dict[Hashable, Value] = field(default_factory=dict)
    jumps: list[Body] = field(default_factory=list)
    """What the jumps within it leave or repeat."""
    is_loop: bool = False

    def chain(self) -> Iterator[Scope]:
        """It, and those around it."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


class _Detour:
    """A class, as this is entered too often to be a generator."""

    __slots__ = ("_code", "_other")

    def __init__(self, code: Code, scope: Scope) -> None:
        self._code, self._other = code, scope

    def __enter__(self, *_: object) -> None:
        self._code._scope, self._other = self._other, self._code._scope

    __exit__ = __enter__


class Code:
    def __init__(self, function: ptx.Function) -> None:
        self.function = function
        """Gets the registers and variables that the code needs."""
        self.entry = Scope(None)
        """Runs first in the function, with all of its lanes."""
        self.barriers = 0
        """How many that wait for the whole block have been written."""
        self._scope = self.entry
        self._numbers = itertools.count()

    @property
    def scope(self) -> Scope:
        """The one that is being added to."""
        return self._scope

    @contextlib.contextmanager
    def ahead_of_jump(self, scope: Scope) -> Iterator[None]:
        """Meanwhile, add straight code ahead of the jump that ends a scope."""
        patch = Scope(None)
        with self.at(patch):
            yield
        scope.body.nodes[-1:-1] = patch.body.nodes

    def at(self, scope: Scope) -> _Detour:
        """Meanwhile, add to the end of another scope."""
        return _Detour(self, scope)

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """A value that is computed when the function starts, however often it is asked for."""
        if key not in self.entry.known:
            with self.at(self.entry):
                self.entry.known[key] = compute()
        return self.entry.known[key]

    def lift(self, number: Number) -> Value:
        if isinstance(number, Value):
            return number
        if isinstance(number, bool):
            return self.compute("setp.ne.u32", "pred", int(number), 0)
        if isinstance(number, float):
            return Value(ptx.Real(struct.unpack("<Q", struct.pack("<d", number))[0], 64), "f64")
        if not isinstance(number, int):
            raise Mistake(f"a number is needed here, not a {type(number).__name__}")
        return _integer(number)

    def register(self, type_: str) -> ptx.Register:
        """A new one, of any PTX type. Those for values are untyped bits."""
        name = f"%{PREFIX}{next(self._numbers)}"
        is_bits = type_ in BITS and type_ != "pred"
        self.function.registers[name] = f"b{type_[1:]}" if is_bits else type_
        return ptx.Register(name)

    def compute(self, opcode: str, type_: Type, *sources: Argument) -> Value:
        """An instruction whose result depends on nothing but its sources, which never change."""
        key = (opcode, type_, *sources)
        scope: Scope | None = self._scope
        while scope:
            if key in scope.known:
                return scope.known[key]
            scope = scope.parent
        self._scope.known[key] = value = self.fetch(opcode, type_, *sources, effect="none")
        return value

    def fetch(
        self,
        opcode: str,
        type_: Type,
        *sources: Argument,
        effect: Literal["none", "own lane", "warp"] = "own lane",
    ) -> Value:
        """An instruction that may give another result each time."""
        result = self.register(type_)
        self.emit(opcode, result, *sources, effect=effect)
        return Value(result, type_)

    def emit(
        self,
        opcode: str,
        *operands: Argument,
        effect: Literal["none", "own lane", "warp"] = "own lane",
    ) -> None:
        self._scope.body.nodes.append(Op(opcode, tuple(map(_operand, operands)), effect))

    def tally(self, opcode: str, address: ptx.Address, value: Value) -> None:
        """A `red` on memory that only the host reads."""
        self._scope.body.nodes.append(
            Op(opcode, (address, value.operand), "own lane", is_tally=True)
        )

    def special(self, name: str, type_: Type = "u32") -> Value:
        """A special register that does not change, such as `%tid.x`."""
        return self.once(name, lambda: self.compute(f"mov.{type_}", type_, ptx.Special(name)))

    def address(self, base: Value, offset: int = 0) -> ptx.Address:
        register = base.operand
        if not isinstance(register, ptx.Register):
            return self.address(self.compute(f"mov.b{BITS[base.type]}", base.type, base), offset)
        return ptx.Address(register, offset)

    def identifier(self, number: int) -> Value:
        """A number that tells this site from others whose code is otherwise the same."""
        return self.lift(number)

    def row(self, table: Value, offset: int) -> ptx.Address:
        """An address whose offset is such a number."""
        return self.address(table, offset)

    def variable(self, type_: Type) -> Variable:
        return Variable(self.register(type_), type_)

    def load(self, variable: Variable) -> Value:
        return self.fetch(move(variable.type), variable.type, variable.register, effect="none")

    def store(self, variable: Variable, value: Value) -> None:
        """`value` must have the variable's type; `arithmetic.convert` gives it that."""
        assert BITS[value.type] == BITS[variable.type]
        self.emit(move(variable.type), variable.register, value)

    def call(self, name: str, signature: ptx.Signature, arguments: Sequence[Value]) -> Value | None:
        """Each argument must be as wide as its parameter. A result comes back as raw bits."""

        def slot(formal: ptx.Variable) -> ptx.Symbol:
            name = f"{PREFIX}argument{next(self._numbers)}"
            self.function.variables[name] = replace(formal, name=name, space="param")
            return ptx.Symbol(name)

        given, taken = tuple(map(slot, signature.parameters)), tuple(map(slot, signature.results))
        for symbol, value in zip(given, arguments, strict=True):
            self.emit(f"st.param.b{BITS[value.type]}", ptx.Address(symbol), value, effect="warp")
        lists = [ptx.Group("(", taken)] * bool(taken), [ptx.Group("(", given)]
        self.emit("call", *lists[0], ptx.Symbol(name), *lists[1], effect="warp")
        if not taken:
            return None
        type_: Type = "u64" if signature.results[0].size == 8 else "u32"
        return self.fetch(f"ld.param.b{BITS[type_]}", type_, ptx.Address(taken[0]), effect="warp")

    def lanes(self) -> Value:
        """The mask of the lanes that are here."""
        return self._lanes_of(self._scope)

    def assume_lanes(self, lanes: Value) -> None:
        """For code under a condition that is the same in all lanes."""
        self._scope.lanes = lanes

    def _lanes_of(self, scope: Scope) -> Value:
        if scope.lanes is None:
            if scope.has_parents_lanes and scope.parent:
                return self._lanes_of(scope.parent)
            with self.at(scope):  # which is ahead of any scope that is open within it
                scope.lanes = self.fetch("activemask.b32", "u32", effect="warp")
        return scope.lanes

    def branch(
        self,
        condition: Value,
        then: Callable[[], object],
        otherwise: Callable[[], object] = lambda: None,
    ) -> None:
        """Each side is built by calling it. `condition` is a predicate."""
        sides = Scope(self._scope), Scope(self._scope)
        for side, build in zip(sides, (then, otherwise), strict=True):
            with self.at(side):
                build()
        self._close_branch(condition, *sides)

    @contextlib.contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        side = Scope(self._scope)
        with self.at(side):
            yield
        self._close_branch(condition, side, Scope(self._scope))

    @contextlib.contextmanager
    def block(self) -> Iterator[Scope]:
        """Code that `leave` can end early."""
        scope = Scope(self._scope, has_parents_lanes=True)
        with self.at(scope):
            yield scope
        nodes = scope.body.nodes
        if nodes[-1:] == [Jump(scope.body, "end")]:
            nodes.pop()
            scope.jumps.remove(scope.body)
        if scope.jumps:
            self._close(scope.body, [body for body in scope.jumps if body is not scope.body])
        else:
            self._scope.body.nodes += nodes
            self._scope.known |= scope.known

    @contextlib.contextmanager
    def loop(self) -> Iterator[Scope]:
        """Code that starts again at its end or at `repeat`, until `leave`."""
        scope = Scope(self._scope, is_loop=True)
        with self.at(scope):
            yield scope
            if not (scope.body.nodes and isinstance(scope.body.nodes[-1], Jump)):
                self.repeat(scope)
        self._close(scope.body, [body for body in scope.jumps if body is not scope.body])

    def leave(self, scope: Scope) -> None:
        self._jump(Jump(scope.body, "end"))

    def repeat(self, loop: Scope) -> None:
        self._jump(Jump(loop.body, "start"))

    def exit(self) -> None:
        """Ends the thread, so no enclosing code waits for it."""
        self.emit("exit", effect="warp")
        self._scope.jumps.append(Body())

    def _jump(self, jump: Jump) -> None:
        self._scope.body.nodes.append(jump)
        self._scope.jumps.append(jump.body)

    def _close_branch(self, condition: Value, then: Scope, otherwise: Scope) -> None:
        predicate = condition.operand
        assert isinstance(predicate, ptx.Register) and condition.type == "pred"
        nodes = then.body.nodes + otherwise.body.nodes
        ops = [node for node in nodes if isinstance(node, Op) and node.effect != "warp"]
        if len(ops) < len(nodes) or len(ops) > _MOST_GUARDED:
            self._close(
                If(predicate, then.body.nodes, otherwise.body.nodes), then.jumps + otherwise.jumps
            )
            return
        for index, op in enumerate(ops):
            guard = predicate if index < len(then.body.nodes) else ptx.Negated(predicate)
            if op.guard:
                both = self.fetch("and.pred", "pred", guard, op.guard, effect="none").operand
                assert isinstance(both, ptx.Register)
                guard = both
            if op.effect != "none":
                op = Op(op.opcode, op.operands, op.effect, guard, op.is_tally)
            self._scope.body.nodes.append(op)

    def _close(self, node: Node, jumps_out: list[Body]) -> None:
        """Adds code in which lanes can part."""
        scope = self._scope
        if jumps_out:  # some may not come back, and the scope that they jump to waits for them
            scope.body.nodes.append(node)
            scope.jumps += jumps_out
            scope.lanes, scope.has_parents_lanes = None, False
        else:
            lanes = self.lanes()
            scope.body.nodes.append(node)
            self.emit("bar.warp.sync", lanes, effect="warp")


@functools.lru_cache(maxsize=1024)
def _integer(number: int) -> Value:
    if not -(1 << 63) <= number < 1 << 64:
        raise Mistake(f"{number} does not fit in 64 bits")
    type_: Type = "u32" if 0 <= number < 1 << 32 else "s64" if number < 1 << 63 else "u64"
    return Value(ptx.Integer(number), type_)


def move(type_: Type) -> str:
    return "mov.pred" if type_ == "pred" else f"mov.b{BITS[type_]}"


def _operand(argument: Argument) -> ptx.Operand:
    if isinstance(argument, Value):
        return argument.operand
    return ptx.Integer(argument) if isinstance(argument, int) else argument
