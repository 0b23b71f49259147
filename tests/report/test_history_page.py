"""The history's page, of synthetic runs: latency steps up at the seventh, and the fourth and last fail."""

import pytest
from playwright.sync_api import expect

from orchestrator.publish.manifest import describe
from orchestrator.report.history.render import render_page
from orchestrator.report.history.series import build_history
from tests.support.browser import open_page
from tests.support.report_page import PHONE, card, faint_texts, has_focus, off_screen, text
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
