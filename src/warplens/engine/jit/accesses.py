"""The quick ways through native/engine/access.cpp, in line, for a whole warp.

Whatever is not the same as last time goes to the first tier's handler, which also learns it.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from llvmlite import ir as llvm

from warplens.engine import _native
from warplens.engine._native import Space
from warplens.engine.codegen import BYTES, I32, I64, LANES
from warplens.engine.jit.frame import EVERY_LANE, Affine, Frame
from warplens.engine.jit.recipes import Action

_WARP, _SHAPE, _REACH = _native.WARP_FIELDS, _native.SHAPE_FIELDS, _native.REACH_FIELDS
_ROWS, _BROADCASTS = 0, 1  # layouts
_ROW = 8
_AHEAD = 256  # bytes. Later warps and blocks mostly go on along each row, which the CPU cannot see.
_ONE_ELEMENT = re.compile(r"(load|store)\.(8|16|32|64)x1").fullmatch


class Accesses:
    def __init__(self, frame: Frame) -> None:
        self._frame, self._out = frame, frame.out
        self._shapes, self._reaches = (
            frame.out.read(frame.out.at(frame.warp, _WARP[name]), BYTES)
            for name in ("shapes", "reaches")
        )

    def writer_for(self, handler: str) -> Callable[[Action], None] | None:
        if handler.startswith("survey."):
            return self._survey
        if found := _ONE_ELEMENT(handler):
            return self._load if found[1] == "load" else self._store
        return None

    def _survey(self, action: Action) -> None:
        frame, out, (base,) = self._frame, self._out, action.reads
        shape = out.at(self._shapes, action.literals[0] * _SHAPE["size"])
        bits = 32 if str(action.handler).endswith("window") else 64
        if bits == 64 and (affine := frame.affine(base)):
            return self._survey_index(action, shape, affine)
        holds = out.icmp_unsigned("==", self._field(shape, _SHAPE["lanes"], I32), EVERY_LANE)
        if base.bits:
            addresses = out.resize(frame.get(base), bits, False)
            anchor, offsets = self._from_first(addresses)
            name = "offsets" if bits == 64 else "narrow_offsets"
            known = self._field(shape, _SHAPE[name], offsets.type)
            holds = out.and_(holds, out.is_zero(out.xor(offsets, known)))
        else:
            anchor = frame.scalar(base, bits)
        out.write(out.sext(anchor, I64), out.at(shape, _SHAPE["origin"]))
        with out.if_then(out.not_(holds), likely=False):
            frame.spill(base)
            frame.call(action)
        return None

    def _survey_index(self, action: Action, shape: llvm.Value, affine: Affine) -> None:
        """Indices of 31 bits that lie as before give addresses that do, which need not be made."""
        frame, out = self._frame, self._out
        first, spread = self._from_first(affine.index)
        signs = out.and_(affine.index, out.splat(I32(-(1 << 31))))
        change = out.xor(spread, self._field(shape, _SHAPE["spread"], spread.type))
        versions = (self._field(shape, _SHAPE[name]) for name in ("version", "spread_version"))
        holds = out.and_(out.icmp_unsigned("==", *versions), out.is_zero(out.or_(change, signs)))
        origin = out.add(affine.base, out.mul(out.zext(first, I64), I64(affine.scale)))
        out.write(origin, out.at(shape, _SHAPE["origin"]))
        with out.if_then(out.not_(holds), likely=False):
            out.write(self._from_first(affine.index)[1], out.at(shape, _SHAPE["spread"]))
            is_small = out.is_zero(out.and_(affine.index, out.splat(I32(-(1 << 31)))))
            frame.spill(action.reads[0])
            frame.call(action)
            version = out.select(is_small, self._field(shape, _SHAPE["version"]), I64(-1))
            out.write(version, out.at(shape, _SHAPE["spread_version"]))

    def _load(self, action: Action) -> None:
        frame, out, (result,) = self._frame, self._out, action.writes
        element, ways = llvm.IntType(result.bits), []
        (rows, broadcasts), other, done = self._sort(action, (_ROWS, _BROADCASTS))
        out.position_at_end(rows)
        row = llvm.VectorType(element, _ROW)
        ways.append((self._joined([out.read(at, row) for at in self._rows(action)]), rows))
        out.branch(done)
        out.position_at_end(broadcasts)
        alike = [out.splat(out.read(at, element), _ROW) for at in self._rows(action)]
        ways.append((self._joined(alike), broadcasts))
        out.branch(done)
        out.position_at_end(other)
        frame.call(action)
        ways.append((frame.stored(result), out.block))
        out.branch(done)
        out.position_at_end(done)
        loaded = out.phi(llvm.VectorType(element, LANES))
        for value, block in ways:
            loaded.add_incoming(value, block)
        frame.set(result, loaded)

    def _store(self, action: Action) -> None:
        frame, out, (source,) = self._frame, self._out, action.reads
        values = frame.get(source)
        (rows,), other, done = self._sort(action, (_ROWS,))
        out.position_at_end(rows)
        for start, address in zip(range(0, LANES, _ROW), self._rows(action), strict=True):
            out.write(out.part(values, start, _ROW), address)
        out.branch(done)
        out.position_at_end(other)
        frame.spill(source)
        frame.call(action)
        out.branch(done)
        out.position_at_end(done)

    def _sort(
        self, action: Action, layouts: tuple[int, ...]
    ) -> tuple[list[llvm.Block], llvm.Block, llvm.Block]:
        """Branches to a block for each layout if the verdict holds, or else to the next one."""
        out, (shape, reach) = self._out, self._records(action)
        origin = self._field(shape, _SHAPE["origin"])
        other, done = out.append_basic_block(), out.append_basic_block()

        def require(relation: str, one: llvm.Value, name: str, type_: llvm.Type = I64) -> None:
            onward = out.append_basic_block()
            holds = out.icmp_unsigned(relation, one, self._field(reach, _REACH[name], type_))
            out.usually(holds, onward, other)
            out.position_at_end(onward)

        require("==", self._field(shape, _SHAPE["version"]), "version")
        require("<=", out.sub(origin, self._field(reach, _REACH["first_origin"])), "origin_span")
        phase = out.and_(out.trunc(origin, I32), self._field(reach, _REACH["phase_bits"], I32))
        require("==", phase, "phase", I32)
        layout, blocks = self._field(reach, _REACH["layout"], I32), []
        for each in layouts:
            blocks.append(out.append_basic_block())
            onward = other if each == layouts[-1] else out.append_basic_block()
            branch = out.usually if onward is other else out.cbranch
            branch(out.icmp_unsigned("==", layout, I32(each)), blocks[-1], onward)
            out.position_at_end(onward)
        return blocks, other, done

    def _rows(self, action: Action) -> list[llvm.Value]:
        """Counts the request, and gives the host's address of each row."""
        out, (shape, reach) = self._out, self._records(action)
        repeats = out.at(reach, _REACH["repeats"])
        out.write(out.add(out.read(repeats, I64), I64(1)), repeats)
        start = out.add(self._field(shape, _SHAPE["origin"]), self._field(reach, _REACH["bias"]))
        if action.space != Space.GLOBAL:
            is_static = action.space == Space.SHARED
            space = I32(action.space) if is_static else self._field(reach, _REACH["space"], I32)
            start = out.add(start, out.read(out.at(self._frame.warp, _WARP["bias"]), I64, space))
        first = out.inttoptr(start, BYTES)
        offsets = (self._field(shape, _SHAPE["rows"] + 8 * row) for row in range(1, LANES // _ROW))
        rows = [first, *(out.gep(first, [offset]) for offset in offsets)]
        if action.space == Space.GLOBAL:
            for row in rows[::2]:
                self._prefetch(out.at(row, _AHEAD))
        return rows

    def _prefetch(self, address: llvm.Value) -> None:
        signature = llvm.FunctionType(llvm.VoidType(), [BYTES, I32, I32, I32])
        module, name = self._out.module, "llvm.prefetch.p0"
        prefetch = module.globals.get(name) or llvm.Function(module, signature, name)
        self._out.call(prefetch, [address, I32(0), I32(3), I32(1)])  # data, to read and keep

    def _records(self, action: Action) -> tuple[llvm.Value, llvm.Value]:
        shape, site, *_ = action.literals
        at = self._out.at
        return at(self._shapes, shape * _SHAPE["size"]), at(self._reaches, site * _REACH["size"])

    def _field(self, record: llvm.Value, offset: int, type_: llvm.Type = I64) -> llvm.Value:
        return self._out.read(self._out.at(record, offset), type_)

    def _from_first(self, vector: llvm.Value) -> tuple[llvm.Value, llvm.Value]:
        first = self._out.extract_element(vector, I32(0))
        return first, self._out.sub(vector, self._out.splat(first))

    def _joined(self, rows: list[llvm.Value]) -> llvm.Value:
        while rows[1:]:
            lanes = llvm.VectorType(I32, count := 2 * rows[0].type.count)(list(range(count)))
            pairs = zip(rows[::2], rows[1::2], strict=True)
            rows = [self._out.shuffle_vector(low, high, lanes) for low, high in pairs]
        return rows[0]
