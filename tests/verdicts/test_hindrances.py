"""Parked cores, capped clocks, the screen and sleep, in synthetic launches."""

import pytest

from orchestrator.analysis.hindrances import is_timed
from tests.support.synthetic_launches import analysed, case, codes, steady

BOTH = {"threads": 2, "cpus": [0, 1]}
CLOCKS = {"cpu_max_khz": {"policy0": 2_000_000, "policy4": 3_000_000}}


def system(parked=((), ()), slept_s=0):
    return {
        "at_start": {"parked_cpus": parked[0], "suspended_ns": 7 * 10**9},
        "at_end": {"parked_cpus": parked[1], "suspended_ns": (7 + slept_s) * 1e9},
    }


def message(result, code):
    [warning] = [warning for warning in result["warnings"] if warning["code"] == code]
    return warning["message"]


@pytest.fixture
def analyse(tmp_path):
    def result(launches, device=None, **settings):
        return analysed(tmp_path / "run", (case(**settings), launches), device=device)["results"][0]

    return result


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        ({"threads": 1, "cpus": [0]}, "1 thread on CPUs 0 "),
        ({"threads": 2, "cpus": [0, 2]}, "2 threads on CPUs 0,2 "),
        ({**BOTH, **system(parked=([1], [1]))}, "2 threads on CPUs 0,1 (1 awake)"),
    ],
)
def test_unlike_launches_are_not_pooled(analyse, odd, words):
    result = analyse(steady(2, 2, **odd) + steady(1, 3, **BOTH))
    assert (result["threads"], result["cpus"], result["latency_ms"]["launches"]) == (2, [0, 1], 3)
    assert result["latency_ms"]["max"] < 1.01
    assert f"2 of 5 timing launches, which had {words}" in message(result, "unlike_launches")


def test_a_core_that_the_load_wakes_or_that_no_thread_needs_changes_nothing(analyse):
    cores = {"threads": 2, "cpus": [0, 1, 2]}
    parkings = [((), ()), ([1, 2], []), ([2], [2])]
    result = analyse([one for parked in parkings for one in steady(1, 1, **cores, **system(parked))])
    assert result["latency_ms"]["launches"] == 3
    assert not {"unlike_launches", "parked_cores"} & set(codes(result))
    assert [launch["parked_cpus"] for launch in result["device_state"]["launches"]] == [[], [], [2]]


def test_unlike_pairs_give_no_verdict(tmp_path):
    base = steady(1, 12, **BOTH)
    new = steady(1, 9, **BOTH) + steady(2, 3, **BOTH, **system(parked=([1], [1])))
    document = analysed(tmp_path / "run", (case(), base), (case(build="b"), new), paired=True)
    assert (document["comparisons"][0]["launches"], document["comparisons"][0]["ratio"]) == ([9, 9], 1)


def test_a_subset_of_the_cores_is_recorded(analyse):
    cores = [{"index": index, "capacity": 1024 if index else 200} for index in range(4)]
    result = analyse(steady(1, 2, threads=2, cpus=[1, 2]), device={"cpus": cores}, cpus="big")
    assert result["cpus"] == [1, 2] and "granted 1,2 and not 3" in message(result, "fewer_cores")


@pytest.mark.parametrize(
    ("limit_khz", "cpus", "clocks", "is_capped"),
    [
        (2_400_000, [0, 5], {}, True),
        (2_400_000, [0, 3], {}, False),
        (2_900_000, [0, 5], {}, False),
        (2_400_000, [0, 5], {"method": "fixed-performance"}, False),
    ],
)
def test_a_cap_from_the_start_counts_on_the_cores_in_use(analyse, limit_khz, cpus, clocks, is_capped):
    state = {**CLOCKS, "cpu_limit_khz": {"policy0": 2_000_000, "policy4": limit_khz}, "stable_clocks": clocks}
    result = analyse(steady(1, 2, before=state, after=state, cpus=cpus))
    assert ("capped_clocks" in codes(result)) == is_capped and "throttling" not in codes(result)
    assert not is_capped or "policy4 at 2400 of 3000 MHz" in message(result, "capped_clocks")


def test_the_launch_in_which_the_screen_went_off_and_the_phone_slept_is_named(analyse):
    awake = steady(1, 1, before={"screen_on": True}, **system(slept_s=1e-6))
    result = analyse(awake + steady(1, 1, before={"screen_on": False}, **system(slept_s=4)) + steady(1, 1))
    assert [launch["slept_s"] for launch in result["device_state"]["launches"]] == [0, 4, None]
    assert "4.0 s in 1 of 3 launches (timing-001)" in message(result, "slept")
    assert "screen_changed" in codes(result)


def test_a_language_models_timed_launches_are_watched_too():
    passes = ["timing", "trace", "generate", "decode.timing", "prefill.trace", "rehearsal"]
    assert list(filter(is_timed, passes)) == ["timing", "generate", "decode.timing"]
