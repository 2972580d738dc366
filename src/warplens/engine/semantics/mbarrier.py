"""The state of an `mbarrier`, which PTX leaves opaque, and the one update that all changes use."""

from .lanes import Lanes, Value
from .table import instruction

# From the low end: the phase's parity, arrivals pending, arrivals expected, bytes in flight.
COUNT_BITS = 20
PENDING = 1
EXPECTED = PENDING + COUNT_BITS
IN_FLIGHT = EXPECTED + COUNT_BITS
COUNT_MASK = (1 << COUNT_BITS) - 1
UPDATE = "atom.shared.mbarrier.u64"


@instruction(UPDATE)
def change(ir: Lanes, old: Value, difference: Value) -> Value:
    state = old + difference
    is_complete = ir.equal(state >> PENDING & COUNT_MASK | state >> IN_FLIGHT, 0)
    next_phase = (state ^ 1) | (state >> EXPECTED & COUNT_MASK) << PENDING
    return ir.select(is_complete, next_phase, state)
