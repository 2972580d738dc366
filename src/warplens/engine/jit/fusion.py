"""Writes a segment's steps as one function, so that values pass between them in registers."""

import functools

from llvmlite import ir as llvm

from warplens.engine import _native, codegen
from warplens.engine.codegen import HANDLER, I1, I8, I32, I64, LANES, Builder
from warplens.engine.jit.accesses import Accesses
from warplens.engine.jit.affinity import affine_result
from warplens.engine.jit.frame import EVERY_LANE, Frame
from warplens.engine.jit.recipes import Action, Place, Recipe
from warplens.engine.semantics import Lanes, meaning
from warplens.engine.semantics.datatypes import TYPES
from warplens.engine.steps import Form, Reach

_LONGEST_INLINED = 90  # lines of IR; a longer meaning gains little, and is slow to compile
_BITWISE = ("mov.", "selp.", "neg.", "abs.", "copysign.")


def generate(recipe: Recipe) -> str:
    """It is called as a handler is, but with a table of `recipe.handlers` for its operands."""
    module = llvm.Module()
    function = codegen.define(module, llvm.FunctionType(I8, HANDLER.args))
    out = Builder(function.append_basic_block(), LANES)
    whole, partial, failure = (out.append_basic_block() for _ in range(3))
    lanes = function.args[3]
    out.cbranch(out.icmp_unsigned("==", lanes, EVERY_LANE), whole, partial)
    for block, active in (whole, EVERY_LANE), (partial, lanes):
        out.position_at_end(block)
        _Writer(Frame(out, recipe, active, failure), recipe).write()
        out.ret(I8(1))
    out.position_at_end(failure)
    out.ret(I8(0))
    return str(module)


@functools.cache
def _is_inlined(form: Form) -> bool:
    """Other arithmetic could stray into a stretch that has changed the rounding mode."""
    if form.reach is not Reach.WARP or not meaning(form.opcode, form.shape).lanewise:
        return False
    text = codegen.generate(form)
    return "mxcsr" not in text and text.count("\n") <= _LONGEST_INLINED


def _passes_on_nans(form: Form) -> bool:
    """Doubles keep a NaN's bits. Narrower arithmetic has one NaN, which its meaning puts in."""
    sense = meaning(form.opcode, form.shape)
    is_wide = "f64" in sense.results + sense.sources and not form.opcode.startswith(_BITWISE)
    return is_wide and sense.results in (("f32",), ("f64",))


class _Writer:
    def __init__(self, frame: Frame, recipe: Recipe) -> None:
        self._frame, self._out, self._recipe = frame, frame.out, recipe
        self._accesses = Accesses(frame)

    def write(self) -> None:
        frame, actions = self._frame, self._recipe.actions
        last_writers = {place.offset: action for action in actions for place in action.writes}
        for action in actions:
            self._perform(action)
            for place in action.writes:
                is_needed = not place.is_local or place.offset in self._recipe.kept
                if is_needed and last_writers[place.offset] is action:
                    frame.flush(place)

    def _perform(self, action: Action) -> None:
        frame, out, handler = self._frame, self._out, action.handler
        if isinstance(handler, Form):
            (self._compute if _is_inlined(handler) else self._call)(action)
        elif handler == "guard":
            holds = frame.mask(action.reads[0])
            frame.lanes = out.and_(frame.active, out.not_(holds) if action.literals[0] else holds)
        elif handler == "unguard":
            frame.lanes = frame.active
        elif handler == "first_lane":
            first = out.and_(frame.lanes, out.neg(frame.lanes))
            frame.set(action.writes[0], out.bitcast(first, llvm.VectorType(I1, LANES)))
        elif handler == "tally":
            subtotal = frame.uniform(action.reads[0])
            amount = out.mul(out.zext(out.ctpop(frame.lanes), I64), I64(action.literals[0]))
            out.write(out.add(out.read(subtotal, I64), amount), subtotal)
        elif handler == "thread_index":
            offset = _native.WARP_FIELDS["thread_index"] + 4 * LANES * action.literals[0]
            frame.set(action.writes[0], out.read(out.at(frame.warp, offset), _WORDS))
        elif handler == "lane":
            frame.set(action.writes[0], _WORDS(list(range(LANES))))
        elif frame.is_whole and (write := self._accesses.writer_for(handler)):
            write(action)
        else:
            self._call(action)

    def _compute(self, action: Action) -> None:
        frame, out, form = self._frame, self._out, action.handler
        assert isinstance(form, Form)
        sense = meaning(form.opcode, form.shape)
        ir = Lanes(out, LANES, frame.lanes, out.read(frame.warp, I32))
        sources = [
            ir.from_bits(self._source(place, type_), type_)
            for place, type_ in zip(action.reads, sense.sources, strict=True)
        ]
        affine = affine_result(frame, form.opcode, action.reads) if form.results == (64,) else None
        results = sense.emit(ir, *sources)
        for place, result, type_ in zip(action.writes, results, sense.results, strict=True):
            value = out.resize(ir.to_bits(result), place.bits, TYPES[type_].is_signed)
            if _passes_on_nans(form):
                value = self._unless_nan(result.view(type_).vector, value, action)
            frame.set(place, value, affine)

    def _unless_nan(self, numbers: llvm.Value, value: llvm.Value, action: Action) -> llvm.Value:
        """LLVM swaps operands and drops `x - 0`, which changes a NaN. So the handler makes any."""
        frame, out = self._frame, self._out
        half, before = LANES // 2, out.block
        either = out.fcmp_unordered("uno", *(out.part(numbers, at, half) for at in (0, half)))
        nans = out.sext(either, llvm.VectorType(value.type.element, half))
        with out.if_then(out.not_(out.is_zero(nans)), likely=False):
            for place in action.reads:
                frame.spill(place)
            frame.call(action)
            redone = frame.stored(action.writes[0]), out.block
        merged = out.phi(value.type)
        merged.add_incoming(value, before)
        merged.add_incoming(*redone)
        return merged

    def _source(self, place: Place, type_: str) -> llvm.Value:
        frame, out, bits = self._frame, self._out, TYPES[type_].bits
        if place.bits:
            return out.resize(frame.get(place), bits, False)
        if type_ == "pred":
            return out.splat(out.trunc(frame.scalar(place, 32), I1))
        return out.splat(frame.scalar(place, bits))

    def _call(self, action: Action) -> None:
        frame, out = self._frame, self._out
        for place in action.reads + (action.writes if action.guarded else ()):
            frame.flush(place)
        if action.guarded:
            with out.if_then(out.icmp_unsigned("!=", frame.lanes, I32(0))):
                frame.call(action)
        else:
            frame.call(action)
        for place in action.writes:
            frame.forget(place)


_WORDS = llvm.VectorType(I32, LANES)
