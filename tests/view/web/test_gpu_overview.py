from tests.analysis.traces import record
from tests.view.test_gpu_traces import GPU, NO_PTX, on_a_gpu


def test_the_overview_names_the_gpu_and_joins_its_excuses(viewer, tmp_path):
    tab = viewer(record(tmp_path / "cpu", 32), on_a_gpu(tmp_path / "gpu"), trace=1)
    changes = tab.page.locator(".changes")
    changes.wait_for()
    assert changes.inner_text().count(NO_PTX) == 1
    text = tab.page.inner_text("body")
    assert f"Kernels ran on {GPU} (sm_80). Probes in them took the counts." in text
    assert tab.page.inner_text(".findings").count(NO_PTX) == 1
