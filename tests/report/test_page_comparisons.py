"""The page of an A/B run. The comparisons are real ones of synthetic launches, changed to suit each test."""

import copy

import pytest

from orchestrator.plan.model import Pair
from orchestrator.report import html
from tests.support.browser import open_page
from tests.support.report_page import PHONE, card, faint_texts, off_screen, show, text
from tests.support.synthetic_runs import synthetic_case, synthetic_run

DIFFER = {"agree": False, "max_abs_diff": 3.0, "sqnr_db": 1.0, "reason": None}
AGREE = {"agree": True, "max_abs_diff": 0.0, "sqnr_db": None, "reason": None}
WIDER = "32 -> 64 channels"
UNDECIDED = {"verdict": "inconclusive", "ratio": 1.02, "ci95": [0.85, 1.4], "confidence": 0.9875}
NO_FIGURE = {"model": "net", "variant": {}, "value": None}
UNCOUNTED = {"verdict": "missing", "base": NO_FIGURE, "new": NO_FIGURE}
BROKEN = {"metric": "latency_ms.median", "unit": "ms", "value": 2.0, "limit": 1.0, "broken": True}


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    cases = [synthetic_case(0, "old"), synthetic_case(1, "new")]
    return synthetic_run(tmp_path_factory.mktemp("ab") / "run", cases, pairs=(Pair("case-0", "case-1"),))


def changed(pair, *changes):
    document = copy.deepcopy(pair[1])
    same = {
        **document["comparisons"][0],
        "verdict": "same",
        "ratio": 1.0,
        "ci95": [0.99, 1.01],
        "reason": None,
    }
    document["comparisons"] = [{**same, "outputs": AGREE, **change} for change in changes]
    return document


@pytest.mark.parametrize(
    ("changes", "tone", "first_reason"),
    [
        ([{}], "good", "too small to matter"),
        ([{"verdict": "faster", "outputs": DIFFER}], "warn", "The outputs differ"),
        ([{"verdict": "faster"}, UNDECIDED], "warn", "-15.0% to +40.0%"),
        ([UNCOUNTED], "bad", "was not compared"),
        ([UNDECIDED, {"verdict": "slower", "ratio": 1.2}], "bad", "Latency is slower (+20.0%)"),
    ],
)
def test_the_gravest_reason_answers_whether_to_merge(page, pair, changes, tone, first_reason):
    html.write_report(pair[0], changed(pair, *changes))
    show(page, pair[0])
    assert first_reason in text(page.locator(f".answer.{tone} li").first)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_layers_to_blame_are_a_table_in_the_answer(chromium, pair, scheme):
    modules = [
        {"module": f"encoder.layer.{n}.attention", "change_ms": 7 - n, "ci95": [0.5, 8], "difference": WIDER}
        for n in range(7)
    ]
    html.write_report(pair[0], changed(pair, {"verdict": "slower", "ratio": 1.2, "modules": modules}))
    with open_page(chromium, color_scheme=scheme, viewport=PHONE) as page:
        show(page, pair[0])
        rows = page.locator(".answer tbody tr:visible")
        assert text(rows.first).split()[:7] == [
            "encoder.layer.0.attention",
            *("32", "→", "64", "channels", "+7.00", "ms"),
        ]
        assert rows.count() == 5 and "encoder.layer" not in text(card(page, "Comparisons"))
        page.get_by_text("2 more").click()
        assert rows.count() == 7 and off_screen(page) == faint_texts(page) == []


def test_without_names_the_types_of_operator_are_blamed(page, pair):
    operators = [{"name": "aten::erf.out", "base_calls": 0, "new_calls": 4, "change_ms": 0.4}]
    html.write_report(pair[0], changed(pair, {"verdict": "slower", "ratio": 1.2, "operators": operators}))
    show(page, pair[0])
    assert text(page.locator(".answer tbody")).split()[:5] == ["aten::erf.out", "0", "→", "4", "calls"]


def test_each_sqnr_says_what_it_is_against(page, pair):
    document = changed(pair, {"outputs": {**AGREE, "sqnr_db": 24.0}})
    for result in document["results"]:
        result["correctness"] = {"status": "passed", "sqnr_db": 140.0, "max_abs_error": 0.0}
    html.write_report(pair[0], document)
    show(page, pair[0])
    assert "SQNR 24.0 dB between the sides" in text(card(page, "Comparisons"))
    assert "SQNR" not in text(card(page, "Overview"))
    assert "Against its reference\npassed" in text(card(page, "Conditions"))


@pytest.mark.parametrize(("winner", "opened"), [("case-2", "net2"), (None, "net1")])
def test_a_best_page_opens_on_the_winner_and_never_on_a_broken_budget(page, tmp_path, winner, opened):
    run, document = synthetic_run(tmp_path / "run", [synthetic_case(n, f"net{n}") for n in range(3)])
    document["results"][0]["budgets"] = [BROKEN]
    ranks = {"winner": winner, "ties": [], "unbeaten": [], "excluded": {"case-0": "it broke a budget"}}
    document["best"] = [{"device": "phone", "metric": "latency_ms", **ranks}]
    html.write_report(run, document)
    show(page, run)
    assert text(page.locator(".detail-head h2")) == f"{opened} on phone"


def test_an_inconclusive_run_is_not_green_and_its_interval_is_to_scale(page, pair):
    html.write_report(pair[0], changed(pair, UNDECIDED))
    show(page, pair[0])
    assert "Not decided" in text(page.locator("main > .answer h2"))
    assert page.locator(".good").count() == 0
    comparisons = card(page, "Comparisons")
    assert text(comparisons.locator(".ticks")).split() == ["\N{MINUS SIGN}50%", "0", "+50%"]
    scale, interval = (comparisons.locator(part).bounding_box() for part in (".interval", ".range"))
    assert interval["width"] / scale["width"] == pytest.approx(0.55, abs=0.01)
    assert "each interval is 98.75%" in text(comparisons)
    assert f"threshold {pair[1]['comparisons'][0]['threshold']:.1%}" in text(comparisons)
    assert comparisons.locator(".cut").count() == 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_phone_shows_every_change_and_where_a_bar_is_cut(chromium, pair, scheme):
    slower = {"verdict": "slower", "ratio": 1.9, "ci95": [1.5, 3.0]}
    html.write_report(pair[0], changed(pair, slower, UNDECIDED, {"verdict": "faster"}, {}))
    with open_page(chromium, color_scheme=scheme, viewport=PHONE) as page:
        show(page, pair[0])
        assert page.locator(".cut").count() == 1
        assert "goes on to +200.0%" in text(card(page, "Comparisons"))
        assert off_screen(page) == faint_texts(page) == []


def test_the_overview_has_axes_ranks_and_checks(page, tmp_path):
    cases = [synthetic_case(n, variant={"threads": str(n + 1), "backend": "xnnpack"}) for n in range(2)]
    run, document = synthetic_run(tmp_path / "run", cases)
    document["results"][1] |= {
        "relative": {"to": "case-0", "ratio": 1.5, "ci95": [1.4, 1.6]},
        "budgets": [BROKEN],
    }
    ranks = {"winner": "case-0", "ties": [], "unbeaten": ["case-0"], "excluded": {}}
    document["best"] = [{"device": "phone", "metric": "latency_ms", **ranks}]
    html.write_report(run, document)
    show(page, run)
    assert "Best latency on phone: net (" in text(page.locator(".answer").last)
    titles = ["Model", "threads", "phone", "Time against the fastest", "Budgets", "Standing"]
    assert page.locator(".matrix thead th").all_inner_texts() == titles
    slower = page.locator(".matrix tbody tr").last.locator(".fact")
    assert slower.all_inner_texts()[:3] == ["2", "1.50x (1.40 to 1.60)", "broken"]
