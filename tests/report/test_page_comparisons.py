"""The page of an A/B run. The comparisons are real ones of synthetic launches, changed to suit each test."""

import copy

import pytest

from orchestrator.plan.model import Pair
from orchestrator.report import html
from orchestrator.report.merge_answer import answer
from tests.support.browser import open_page
from tests.support.report_page import PHONE, card, faint_texts, off_screen, show, text
from tests.support.synthetic_runs import synthetic_case, synthetic_run

DIFFER = {"agree": False, "max_abs_diff": 3.0, "sqnr_db": 1.0, "reason": None}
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
    document["comparisons"] = [{**same, "outputs": None, **change} for change in changes]
    return document


@pytest.mark.parametrize(
    ("changes", "tone", "first_reason"),
    [
        ([{}], "good", "too small to matter"),
        ([{"verdict": "faster", "ratio": 0.5}], "good", "Latency is faster (-50.0%)"),
        ([{"verdict": "faster", "outputs": DIFFER}], "warn", "The outputs differ"),
        ([{"first_differing_token": 0}], "warn", "differs from token 1"),
        ([{"verdict": "faster"}, UNDECIDED], "warn", "-15.0% to +40.0%"),
        ([{"verdict": "missing"}], "warn", "Not compared"),
        ([{}, UNCOUNTED], "good", "too small to matter"),
        ([UNCOUNTED], "warn", "Nothing could be compared"),
        ([UNDECIDED, {"verdict": "slower", "ratio": 1.2}], "bad", "Latency is slower (+20.0%)"),
    ],
)
def test_the_gravest_reason_answers_whether_to_merge(pair, changes, tone, first_reason):
    found = answer(changed(pair, *changes))
    assert found.tone == tone and first_reason in found.reasons[0]


@pytest.mark.parametrize(
    ("fault", "tones"), [({"status": "failed"}, ["warn", "bad"]), ({"budgets": [BROKEN]}, ["good", "bad"])]
)
def test_only_the_new_sides_faults_forbid_a_merge(pair, fault, tones):
    for side, tone in enumerate(tones):
        document = changed(pair, {})
        document["results"][side] |= fault
        assert answer(document).tone == tone


def test_a_safe_answer_says_that_the_outputs_went_unchecked(pair):
    found = answer(changed(pair, {"outputs": {**DIFFER, "agree": None}}))
    assert (found.tone, found.reasons[-1]) == ("good", "The outputs could not be compared.")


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
    assert "Best latency on phone: net (" in text(page.locator(".answer"))
    titles = ["Model", "threads", "phone", "Latency against the fastest", "Budgets", "Standing"]
    assert page.locator(".matrix thead th").all_inner_texts() == titles
    slower = page.locator(".matrix tbody tr").last.locator(".fact")
    assert slower.all_inner_texts()[:3] == ["2", "1.50x (1.40 to 1.60)", "broken"]
