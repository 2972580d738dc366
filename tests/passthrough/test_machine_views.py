"""A trace of machine code, which has no PTX, in the viewer and in `warplens sass`."""

import json

import pytest

from tests.passthrough.test_machine_results import cubin, kernel, record  # noqa: F401
from tests.view.web import driver


@pytest.mark.slow
def test_its_instructions_are_shown_with_their_counts(record, rows, warplens_cli, tmp_path):  # noqa: F811
    record()
    expected = rows("SELECT pc, text, thread_instructions FROM instructions ORDER BY pc")
    assert {count for *_, count in expected} == {32}
    with driver.chromium() as browser, driver.serving(tmp_path / "gpu") as url:
        tab = driver.Viewer(browser, url).open()
        assert "warp instructions, counted on SASS" in tab.text()
        tab.go(view="source", sass="on", metric="thread_instructions")
        shown = [row[:3] for row in tab.table(".instructions .row")]
        assert shown == [list(map(str, row)) for row in expected]
        assert tab.text("[data-part=instructions] h2") == "SASS" and "PTX" not in tab.text()
        assert not tab.problems
    (listed,) = json.loads(warplens_cli("sass", "gpu", "--json").stdout)
    texts = [each["text"] for block in listed["blocks"] for each in block["instructions"]]
    assert texts == [text for _, text, _ in expected] and not listed["compiled_here"]
    assert json.loads(warplens_cli("report", "gpu", "--json").stdout)["origin"] == "counted on SASS"
