"""What all views get from the frame: the address, links, keys, zooms and slow parts."""

import sys

import jinja2
import pytest

from tests.view.web import driver, toy
from warplens.view.web import markup, views


@pytest.fixture(autouse=True)
def toy_view(monkeypatch):
    loader = jinja2.ChoiceLoader([jinja2.DictLoader(toy.TEMPLATES), markup._TEMPLATES.loader])
    monkeypatch.setattr(markup._TEMPLATES, "loader", loader)
    monkeypatch.setitem(sys.modules, "warplens.view.web.toy", toy)
    monkeypatch.setitem(views.VIEWS, "toy", views.View("toy", "Toy"))
    toy.released.set()


@pytest.fixture
def page(viewer, counted):
    opened = viewer(counted, view="toy")
    toy.calls.clear()
    return opened


def shown(page, plot):
    return [page.model(plot, "x", end) for end in ("start", "end")]


def test_only_what_read_a_changed_key_runs_again(page):
    page.go(cycle=7)
    assert (toy.calls, page.text("#said")) == (["controls"], "7 {}")
    page.go({"from": 100, "to": 200})
    assert toy.calls[1:] == ["fill", "fill"]
    assert page.data("lower", "bars")["left"] == list(range(100, 200, 10))
    page.go(line=3)
    assert len(toy.calls) == 3


@pytest.mark.slow
def test_keys_zoom_and_pan_all_plots_of_an_axis(page):
    assert shown(page.press("+"), "lower") == [200, 800]
    assert shown(page.press("ArrowRight"), "upper") == [350, 950]
    assert shown(page.press("ArrowRight"), "lower") == [400, 1000]
    assert page.state == {"view": "toy", "from": "400", "to": "1000"}
    assert shown(page.press("0"), "upper") == [0, 1000]
    assert page.state == {"view": "toy"}


@pytest.mark.slow
def test_a_drag_chooses_a_range(page):
    page.page.mouse.move(*page.position("upper", 300, 1.5))
    page.page.mouse.down()
    page.page.mouse.move(*page.position("upper", 600, 1.5), steps=3)
    page.page.mouse.up()
    page.page.wait_for_url(lambda url: "from=" in url)
    assert shown(page.settle(), "lower") == pytest.approx([300, 600], abs=2)
    assert page.data("upper", "bars")["left"][0] == int(page.state["from"])


@pytest.mark.slow
def test_the_address_restores_the_state_and_back_undoes_a_gesture(page):
    page.go(cycle=5).page.evaluate(
        """() => [[200, 800], [320, 680]].forEach(([from, to]) =>
            warplens.follow({from, to}, {isGesture: true}))"""
    )
    page.page.wait_for_url(lambda url: url.endswith("?view=toy&cycle=5&from=320&to=680"))
    page.page.reload()
    assert (shown(page.settle(), "upper"), page.text("#said")) == ([320, 680], "5 {}")
    page.page.go_back()
    assert (shown(page.settle(), "upper"), page.text("#said")) == ([0, 1000], "5 {}")


@pytest.mark.slow
def test_a_tap_follows_a_datum_or_sets_the_cycle(page):
    assert page.tap("upper", 450, 0.5).state["line"] == "4"
    assert int(page.tap("lower", 700, 1.5).state["cycle"]) == pytest.approx(700, abs=2)


@pytest.mark.slow
def test_controls_change_the_state(page):
    page.page.get_by_label("Cycle").fill("41")
    page.press("Enter").page.get_by_label("Cycle").blur()
    page.page.keyboard.type("...")  # quicker than the server answers
    page.page.get_by_text("44 {}").wait_for()
    page.page.get_by_label("Gain").press("ArrowRight")
    assert page.settle().text("#said") == "44 {'a': '2'}"
    assert page.page.evaluate("document.activeElement.name") == "gain.a"
    page.page.get_by_label("Gain").press("ArrowLeft")
    assert page.settle().state == {"view": "toy", "cycle": "44"}


@pytest.mark.slow
def test_a_selection_is_marked_and_scrolled_to(page):
    page.page.get_by_label("Line").select_option(label="ninety")
    assert page.settle().text(".selected") == "90"
    assert page.page.evaluate("document.querySelector('.scroll').scrollTop") > 1000
    assert page.click("#l91").state["line"] == "91"
    assert page.page.locator(".lit").count() == 50


@pytest.mark.slow
def test_a_link_can_be_copied_with_all_the_state(page):
    page.go({"from": 1, "to": 9}).page.locator(".button").hover()
    href = page.page.locator(".button").get_attribute("href")
    assert href == "?view=toy&from=1&to=9&cycle=1"


@pytest.mark.slow
def test_a_slow_part_holds_up_nothing(browser, counted):
    toy.released.clear()
    with driver.serving(counted) as url:
        tab = driver.Viewer(browser, url)
        try:
            tab.page.goto(f"{url}?view=toy")
            tab.page.locator(".button").click()
            tab.page.get_by_text("1 {}").wait_for()
            assert tab.text("[data-part=late]") == ""
        finally:
            toy.released.set()
        assert (tab.settle().text("#late"), tab.problems) == ("6", [])
        tab.close()


def test_text_in_a_plot_stays_text(page):
    assert toy.HOSTILE in page.hover("upper", 450, 0.5)
    assert page.page.locator("img").count() == 0


@pytest.mark.slow
def test_a_part_with_no_data_says_what_records_it(page):
    assert page.text("[data-part=absent]").split("\n")[-1] == "warplens run --toys"


@pytest.mark.parametrize("value", ["soon", "1e999", "9" * 5000, "<b>", "nan"])
@pytest.mark.slow
def test_a_bad_value_in_the_address_is_named_and_ignored(page, value):
    page.go(cycle=value)
    assert page.text("#said") == "0 {}"
    assert page.text("#notices") == f"cycle={value[:40]} was ignored: it must be a whole number."
