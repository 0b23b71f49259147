"""Figures on one page agree with each other."""

import json
import re

import pytest

from orchestrator.analysis.trace import table
from orchestrator.report import html
from orchestrator.report.figures import size
from tests.support.report_page import card, has_focus, in_view, show, text
from tests.support.synthetic_runs import synthetic_case, synthetic_run


def test_both_memory_peaks_are_named_in_the_timelines_categories(page, measured_run):
    run, document = measured_run
    memory = document["results"][0]["memory"]
    chart = json.loads((run.path / document["results"][0]["artifacts"]["memory_chart"]).read_text())
    at_peak = max(
        index for index, time in enumerate(chart["times_ms"]) if time <= memory["heap_peak"]["time_ms"]
    )
    assert {name: sizes[at_peak] for name, sizes in chart["series"].items()} == memory["heap_peak"][
        "categories"
    ]

    show(page, run)
    peaks = card(page, "Peak heap:")
    assert peaks.locator("th").all_inner_texts() == ["Category", "At peak heap", "At peak RSS"]
    heap, rss = re.findall(r"[\d.]+ .iB", text(peaks.locator("tbody tr").last))
    assert text(page.locator(".tile", has_text="Peak RSS")).split("\n")[1:] == [rss, f"heap {heap}"]
    drawn = card(page, "Memory timeline").locator(".legend span")
    assert {"delegate", "idle arena"} <= set(drawn.all_inner_texts())
    looks = drawn.locator("i").evaluate_all("keys => keys.map(key => getComputedStyle(key).backgroundImage)")
    assert len(set(looks)) == len(looks)


@pytest.mark.parametrize("listed", [200, 3])
def test_instances_add_up_and_keep_their_order(page, with_stacks, monkeypatch, listed):
    run, document = with_stacks
    result = document["results"][0]
    whole = [row["id"] for row in result["profile"]["operators"]]
    monkeypatch.setattr(table, "MOST_INSTANCES", listed)
    monkeypatch.setattr(table, "MOST_CHILDREN", listed)
    result["profile"] = table.abridge(result["profile"], with_shapes=True)
    html.write_report(run, document)
    show(page, run, "#?operators.by=instance&operators.all=1")
    operators = card(page, "Operators")
    shares = [float(share[:-1]) for share in operators.locator("tr:not(.child) .share").all_inner_texts()]
    assert sum(shares) == pytest.approx(100, abs=0.05 * len(shares))

    name, last = (result["profile"]["operators"][-1][key] for key in ("name", "id"))
    operators.get_by_label("Filter operators").fill(f"{name} #{last}")
    assert text(operators.locator("tbody tr:not(.child) td:nth-child(5)")) == str(whole.index(last) + 1)


def test_the_filter_finds_all_that_a_row_shows(page, measured_run):
    show(page, measured_run[0])
    operators = card(page, "Operators")
    for grouping in ("By type", "By instance"):
        operators.get_by_label("Filter operators").fill("")
        operators.get_by_label("Grouping").select_option(grouping)
        shown = operators.locator("td.text .muted, td.text small").all_inner_texts()
        for words in list(dict.fromkeys(shown))[:8]:
            operators.get_by_label("Filter operators").fill(words.replace("\N{MULTIPLICATION SIGN}", "x"))
            assert words.strip() in text(operators.locator("tbody"))
    operators.get_by_label("Filter operators").fill("no such operator")
    assert "No row matches" in text(operators)


def test_the_header_counts_the_warnings_of_the_cells(page, tmp_path):
    run, document = synthetic_run(tmp_path / "run", [synthetic_case(n, f"net{n}") for n in range(3)])
    for result in document["results"]:
        result["warnings"] = [{"code": "noisy", "message": "It is noisy", "remedy": "Wait."}]
    html.write_report(run, document)
    show(page, run)
    assert page.locator(".cell .warn").all_inner_texts() == ["1 warning"] * 3
    assert "3 warnings" in text(page.locator(".badges"))


def test_the_flame_graph_lists_searches_and_leads_back(page, with_stacks):
    run, document = with_stacks
    long = "void torch::executor::native::(anonymous namespace)::softmax<et::Span<int> >(et::Tensor&)"
    (run.path / document["results"][0]["artifacts"]["stacks"]).write_text(
        f"main;walk;walk;{long} 50\nmain;walk 20\nmain;[callers lost];copy 30\n"
    )
    document["results"][0]["stacks"] = {"lost_callers_share": 0.3}
    html.write_report(run, document)
    show(page, run)
    flame = card(page, "Flame graph")
    assert "30.0% of the samples lost their callers" in text(flame)
    assert [text(row).split() for row in flame.locator("tbody tr").all()] == [
        ["native::softmax<…>", "50.0%", "50.0%"],
        ["copy", "30.0%", "30.0%"],
        ["walk", "20.0%", "70.0%"],
    ]
    flame.get_by_label("Highlight functions").fill("WALK")
    assert "matches 70.0%" in text(flame)

    frames = flame.locator(".flame")
    frames.get_by_role("button", name=long).press("Enter")
    assert has_focus(frames.locator("[aria-current]"))
    assert frames.get_by_role("button", name="copy").count() == 0
    flame.get_by_role("button", name="Reset zoom").click()
    assert frames.get_by_role("button", name="copy").count() == 1


def test_a_small_function_is_shown_when_chosen_or_searched_for(page, with_stacks):
    run, document = with_stacks
    operator = "XNNPACK: Convolution (NHWC, F32) IGEMM in stem"
    (run.path / document["results"][0]["artifacts"]["stacks"]).write_text(
        f"main;{operator} 9000\nmain;[libx.so] 995\nmain;rare;tiny 5\n"
    )
    html.write_report(run, document)
    show(page, run, "#?flame.search=tiny")
    flame, hit = card(page, "Flame graph"), page.locator(".flame .hit")
    assert hit.get_attribute("aria-label") == "tiny" and hit.bounding_box()["width"] >= 4
    rows = [text(row) for row in flame.locator("tbody tr").all()]
    assert rows[0].startswith("Convolution IGEMM in stem") and "not one function" in rows[1]

    flame.get_by_label("Highlight functions").fill("")
    flame.locator("tbody").get_by_role("button", name="tiny").click()
    assert in_view(hit) and hit.bounding_box()["width"] > 50
    flame.locator("tbody").get_by_role("button", name="Convolution").click()
    assert in_view(hit) and hit.get_attribute("aria-label") == operator


def test_the_page_has_what_an_app_would_get(page, measured_run):
    run, document = measured_run
    result = document["results"][0]
    show(page, run)
    assert size(result["model_bytes"]) in text(page.locator(".tile", has_text="Model size"))
    assert text(page.locator(".app")).startswith(
        f"Run like an app on {result['app']['like']}: 1 thread, model"
    )
    assert document["answer"]["reasons"][0] in text(page.locator(".badges"))


def test_a_cold_starts_parts_add_up(page, tmp_path):
    run, document = synthetic_run(tmp_path / "run")
    parts = {"starting": 10, "reading": 50, "preparing": 30, "first_inference": 10, "bytes_read": 2**20}
    document["results"][0]["cold_start_ms"] = {"median": 100, "ci95": [90, 120], **parts}
    document["results"][0]["settings"]["passes"] = ["timing", "cold"]
    html.write_report(run, document)
    show(page, run)
    assert "100 ms\n95%: 90.0 to 120 ms" in text(page.locator(".tile", has_text="Cold start"))
    shares = card(page, "Cold start: 100").locator(".share").all_inner_texts()
    assert [share.strip() for share in shares] == ["10.0%", "50.0%", "30.0%", "10.0%"]
