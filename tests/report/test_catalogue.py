"""One entry for each metric, which every format, budget and verdict follows."""

import csv
import io
import json
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from device_agents.errors import UsageError
from orchestrator import api
from orchestrator.catalogue import metrics
from orchestrator.catalogue.metrics import METRICS, metric_named
from orchestrator.catalogue.passes import PASSES
from orchestrator.catalogue.settings import SETTINGS
from orchestrator.catalogue.units import BYTES
from orchestrator.config.suite import load_suite
from orchestrator.demo import DEMO_MODEL
from orchestrator.pipeline.documents import analyse
from orchestrator.pipeline.passes import ANALYSERS, MEASURERS, sections
from orchestrator.publish.manifest import describe
from orchestrator.runfolder import RunFolder
from tests.support.command import QUICK
from tests.support.synthetic_launches import analysed, case, steady


def test_the_entries_name_only_what_exists():
    assert all(callable(ANALYSERS[name]()) and callable(MEASURERS.of_pass(name)) for name in PASSES)
    assert all(map(callable, sections(PASSES)))
    assert {name for metric in METRICS for name in metric.paths} <= set(PASSES)
    assert {name for setting in SETTINGS.values() for name in setting.passes} <= set(PASSES)
    for metric in METRICS:
        assert {metric_named(name).name for name in (*metric.spellings, *metric.paths.values())} == {
            metric.name
        }


@pytest.mark.parametrize("passes", ["timing", "memory", "timing,memory"])
def test_every_format_shows_the_same_peak(orchestrate, tmp_path, passes):
    terminal = orchestrate(DEMO_MODEL, *QUICK, "--passes", passes, "--out=run").stdout
    run = api.load_run(tmp_path / "run")
    peak = run.results[0].peak_rss_bytes

    def report(form):
        return orchestrate("report", "run", "--format", form).stdout

    page = json.loads(re.search(r'id="data">(.*?)</script>', (run.path / "report.html").read_text())[1])
    compared = json.loads(orchestrate("compare", "run", "run", "--json").stdout)["comparisons"]
    junit = ElementTree.fromstring(report("junit").encode()).find(".//system-out").text
    figures = {
        int(next(csv.DictReader(io.StringIO(report("csv"))))["peak_rss_bytes"]),
        int(re.search(r"peak_rss_bytes (\d+)", junit)[1]),
        *(
            one["value"]
            for one in json.loads(report("github-action-benchmark"))
            if one["name"].endswith("peak RSS")
        ),
        page["results"][0]["figures"]["peak_rss_bytes"],
        describe(RunFolder.open(run.path), run.document, {})["results"][0]["metrics"]["peak_rss_bytes"],
        next(one["new"]["value"] for one in compared if one["metric"] == "peak_memory"),
        run.results[0].metric("peak_memory"),
    }
    assert figures == {peak} and peak > 0
    for text in (terminal, report("markdown"), orchestrate("compare", "run", "run").stdout):
        assert (
            BYTES.show(peak) in text
            and "peak rss" in text.casefold()
            and "peak memory" not in text.casefold()
        )


def test_two_memory_runs_are_compared_by_their_memory(orchestrate, zoo, tmp_path):
    for name, model in (("base", "mlp"), ("new", "heavy_weights")):
        shutil.copy(zoo(model), tmp_path / "net.pte")
        orchestrate("net.pte", "--passes=memory", "--threads=1", f"--out={name}")
    comparisons = json.loads(orchestrate("compare", "base", "new", "--json", status=3).stdout)["comparisons"]
    assert {one["metric"]: one["verdict"] for one in comparisons} == {
        "peak_memory": "slower",
        "peak_heap": "slower",
        "model_size": "slower",
    }
    said = orchestrate("compare", "base", "new", status=3).stdout
    assert re.search(r"peak heap .* larger", said) and "slower" not in said and "latency" not in said


@pytest.mark.parametrize("name", ["load_time", "load", "load_ms", "Load-Time"])
def test_each_spelling_names_a_metric_everywhere(orchestrate, tmp_path, name):
    (tmp_path / "suite.yaml").write_text(f"models: [{DEMO_MODEL}]\nbudgets: {{{name}: 5 ms}}")
    assert load_suite(tmp_path / "suite.yaml").rules()[0].limits == {"load_ms": 5}
    analysed(tmp_path / "run", (case(), steady(1)))
    assert api.load_run(tmp_path / "run").results[0].metric(name) == 1
    done = orchestrate("compare", "run", "run", "--json", f"--threshold={name}=7%")
    assert [one["threshold"] for one in json.loads(done.stdout)["comparisons"][:3]] == pytest.approx(
        [0.02, 0.07, 2**20 / 10**7]
    )


def test_two_spellings_of_one_budget_are_refused(tmp_path):
    (tmp_path / "suite.yaml").write_text(f"models: [{DEMO_MODEL}]\nbudgets: {{load: 5 ms, load_time: 6 ms}}")
    with pytest.raises(UsageError, match="limits load twice"):
        load_suite(tmp_path / "suite.yaml")


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        ((), 0, "same"),
        (("--threshold=0.25%",), 0, "same"),
        (("--threshold=peak_memory=2%",), 3, "larger"),
        (("--threshold=peak_memory=1MiB",), 0, "same"),
        (("--threshold=1%", "--threshold=peak_rss_bytes=10%"), 0, "same"),
        (("--threshold=50%,peak_memory=100 KiB",), 3, "larger"),
        (("--threshold=peak_memory=3",), 2, "A share takes its sign"),
        (("--threshold=peak_memory=3 ms",), 2, "not a size"),
        (("--threshold=peek_memory=3%",), 2, "Did you mean `peak_memory`"),
        (("--threshold=latency_p99=3%",), 2, "gets no verdict"),
        (("--threshold=2,5%",), 2, "comma is ambiguous"),
    ],
)
def test_a_threshold_may_be_one_metrics_share_or_amount(orchestrate, tmp_path, flags, status, said):
    analysed(tmp_path / "base", (case(), steady(1)))
    analysed(tmp_path / "new", (case(build="b"), steady(1, peak_rss_bytes=10_400_000)))
    done = orchestrate("compare", "base", "new", *flags, status=status)
    assert said in (done.stderr or re.search(r"peak RSS.*", done.stdout)[0])


def test_an_amount_holds_in_an_ab_too(tmp_path):
    def verdict(name, threshold):
        sides = [
            (case(build=build, threshold=threshold), steady(1, 12, peak_rss_bytes=peak))
            for build, peak in (("a", 10**7), ("b", 11 * 10**6))
        ]
        return analysed(tmp_path / name, *sides, paired=True)["comparisons"][2]["verdict"]

    assert (verdict("share", ("peak_memory=2%",)), verdict("amount", ("peak_memory=2 MB",))) == (
        "slower",
        "same",
    )


@pytest.mark.parametrize("form", [(), ("--markdown",)])
def test_compare_exits_3_for_the_broken_budget_that_it_shows(orchestrate, tmp_path, form):
    analysed(tmp_path / "run", (replace(case(), budgets={"latency_ms.median": 0.5}), steady(1)))
    assert "broken" in orchestrate("compare", "run", "run", *form, status=3).stdout


def test_a_stored_run_keeps_its_intervals_when_more_metrics_are_compared(tmp_path, monkeypatch):
    sides = [(case(build=build), steady(speed, 6)) for build, speed in (("a", 1), ("b", 2))]
    stored = analysed(tmp_path / "run", *sides, paired=True, terms=False)["comparisons"]
    monkeypatch.setattr(metrics, "METRICS", METRICS * 3)
    assert metrics.family_size(("timing",)) == 9
    (tmp_path / "run/result.json").unlink()
    assert analyse(RunFolder.open(tmp_path / "run"))["comparisons"][:3] == stored[:3]
    larger = [(replace(one, family_size=10), launches) for one, launches in sides]
    assert (
        analysed(tmp_path / "larger", *larger, paired=True, terms=False)["comparisons"][0]["confidence"]
        == 0.995
    )


def test_a_setting_that_sweeps_gives_a_result_for_each_value(orchestrate):
    plan = json.loads(orchestrate(DEMO_MODEL, "--threads=1,2", "--dry-run", "--json").stdout)["plan"]
    assert [(one["variant"], one["settings"]["threads"]) for one in plan] == [
        ({"threads": "1"}, 1),
        ({"threads": "2"}, 2),
    ]
