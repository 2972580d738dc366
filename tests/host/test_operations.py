"""The scheduler, on random graphs of operations."""

import functools
import threading

from hypothesis import given
from hypothesis import strategies as st

from warplens.host.operations import Operation, Queue, Scheduler

# A queue, whether the operation is a marker, an earlier one to follow, and whether to wait for it.
STEPS = st.tuples(st.integers(0, 3), st.booleans(), st.none() | st.integers(0, 50), st.booleans())


@given(st.lists(STEPS, max_size=30))
def test_everything_runs_once_and_after_what_it_depends_on(steps):
    scheduler = Scheduler(lambda operation: operation.work())
    queues = [Queue(number) for number in range(4)]
    operations, needs, ran = [], [], []
    for index, (number, is_marker, other, waits) in enumerate(steps):
        work = functools.partial(ran.append, index)
        operation = Operation() if is_marker else Operation("copy", work=work)
        after = [other % index] if other is not None and index else []
        scheduler.submit(queues[number], operation, [operations[each] for each in after])
        operations.append(operation)
        direct = {*after, *(each for each in range(index) if steps[each][0] == number)}
        needs.append(direct.union(*(needs[each] for each in direct)))
        if waits:
            scheduler.wait(operation)
            assert all(operations[each].done for each in needs[index])
    scheduler.wait_for_all()
    assert scheduler.idle
    scheduler.close()
    assert sorted(ran) == [index for index, step in enumerate(steps) if not step[1]]
    for position, index in enumerate(ran):
        assert needs[index].isdisjoint(ran[position:])


def test_blocked_operations_are_overtaken_one_after_another():
    scheduler = Scheduler(lambda operation: operation.work())
    everyone = threading.Barrier(5, timeout=60)
    for number in range(5):
        scheduler.submit(Queue(number), Operation("call", work=everyone.wait))
    scheduler.wait_for_all()
    scheduler.close()
    assert not everyone.broken
