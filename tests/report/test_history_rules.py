"""What a history compares, blames and advises, on manifests alone."""

import shlex

import pytest

from orchestrator.catalogue.metrics import METRICS
from orchestrator.catalogue.warnings import Doubt, Warn
from orchestrator.report.history.render import render_text
from tests.support.nights import history_of, marks, recorded_nights, result

IN_DOUBT = [warning for warning in Warn if warning.value.doubt is Doubt.TIMES]


def said(history):
    return " ".join(render_text(history).split())


def blamed(history):
    return [(step["last_good"], step["first_bad"]) for step in marks(history)]


def moved(history):
    return marks(history) + [move for series in history["series"] for move in series["device_moves"]]


@pytest.mark.parametrize(("fast", "slow"), [(2, 2), (2, 1), (1, 2), (1, 1), (1, 4)])
def test_a_short_history_blames_the_run_at_which_the_model_changed(fast, slow):
    history = history_of([result(2)] * fast + [result(4, build=1)] * slow)
    [step] = marks(history)
    assert (step["first_bad"], step["changed"], step["confirmed"]) == (f"run{fast}", ["model"], slow > 2)


def test_a_noisy_run_beside_a_new_model_does_not_shift_the_blame_to_the_device():
    history = history_of([result(10)] * 6 + [result(ms, build=1) for ms in (10.7, 12, 12, 12, 12)])
    assert blamed(history) == [("run5", "run6")] and len(moved(history)) == 1


@pytest.mark.parametrize("warning", IN_DOUBT, ids=lambda warning: warning.code)
def test_a_doubt_marks_no_step_unless_it_is_a_handicap_that_all_runs_had(warning):
    slow = [result(4, build=1, doubts=[warning.code])] * 4
    one_sided = history_of([result(2)] * 4 + slow)
    assert moved(one_sided) == [] and f"4 runs had {warning.code.replace('_', ' ')}" in said(one_sided)
    shared = history_of([result(2, doubts=[warning.code])] * 4 + slow)
    assert blamed(shared) == [("run3", "run4")] * warning.value.handicap


def test_a_step_is_found_once_among_runs_that_were_now_and_then_held_back():
    nights = [
        result(2 if night < 8 else 4, build=night >= 8, doubts=["other_load"] * (night % 2))
        for night in range(16)
    ]
    assert blamed(history_of(nights)) == [("run7", "run8")]


@pytest.mark.parametrize(
    "fact", ["model", "name", "default_threads", "default_weight_cache", "xnnpack_timing", "code_in_rss"]
)
def test_what_nobody_chose_breaks_the_comparison(fact):
    name = "peak_rss_bytes" if fact == "code_in_rss" else "latency_ms"
    nights = [result({name: size * 1e7}, build=size, found={fact: size}) for size in (2, 4) for _ in range(4)]
    history = history_of(nights)
    assert moved(history) == [] and [one["run"] for one in history["series"][0]["breaks"]] == ["run4"]
    assert "▁▁▁▁|████" in said(history) and f"{fact.replace('_', ' ')} (2 and 4)" in said(history)


def test_phones_that_take_turns_each_keep_their_own_level():
    nights = [
        result((2 + night % 2) * (1 + (night >= 8)), build=night >= 8, found={"name": night % 2})
        for night in range(16)
    ]
    assert [step["ratio"] for step in marks(history_of(nights))] == [2]


def test_what_the_user_chose_is_a_named_change():
    [step] = marks(history_of([result(2)] * 4 + [result(4, chosen={"threads": 1})] * 4))
    assert step["cause"] == "What changed: threads (2 to 1)."
    assert (
        "ab net.pte --base-threads 2 --new-threads 1" in step["command"]
        and "--threads" not in step["command"]
    )


def test_a_small_step_gets_a_threshold_that_it_can_clear():
    [step] = marks(history_of([result(100)] * 6 + [result(103, build=1)] * 6))
    assert shlex.split(step["command"])[-2:] == ["--threshold", "latency=1.5%"]


def test_a_figure_without_verdicts_is_confirmed_by_a_budget_between_its_levels():
    nights = [result({"latency_p99_ms": ms}, build=ms) for ms in (10, 30) for _ in range(5)]
    [step] = marks(history_of(nights))
    assert shlex.split(step["command"])[1:3] == ["MODEL_OF_run4.pte", "MODEL_OF_run5.pte"]
    assert shlex.split(step["command"])[-2:] == ["--budget", "latency_p99=20.0 ms"]


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.name)
def test_every_metric_has_a_history_in_its_own_direction(metric):
    nights = [result({metric.name: size * 1e7}, build=size) for size in (1, 3) for _ in range(5)]
    [step] = marks(history_of(nights))
    assert (step["first_bad"], step["worse"]) == ("run5", metric.better == "lower")


def test_an_exact_figure_needs_one_run_and_small_growth_adds_up():
    def steps(*sizes):
        return marks(history_of([result({"model_bytes": size * 2**20}, build=size) for size in sizes]))

    [step] = steps(100, 110)
    assert (step["confirmed"], step["command"]) == (True, None)
    assert [(step["last_good"], step["first_bad"]) for step in steps(100, 101, 101.5, 102.5)] == [
        ("run0", "run3")
    ]


def test_a_figure_can_step_up_from_zero():
    history = history_of(
        [result({"missed_share": share}, build=share) for share in (0, 0.3) for _ in range(5)]
    )
    assert blamed(history) == [("run4", "run5")] and "missed frames worse" in said(history)


def test_a_language_model_goes_by_its_rates_and_not_by_one_call():
    def night(tokens):
        figures = {"latency_ms": tokens, "ttft_ms": 50, "decode_tokens_per_s": 20}
        return result(figures, build=tokens, chosen={"shapes": [[1, tokens]]})

    history = history_of([night(1)] * 4 + [night(127)] * 4)
    assert [series["metric"] for series in history["series"] if series["headline"]] == [
        "ttft_ms",
        "decode_tokens_per_s",
    ]
    assert moved(history) == [] and "* of one call of 1x127" in said(history)


def test_a_failure_says_what_changed_and_ends_when_the_model_is_dropped():
    other, broken = result(1, "other"), result(None, build=1)
    nights = [[result(2), other], [broken, other]]
    assert "The runner died. What changed: the model file." in said(history_of(nights))
    dropped = history_of([*nights, [other]])
    assert dropped["failing"] == [] and "later runs leave it out" in said(dropped)
    # Each model has a run of its own every night.
    assert [len(history_of([result(2), other, broken, *[other] * later])["failing"]) for later in (1, 2)] == [
        1,
        0,
    ]


def test_recorded_noise_is_never_a_step_where_nothing_changed():
    assert [marks(history_of(recorded_nights(10, seed))) for seed in range(30)] == [[]] * 30


def test_recorded_noise_is_seldom_a_step_although_the_files_change_every_night():
    histories = [history_of(recorded_nights(10, seed, builds=lambda night: night)) for seed in range(100)]
    assert sum(any(step["confirmed"] for step in marks(history)) for history in histories) <= 5


def test_a_real_step_stands_out_of_recorded_noise():
    for seed in range(30):
        nights = recorded_nights(10, seed, lambda night: night >= 6, lambda night: 3 if night >= 6 else 1)
        assert ("run5", "run6") in blamed(history_of(nights))
