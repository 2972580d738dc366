import contextlib
import functools
import subprocess
from pathlib import Path

import pytest

from tests.conftest import ROOT, WARPLENS
from tests.view.web import driver
from warplens import demo
from warplens.formats.importing import import_files
from warplens.view.web.markup import go


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, as Playwright keeps an event loop running on this thread."""
    with driver.chromium() as browser:
        yield browser


@pytest.fixture
def viewer(browser):
    """Opens traces in a tab. The test fails if the page logs an error or reaches elsewhere."""
    tabs = []
    with contextlib.ExitStack() as cleanup:

        def viewer(*traces, **state):
            url = cleanup.enter_context(driver.serving(*traces))
            tabs.append(cleanup.enter_context(contextlib.closing(driver.Viewer(browser, url))))
            return tabs[-1].open(go(state) if state else "")

        yield viewer
        assert [problem for tab in tabs for problem in tab.problems] == []


@pytest.fixture(scope="session")
def counted(tmp_path_factory):
    """The demo's six kernels, with counters only."""
    path = tmp_path_factory.mktemp("web") / "counted.warplens"
    demo.record(path, force=False)
    return path


@pytest.fixture(scope="session")
def simulated(tmp_path_factory, compile_cuda):
    """examples/matvec.cu on the modelled V100."""
    path = tmp_path_factory.mktemp("web") / "simulated.warplens"
    program = compile_cuda(ROOT / "examples" / "matvec.cu")
    command = [WARPLENS, "run", "--simulate", "v100", "-o", path, "--", program]
    subprocess.run(command, check=True, capture_output=True)
    return path


@pytest.fixture(scope="session")
def imported(tmp_path_factory, shared_data):
    """The trace of a file or a folder of the reference data."""

    @functools.cache
    def imported(name):
        path = tmp_path_factory.mktemp("web") / f"{Path(name).stem}.warplens"
        import_files([shared_data / name], path)
        return path

    return imported
