"""Synthetic logs of a long run, through the real analysis, the formats and the page."""

import json
import random
from dataclasses import replace

import pytest

from orchestrator.passes.sustained import window_count
from orchestrator.pipeline.documents import analyse
from orchestrator.plan.model import Plan
from orchestrator.report.html import write_report
from orchestrator.runfolder import RunFolder, dump_json
from tests.support.synthetic_launches import case

ZONE, POLICY = "/sys/class/thermal/thermal_zone0", "/sys/devices/system/cpu/cpufreq/policy0"
FILES = ["/proc/stat", f"{ZONE}/temp", f"{POLICY}/scaling_cur_freq", f"{POLICY}/scaling_max_freq"]
HALVED = [1.0] * 12 + [0.5] * 18


def logged(
    path, speeds, *, celsius=50, mhz=2000, own=1.0, other=0.0, status=0, build="a", budgets=None, always=0
):
    """Windows of 10 s. The keywords are the state in the slow ones, and `always` other load in all."""
    one = replace(case(build=build, passes=("sustained",)), budgets=budgets or {})
    run = RunFolder.create(path, Plan(path.name, "2026-01-01T00:00:00Z", (), (one,), {}))
    noise, busy_s, own_s = random.Random(1), 1.0, 0.0
    windows, sensors, service = [], [{"files": FILES, "constants": {f"{ZONE}/type": "cpu"}}], [{}]
    for index, speed in enumerate(speeds):
        heat, clock, ours, others, level = (
            (celsius, mhz, own, other, status) if speed < 0.9 else (50, 2000, 1, 0, 0)
        )
        span = {"start_ns": index * 10**10, "end_ns": (index + 1) * 10**10, "busy_ns": 10**10}
        counts = {"inferences": round(1000 * speed * noise.uniform(0.98, 1.02)), "frames": 0, "missed": 0}
        windows.append({**span, **counts, "cpu_ns": ours * 10**10, "latencies": []})
        for moment in (2, 4, 6, 8):
            busy_s, own_s = busy_s + 2 * (ours + others + always), own_s + 2 * ours
            lines = [f"cpu {busy_s * 100:.0f} 0 0 9 0 0 0 0", f"{heat}000", f"{clock}000", f"{clock}000"]
            sample = {"ns": span["start_ns"] + moment * 10**9, "cpu_ns": own_s * 1e9, "cost_ns": 1}
            sensors.append({**sample, "lines": lines})
        service.append({**sample, "lines": [], "said": f"Thermal Status: {level}\n"})
    place = run.of(one).launch_path("sustained", 0)
    place.mkdir(parents=True)
    for name, rows in (("windows", windows), ("sensors", sensors), ("service", service)):
        (place / f"{name}.jsonl").write_text("".join(dump_json(row, indented=False) for row in rows))
    outcome = {"status": "ok", "pass": "sustained", "index": 0, "started": 0, "seconds": 300}
    (place / "outcome.json").write_text(dump_json(outcome))
    (place / "result.json").write_text(dump_json({"threads": 1}))
    run.of(one).mark_done()
    document = analyse(run)
    return run, document, document["results"][0]


@pytest.mark.parametrize(
    ("state", "cause", "evidence"),
    [
        ({"own": 0.5, "other": 0.5}, "other_load", "0.5 more cores"),
        ({"own": 0.5, "other": 0.5, "celsius": 85}, "other_load", "0.5 more cores"),
        ({"status": 2}, "heat", "thermal status 2"),
        ({"celsius": 62, "mhz": 1000, "other": 1}, "heat", "from 50 to 62 °C, and the clock limit"),
        ({"mhz": 1000}, "clock_cap", "from 2000 to 1000 MHz"),
        ({}, "unknown", "held steady"),
    ],
)
def test_a_fall_is_timed_and_explained(tmp_path, state, cause, evidence):
    sustained = logged(tmp_path, HALVED, **state)[2]["sustained"]
    assert sustained["stability"] == pytest.approx(0.5, abs=0.05)
    assert (sustained["slowed_after_s"], sustained["cause"]) == (120, cause)
    assert evidence in sustained["evidence"]


@pytest.mark.parametrize(
    ("state", "cause", "evidence"),
    [
        ({"own": 0.82, "other": 0.18}, "other_load", "0.18 more cores"),
        ({"other": 0.12}, "other_load", "0.12 more cores"),
        ({"own": 0.8, "always": 1}, "other_load", "0.80 cores, down from 1.00, while other work took 1"),
        ({"always": 1}, "unknown", "held steady"),
        ({"own": 0.8}, "unknown", "held steady"),
    ],
)
def test_a_little_other_load_explains_a_small_fall(tmp_path, state, cause, evidence):
    sustained = logged(tmp_path, [1.0] * 5 + [0.8] * 5, **state)[2]["sustained"]
    assert sustained["cause"] == cause and evidence in sustained["evidence"]


@pytest.mark.parametrize(
    ("speeds", "slowed_after_s"),
    [
        ([1] * 30, None),
        ([0.5] * 3 + [1] * 27, None),
        ([1] * 5 + [0.5] + [1] * 24, None),
        ([1] * 5 + [0.5] + [1] * 9 + [0.5] * 15, 150),
        ([1] * 10 + [0.5] * 10 + [0.95] + [0.5] * 9, 100),
    ],
)
def test_only_a_lasting_fall_counts(tmp_path, speeds, slowed_after_s):
    result = logged(tmp_path, speeds)[2]
    assert result["sustained"]["slowed_after_s"] == slowed_after_s
    assert result["sustained"]["full_speed_s"] == (slowed_after_s or 300)
    assert ("sustained.slowed_after_s" in result["unmeasured"]) == (slowed_after_s is None)


def test_one_window_gives_no_stability(tmp_path):
    result = logged(tmp_path, [1])[2]
    assert (
        result["sustained"]["stability"] is None
        and "two windows" in result["unmeasured"]["sustained.stability"]
    )


def test_the_windows_are_bounded_whatever_the_duration():
    assert [window_count(seconds) for seconds in (1, 20, 300, 900, 7 * 86400)] == [4, 10, 30, 90, 360]


def test_budgets_compare_and_the_trace_take_the_figures(orchestrate, tmp_path):
    logged(tmp_path / "base", [1] * 30)
    budgets = {"sustained.stability": 0.8, "sustained.full_speed_s": 60}
    _, _, result = logged(tmp_path / "new", HALVED, celsius=85, mhz=900, build="b", budgets=budgets)
    assert [budget["broken"] for budget in result["budgets"]] == [True, False]
    compared = json.loads(orchestrate("compare", "base", "new", "--json", status=3).stdout)["comparisons"]
    assert {one["metric"]: one["verdict"] for one in compared} == {
        "settled_rate": "slower",
        "stability": "slower",
        "model_size": "same",
    }
    entries = json.loads(orchestrate("report", "new", "--format=github-action-benchmark").stdout)
    assert [one["value"] for one in entries] == pytest.approx([20, 2, 1], rel=0.05)  # larger is worse there
    events = json.loads((tmp_path / "new" / result["artifacts"]["trace"]).read_text())["traceEvents"]
    tracks = {name: [one for one in events if one["name"] == name] for name in ("Throughput", "Clock (MHz)")}
    assert tracks["Throughput"][12]["ts"] == 120e6
    assert next(one["ts"] for one in tracks["Clock (MHz)"] if one["args"]["policy0"] == 900) == 122e6


def test_the_page_charts_throughput_with_temperature_and_clocks(page, tmp_path):
    run, document, _ = logged(tmp_path, HALVED, celsius=85, mhz=900)
    page.goto(write_report(run, document).as_uri())
    card = page.locator("section.card", has=page.locator("h3", has_text="Sustained load"))
    card.locator(".u-over").hover(position={"x": 400, "y": 50})
    assert "Hottest sensor: 85.0 °C" in card.inner_text() and "Fastest clock: 900 MHz" in card.inner_text()
    assert "Heat explains the fall" in card.inner_text()
