import subprocess

from tests.conftest import WARPLENS
from tests.host.checking.conftest import SCENES, line_of


def test_a_race_leads_to_both_of_its_lines(viewer, compile_cuda, tmp_path):
    program, trace = compile_cuda(SCENES, flags=["-g"]), tmp_path / "t"
    run = [WARPLENS, "run", "--check", "-o", trace]
    subprocess.run([*run, program, "race", "race", "async"], capture_output=True, check=False)
    read, write = (f"scenes.cu:{line_of(f'racing {what}')}" for what in ("read", "write"))

    page = viewer(trace).page
    assert "1 error, 1 warning." in page.inner_text(".verdict")
    race, leak = page.locator(".findings li").all()
    assert "128 times in 2 launches" in race.inner_text()
    assert leak.locator(".badge.warning").inner_text() == "leak"
    assert race.locator(".end a").all_inner_texts() == [read, write]

    race.locator(".end a").last.click()
    page.wait_for_selector(f".view-source h2:text-is('{write}')")
    assert page.locator(".listing .badge.fault").all_inner_texts() == ["race", "race"]
    page.locator(".finding .end a").first.click()
    page.wait_for_selector(f".view-source h2:text-is('{read}')")

    page = viewer(trace, view="source", launch=1).page
    assert page.locator(".finding .end").count() == 2
