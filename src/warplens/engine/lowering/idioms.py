"""Replaces the usual way to pick one lane, `(activemask & lanemask_lt) == 0`, by one step."""

from collections import Counter

from warplens.engine.steps import Form, Location, Segment, Step, Uniform

_TESTS = ("setp.eq.u32", "setp.eq.s32", "setp.eq.b32")


def simplify(segments: list[Segment], zero: Uniform) -> None:
    steps = [step for segment in segments for step in segment.steps]
    masks = {step.writes[0] for step in steps if step.handler == "lanes_below" and not step.guarded}
    if not masks:
        return
    steps += [step for segment in segments for step in segment.collective]
    masks -= {slot for step in steps if step.handler != "lanes_below" for slot in step.writes}
    reads = Counter(location for step in steps for location in step.reads)
    reads.update(slot for segment in segments for slot in segment.exit_reads())
    unneeded = {id(step) for s in segments for step in _replace_tests(s, masks, zero, reads)}
    unneeded |= {id(s) for s in steps if s.handler == "lanes_below" and not reads[s.writes[0]]}
    for segment in segments:
        segment.steps[:] = [step for step in segment.steps if id(step) not in unneeded]


def _replace_tests(
    segment: Segment, masks: set[Location], zero: Uniform, reads: Counter[Location]
) -> list[Step]:
    """Returns the steps that served only those tests."""
    active: dict[Location, Step] = {}
    below: dict[Location, tuple[Step, Step]] = {}
    unneeded: list[Step] = []
    for step in segment.steps:
        opcode = step.handler.opcode if isinstance(step.handler, Form) and not step.guarded else ""
        is_test = opcode in _TESTS and len(step.writes) == 1 and step.reads[1] == zero
        if is_test and step.reads[0] in below:
            for earlier in below[step.reads[0]]:
                reads[earlier.writes[0]] -= 1
                if reads[earlier.writes[0]]:
                    break
                unneeded.append(earlier)
                reads.subtract(masks.intersection(earlier.reads))
            step.handler, step.reads = "first_lane", ()
        source = next((active[read] for read in step.reads if read in active), None)
        for slot in step.writes:
            active.pop(slot, None)
            below.pop(slot, None)
        if opcode == "activemask.b32":
            active[step.writes[0]] = step
        elif opcode == "and.b32" and source and masks.intersection(step.reads):
            below[step.writes[0]] = step, source
    return unneeded
