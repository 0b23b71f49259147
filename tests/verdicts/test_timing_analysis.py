"""Figures, flags and paired verdicts from synthetic launches."""

import json

import pytest

from tests.support.synthetic_launches import analysed, case, codes, launch, steady


@pytest.fixture
def result_of(tmp_path):
    return lambda launches, **settings: analysed(tmp_path / "run", (case(**settings), launches))["results"][0]


@pytest.fixture
def verdicts_of(tmp_path):
    def compare(base, new):
        document = analysed(tmp_path / "run", (case(), base), (case(build="b"), new), paired=True)
        return {one["metric"]: one for one in document["comparisons"]}

    return compare


def test_each_launch_counts_once_however_many_samples_it_has(result_of):
    latency = result_of([launch([1e6] * 1000), launch([2e6] * 3), launch([3e6] * 3)])["latency_ms"]
    assert (latency["median"], latency["per_launch"]) == (2, [1, 2, 3])
    assert (latency["min"], latency["max"], latency["samples"]) == (1, 3, 1006)
    assert latency["ci95"][0] < 1 and latency["ci95"][1] > 3


def test_one_launch_has_no_interval_and_says_why(result_of):
    result = result_of([launch([1e6, 2e6, 3e6])])
    assert result["latency_ms"]["ci95"] is None
    assert "two launches" in result["unmeasured"]["latency_ms.ci95"]


def test_a_clock_that_did_not_advance_gives_no_ratio(verdicts_of):
    stopped = [launch([0] * 12, load_ns=0)] * 4
    verdicts = verdicts_of(stopped, steady(1, count=4))
    assert [(verdicts[key]["ratio"], verdicts[key]["verdict"]) for key in ("latency", "load")] == [
        (None, "missing")
    ] * 2


def test_a_steady_run_has_no_warning_and_explains_absent_state(result_of):
    result = result_of(steady(1))
    assert result["warnings"] == []
    assert result["device_state"]["max_temperature_c"] is None
    assert "does not report" in result["unmeasured"]["device_state.max_temperature_c"]


FLAT = [1e6] * 20
BUSY_SECOND = {"before": {"cpu_busy_s": 0}, "cpu_time_ns": 10**9}


@pytest.mark.parametrize(
    ("launches", "expected"),
    [
        ([launch([1e6 * 1.02**index] * 20) for index in range(10)], ["drift"]),
        ([launch([1e6 * 1.01**index for index in range(20)])] * 4, ["drift"]),
        ([launch([1.2e6] * 5 + [1e6] * 15)] * 4, ["unsettled_warmup"]),
        ([launch([1.2e6] * 5 + [1e6] * 15), *[launch(FLAT)] * 3], []),
        ([launch([1e6] * 9 + [9e6, 9e6] + [1e6] * 9)], ["outliers"]),
        ([launch(FLAT, after={"thermal_status": 2})], ["throttling"]),
        ([launch(FLAT, thermal_state="serious")], ["throttling"]),
        ([launch(FLAT, after={"firmware_throttled": True})], ["throttling"]),
        ([launch(FLAT, {"cpu_limit_khz": {"p": 3000}}, {"cpu_limit_khz": {"p": 2000}})], ["throttling"]),
        ([launch(FLAT, {"cpu_limit_khz": {"p": 2000}}, {"cpu_limit_khz": {"p": 2000}})], []),
        ([launch(FLAT, {"cooldown": {"seconds": 120, "timed_out": True}})], ["still_hot"]),
        ([launch(FLAT, {"battery": {"percent": 9}})], ["low_battery"]),
        ([launch(FLAT, {"stable_clocks": {"method": None, "reason": "refused"}})], ["clocks_not_fixed"]),
        ([launch([5e7] * 20, after={"cpu_busy_s": 2}, **BUSY_SECOND)], ["other_load"]),
        ([launch([5e7] * 20, after={"cpu_busy_s": 1.1}, **BUSY_SECOND)], []),
        ([launch(FLAT, {"cpu_busy_s": 0}, {"cpu_busy_s": 1}, cpu_time_ns=2 * 10**7)], []),  # the agent's own
    ],
)
def test_disturbances_are_flagged_and_no_sample_is_deleted(result_of, launches, expected):
    result = result_of(launches)
    assert codes(result) == expected
    assert all(warning["remedy"] for warning in result["warnings"])
    assert result["latency_ms"]["samples"] == 20 * len(launches)


def test_device_state_becomes_tracks_of_the_trace(result_of, tmp_path):
    state = {"temperatures_c": {"skin": 31.5}, "cpu_khz": {"policy4": 2_400_000}, "thermal_status": 0}
    result = result_of([launch(FLAT, state, state)], passes=("timing", "counters"))
    events = json.loads((tmp_path / "run" / result["artifacts"]["trace"]).read_text())["traceEvents"]
    counters = {event["name"]: event["args"] for event in events if event["ph"] == "C"}
    assert counters == {
        "Temperature (°C)": {"skin": 31.5},
        "Thermal": {"status": 0},
        "Clock (MHz)": {"policy4": 2400},
    }


def test_drift_that_hits_both_sides_cancels(verdicts_of):
    heating = [launch([1e6 * 1.015**index] * 12) for index in range(10)]
    assert {one["verdict"] for one in verdicts_of(heating, heating).values()} == {"same"}


def test_each_metric_has_its_own_verdict(verdicts_of):
    verdicts = verdicts_of(steady(1, load_ns=10**8), steady(1, load_ns=5 * 10**7, peak_rss_bytes=12 * 10**6))
    found = [(one["verdict"], round(one["ratio"], 9)) for one in verdicts.values()]
    assert found[:3] == [("same", 1), ("faster", 0.5), ("slower", 1.2)]


def test_a_change_to_only_some_inferences_is_not_called_the_same(verdicts_of):
    latency = verdicts_of([launch([1e6] * 12)] * 10, [launch([1e6, 1e6, 4e6] * 4)] * 10)["latency"]
    assert latency["verdict"] == "inconclusive"
    assert "mean latency rose by 100.0%" in latency["reason"]


def test_a_side_that_spins_while_it_waits_is_flagged(verdicts_of):
    spinning = steady(1, order="0110", waiting_ns=1_600_000, waiting_cpu_ns=1_400_000)
    assert codes(verdicts_of(steady(1), spinning)["latency"]) == ["busy_while_waiting"]


def test_the_cost_of_sleeping_through_short_turns_is_not_flagged(verdicts_of):
    sleeping = steady(1, order="0110", waiting_ns=1_600_000, waiting_cpu_ns=160_000)
    assert codes(verdicts_of(steady(1), sleeping)["latency"]) == []
