"""When `ab` stops, what it holds each metric to, and how often it is right on recorded pairs."""

from dataclasses import replace

import pytest

from orchestrator.catalogue.metrics import LATENCY, metric_named
from orchestrator.catalogue.thresholds import aimed_at, threshold_of
from orchestrator.pipeline.documents import analyse
from orchestrator.readings import terms
from orchestrator.readings.pairs import DESIGN_NOTE
from orchestrator.runfolder import RunFolder
from orchestrator.statistics.earlier import BY_SIZES
from orchestrator.statistics.looks import LEAST_LAST_SHARE, sample
from orchestrator.statistics.rules import Question, is_decided, split_alpha
from tests.support.recorded_pairs import replay
from tests.support.synthetic_launches import analysed, as_if_measured, case, launch, steady

LOAD, PEAK = metric_named("load"), metric_named("peak_memory")
STEADY, SCATTERED = [1.0] * 10, [0.5, 2.0] * 5


@pytest.mark.parametrize("pairs", [2, 10, 11, 80, 50_000])
def test_the_looks_share_the_error_and_the_last_has_most_of_it(pairs):
    early = []
    last = sample(lambda index: 1.0, early.append, budget=pairs, fewest=2)
    assert sum(early) + last == pytest.approx(1)
    assert last >= LEAST_LAST_SHARE


def test_the_metrics_of_a_run_share_five_percent_at_most():
    for pairs in (1, 3, 40):
        deciding, watched = split_alpha(pairs, deciding=2, watched=3)
        assert pairs * (2 * deciding + 3 * watched) <= 0.05 + 1e-12
        assert 2 * deciding > 3 * watched


@pytest.mark.parametrize(
    ("latency", "other", "role", "decided"),
    [
        (STEADY, STEADY, "watched", True),
        (STEADY, SCATTERED, "watched", False),
        ([0.5] * 10, SCATTERED, "watched", False),
        ([2.0] * 10, SCATTERED, "watched", True),
        (SCATTERED, [2.0] * 10, "watched", False),
        (STEADY, SCATTERED, "objecting", True),
        (STEADY, [1.2, 1.8] * 5, "objecting", False),
    ],
)
def test_sampling_goes_on_until_the_whole_answer_is_known(latency, other, role, decided):
    assert is_decided([Question(latency, 0.01, 0.02), Question(other, 0.01, 0.2, role)], 0.04) == decided


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("load", "change"), [("bursty", 0.005), ("busy", 0.03)])
def test_a_small_change_is_found_on_recorded_pairs_and_no_false_one(load, change, threads):
    def trials(true_change, count):
        return [replay(load, threads, seed, true_change, change / 2, budget=26) for seed in range(count)]

    assert sum(one.verdicts[0] == "slower" for one in trials(change, 100)) >= 90
    assert sum(one.shows_a_change for one in trials(0, 300)) <= 3


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("load", ["idle", "bursty"])
def test_a_copy_passes_and_a_large_change_ends_at_the_first_looks(load, threads):
    assert sum(replay(load, threads, seed).is_safe for seed in range(100)) >= 95
    large = [replay(load, threads, seed, change=0.2) for seed in range(50)]
    assert all(one.verdicts[0] == "slower" and one.seconds < 8 for one in large)


@pytest.mark.parametrize("budget", [2, 8, 26])
def test_the_interval_holds_whenever_the_budget_ends(budget):
    trials = (replay("bursty", 1, seed, 0.003, 0.0025, budget, noise=3) for seed in range(300))
    assert sum(not low <= 1.003 <= high for _, (low, high), _ in trials) <= 9


@pytest.mark.parametrize(
    ("asked", "latency", "load"),
    [(None, 0.02, 0.2), (0.0025, 0.0025, 0.2), (0.6, 0.6, 0.6), (("1%", "load=3%"), 0.01, 0.03)],
)
def test_a_plain_threshold_never_tightens_a_guard(asked, latency, load):
    assert [threshold_of(asked, metric).share_of(100) for metric in (LATENCY, LOAD)] == [latency, load]


def test_a_floor_holds_unless_the_metric_is_named():
    assert threshold_of(0.01, PEAK).share_of(2**22) == 0.25
    assert threshold_of(("peak_memory=1%",), PEAK).share_of(2**22) == 0.01


def test_a_search_holds_its_own_metric_to_a_plain_threshold():
    assert threshold_of(aimed_at(0.03, PEAK), PEAK).share_of(2**22) == pytest.approx(0.03)
    assert threshold_of(aimed_at(None, PEAK, 0.01), PEAK).share_of(2**22) == pytest.approx(0.01)
    assert (aimed_at(None, PEAK), aimed_at(0.03, LATENCY, 0.01)) == (None, 0.01)


def test_a_run_keeps_the_terms_that_it_was_measured_on(tmp_path, monkeypatch):
    sides = [(case(build="a"), steady(1)), (case(build="b"), steady(1, peak_rss_bytes=10_400_000))]
    stored = analysed(tmp_path / "run", *sides, paired=True)["comparisons"]
    assert stored[2]["verdict"] == "same"
    monkeypatch.setattr(terms, "threshold_of", lambda *asked: replace(threshold_of(*asked), floor=0, size=0))
    (tmp_path / "run/result.json").unlink()
    assert analyse(RunFolder.open(tmp_path / "run"))["comparisons"] == stored


@pytest.mark.parametrize(("by_sizes", "interval"), [(False, (1.02, 1.17)), (True, (1.012651, 1.14592))])
def test_an_earlier_releases_run_keeps_its_intervals_and_thresholds(tmp_path, by_sizes, interval):
    """The intervals are those that the releases gave."""
    new = [launch([1e6 + 1e4 * (7 * index % 20)] * 6, peak_rss_bytes=10_400_000) for index in range(20)]
    sides = [(case(build="a"), [launch([1e6] * 6)] * 20), (case(build="b"), new)]
    analysed(tmp_path / "run", *sides, paired=True, terms=False)
    run = RunFolder.open(tmp_path / "run")
    run.of(run.plan.cases[1]).add_note(DESIGN_NOTE, {"obstacle": None, BY_SIZES: by_sizes})
    latency, _, peak = analyse(as_if_measured(run.path))["comparisons"][:3]
    assert latency["ci95"] == pytest.approx(interval)
    assert (peak["verdict"], peak["threshold"], peak["confidence"]) == ("slower", 0.02, 0.9875)
