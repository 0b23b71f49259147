import csv
import io
import json
import shutil
import unicodedata
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from orchestrator.catalogue.text import printable
from orchestrator.pipeline.documents import summary
from orchestrator.plan.model import Pair
from orchestrator.report import findings, markdown, terminal
from orchestrator.report.exports import action_benchmark, junit, pytorch_v3, spreadsheet
from orchestrator.report.layout import columns, table, wrap
from tests.support.synthetic_runs import HOSTILE, synthetic_case, synthetic_run

GFM = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SEEDED = settings(derandomize=True, max_examples=200, deadline=None, database=None)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A regression, a broken budget and a crash."""
    cases = [
        synthetic_case(0, "old", variant={"backend": "xnnpack", "precision": "int8"}),
        synthetic_case(1, HOSTILE, budgets={"latency_ms.median": 2.2, "load_ms.median": 50}),
        synthetic_case(2, "crasher", HOSTILE),
    ]
    return synthetic_run(
        tmp_path_factory.mktemp("mixed") / "run",
        cases,
        latency_ms={"case-0": 2.0, "case-1": 2.4, "case-2": 0},
        crashed={"case-2"},
        pairs=(Pair("case-0", "case-1"),),
        launches=20,
    )


def test_the_terminal_leads_with_latency_and_explains_a_real_run(measured_run):
    run, document = measured_run
    *lines, last = summary(run, document, verbose=True).splitlines()
    assert lines[0].split() == [
        "Model",
        "Device",
        "Latency",
        "95%",
        "interval",
        "Load",
        "Peak",
        "RSS",
        "Size",
    ]
    assert " to " in lines[1]
    for expected in ("Top operators", "Delegated:", "Peak RSS", "Largest blocks", "Inputs: float32"):
        assert expected in "\n".join(lines[2:])
    assert max(map(columns, lines)) <= 80
    assert last == f"Report: {run.path / 'report.html'}"


def test_the_terminal_tells_all_bad_news_in_80_harmless_columns(mixed):
    lines = terminal.render(mixed[1], mixed[0].path).splitlines()[:-1]
    said = " ".join(" ".join(lines).split())
    for expected in ("slower", "Budgets: 1 of 2 met", "limit 2.20 ms", "FAILED", "Try a smaller model."):
        assert expected in said
    assert all(line.isprintable() and columns(line) <= 80 for line in lines)


def test_a_simulated_device_is_said_to_be_one(mixed):
    run, document = mixed
    result = {**document["results"][0], "device_info": {"simulated": True}}
    simulated = {**document, "results": [result]}
    assert "phone is simulated" in terminal.render(simulated, run.path)
    assert "phone is simulated" in markdown.render(simulated)
    assert "simulated" not in markdown.render(document)


@SEEDED
@given(st.text(max_size=200))
def test_any_text_keeps_to_the_terminals_width(name):
    for line in [*wrap(name * 3, "Warning: "), *table([(name, name * 2, "1.00 ms")], "<<>")]:
        assert all(one.isprintable() or unicodedata.category(one) == "Zs" for one in line)
        assert columns(line) <= 80


@SEEDED
@given(st.text("\\`*_[]()<>&|~$#@!:/ a1\n-+=;", min_size=1).filter(str.strip) | st.just(HOSTILE))
def test_any_name_is_plain_text_in_a_markdown_cell(name):
    tokens = GFM.parse(f"| a | b |\n| --- | --- |\n| {markdown.escape(name)} | end |")
    cell, last = [token.children for token in tokens if token.type == "inline"][2:]
    assert [token.type for token in cell] == ["text"]
    assert cell[0].content.replace("\u200b", "") == printable(" ".join(name.split()))
    assert last[0].content == "end"


def test_markdown_leads_with_the_verdict_and_mentions_nobody(mixed):
    text = markdown.render(mixed[1])
    assert text.startswith("## ptebench: 1 failure, 1 regression, 1 broken budget, 2 results measured\n")
    rendered = GFM.render(text)
    for expected in ("<strong>slower</strong>", "<strong>broken</strong>", "Try a smaller model."):
        assert expected in rendered
    for active in ("<img", "<a ", "@octocat", "#1 "):
        assert active not in rendered


def test_markdown_of_a_huge_run_fits_a_comment_and_keeps_the_failure(mixed):
    ok, _, failed = mixed[1]["results"]
    many = [{**ok, "label": f"{'模型' * 30}{number}"} for number in range(2000)]
    text = markdown.render({**mixed[1], "results": [*many, failed]})
    assert markdown.MOST_BYTES / 2 < len(text.encode()) <= markdown.MOST_BYTES
    assert "| crasher |" in text
    assert "more in the full report" in text


def test_csv_leaves_gaps_empty_and_holds_no_formula(mixed):
    old, hostile, crashed = csv.DictReader(io.StringIO(spreadsheet.render(mixed[1])))
    assert float(old["latency_ms"]) == mixed[1]["results"][0]["latency_ms"]["median"]
    assert float(old["latency_ci95_low_ms"]) <= float(old["latency_ms"]) <= float(old["latency_ci95_high_ms"])
    assert hostile["model"] == "'" + HOSTILE.replace("\x1b", "\\x1b")
    assert (crashed["status"], crashed["latency_ms"], crashed["instructions"]) == ("failed", "", "")


def test_junit_fails_a_crash_a_budget_and_a_regression(mixed):
    root = ElementTree.fromstring(junit.render(mixed[1]).encode())
    failed = {case.get("name"): case.find("failure") for case in root.iterfind(".//testcase[failure]")}
    name = printable(HOSTILE)
    pair = f"old (backend=xnnpack, precision=int8) → {name}"
    assert set(failed) == {"crasher", f"{name}: latency budget", f"{pair}: latency"}
    assert "last words" in failed["crasher"].text
    assert root.get("failures") == "3"
    assert [suite.get("name") for suite in root] == ["phone", name]


def test_pytorch_records_name_the_device_and_report_a_failure(mixed):
    records = json.loads(pytorch_v3.render(*mixed))
    old = {record["metric"]["name"]: record for record in records if record["model"]["backend"] == "xnnpack"}
    assert old["model_load_time(ms)"]["metric"]["benchmark_values"] == [12.0]
    assert old["trimmean_inference_latency(ms)"]["metric"]["benchmark_values"] == [pytest.approx(2, rel=0.01)]
    assert "peak_load_mem_usage(mb)" not in old
    record = old["avg_inference_latency(ms)"]
    assert (record["benchmark"]["dtype"], record["model"]["name"]) == ("int8", "old (precision=int8)")
    [runner] = record["runners"]
    assert [runner[key] for key in ("name", "type", "cpu_count", "avail_mem_in_gb")] == [
        "phone",
        "Android 15",
        2,
        8,
    ]
    [failure] = [record["metric"] for record in records if record["model"]["name"] == "crasher"]
    assert (failure["name"], failure["benchmark_values"]) == ("FAILURE_REPORT", [0])
    parts = [part for r in records for part in (r["benchmark"], r["model"], r["metric"], *r["runners"])]
    assert {type(value) for part in parts for value in part["extra_info"].values()} == {str}


def test_a_real_runs_exports_have_its_backend_and_memory(measured_run):
    records = {record["metric"]["name"]: record for record in json.loads(pytorch_v3.render(*measured_run))}
    peak = records["peak_inference_mem_usage(mb)"]
    assert peak["model"]["backend"] == "xnnpack"
    memory = measured_run[1]["results"][0]["memory"]
    assert peak["metric"]["benchmark_values"] == [memory["inference"]["peak_rss_bytes"] / 2**20]
    entries = {entry["name"]: entry for entry in json.loads(action_benchmark.render(*measured_run))}
    assert entries["local / demo (backend=xnnpack) / peak heap"]["value"] == memory["peak_heap_bytes"]


def test_action_benchmark_leaves_out_what_was_not_measured(mixed):
    entries = json.loads(action_benchmark.render(*mixed))
    assert len({entry["name"] for entry in entries}) == len(entries) == 10
    assert all(entry["value"] > 0 and "crasher" not in entry["name"] for entry in entries)
    assert entries[0]["range"].startswith("± ")


@pytest.mark.parametrize("out", [["--out", "a"], ["--out=a"]])
def test_the_command_to_repeat_leaves_the_used_folder_out(out):
    document = {"command": ["orchestrate", "my net.pte", *out, "--threads", "2"]}
    assert findings.command_to_repeat(document) == "orchestrate 'my net.pte' --threads 2"


def test_the_command_prints_or_writes_a_format_even_of_a_failed_run(orchestrate, mixed, tmp_path):
    run, document = mixed
    assert orchestrate("report", run.path, "--format", "markdown").stdout == markdown.render(document)
    assert not orchestrate("report", run.path, "--format", "junit", "-o", "new/out.xml").stdout
    assert (tmp_path / "new/out.xml").read_text() == junit.render(document)
    assert "not a run folder" in orchestrate("report", tmp_path, status=2).stderr


@pytest.mark.parametrize("damage", ["result.json", "report.html", "cases/*/trace.json"])
def test_the_command_rebuilds_a_lost_derived_file_as_it_was(orchestrate, measured_run, tmp_path, damage):
    [path] = shutil.copytree(measured_run[0].path, tmp_path / "run").glob(damage)
    before = path.read_bytes()
    path.unlink()
    assert "Report: run/report.html" in orchestrate("report", "run").stdout
    assert path.read_bytes() == before


def test_the_command_notices_a_damaged_or_outdated_result(orchestrate, tmp_path):
    run, _ = synthetic_run(tmp_path / "run")
    (run.path / "result.json").write_text('{"results": [')
    assert "Rebuild it" in orchestrate("report", "run", "--format", "csv", status=2).stderr
    orchestrate("report", "run")
    rebuilt = json.loads((run.path / "result.json").read_text())
    (run.path / "result.json").write_text(json.dumps({**rebuilt, "ptebench": "0.0.1", "results": []}))
    orchestrate("report", "run")
    assert json.loads((run.path / "result.json").read_text()) == rebuilt
