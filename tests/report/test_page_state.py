"""Links, Back, and the view's state in the address."""

import pytest
from playwright.sync_api import expect

from orchestrator.report import html
from tests.support.report_page import card, has_focus, in_view, paints, show, text
from tests.support.synthetic_runs import synthetic_case, synthetic_run


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    cases = [synthetic_case(number, f"net{number}") for number in range(20)]
    return synthetic_run(tmp_path_factory.mktemp("many") / "run", cases)[0]


def title(page, name):
    return page.get_by_role("heading", name=name, level=2)


def test_a_link_opens_at_its_result_and_a_mistyped_one_says_so(page, many):
    show(page, many, "#case-7")
    assert in_view(title(page, "net7 on phone"))
    page.evaluate("location.hash = 'case-77%'")
    expect(title(page, "No such result")).to_be_in_viewport()
    assert "case-77%" in text(page.get_by_role("alert"))
    assert page.locator(".tiles, .cell[aria-current]").count() == 0
    page.get_by_role("link", name="net3 on phone").click()
    expect(title(page, "net3 on phone")).to_be_in_viewport()


def test_a_click_leads_to_a_result_even_the_current_one_and_back_returns(page, many):
    show(page, many)
    page.get_by_label("Metric").select_option("load")
    cell = page.locator(".cell").nth(2)
    for _ in range(2):
        cell.click()
        expect(title(page, "net2 on phone")).to_be_in_viewport()
        assert page.url.endswith("#case-2?metric=load_ms")
        assert not in_view(cell)
    page.go_back()
    expect(cell).to_be_in_viewport()
    page.reload()
    assert "12.0 ms" in text(cell)


def test_choosers_keep_the_focus(page, many):
    show(page, many)
    for name, shown in (("Metric", page.locator(".matrix")), ("Result", page.locator("h2"))):
        before = shown.text_content()
        page.get_by_label(name).focus()
        page.keyboard.press("ArrowDown")
        expect(shown).not_to_have_text(before)
        assert has_focus(page.get_by_label(name))


def test_sort_filter_and_zooms_outlast_the_theme_and_a_reload(page, with_stacks):
    html.write_report(*with_stacks)
    show(page, with_stacks[0])
    operators = card(page, "Operators")
    operators.get_by_label("Grouping").select_option("By instance")
    operators.get_by_role("button", name="Order").click()
    more = operators.locator("button.more")
    more.press("Enter")
    assert has_focus(more) and text(more) == "Show fewer"
    operators.get_by_label("Filter operators").fill("conv")
    page.locator(".flame").get_by_role("button", name="pack").click()
    timeline = page.get_by_role("img", name="Memory timeline").locator(".u-over")

    def span():
        timeline.wait_for()
        return timeline.evaluate(
            """over => {
              const { min, max } = [...liveCharts].find(({ box }) => box.contains(over)).plot.scales.x;
              return max - min;
            }"""
        )

    whole = span()
    timeline.hover(position={"x": 100, "y": 50})
    page.mouse.down()
    timeline.hover(position={"x": 300, "y": 50})
    page.mouse.up()
    zoomed, rows = span(), text(operators.locator("tbody"))
    assert zoomed < whole / 3

    def is_as_left():
        assert span() == pytest.approx(zoomed)
        assert text(operators.locator("tbody")) == rows
        assert text(operators.locator("th[aria-sort=ascending]")) == "Order"
        assert operators.get_by_label("Filter operators").input_value() == "conv"
        assert text(page.locator(".flame [aria-current]")) == "pack"
        assert page.evaluate("document.documentElement.dataset.theme") == "dark"
        assert paints(page, "Latency distribution", "accent")

    table = operators.locator("tbody tr").first.element_handle()
    page.get_by_role("button", name="Switch between light and dark").click()
    is_as_left()
    assert table.evaluate("row => row.isConnected")
    page.reload()
    is_as_left()
    timeline.dblclick()
    assert span() == pytest.approx(whole)
