"""The history's page, of synthetic runs: latency steps up at the seventh, and the fourth and last fail."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from orchestrator.publish.manifest import describe
from orchestrator.report.history.render import render_page
from orchestrator.report.history.series import build_history
from tests.support.browser import open_page
from tests.support.nights import history_of, result
from tests.support.report_page import PHONE, card, faint_texts, has_focus, off_screen, paints, text
from tests.support.synthetic_runs import synthetic_case, synthetic_run

RUNS = 12


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder, runs = tmp_path_factory.mktemp("history"), []
    for serial in range(RUNS + 1):
        branch = "main" if serial < RUNS else "topic"
        run, document = synthetic_run(
            folder / f"run{serial}",
            [synthetic_case(build=serial)],
            latency_ms=3.0 if serial >= 6 else 2.0,
            crashed={"case-0"} if serial in (3, RUNS - 1) else (),
            serial=serial,
            provenance={"commit": f"{serial:x}" * 40, "branch": branch, "subject": f"Change {serial}"},
        )
        runs.insert(0, {**describe(run, document, {}), "url": str(run.path), "branch": branch})
    (folder / "history.html").write_text(render_page(build_history(str(folder), runs, (), (), ())))
    return (folder / "history.html").as_uri()


def opened_command(page):
    return card(page, "Run 2026").locator("pre", has_text="orchestrate view")


def test_a_step_and_a_point_lead_to_their_run(page, history):
    page.goto(history)
    steps = card(page, "Steps")
    assert "orchestrate bisect --git 555555555555..666666666666" in text(steps.locator("pre"))
    steps.get_by_role("button", name="6666666").click()
    expect(opened_command(page)).to_be_in_viewport()
    assert text(opened_command(page)).startswith("orchestrate view /") and text(
        opened_command(page)
    ).endswith("run6")
    card(page, "Run 2026").get_by_role("button", name="Copy").last.click()
    assert page.evaluate("getSelection().toString()").strip() == text(opened_command(page))
    page.go_back()
    expect(opened_command(page)).to_be_hidden()

    plot = page.locator(".u-over")
    plot.click(position={"x": plot.bounding_box()["width"] * 3.5 / RUNS, "y": 40})
    expect(opened_command(page)).to_contain_text("run3")
    assert "net on phone. timing pass: The runner died" in text(card(page, "Run 2026"))


def test_failures_are_gaps_and_a_table_holds_the_values(page, history):
    page.goto(history)
    assert "net on phone" in text(card(page, "Failing now"))
    page.get_by_text("Values as a table").press("Enter")
    values = [cell[:1] for cell in page.locator(".values td.number").all_inner_texts()]
    assert "".join(reversed(values)) == "222f2233333f"
    page.wait_for_selector("canvas")
    plotted = page.evaluate("[...liveCharts][0].plot.data[2].map(value => value && Math.round(value))")
    assert plotted == [2, 2, 2, None, 2, 2, 3, 3, 3, 3, 3, None]


def test_steps_follow_the_metric_and_a_reload_keeps_the_choices(page, history):
    page.goto(history)
    page.get_by_label("Metric").focus()
    page.get_by_label("Metric").select_option("load")
    assert has_focus(page.get_by_label("Metric"))
    assert "Other metrics with steps: latency" in text(card(page, "Steps"))
    assert card(page, "Steps").locator("table").count() == 0
    page.get_by_label("Branch").select_option("topic")
    page.reload()
    assert [page.get_by_label(name, exact=True).input_value() for name in ("Branch", "Metric")] == [
        "topic",
        "load",
    ]
    assert page.get_by_role("img", name="load of net on phone").count() == 1


def test_it_fits_a_phone(chromium, history):
    with open_page(chromium, viewport=PHONE) as page:
        page.goto(history)
        assert "3.00 ms" in text(card(page, "Steps").locator("[data-title=After]"))
        assert off_screen(page) == faint_texts(page) == []


def write(folder, nights, **options):
    (folder / "page.html").write_text(render_page(history_of(nights, **options)))
    return (folder / "page.html").as_uri()


@pytest.fixture
def long(tmp_path):
    return write(tmp_path, [result(2)] * 61 + [result(3, build=1)] * 39)


def test_on_a_phone_the_marker_and_the_axis_name_the_first_bad_run(chromium, long):
    with open_page(chromium, viewport=PHONE) as page:
        page.goto(long)
        page.wait_for_selector("canvas")
        assert "0000061" in page.evaluate("[...liveCharts][0].plot.axes[0]._values")
        area = page.locator(".u-over").bounding_box()
        line = area["x"] + area["width"] * 61.5 / 100
        for x, y in (
            (line - 5, area["y"] + 60),
            (line + 40, area["y"] - 8),
        ):  # beside its line, and its label
            page.mouse.click(x, y)
            expect(page.get_by_role("dialog")).to_contain_text("Run run61")
            page.keyboard.press("Escape")
            page.wait_for_url(re.compile(r"html#?$"))


def test_a_runs_card_has_its_figures_and_closes_where_the_reader_was(chromium, long):
    with open_page(chromium, viewport=PHONE) as page:
        page.goto(long)
        opener, dialog = card(page, "Steps").get_by_role("button", name="0000061"), page.get_by_role("dialog")
        opener.evaluate("node => node.scrollIntoView()")
        place = page.evaluate("scrollY")
        for close in (lambda: page.keyboard.press("Escape"), page.get_by_role("button", name="Close").click):
            opener.click()
            assert "A step starts here" in text(dialog) and "3.00 ms" in text(dialog.locator("table"))
            assert off_screen(page) == faint_texts(page) == []
            close()
            page.wait_for_url(re.compile(r"html#?$"))
            assert page.evaluate("scrollY") == place > 0 and has_focus(opener) and dialog.count() == 0


def test_the_devices_move_stands_apart_and_is_not_red(page, tmp_path):
    page.goto(write(tmp_path, [result(2), result(2), result(4)]))
    assert "+100.0% device" in text(card(page, "The device's moves"))
    assert "No move here came with a change" in text(card(page, "Steps"))
    assert page.locator(".bad").count() == 0 and not paints(page, "latency of net on phone", "bad")


def test_unlike_runs_are_not_joined_by_a_line(page, tmp_path):
    other, held_back = result(4, found={"model": "Pixel 9"}), result(3, doubts=["battery_saver"])
    page.goto(write(tmp_path, [result(2), held_back, result(2), other]))
    page.wait_for_selector("canvas")
    lines = page.evaluate("[...liveCharts][0].plot.data.slice(2).map(line => line.filter(Boolean))")
    assert lines == [[2, 2], [3], [4]]
    assert "Grey dots are runs with battery saver" in text(card(page, "net on phone"))
    assert "the device's model (Pixel 8 and Pixel 9)" in text(card(page, "Steps"))


def test_a_failure_says_that_the_file_changed_and_a_dropped_model_is_not_failing(page, tmp_path):
    nights = [[result(2), result(1, "kept")], [result(None, build=1), result(1, "kept")]]
    page.goto(write(tmp_path, nights))
    assert "What changed: the model file." in text(card(page, "Failing now"))
    page.goto(write(tmp_path, [*nights, result(1, "kept")]))
    expect(card(page, "Steps")).to_contain_text("later runs leave it out")
    assert card(page, "Failing now").count() == 0


@pytest.mark.parametrize("seconds", [10, 0])
def test_runs_of_one_minute_have_names_of_their_own(page, tmp_path, seconds):
    page.goto(write(tmp_path, [result(2)] * 3, apart=timedelta(seconds=seconds), commits=False))
    page.get_by_text("Values as a table").click()
    for names in (page.locator(".values button"), card(page, "Runs").locator("tbody button")):
        assert len(set(names.all_inner_texts())) == 3


def test_a_language_model_opens_on_its_rates(page, tmp_path):
    figures = {"latency_ms": 9, "ttft_ms": 50, "decode_tokens_per_s": 20}
    page.goto(write(tmp_path, [result(figures, chosen={"shapes": [[1, 128]]})]))
    charts = page.get_by_role("img").evaluate_all("all => all.map(chart => chart.ariaLabel)")
    assert charts == ["time to first token of net on phone", "decode rate of net on phone"]
    page.get_by_label("Metric").select_option("latency")
    assert "latency (one call of 1x128)" in text(card(page, "net on phone"))
