"""What-if on timelines whose answers are worked out by hand."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.timelines import Timeline, predicted_us


@pytest.fixture
def load(imported):
    return lambda *ranks: imported(files={f"{i}.json": r.text() for i, r in enumerate(ranks)})


@pytest.mark.parametrize("records_syncs", [True, False])
def test_only_a_critical_kernel_matters(load, records_syncs):
    run = Timeline()
    run.add("user_annotation", "forward", 0, 10)
    run.launch("long", 0, 15, 1015)
    run.launch("short", 20, 35, 335, stream=8)
    run.launch("next", 40, 1016, 1216)
    (run.sync if records_syncs else run.call)("cudaDeviceSynchronize", 50, 1220)
    run.add("cpu_op", "aten::add", 1230, 1300)
    query = load(run)
    assert predicted_us(query) == 1300
    assert predicted_us(query, {"long": 2}) == 800
    assert predicted_us(query, {"short": 2}) == 1300
    assert predicted_us(query, {"long": 100}) == 335 + 4 + 80  # the other stream takes over
    assert predicted_us(query, {"forward": 2}) == 800 - 5  # its call is halved too
    assert predicted_us(query, {"aten::add": 2}) == 1265


@pytest.mark.parametrize("records_syncs", [True, False])
def test_a_stream_waits_for_an_event(load, records_syncs):
    run = Timeline()
    run.launch("producer", 0, 10, 1010)
    record = run.call("cudaEventRecord", 10, 12)
    run.launch("later", 12, 1010, 1110)
    if records_syncs:
        event = {"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": record}
        run.sync("cudaStreamWaitEvent", 22, 24, 8, **event)
    run.launch("consumer", 24, 1012, 1412, stream=8)
    run.call("cudaStreamSynchronize", 34, 1415)
    query = load(run)
    assert predicted_us(query) == 1415
    assert predicted_us(query, {"producer": 2}) == 915
    assert predicted_us(query, {"later": 2}) == 1415
    assert (("held_on_gpu",) in query("SELECT kind FROM caveats")) != records_syncs


def test_an_event_holds_only_what_came_before_it(load):
    run = Timeline()
    run.launch("first", 0, 10, 410)
    record = run.call("cudaEventRecord", 10, 12)
    run.launch("second", 12, 410, 420)
    event = {"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": record}
    run.sync("cudaEventSynchronize", 22, 425, **event)
    run.add("cpu_op", "rest", 425, 500)
    query = load(run)
    assert predicted_us(query, {"first": 2}) == 300
    assert predicted_us(query, {"second": 2}) == 500


def test_a_blocking_copy_waits_for_its_stream_and_itself(load):
    run = Timeline()
    run.launch("kernel", 0, 10, 610)
    call = run.call("cudaMemcpyAsync", 10, 820)
    run.gpu("Memcpy DtoH (Device -> Pageable)", 612, 812, call, category="gpu_memcpy")
    query = load(run)
    assert predicted_us(query) == 820
    assert predicted_us(query, {"kernel": 2}) == 520
    assert predicted_us(query, {"Memcpy DtoH (Device -> Pageable)": 2}) == 720


def test_autograd_takes_over_and_a_watchdog_holds_nobody_up(load):
    run = Timeline()
    for start in 0, 2000:
        run.launch("forward", start, start + 10, start + 810)
        run.call("cudaDeviceSynchronize", start + 10, start + 810)
        run.add("user_annotation", "backward", start + 810, start + 2000)
        name = "autograd::engine::evaluate_function: MulBackward0"
        run.add("cpu_op", name, start + 850, start + 1950, tid=101)
        run.launch("gradient", start + 850, start + 860, start + 1860, tid=101)
        run.call("cudaStreamSynchronize", start + 860, start + 1860, tid=101)
    for time in range(100, 4000, 500):
        run.call("cudaEventQuery", time, time + 1, tid=102)
    query = load(run)
    assert predicted_us(query) == 4000
    assert predicted_us(query, {"forward": 2}) == 3200
    assert predicted_us(query, {"gradient": 2}) == 3000
    assert predicted_us(query, {"backward": 2}) == 4000 - 1190


def test_a_thread_waits_for_the_workers_that_it_started(load):
    run = Timeline()
    run.launch("setup", 0, 10, 20)
    for tid, end in (101, 1000), (102, 600):
        run.launch(f"work{tid}", tid, tid + 10, end, stream=tid, tid=tid)
        run.call("cudaStreamSynchronize", tid + 10, end, tid=tid)
    run.call("cudaFree", 1020, 1030)
    query = load(run)
    assert predicted_us(query, {"work101": 100}) == 630
    assert predicted_us(query, {"work102": 100}) == 1030


def test_polling_and_a_full_queue_are_waits(load):
    run = Timeline()
    run.launch("a", 0, 10, 1010)
    run.gpu("b", 1020, 2020, run.call("cudaLaunchKernel", 10, 1015))
    for time in range(1015, 2026, 5):
        run.call("cudaStreamQuery", time, time + 1)
    run.add("cpu_op", "rest", 2030, 2100)
    query = load(run)
    assert predicted_us(query) == 2100
    assert predicted_us(query, {"a": 2, "b": 2}) == 1100


def test_a_kernel_with_no_launch_record_is_a_flagged_root(load):
    run = Timeline()
    run.gpu("old", 30, 530)
    run.launch("new", 0, 531, 631)
    run.sync("cudaStreamSynchronize", 10, 635, 7)
    query = load(run)
    assert query("SELECT name FROM activities WHERE flag = 'no_launch_record'") == [("old",)]
    assert query("SELECT kind FROM caveats") == [("no_launch_record",)]
    assert predicted_us(query, {"old": 2}) == 385


def test_a_collective_waits_for_the_slowest_rank(load):
    ranks = Timeline(0), Timeline(1)
    for run, name, end in zip(ranks, ("quick", "slow"), (210, 1010), strict=True):
        run.launch(name, 0, 10, end)
        run.launch("ncclDevKernel_AllReduce_Sum_f32", 10, end, 1110)
        run.call("cudaDeviceSynchronize", 20, 1115)
    query = load(*ranks)
    assert query("SELECT work_ns FROM activities WHERE name LIKE 'nccl%'") == [(100_000,)] * 2
    assert predicted_us(query, {"slow": 2}) == 615
    assert predicted_us(query, {"quick": 2}) == 1115


def test_kernels_that_overlap_in_a_stream_do_not_add_up(load):
    run = Timeline()
    call = run.call("cudaGraphLaunch", 0, 10)
    for name, begin, end in ("a", 10, 110), ("inside", 20, 50), ("b", 90, 200):
        run.gpu(name, begin, end, call)
    query = load(run)
    assert predicted_us(query) == 200
    assert predicted_us(query, {"a": 2}) == 150


_CALLS = "cudaLaunchKernel cudaMemcpy cudaStreamSynchronize cudaDeviceSynchronize cudaEventQuery"
_TIMES = st.tuples(st.integers(0, 12), st.integers(0, 6))
_STEP = st.tuples(
    st.sampled_from([*_CALLS.split(), "range", "root", "autograd::engine::evaluate_function"]),
    *(st.integers(100, 102), _TIMES, _TIMES, st.integers(7, 8)),
)


@settings(max_examples=20)
@given(st.lists(_STEP, min_size=1, max_size=40))
@pytest.mark.slow
def test_any_jumble_imports_whole_and_has_no_cycle(imported, steps):
    run = Timeline()
    for name, tid, host, device, stream in steps:
        host, device = ((60 * begin, 60 * (begin + length)) for begin, length in (host, device))
        if name == "root":
            run.gpu(name, *device, stream=stream)
        elif not name.startswith("cuda"):
            run.add("cpu_op", name, *host, tid=tid)
        elif (call := run.call(name, *host, tid)) and name == "cudaLaunchKernel":
            run.gpu("kernel", *device, call, stream)
        elif name == "cudaMemcpy":
            run.gpu("Memcpy DtoH", *device, call, stream, "gpu_memcpy")
    query = imported(files={"a.json": run.text()})
    assert query("SELECT count(*) FROM activities WHERE kind <> 'task'") == [(len(run.events),)]
    assert not query("FROM activities WHERE work_ns < 0 OR end_ns < begin_ns")
    assert predicted_us(query) >= 0
