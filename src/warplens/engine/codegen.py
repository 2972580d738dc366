"""Wraps an instruction's meaning into a handler: fetch its operands, and store its results."""

from llvmlite import ir as llvm

from warplens.engine import _native
from warplens.engine.semantics import Lanes, Meaning, atomic_update, meaning
from warplens.engine.semantics.datatypes import TYPES
from warplens.engine.steps import Form, Reach

I1, I8, I32, I64 = map(llvm.IntType, (1, 8, 32, 64))
BYTES = I8.as_pointer()
HANDLER = llvm.FunctionType(llvm.VoidType(), [BYTES, BYTES, BYTES, I32, BYTES])
LANES = 32


def generate(form: Form) -> str:
    """The LLVM IR of a module that defines the form's handler."""
    module = llvm.Module()
    writer = _Writer(define(module, HANDLER), form)
    if form.reach is Reach.MEMORY:
        writer.update_memory(atomic_update(form.opcode))
    else:
        writer.compute(meaning(form.opcode, form.shape))
    return str(module)


def define(module: llvm.Module, signature: llvm.FunctionType) -> llvm.Function:
    function = llvm.Function(module, signature, "handler")
    function.attributes.add("nounwind")
    return function


class Builder(llvm.IRBuilder):  # type: ignore[misc]
    """For values that have `width` lanes, in memory that is mere bytes."""

    def __init__(self, block: llvm.Block, width: int) -> None:
        super().__init__(block)
        self._width = width

    def at(self, base: llvm.Value, offset: int) -> llvm.Value:
        return self.gep(base, [I64(offset)])

    def read(
        self, base: llvm.Value, type_: llvm.Type, index: llvm.Value | None = None
    ) -> llvm.Value:
        return self.load(self.element(base, type_, index), align=1)

    def read_volatile(self, base: llvm.Value, type_: llvm.Type) -> llvm.Value:
        loaded = self.read(base, type_)
        loaded.__class__ = _VolatileLoad
        return loaded

    def write(self, value: llvm.Value, base: llvm.Value, index: llvm.Value | None = None) -> None:
        self.store(value, self.element(base, value.type, index), align=1)

    def usually(self, condition: llvm.Value, likely: llvm.Block, rare: llvm.Block) -> None:
        self.cbranch(condition, likely, rare).set_weights([1000, 1])

    def splat(self, scalar: llvm.Value, width: int | None = None) -> llvm.Value:
        width = width or self._width
        one = self.insert_element(llvm.VectorType(scalar.type, width)(None), scalar, I32(0))
        return self.shuffle_vector(one, one.type(None), llvm.VectorType(I32, width)(None))

    def resize(self, vector: llvm.Value, bits: int, signed: bool) -> llvm.Value:
        extend = self.sext if signed else self.zext
        cast = self.trunc if bits < vector.type.element.width else extend
        return cast(vector, llvm.VectorType(llvm.IntType(bits), self._width))

    def part(self, vector: llvm.Value, first: int, count: int) -> llvm.Value:
        lanes = llvm.VectorType(I32, count)(list(range(first, first + count)))
        return self.shuffle_vector(vector, vector, lanes)

    def is_zero(self, vector: llvm.Value) -> llvm.Value:
        element = vector.type.element
        name = f"llvm.vector.reduce.or.v{vector.type.count}i{element.width}"
        signature = llvm.FunctionType(element, [vector.type])
        reduce = self.module.globals.get(name) or llvm.Function(self.module, signature, name)
        return self.icmp_unsigned("==", self.call(reduce, [vector]), element(0))

    def lane_mask(self, lanes: llvm.Value, like: llvm.VectorType) -> llvm.Value:
        """Some lanes, worked out at the width of what they select."""
        if like.element.width not in (32, 64):
            return self.bitcast(lanes, llvm.VectorType(I1, LANES))
        bits = like([1 << lane for lane in range(LANES)])
        spread = self.splat(self.zext(lanes, like.element))
        return self.icmp_unsigned("==", self.and_(spread, bits), bits)

    def element(self, base: llvm.Value, type_: llvm.Type, index: llvm.Value | None) -> llvm.Value:
        pointer = self.bitcast(base, type_.as_pointer())
        return pointer if index is None else self.gep(pointer, [index])


class _Writer:
    def __init__(self, function: llvm.Function, form: Form) -> None:
        self.form = form
        self.step, self.registers, self.uniforms, self.lanes, self.warp = function.args
        self.width = LANES if form.reach is Reach.WARP else 1
        self.builder = Builder(function.append_basic_block(), self.width)
        self.ir = Lanes(self.builder, self.width, self.lanes, self.builder.read(self.warp, I32))
        self.operands = len(form.results) + len(form.sources)

    def compute(self, meaning: Meaning) -> None:
        sources = [
            self.ir.from_bits(self.fetch(index, type_), type_)
            for index, type_ in enumerate(meaning.sources)
        ]
        values = map(self.ir.to_bits, meaning.emit(self.ir, *sources))
        results = [
            self.builder.resize(value, bits, TYPES[type_].is_signed)
            for value, bits, type_ in zip(values, self.form.results, meaning.results, strict=True)
        ]
        if self.form.reach is Reach.UNIFORMS:
            self.store_uniforms(results)
        else:
            self.store_registers(results)
        self.builder.ret_void()

    def update_memory(self, meaning: Meaning) -> None:
        """Its one literal is the element's offset within a vector."""
        builder, type_ = self.builder, meaning.results[0]
        entry = builder.block
        each, update, done = (builder.append_basic_block() for _ in range(3))
        builder.branch(each)
        builder.position_at_end(each)
        rest = builder.phi(I32)
        rest.add_incoming(self.lanes, entry)
        builder.cbranch(builder.icmp_unsigned("==", rest, I32(0)), done, update)

        builder.position_at_end(update)
        lane = builder.cttz(rest, I1(True))
        pointer = self.builder.read(self.source(0), BYTES, lane)
        pointer = builder.gep(pointer, [self.word(self.operands)])
        operands = [
            self.ir.from_bits(self.fetch(index, type_, lane), type_)
            for index in range(1, len(self.form.sources))
        ]

        def updated(old: llvm.Value) -> llvm.Value:
            (new,) = meaning.emit(
                self.ir, self.ir.from_bits(self.builder.splat(old), type_), *operands
            )
            return builder.bitcast(self.ir.to_bits(new), old.type)

        cell = builder.bitcast(pointer, llvm.IntType(TYPES[type_].bits).as_pointer())
        old = builder.load_atomic(cell, "acquire", TYPES[type_].bits // 8)
        if ".shared" in self.form.opcode:  # one worker owns it
            builder.store(updated(old), cell)
        else:
            before, attempt = builder.block, builder.append_basic_block()
            swap, settled = builder.append_basic_block(), builder.append_basic_block()
            builder.branch(attempt)
            builder.position_at_end(attempt)
            first, old = old, builder.phi(old.type)
            old.add_incoming(first, before)
            new = updated(old)
            # Lanes that spin on a lock change nothing, and so need not take its cache line.
            builder.cbranch(builder.icmp_unsigned("==", new, old), settled, swap)
            builder.position_at_end(swap)
            outcome = builder.cmpxchg(cell, old, new, "seq_cst", "seq_cst")
            old.add_incoming(builder.extract_value(outcome, 0), swap)
            builder.cbranch(builder.extract_value(outcome, 1), settled, attempt)
            builder.position_at_end(settled)
        result = self.builder.resize(
            self.builder.splat(old), self.form.results[0], TYPES[type_].is_signed
        )
        self.builder.write(result, self.result(0), lane)
        rest.add_incoming(builder.and_(rest, builder.sub(rest, I32(1))), builder.block)
        builder.branch(each)

        builder.position_at_end(done)
        builder.ret_void()

    def fetch(self, index: int, type_: str, lane: llvm.Value | None = None) -> llvm.Value:
        builder, stored, bits = self.builder, self.form.sources[index], TYPES[type_].bits
        place = self.source(index)
        if type_ == "pred":
            mask = self.builder.read(place, I32)
            if stored and self.width == LANES:
                return builder.bitcast(mask, llvm.VectorType(I1, LANES))
            return self.builder.splat(builder.trunc(mask, I1))
        if not stored:
            return self.builder.splat(self.builder.read(place, llvm.IntType(bits)))
        vector = self.builder.read(place, llvm.VectorType(llvm.IntType(stored), self.width), lane)
        return self.builder.resize(vector, bits, signed=False)

    def store_uniforms(self, results: list[llvm.Value]) -> None:
        for index, value in enumerate(results):
            is_predicate = value.type.element == I1
            self.builder.write(
                self.builder.resize(value, 32, True) if is_predicate else value, self.result(index)
            )

    def store_registers(self, results: list[llvm.Value]) -> None:
        builder = self.builder
        vectors = []
        for index, value in enumerate(results):
            place = self.result(index)
            if value.type.element == I1:
                old, new = self.builder.read(place, I32), builder.bitcast(value, I32)
                self.builder.write(
                    builder.xor(old, builder.and_(builder.xor(old, new), self.lanes)), place
                )
            else:
                vectors.append((value, place))
        if not vectors:
            return
        with builder.if_then(builder.icmp_unsigned("==", self.lanes, I32(-1)), likely=True):
            for value, place in vectors:
                self.builder.write(value, place)
            builder.ret_void()
        for value, place in vectors:
            # Without `volatile`, LLVM makes this a masked store, which is three times slower.
            old = self.builder.read_volatile(place, value.type)
            self.builder.write(
                builder.select(builder.lane_mask(self.lanes, value.type), value, old), place
            )

    def result(self, index: int) -> llvm.Value:
        return self.place(index, is_uniform=self.form.reach is Reach.UNIFORMS)

    def source(self, index: int) -> llvm.Value:
        return self.place(len(self.form.results) + index, is_uniform=not self.form.sources[index])

    def place(self, operand: int, is_uniform: bool) -> llvm.Value:
        offset = self.word(operand)
        if is_uniform:
            return self.builder.gep(self.uniforms, [self.builder.sub(offset, I64(_native.UNIFORM))])
        return self.builder.gep(self.registers, [offset])

    def word(self, index: int) -> llvm.Value:
        return self.builder.zext(self.builder.read(self.step, I32, I32(index)), I64)


class _VolatileLoad(llvm.LoadInstr):  # type: ignore[misc]
    """llvmlite has no option for this."""

    def descr(self, buf: list[str]) -> None:
        super().descr(buf)
        buf[-1] = buf[-1].replace("load", "load volatile", 1)
