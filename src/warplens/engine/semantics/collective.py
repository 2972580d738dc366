"""Instructions through which the lanes of a warp exchange values.

Each lane has its own member mask, as the tiles of a partitioned warp do. Members that have exited
take no part.
"""

from collections.abc import Callable

from llvmlite import ir as llvm

from .datatypes import TYPES
from .lanes import I1, I32, Lanes, Value
from .table import instruction


def lane_numbers(ir: Lanes) -> Value:
    return ir.from_bits(ir.vector_type("s32")(list(range(ir.width))), "s32")


def present(members: Value) -> Value:
    return members & members.ir.broadcast(members.ir.live, "b32")


def mask_of(predicate: Value) -> llvm.Value:
    return predicate.ir.builder.bitcast(predicate.vector, I32)


def ballot(predicate: Value) -> Value:
    return predicate.ir.broadcast(mask_of(predicate), "b32")


def for_each_distinct(key: Value, type: str, answer: Callable[[Value], Value]) -> Value:
    """Loop over the keys of the active lanes; each lane gets the answer for its own."""
    ir, builder = key.ir, key.ir.builder
    before, loop, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    pending, answers = builder.phi(I32), builder.phi(ir.vector_type(type))
    leader = builder.and_(ir.call("cttz.i32", I32, pending, I1(False)), I32(31))
    shared = ir.of_lane(key, leader)
    served = ir.equal(key, shared)
    result = ir.select(served, answer(shared), Value(ir, TYPES[type], answers))
    remaining = builder.and_(pending, builder.not_(mask_of(served)))
    pending.add_incoming(ir.active, before)
    pending.add_incoming(remaining, builder.block)
    answers.add_incoming(answers.type(None), before)
    answers.add_incoming(result.vector, builder.block)
    builder.cbranch(builder.icmp_unsigned("!=", remaining, I32(0)), loop, after)
    builder.position_at_end(after)
    return result


def gather(values: Value, lanes: Value) -> Value:
    ir, builder = values.ir, values.ir.builder
    result = values.vector
    table = builder.bitcast(ir.spill(values.vector), I32.as_pointer())
    indices = builder.bitcast(ir.spill(lanes.vector), I32.as_pointer())
    for lane in map(I32, range(ir.width)):
        source = builder.load(builder.gep(indices, [lane]))
        result = builder.insert_element(result, builder.load(builder.gep(table, [source])), lane)
    return Value(ir, values.type, result)


MODES = "up down bfly idx"


@instruction("shfl.sync.mode.b32", "b32|pred = b32 b32 b32 b32", mode=MODES, members=3, exchanged=0)
def shuffle_and_test(
    ir: Lanes, a: Value, b: Value, c: Value, members: Value, *, mode: str
) -> tuple[Value, Value]:
    lane, offset, segment = lane_numbers(ir), b & 31, c >> 8 & 31
    first = lane & segment
    bound = first | c & 31 & ~segment
    source = {
        "up": lane - offset,
        "down": lane + offset,
        "bfly": lane ^ offset,
        "idx": first | offset & ~segment,
    }[mode]
    in_range = source >= bound if mode == "up" else source <= bound
    source = ir.select(in_range, source, lane)
    answers = (present(members) | ir.broadcast(ir.active, "b32")).bit(source)
    return ir.select(answers, gather(a, source), 0), in_range


@instruction("shfl.sync.mode.b32", "b32 = b32 b32 b32 b32", mode=MODES, members=3, exchanged=0)
def shuffle(ir: Lanes, *sources: Value, mode: str) -> Value:
    return shuffle_and_test(ir, *sources, mode=mode)[0]


@instruction("vote.sync.mode.b32", "b32 = pred b32", mode="ballot", members=1, exchanged=0)
@instruction("vote.sync.mode.pred", "pred = pred b32", mode="all any uni", members=1, exchanged=0)
def vote(ir: Lanes, a: Value, members: Value, *, mode: str) -> Value:
    ayes = ballot(a) & present(members)
    everyone, no_one = ir.equal(ayes, present(members)), ir.equal(ayes, 0)
    return {"ballot": ayes, "all": everyone, "any": ~no_one, "uni": everyone | no_one}[mode]


@instruction("match.any.sync", "b32 = type b32", types="b32 b64", members=1, exchanged=0)
def match_any(ir: Lanes, a: Value, members: Value) -> Value:
    return for_each_distinct(a, "b32", lambda value: ballot(ir.equal(a, value))) & present(members)


@instruction("match.all.sync", "b32|pred = type b32", types="b32 b64", members=1, exchanged=0)
def match_all_and_test(ir: Lanes, a: Value, members: Value) -> tuple[Value, Value]:
    same = match_any(ir, a, members)
    everyone = ir.equal(same, present(members))
    return ir.select(everyone, same, 0), everyone


@instruction("match.all.sync", "b32 = type b32", types="b32 b64", members=1, exchanged=0)
def match_all(ir: Lanes, a: Value, members: Value) -> Value:
    return match_all_and_test(ir, a, members)[0]


REDUCE = "type = type b32"


@instruction("redux.sync.op", REDUCE, op="add min max", types="u32 s32", members=1, exchanged=0)
@instruction("redux.sync.op", REDUCE, op="and or xor", types="b32", members=1, exchanged=0)
def reduce(ir: Lanes, a: Value, members: Value, *, op: str) -> Value:
    neutral = {"min": a.type.greatest, "max": a.type.least, "and": -1}.get(op, 0)
    name = a.type.name[0] + op if op in ("min", "max") else op

    def over(group: Value) -> Value:
        terms = ir.select(group.bit(lane_numbers(ir)), a, neutral)
        total = ir.call(f"vector.reduce.{name}.v{ir.width}i32", I32, terms.vector)
        return ir.broadcast(total, a.type.name)

    return for_each_distinct(present(members), a.type.name, over)


@instruction("elect.sync", "b32|pred = b32", members=0)
def elect(ir: Lanes, members: Value) -> tuple[Value, Value]:
    leader = ir.intrinsic("cttz", present(members), flag=False)
    return leader, ir.equal(leader, lane_numbers(ir))


@instruction("activemask.b32", lanewise=False)
def active_mask(ir: Lanes) -> Value:
    return ir.broadcast(ir.active, "b32")


# Before sm_70 there was no member mask: whichever lanes were running took part.
@instruction("shfl.mode.b32", "b32|pred = b32 b32 b32", mode=MODES, lanewise=False)
def old_shuffle_and_test(
    ir: Lanes, a: Value, b: Value, c: Value, *, mode: str
) -> tuple[Value, Value]:
    return shuffle_and_test(ir, a, b, c, active_mask(ir), mode=mode)


@instruction("shfl.mode.b32", "b32 = b32 b32 b32", mode=MODES, lanewise=False)
def old_shuffle(ir: Lanes, *sources: Value, mode: str) -> Value:
    return shuffle(ir, *sources, active_mask(ir), mode=mode)


@instruction("vote.mode.b32", "b32 = pred", mode="ballot", lanewise=False)
@instruction("vote.mode.pred", mode="all any uni", lanewise=False)
def old_vote(ir: Lanes, a: Value, *, mode: str) -> Value:
    return vote(ir, a, active_mask(ir), mode=mode)
