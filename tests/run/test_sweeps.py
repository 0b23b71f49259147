"""Many results in one run: turns, the relative column, the best of them, and a summary that fits a screen."""

import csv
import io
import json
from dataclasses import replace

import pytest

from device_agents.contract import DeviceSpec
from orchestrator.config.setting_values import parse_setting
from orchestrator.execute.interleaving import groups
from orchestrator.pipeline.documents import analyse
from orchestrator.report import terminal
from orchestrator.report.exports import spreadsheet
from orchestrator.runfolder import GROUP_NOTE, RunFolder
from tests.support.synthetic_launches import analysed, as_if_measured, case, launch


def test_a_sweep_of_eight_takes_turns_and_fits_on_a_screen(orchestrate, zoo, tmp_path):
    flags = ("--threads=1,2,3,4", "--launches=3", "--iterations=8", "--warmup=1", "--passes=timing,trace")
    said = orchestrate(zoo("mlp"), zoo("with_fallbacks"), *flags, "--best=latency", "--out=run").stdout
    assert len(said.partition("Warning")[0].splitlines()) <= 30
    assert "Best latency on local for 4x32: mlp" in said and "cumsum" in said
    header = next(line for line in said.splitlines() if line.startswith("Model"))
    assert header.split()[:3] == ["Model", "Threads", "Latency"] and "Relative" in header
    assert len(orchestrate("report", "run", "--verbose").stdout.splitlines()) > 60

    results = json.loads((tmp_path / "run/result.json").read_text())["results"]
    timed = (
        one for result in results for one in result["device_state"]["launches"] if one["pass"] == "timing"
    )
    rounds = [one["index"] for one in sorted(timed, key=lambda one: one["started"])]
    assert rounds == [0] * 8 + [1] * 8 + [2] * 8
    assert min(result["relative"]["ratio"] for result in results) == 1


def test_the_demo_fits_in_25_lines(orchestrate):
    said = orchestrate("--time-budget=0.3").stdout
    assert len(said.splitlines()) <= 25
    assert "Top operators" in said and "counter" not in said


@pytest.fixture
def sweep(tmp_path):
    """Each round is slower than the last, by more than the results differ."""
    chosen = {"1": (2.0, 10), "2": (1.0, 30), "3": (1.01, 40), "4": (0.5, 90), "5": (3.0, 50)}
    measured = []
    for threads, (milliseconds, megabytes) in chosen.items():
        one = replace(
            case(variant={"threads": threads, "backend": "xnnpack"}, best="latency_ms"),
            budgets={"memory.peak_rss_bytes": 60e6},
        )
        times = ([1e6 * milliseconds * (1 + round_ / 3)] * 6 for round_ in range(10))
        measured.append((one, [launch(each, peak_rss_bytes=megabytes * 10**6) for each in times]))
    analysed(tmp_path / "run", *measured)
    run = RunFolder.open(tmp_path / "run")
    for one in run.plan.cases:
        run.of(one).add_note(GROUP_NOTE, {"group": "all"})
    return analyse(as_if_measured(run.path))


def test_drift_does_not_widen_the_relative_interval(sweep):
    relative = sweep["results"][0]["relative"]
    assert (relative["to"], relative["ratio"]) == (sweep["results"][3]["id"], pytest.approx(4))
    assert relative["ci95"] == pytest.approx([4, 4])


def test_the_best_meets_its_budgets_and_names_its_ties(sweep, tmp_path):
    ids, [best] = [result["id"] for result in sweep["results"]], sweep["best"]
    assert (best["winner"], best["ties"], best["unbeaten"]) == (ids[1], [ids[2]], ids[:2])
    assert best["excluded"] == {ids[3]: "it breaks a budget"}
    lines = terminal.render(sweep, tmp_path).splitlines()
    rows = {line.split()[0]: line for line in lines if line[:2] in ("2 ", "3 ", "4 ")}
    assert [rows[threads].split()[-1] for threads in "234"] == ["*+", "=", "broken"]
    assert "net on phone" in lines


def test_the_csv_has_a_column_for_each_axis_that_varies(sweep):
    rows = list(csv.DictReader(io.StringIO(spreadsheet.render(sweep))))
    assert "backend" not in rows[0]
    assert [(row["budgets"], row["standing"]) for row in rows[1:4]] == [
        ("met", "best unbeaten"),
        ("met", "tie"),
        ("broken", ""),
    ]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0,4-7", "0,4-7"),
        ("BIG", "big"),
        ("big,little", ("big", "little")),
        ("0,1/4-7/big", ("0,1", "4-7", "big")),
    ],
)
def test_cpus_takes_several_sets(text, value):
    assert parse_setting("cpus", text) == value


def test_a_group_fits_in_the_devices_cache(tmp_path):
    cases = [case(model=name, build=name) for name in "abc"]
    units = [(replace(one, files={"model": replace(one.files["model"], size=300)}),) for one in cases]
    analysed(tmp_path / "run", *((one, []) for one in cases))
    spec = DeviceSpec("board", "ssh://board", options={"cache_limit": "1kB"})
    found = list(groups(RunFolder.open(tmp_path / "run"), units, spec))
    assert [len(group) for group in found] == [2, 1]
