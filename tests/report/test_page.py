import pytest

from orchestrator.plan.model import Pair
from orchestrator.report import html
from orchestrator.report.figures import duration, size
from tests.support.browser import open_page
from tests.support.report_page import card, faint_texts, off_screen, paints, show, text
from tests.support.synthetic_runs import HOSTILE, synthetic_case, synthetic_run


def test_a_real_run_shows_its_figures_and_draws_every_chart(page, measured_run):
    run, document = measured_run
    result = document["results"][0]
    show(page, run)
    assert duration(result["latency_ms"]["median"]).split()[1] in text(page.locator(".tile").first)
    assert size(result["memory"]["rss_peak"]["bytes"])[:3] in text(card(page, "Peak RSS:"))
    assert "60 inferences in 3 launches" in text(card(page, "Latency distribution"))
    assert paints(page, "Latency distribution", "accent")
    assert paints(page, "Latency over time", "accent")
    assert paints(page, "Memory timeline", "delegate")
    assert paints(page, "Memory plan", "activation")
    assert "--launches=3" in text(card(page, "Reproduce this run"))

    page.get_by_role("img", name="Memory timeline").hover()
    assert "delegate" in text(page.locator(".tip:visible"))


def test_the_operator_table_sorts_filters_and_nests(page, measured_run):
    run, document = measured_run
    types = document["results"][0]["profile"]["by_type"]
    show(page, run)
    operators = card(page, "Operators")
    assert types[0]["name"] in text(operators.locator("tbody tr").first)

    def calls():
        return [float(cell) for cell in operators.locator("tbody td:nth-child(4)").all_inner_texts()]

    operators.get_by_role("button", name="Calls").click()
    assert calls() == sorted((entry["calls"] for entry in types), reverse=True)
    operators.get_by_role("button", name="Calls").click()
    assert calls() == sorted(entry["calls"] for entry in types)

    operators.get_by_label("Grouping").select_option("By instance")
    assert "unattributed" in " ".join(operators.locator("tr.child").all_inner_texts())
    operators.get_by_label("Filter operators").fill("softmax")
    assert "float32[" in text(operators.locator("tbody tr"))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_a_phone_in_either_theme(chromium, with_stacks, scheme):
    html.write_report(*with_stacks)
    with open_page(chromium, color_scheme=scheme, viewport={"width": 360, "height": 740}) as page:
        show(page, with_stacks[0], "#?operators.by=instance&flame.search=pack")
        page.wait_for_selector("canvas")
        assert off_screen(page) == faint_texts(page) == []
        assert max(row.bounding_box()["height"] for row in page.locator(".operators tbody tr").all()) < 170

        def is_dark():
            return page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")

        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert is_dark() == (scheme == "dark")
        page.get_by_role("button", name="Switch between light and dark").click()
        assert is_dark() != (scheme == "dark")
        assert paints(page, "Latency distribution", "accent")


def test_the_overview_leads_to_each_result_and_names_stay_text(page, tmp_path):
    cases = [
        synthetic_case(0, HOSTILE, budgets={"latency_ms.median": 1.0}),
        synthetic_case(1, HOSTILE, HOSTILE),
        synthetic_case(2, "__proto__"),
    ]
    run, _ = synthetic_run(tmp_path / "run", cases, crashed={"case-1"})
    show(page, run)
    assert page.locator(".matrix tbody th").all_text_contents() == [HOSTILE, "__proto__"]
    assert page.locator(".matrix thead th").all_text_contents() == ["Model", "phone", HOSTILE]
    assert "Try a smaller model." in text(card(page, "Failures"))
    assert "1.00 ms\tbroken" in text(card(page, "Budgets"))
    assert paints(page, "Latency over time", "heat")

    page.locator(".cell", has_text="failed").click()
    assert "SIGSEGV, in method load" in text(card(page, "Why this failed"))
    assert "no timing launch finished" in text(page.locator(".tile").first)
    assert page.locator("img").count() == 0
    assert page.evaluate("window.hacked") is None


def test_a_comparison_is_drawn_with_its_interval(page, tmp_path):
    cases = [synthetic_case(0, "old"), synthetic_case(1, "new")]
    latencies = {"case-0": 2.0, "case-1": 2.4}
    pairs = (Pair("case-0", "case-1"),)
    run, _ = synthetic_run(tmp_path / "run", cases, latency_ms=latencies, pairs=pairs, launches=20)
    show(page, run)
    row = card(page, "Comparisons").locator("tbody tr").first
    assert "slower" in text(row)
    assert "% to +" in text(row)
    band, interval = (row.locator(part).bounding_box() for part in (".band", ".range"))
    assert interval["x"] > band["x"] + band["width"]
    assert "1 regression" in text(page.locator(".badges"))


def test_the_flame_graph_is_to_scale_and_zooms(page, with_stacks):
    html.write_report(*with_stacks)
    show(page, with_stacks[0])

    def share(name):
        frame = page.locator(".flame").get_by_role("button", name=name, exact=True)
        return frame.bounding_box()["width"] / page.locator(".flame").bounding_box()["width"]

    assert share("gemm<float>") == pytest.approx(0.6, abs=0.01)
    page.locator(".flame").get_by_role("button", name="pack").click()
    assert share("copy") == pytest.approx(1, abs=0.01)


def test_a_result_beyond_its_share_is_packed_and_cut_but_keeps_its_peak(page, with_stacks, monkeypatch):
    run, document = with_stacks
    html.write_report(run, document)
    show(page, run)
    peak = (
        "Math.max(...chart.times_ms.map((_, at) => sum(Object.values(chart.series).map((all) => all[at]))))"
    )
    peak = f"unpack(DATA.details[0]).then(({{memory_chart: chart}}) => {peak})"
    whole_peak = page.evaluate(peak)

    monkeypatch.setattr(html, "DATA_BYTES", 22_000)
    html.write_report(run, document)
    show(page, run)
    assert page.evaluate("JSON.stringify(DATA).length") < 22_100
    assert page.evaluate(peak) == whole_peak
    assert "are not drawn" in text(card(page, "Flame graph"))


def test_a_page_opened_as_a_file_says_how_to_reach_perfetto(page, measured_run):
    show(page, measured_run[0])
    page.get_by_role("button", name="Open trace in Perfetto").click()
    assert "orchestrate view RUN" in text(page.get_by_role("status"))
