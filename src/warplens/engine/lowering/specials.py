"""The special registers."""

from collections.abc import Callable

from warplens.engine import layout, uniforms
from warplens.engine.lowering.emitter import Emitter
from warplens.engine.semantics import Unsupported
from warplens.engine.steps import Location, Slot

_WARPS_PER_MULTIPROCESSOR = 64


def special(out: Emitter, name: str) -> Location:
    name = _WITHOUT_CLUSTERS.get(name, name)
    if name in uniforms.HEADER:
        out.unit.syncs_grid |= name == "%envreg1"
        return uniforms.HEADER[name]
    if name in _CONSTANTS:
        out.unit.shared.uses_reserved |= name.startswith("%reserved_smem")
        return out.constant(_CONSTANTS[name])
    if name in _COMPUTED:
        return _COMPUTED[name](out)
    raise Unsupported(f"{name} is not a supported special register")


def from_engine(out: Emitter, handler: str, *literals: int, bits: int = 32) -> Slot:
    value = Slot(bits, scratch=True)
    out.step(handler, (value,), literals=literals)
    return value


def _lane_bit(out: Emitter, first: int) -> Location:
    return out.compute("shl.b32", first, from_engine(out, "lane"))


def _high_word(out: Emitter, value: Location) -> Location:
    return out.compute("shr.u64", value, 32)


# Each block is a cluster of its own.
_WITHOUT_CLUSTERS = {
    f"%{count}clusterid.{axis}": f"%{count}ctaid.{axis}" for count in ("", "n") for axis in "xyz"
} | {"%aggr_smem_size": "%total_smem_size"}

_CONSTANTS = {
    "%nwarpid": _WARPS_PER_MULTIPROCESSOR,
    "%reserved_smem_offset_begin": 0,
    "%reserved_smem_offset_0": 0,
    "%reserved_smem_offset_1": 64,
    "%reserved_smem_offset_end": layout.RESERVED_SHARED,
    "%reserved_smem_offset_cap": layout.RESERVED_SHARED,
    **{f"%envreg{number}": 0 for number in range(32)},  # but for those in a launch's header
    "%is_explicit_cluster": 0,
    "%cluster_ctarank": 0,
    "%cluster_nctarank": 1,
    **{f"%cluster_ctaid.{axis}": 0 for axis in "xyz"},
    **{f"%cluster_nctaid.{axis}": 1 for axis in "xyz"},
}

_COMPUTED: dict[str, Callable[[Emitter], Location]] = {
    "%tid.x": lambda out: from_engine(out, "thread_index", 0),
    "%tid.y": lambda out: from_engine(out, "thread_index", 1),
    "%tid.z": lambda out: from_engine(out, "thread_index", 2),
    "%laneid": lambda out: from_engine(out, "lane"),
    "%warpid": lambda out: from_engine(out, "warp_index"),
    "%smid": lambda out: out.compute(
        "rem.u32", uniforms.HEADER[uniforms.BLOCK_NUMBER], uniforms.HEADER["%nsmid"]
    ),
    "%lanemask_eq": lambda out: _lane_bit(out, 1),
    "%lanemask_ge": lambda out: _lane_bit(out, -1),
    "%lanemask_gt": lambda out: _lane_bit(out, -2),
    "%lanemask_lt": lambda out: from_engine(out, "lanes_below"),
    "%lanemask_le": lambda out: out.compute("not.b32", _lane_bit(out, -2)),
    "%clock": lambda out: from_engine(out, "cycles", bits=64),
    "%clock64": lambda out: from_engine(out, "cycles", bits=64),
    "%clock_hi": lambda out: _high_word(out, special(out, "%clock64")),
    "%globaltimer": lambda out: from_engine(out, "nanoseconds", bits=64),
    "%globaltimer_lo": lambda out: from_engine(out, "nanoseconds", bits=64),
    "%globaltimer_hi": lambda out: _high_word(out, special(out, "%globaltimer")),
}
