"""The OpenCL API. The programs check each result against the specification of version 1.2."""

import pytest


@pytest.mark.parametrize("program", ["platform", "buffers", "programs", "kernels", "events"])
def test_calls(program, scenarios):
    scenarios(program)


_EDGES = """SELECT a.name, b.name FROM dependencies
    JOIN activities a ON a.id = source JOIN activities b ON b.id = target"""


@pytest.mark.parametrize("options", [[], ["--tasks"]])
def test_what_a_callback_does_follows_its_event(options, scenarios, rows):
    scenarios("graph", "callbacks_lead_on", options=options)
    edges = {("first", "second"), ("first", "user event"), ("user event", "third")}
    assert edges <= set(rows(_EDGES))


def test_gates_in_a_row_do_not_each_follow_all_the_others(scenarios, rows):
    scenarios("graph", "many_gates_in_a_row")
    assert 500 <= len(rows(_EDGES)) < 500 * 64  # not 500 * 499 / 2


def test_a_queue_gives_up_the_streams_that_a_gate_called_for(scenarios, rows):
    scenarios("graph", "many_gates_at_once", options=["--tasks"])
    assert rows("SELECT count(DISTINCT stream) FROM launches") == [(100,)]
    edges = rows(_EDGES)
    assert edges.count(("first", "marker")) == 100 and ("marker", "second") in edges
    assert edges.count(("first", "second")) < 32
