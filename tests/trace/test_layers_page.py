"""The operator table's sorting and filter, the tree of modules and the roofline, in the browser."""

import copy
import re

import pytest

from orchestrator import api
from orchestrator.report.html import write_report
from orchestrator.runfolder import RunFolder
from tests.support.browser import open_page
from tests.support.report_page import PHONE, card, show, text


@pytest.fixture(scope="module")
def measured(zoo, tmp_path_factory):
    out = tmp_path_factory.mktemp("layers_page") / "run"
    models = [zoo("layered"), zoo("advised_calls")]
    run = api.benchmark(*models, out=out, passes=["trace"], iterations=3, warmup=0, threads=1)
    return RunFolder.open(run.path), run.document


@pytest.fixture
def layered(measured):
    """Its page, and a copy of its profile that `rewrite` puts there."""
    run, document = measured[0], copy.deepcopy(measured[1])
    write_report(run, document)
    result = document["results"][0]
    return run, f"#{result['id']}", result["profile"], lambda: write_report(run, document)


def found_share(page, words):
    operators = card(page, "Operators")
    operators.get_by_label("Filter operators").fill(words)
    return float(re.search(r"Found .* with ([\d.]+)%", text(operators))[1]) / 100


def test_calls_sort_by_the_work_inside_them(page, layered):
    run, place, profile, rewrite = layered
    call = profile["operators"][0]
    parts = {"1": call["children"][:2], "2": call["children"], "3": call["children"][:6]}
    profile["operators"] = [
        {**call, "id": id, "order": int(id), "children": own} for id, own in parts.items()
    ]
    rewrite()
    for column in ("flops", "bytes"):
        show(page, run, f"{place}?operators.by=instance&operators.all=1&operators.sort={column}.down")
        assert page.locator(".operators tr:not(.child) td:nth-child(5)").all_inner_texts()[:3] == [*"231"]


def test_the_filter_counts_only_what_matches(page, layered):
    run, place, profile, rewrite = layered
    call = profile["operators"][0]
    inner, profile["operators"] = call["children"], [call]
    left = {"name": "aten::erf.out", "kind": "kernel", "children": [], "share": 0.5, "modules": []}
    profile["operators"].append({**call, **left, "id": "9", "refusal": "XNNPACK has no such operator"})
    profile["operators"][-1] |= {"source": None, "module": None}
    rewrite()
    show(page, run, place)

    def share(belongs):
        return pytest.approx(sum(row["share"] for row in inner if belongs(row)), abs=0.001)

    line = call["source"].rpartition("/")[2]
    assert found_share(page, line) == share(lambda row: line in (row["source"] or ""))
    assert found_share(page, "blocks.*.conv1") == share(lambda row: (row["module"] or "").endswith(".conv1"))
    shapes = [found_share(page, shape) for shape in ("1,32,32,16", "[1, 32, 32, 16]", "1x32x32x16")]
    assert 0 < shapes[0] == shapes[1] == shapes[2]
    card(page, "Operators").get_by_label("Grouping").select_option("By instance")
    assert found_share(page, "xnnpack") == pytest.approx(call["share"], abs=0.001)
    assert found_share(page, "no such operator") == 0.5


def test_a_filter_stays_with_its_result(page, layered):
    show(page, *layered[:2])
    page.get_by_label("Filter operators").fill("conv")
    page.get_by_label("Result").select_option(index=1)
    page.wait_for_selector("h2:has-text('advised_calls')")
    assert page.get_by_label("Filter operators").input_value() == ""


def test_lost_time_is_shown_apart(page, layered):
    run, place, profile, rewrite = layered
    profile |= {"elapsed_ms": 40, "lost_ms": 30}
    rewrite()
    show(page, run, place)
    assert re.search(r"Lost to other processes.*30.0 ms of 40.0 ms\s*75", text(page.locator(".lost")))


def test_opened_branches_outlast_a_reload_and_fit_a_phone(chromium, layered):
    with open_page(chromium, viewport=PHONE) as page:
        show(page, *layered[:2])
        leaf = page.locator(".tree [title='blocks.2.depthwise']")
        assert not leaf.is_visible()
        page.locator(".tree [title='blocks.2']").click()
        page.wait_for_url(re.compile("branches"))
        page.reload()
        leaf.wait_for()
        assert leaf.bounding_box()["height"] < 30


def test_the_roofline_can_be_read_on_a_phone(chromium, layered):
    with open_page(chromium, viewport=PHONE) as page:
        show(page, *layered[:2])
        page.wait_for_function("document.querySelector('.roofline').viewBox.baseVal.width < innerWidth")
        name = page.locator(".roofline text", has_text="float32").bounding_box()
        assert name["height"] >= 11
        dots = [dot.bounding_box()["y"] for dot in page.locator(".roofline circle").all()]
        assert min(dots) > name["y"] + name["height"]
