"""On a language model's page and summary, every figure names its phase."""

import copy
import re
import shutil

import pytest

from orchestrator import api
from orchestrator.report import html, results_table
from orchestrator.report.sections import generate
from orchestrator.runfolder import RunFolder
from tests.support.browser import open_page
from tests.support.report_page import PHONE, card, faint_texts, off_screen, show, text


@pytest.fixture(scope="module")
def generated(zoo, tmp_path_factory):
    passes = ["timing", "generate", "trace", "counters", "memory", *["stacks"] * bool(shutil.which("perf"))]
    out = tmp_path_factory.mktemp("language_page") / "run"
    counts = {"launches": 2, "iterations": 3, "warmup": 1, "threads": 1}
    run = api.benchmark(zoo("cubing_decoder"), out=out, passes=passes, **counts)
    assert run.ok, run.results[0].error
    return RunFolder.open(run.path), run.document


def test_no_figure_is_of_an_inference(page, generated):
    html.write_report(*generated)
    show(page, generated[0])
    titles = page.locator("h3").all_inner_texts()
    of_a_phase = [one for one in titles if re.match("Latency|Operators|Modules|Memory|Flame|Counters", one)]
    assert len(of_a_phase) >= 9
    assert [one for one in of_a_phase if not re.search("prefill|decode step|48-token call", one)] == []
    assert "Median latency, 48-token call" in text(page.locator(".tile", has_text="Median latency"))
    assert "Time to first token" in text(page.locator(".tile").first)
    for title, phase in (("a prefill", "prefill call"), ("a decode step", "decode step")):
        assert f"Per {phase}," in text(card(page, f"Operators of {title}"))
        assert f"per {phase}," in text(card(page, f"Modules of {title}"))
    assert re.findall(r".*inference.*", text(page.locator("main")), re.IGNORECASE) == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_rate_is_said_to_include_stalls(chromium, generated, scheme):
    run, document = generated[0], copy.deepcopy(generated[1])
    generation = document["results"][0]["generation"]
    generation["decode_tokens_per_s"]["median"], generation["between_tokens_ms"]["p50"] = 8792, 0.0457
    html.write_report(run, document)
    with open_page(chromium, color_scheme=scheme, viewport=PHONE) as page:
        show(page, run)
        assert re.search(r"stalls included\. .* p50 would give 21882 tok/s", text(card(page, "Generation")))
        assert off_screen(page) == faint_texts(page) == []


def test_the_terminal_keeps_a_lone_name_whole_and_a_no_break_space_a_space(generated):
    document = copy.deepcopy(generated[1])
    [result] = document["results"]
    result["label"] = "SmolLM2-135M-Instruct (precision=8da4w)"
    result["generation"]["text"] = "10\N{NO-BREAK SPACE}km"
    assert result["label"] in "\n".join(results_table.render(document, [result], figures_apart=True))
    assert "10\N{NO-BREAK SPACE}km" in "".join(generate.section(result, False))
